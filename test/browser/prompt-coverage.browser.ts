import { expect, it } from 'vitest';
import { renderCoveragePage } from '../../src/report/prompt-coverage/page.ts';
import { expectTexts, openPage } from './open.ts';
import { createCallDecision, createReplyDecision } from './reports.ts';

const MARKUP = '"><img src=x onerror=alert(1)></style><script>alert(2)</script>';

const createRule = (line, status, text, fields = {}) => ({
  agent: 'desk',
  file: 'prompt.md',
  line,
  status,
  text,
  requests: 8,
  unchanged: status === 'unguarded' ? 8 : 3,
  guards: [],
  ...fields,
});

function renderPage(text = 'Refund broken items.') {
  const guard = {
    ids: ['a1b2:3', 'c3d4:3'],
    title: `Replies instead of calling \`refund\` ${text}`,
    said: `It broke. ${text}`,
    before: createCallDecision(['refund', { order: 7 }]),
    after: [createReplyDecision(`No. ${text}`)],
    base: { changed: 0, draws: 5 },
    candidate: { changed: 5, draws: 5 },
  };
  const coverage = {
    decisions: 8,
    counts: { guarded: 1, unguarded: 1, untested: 1 },
    rules: [
      createRule(3, 'guarded', text, { section: text, file: text, guards: [guard] }),
      createRule(4, 'unguarded', 'Be polite.'),
      createRule(9, 'untested', 'Pays back.', { tool: text, agent: text }),
    ],
    problems: [text],
    notes: [],
    spent: { agentCalls: 9, judgeCalls: 0, cached: 0, usage: { input: 0, output: 0, cacheRead: 0 }, usd: 0 },
    seconds: 1,
  };
  return [...renderCoveragePage(coverage)].join('');
}

it('marks each rule by a label, a border style and a colour, and filters by status', async () => {
  const page = await openPage(renderPage());
  await expectTexts(page, '.rule .badge').toEqual(['✓ guarded', '✗ unguarded', '? untested']);
  const borders = await page
    .locator('.rule')
    .evaluateAll((rules) =>
      rules.map((rule) => getComputedStyle(rule)).map((s) => [s.borderLeftStyle, s.borderLeftColor]),
    );
  expect(new Set(borders.flat()).size).toBe(6);
  await page.getByLabel('1 guarded').uncheck();
  await expectTexts(page, '.rule:visible .line').toEqual(['4', '9']);
});

it("opens a line's guarding traces from the keyboard", async () => {
  const page = await openPage(renderPage());
  await expectTexts(page, '.guard:visible').toEqual([]);
  await page.locator('.guarded summary').press('Enter');
  await expectTexts(page, '.guard .toolbar code:visible').toEqual([
    'replaygate suite show a1b2:3',
    'replaygate suite show c3d4:3',
  ]);
  await expectTexts(page, '.outcomes pre:visible').toEqual(['refund({"order":7})', 'No. Refund broken items.']);
});

it('shows markup as text, and fits a phone', async () => {
  const page = await openPage(renderPage(MARKUP), { width: 360 });
  await page.locator('.guarded summary').click();
  await expectTexts(page, '.guarded .text').toEqual([MARKUP]);
  expect(await page.locator('img, script').count()).toBe(0);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360);
});
