import * as fc from 'fast-check';
import { micromark } from 'micromark';
import { gfm, gfmHtml } from 'micromark-extension-gfm';
import { describe, expect, it } from 'vitest';
import { createEmptyReport, finalizeReport } from '../../src/report/finalize-report.ts';
import { renderJunit } from '../../src/report/junit.ts';
import { renderMarkdown } from '../../src/report/markdown.ts';
import { renderTerminal } from '../../src/report/terminal.ts';

const createSampleCount = (changed) => ({ changed, draws: 6 });

/** Returns a report with `text` in every field that a trace, a model or a PR can fill. */
function createReportWithText(text, { changes = 1, decisions = 2 } = {}) {
  const decision = {
    ids: [text],
    said: text,
    before: { text, calls: [] },
    after: [{ text: '', calls: [{ name: text, arguments: text }] }],
    base: createSampleCount(0),
    candidate: createSampleCount(6),
  };
  const createChange = (_, index) => ({
    id: index.toString(16).padStart(6, '0'),
    title: `Calls ${text}`,
    tier: 'actions',
    status: 'confirmed',
    blocking: true,
    acceptable: true,
    detail: `Because ${text}`,
    rule: text,
    cause: { file: `p${text}`, line: 3 },
    traces: decisions,
    base: createSampleCount(0),
    candidate: createSampleCount(6),
    decisions: Array(decisions).fill(decision),
  });
  const empty = createEmptyReport({ config: 'replaygate.yml', base: { name: `b${text}` }, candidate: {} });
  return finalizeReport({
    ...empty,
    counts: { ...empty.counts, affected: changes * decisions, protected: changes * decisions },
    changes: Array.from({ length: changes }, createChange),
    problems: [`${text}.`],
    notes: Array(changes).fill(`${text}.`),
    ignoredEdits: Array(changes).fill(text),
    style: { replies: 1, reworded: 1, lengthRatio: 1, pairs: Array(3).fill({ before: text, after: `${text}!` }) },
  });
}

const renderGfm = (markdown) =>
  micromark(markdown, { allowDangerousHtml: true, extensions: [gfm()], htmlExtensions: [gfmHtml()] });
const stripCodeElements = (page) => page.replace(/<code[^>]*>[^<]*<\/code>/g, '');

const MARKUP_FRAGMENTS = [
  '`',
  '``',
  '```',
  '~~~',
  '|',
  '\\',
  '\n',
  '\n\n',
  '\r',
  ' ',
  '    ',
  '@octocat',
  '#12',
  'GH-12',
  '![x](https://example.com/x.png)',
  '<img src=x>',
  '</details>',
  '<!-- replaygate -->',
  '::error::',
  '::',
  '##[error]',
  '#',
  '\x1b[2J',
  '*',
  '_',
  '- ',
  '1. ',
  '> ',
  '[x]: y',
  '&#64;octocat',
  'www.example.com',
  'me@example.com',
  '$x$',
  '---',
  'word',
];
const markupText = fc.array(fc.constantFrom(...MARKUP_FRAGMENTS), { maxLength: 8 }).map((pieces) => pieces.join(''));
const SEEDED = { seed: 11, numRuns: 300 };

describe('text from traces, models and the PR', () => {
  it('stays text in the comment', () => {
    const listTags = (page) => stripCodeElements(page).match(/<\/?\w+/g);
    const plain = listTags(renderGfm(renderMarkdown(createReportWithText('word'))));
    fc.assert(
      fc.property(markupText, (text) => {
        const markdown = renderMarkdown(createReportWithText(`${text}x`));
        const page = renderGfm(markdown);
        expect(listTags(page)).toEqual(plain);
        expect(stripCodeElements(page)).not.toMatch(/@\w|#\d|GH-\d/);
        expect(markdown).not.toContain('<!--');
      }),
      SEEDED,
    );
  });

  it('issues no workflow command and no terminal code', () => {
    fc.assert(
      fc.property(markupText, (text) => {
        const report = createReportWithText(text);
        for (const output of [renderTerminal(report, false), renderMarkdown(report), renderJunit(report)]) {
          expect(output).not.toMatch(/^\s*::|##\[/m);
          expect(output).not.toContain('\x1b');
        }
        expect(renderJunit(report).match(/<\w+/g)).toEqual([
          '<testsuites',
          '<testsuite',
          '<testcase',
          '<failure',
          '<testcase',
          '<error',
        ]);
      }),
      SEEDED,
    );
  });
});

describe('the comment', () => {
  it('says in its first two lines what changed and what to do', () => {
    const lines = renderMarkdown(createReportWithText('`refund`'), {
      accept: (selector) => `comment \`/replaygate accept ${selector}\``,
    }).split('\n\n');
    expect(lines.slice(0, 2)).toEqual([
      '### ❌ 1 regression in 2 decisions: calls `refund`, in 2 traces',
      'Fix the edit at `prefund:3`, or if this is intended, comment `/replaygate accept 000000`.',
    ]);
  });

  it.each([
    [1, 5000],
    [5000, 1],
  ])(
    "stays under GitHub's limit with %i changes of %i decisions, and points to the full report",
    (changes, decisions) => {
      for (const text of ['word '.repeat(1000), '<'.repeat(5000), '\n`'.repeat(2000)]) {
        const markdown = renderMarkdown(createReportWithText(text, { changes, decisions }), {
          reportUrl: 'https://example.com/run',
        });
        expect(markdown.length).toBeLessThanOrEqual(60_000);
        expect(markdown).toContain('[Full report](https://example.com/run)');
      }
    },
  );
});

it('labels the sample counts of a short comment as occurrences if a row is a defect', () => {
  const report = createReportWithText('refund', { changes: 2 });
  expect(renderMarkdown(report)).toContain('| Differs on brefund | Differs in this PR |');
  report.changes[0].defect = { kind: 'broken-invariant', tool: 'refund', rule: 'forbidden' };
  const comment = renderMarkdown(report);
  expect(comment).toContain('| Occurs on brefund | Occurs in this PR |');
  expect(comment).toContain('Occurs: how many fresh samples from the model showed the defect or change');
  expect(comment).not.toContain('Differs');
});
