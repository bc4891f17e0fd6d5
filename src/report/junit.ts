import { formatCount, sanitizeLogText } from '../util/text.ts';
import { formatDecisionPair } from './examples.ts';
import * as messages from './messages.ts';
import type { Change, Report } from './types.ts';

export function escapeXml(text: string): string {
  return sanitizeLogText(text)
    .replace(/[\ufffe\uffff]|\p{Cs}/gu, '\ufffd')
    .replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);
}

interface JunitTestCase {
  name: string;
  result?: 'failure' | 'error' | 'skipped';
  text?: string;
}

function buildTestCase(change: Change, report: Report): JunitTestCase {
  const examples = change.decisions.slice(0, 5).map(({ ids, ...decision }) => {
    const [beforeText, afterText] = formatDecisionPair(decision, 1000);
    return [ids[0], beforeText && `- ${beforeText}`, afterText && `+ ${afterText}`].filter(Boolean).join('\n');
  });
  const counts = [messages.formatChangeStatus(change), messages.describeCounts(change, report.base.name)]
    .filter(Boolean)
    .join(' · ');
  return {
    name: `${change.id}: ${change.title}`,
    result: !change.blocking ? 'skipped' : change.status === 'confirmed' ? 'failure' : 'error',
    text: [counts, ...messages.listChangeRemarks(change), ...(change.output ? [change.output] : []), ...examples].join(
      '\n\n',
    ),
  };
}

/** Returns JUnit XML with a test case for each change and problem. A regression is a failure; undecided is an error. */
export function renderJunit(report: Report): string {
  const cases: JunitTestCase[] = [
    ...report.changes.map((change) => buildTestCase(change, report)),
    ...report.problems.map((text): JunitTestCase => ({ name: 'Could not decide', result: 'error', text })),
  ];
  if (report.verdict === 'pass' || cases.length === 0) cases.unshift({ name: messages.formatHeadline(report) });
  if (report.counts.uncompared > 0) {
    const name = `${formatCount(report.counts.uncompared, 'decision')} not compared`;
    cases.push({ name, result: 'skipped', text: 'The free text differs, and the config says `judge: false`.' });
  }
  const countCases = (result: JunitTestCase['result']): number =>
    cases.filter((testCase) => testCase.result === result).length;
  const totals = `tests="${cases.length}" failures="${countCases('failure')}" errors="${countCases('error')}" skipped="${countCases('skipped')}"`;
  const lines = cases.map(({ name, result, text = '' }) => {
    const body = result ? `<${result} message="${escapeXml(name)}">${escapeXml(text)}</${result}>` : '';
    return `    <testcase classname="${escapeXml(report.config)}" name="${escapeXml(name)}">${body}</testcase>`;
  });
  return `<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="replaygate" ${totals} time="${report.seconds}">
${lines.join('\n')}
  </testsuite>
</testsuites>
`;
}
