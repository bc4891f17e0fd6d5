import { formatCount } from '../../util/text.ts';
import { formatDecisionPair } from '../examples.ts';
import { coverageStyles } from '../html/assets.ts';
import { formatHashSource } from '../html/page.ts';
import { escapeXml } from '../junit.ts';
import { formatNovelRatio, formatRatio, isSeparatedByNovelCount } from '../messages.ts';
import * as messages from './messages.ts';
import type { CoveredRule, PromptCoverage, RuleGuard } from './schema.ts';

/** The page has no script, and fetches nothing. */
const CONTENT_SECURITY_POLICY = `default-src 'none'; style-src ${formatHashSource(coverageStyles)}; base-uri 'none'; form-action 'none'`;
const STATUS_TONES = { guarded: 'good', unguarded: 'bad', untested: 'open' } as const;
const MAX_DECISION_LENGTH = 600;
const MAX_LISTED_ID_COUNT = 20;

/** Returns `text` escaped, with its spans between backticks as code. */
function renderCodeSpans(text: string): string {
  return text
    .split('`')
    .map((part, index) => (index % 2 ? `<code>${escapeXml(part)}</code>` : escapeXml(part)))
    .join('');
}

function renderBadge(status: CoveredRule['status'], label: string = status): string {
  return `<span class="badge ${STATUS_TONES[status]}">${messages.STATUS_SYMBOLS[status]} ${label}</span>`;
}

function renderTextBlock(label: string, text: string | undefined): string {
  return text ? `<div><div class="label">${label}</div><pre class="block">${escapeXml(text)}</pre></div>` : '';
}

function renderGuard(guard: RuleGuard): string {
  const { ids, title, said } = guard;
  const [before, after] = formatDecisionPair(guard, MAX_DECISION_LENGTH);
  const commands = ids.slice(0, MAX_LISTED_ID_COUNT).map((id) => `<code>replaygate suite show ${escapeXml(id)}</code>`);
  if (ids.length > commands.length) commands.push(`and ${ids.length - commands.length} more`);
  return `<div class="guard"><div><b>${renderCodeSpans(title)}</b> <span class="quiet small">${escapeXml(describeSamples(guard))}</span></div>
${renderTextBlock('The user said', said)}
<div class="outcomes">${renderTextBlock('With the rule', before)}${renderTextBlock('Without it', after)}</div>
<div class="toolbar small">${commands.join(' ')}</div></div>`;
}

function describeSamples({ base, candidate }: RuleGuard): string {
  const format = isSeparatedByNovelCount({ base, candidate }) ? formatNovelRatio : formatRatio;
  return `${format(candidate)} samples without the rule, ${format(base)} with it`;
}

function renderRule(rule: CoveredRule): string {
  const { status, file, line, tool, text, guards } = rule;
  const traceCount = new Set(guards.flatMap(({ ids }) => ids.map((id) => id.split(':')[0]))).size;
  const evidence =
    guards.length > 0 ? guards.map(renderGuard).join('\n') : `<p>${messages.describeTestedRequests(rule)}.</p>`;
  return `<details class="rule ${status} ${STATUS_TONES[status]}"><summary>
<span class="line quiet" title="${escapeXml(file)}">${line}</span>${renderBadge(status)}
<span class="text">${tool ? `<code>${escapeXml(tool)}</code> ` : ''}${escapeXml(text)}</span>
<span class="link small">${traceCount > 0 ? formatCount(traceCount, 'trace') : ''}</span></summary>
<div class="body">${evidence}</div></details>`;
}

/** Returns the rules in order, under the name of each file and each heading of the prompt. */
function renderRules(title: string, rules: CoveredRule[]): string {
  const rows = rules.map((rule, index) => {
    const previous = rules[index - 1];
    const file = rule.file === previous?.file ? '' : `<div class="file"><code>${escapeXml(rule.file)}</code></div>`;
    const section = rule.section && rule.section !== previous?.section ? `<h3>${escapeXml(rule.section)}</h3>` : '';
    return file + section + renderRule(rule);
  });
  return rules.length > 0 ? `<h2>${escapeXml(title)}</h2>\n<section class="card">${rows.join('\n')}</section>\n` : '';
}

/** Yields the prompts, marked by coverage, as one self-contained page, in chunks. */
export function* renderCoveragePage(coverage: PromptCoverage): Generator<string> {
  const legend = (['guarded', 'unguarded', 'untested'] as const).map(
    (status) =>
      `<label><input type="checkbox" id="show-${status}" checked>${renderBadge(status, `${coverage.counts[status]} ${status}`)}<span class="quiet">${messages.STATUS_MEANINGS[status]}</span></label>`,
  );
  const remarks = [...coverage.problems, ...coverage.notes].map((text) => `<p>${renderCodeSpans(text)}</p>`);
  yield `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${CONTENT_SECURITY_POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>replaygate: prompt coverage</title>
<style>${coverageStyles}</style>
</head>
<body>
<header><div class="label">Prompt coverage</div><h1>${messages.formatCoverageHeadline(coverage)}</h1>
${remarks.join('\n')}
<div class="toolbar legend">${legend.join('\n')}</div>
<p class="quiet small">Open a rule to see its evidence. The search stops at the first guarding traces that it confirms, so there may be more.</p></header>
<main>
`;
  for (const [agent, rules] of Map.groupBy(coverage.rules, (rule) => rule.agent)) {
    yield renderRules(
      `${agent}: prompt`,
      rules.filter(({ tool }) => !tool),
    );
    yield renderRules(
      `${agent}: tool descriptions`,
      rules.filter(({ tool }) => tool),
    );
  }
  yield `</main>
<footer class="quiet small">${escapeXml(messages.formatCoverageCost(coverage))}</footer>
</body>
</html>
`;
}
