import { describe, expect, it } from 'vitest';
import type { Change } from '../../src/report/types.ts';
import { createGatedRepository } from '../support/gated-repository.ts';
import { createCall, createReply } from '../support/model.ts';
import { expectTexts, getOpenDecisionId, openPage, pressKeys } from './open.ts';
import {
  createChange,
  createDetails,
  createLargeSuite,
  createReplyDecision,
  createReport,
  createSingleChangeReport,
  createTrace,
  renderHtmlText,
} from './reports.ts';

let written: { html: string; found: Change } | undefined;

/** The built CLI's page for a PR that refunds another amount in four of six runs, and rewords every reply. */
async function renderRegressionPage() {
  if (written) return written;
  const fixture = await createGatedRepository({
    overrideResponse({ prompt, step, n }) {
      if (!prompt.includes('Round')) return undefined;
      if (step === 2 && n < 4) return createCall('refund', { order_id: `A${n}`, amount: 100 });
      if (step === 3) return createReply(`You are eligible, so order A${n} is refunded.`);
    },
  });
  fixture.edit('Round refunds up.');
  const { changes } = await fixture.check('--html', 'report.html');
  written = { html: fixture.repository.read('report.html'), found: changes[0] };
  return written;
}

describe('a regression', () => {
  it('leads from the verdict to a decision, its conversation and back', async () => {
    const { html, found } = await renderRegressionPage();
    const page = await openPage(html);
    await expectTexts(page, 'h1').toEqual([expect.stringContaining('1 regression in 24 decisions')]);
    await expectTexts(page, '.advice').toEqual([expect.stringContaining(`replaygate accept ${found.id}`)]);
    await expectTexts(page, '.line.added .text').toEqual(['Round refunds up.']);
    await expectTexts(page, '#style ins').toContain(', so order');
    await expectTexts(page, '.chip').toEqual(['changed 4', 'unchanged 20']);

    await page.getByLabel('Next example').click();
    await page.getByText('Open the conversation').click();
    expect(await getOpenDecisionId(page)).toBe(found.decisions[1].ids[0]);
    await expectTexts(page, 'dialog ins').toEqual(['100']);
    await expectTexts(page, 'dialog del').toEqual([expect.stringMatching(/^1\d\.5$/)]);
    await expectTexts(page, 'dialog pre').toEqual([expect.stringContaining('result of get_customer')]);
    await page.getByText('1 later message').click();
    await expectTexts(page, 'dialog .turn .text').toContainEqual(expect.stringContaining('You are eligible.'));
    await page.getByText('As recorded', { exact: true }).click();
    await expectTexts(page, 'dialog .prompt pre').toEqual([expect.stringContaining('Be polite.')]);

    await page.goBack();
    await expectTexts(page, 'dialog[open]').toEqual([]);
  });

  it('follows the links in a decision, and closes on a click beside it', async () => {
    const { html, found } = await renderRegressionPage();
    const [trace] = found.decisions[0].ids[0].split(':');
    const page = await openPage(html, { fragment: `#${trace}` });
    expect(await getOpenDecisionId(page)).toBe(`${trace}:1`);
    await page.mouse.click(20, 400);
    await expectTexts(page, 'dialog[open]').toEqual([]);
    await page.locator('.grid .unchanged').first().click();
    await page.locator('dialog .cells .changed').click();
    await page.locator('dialog h3 a').click();
    await expectTexts(page, 'dialog[open]').toEqual([]);
    expect(new URL(page.url()).hash).toBe(`#change-${found.id}`);
  });

  it('searches and filters', async () => {
    const page = await openPage((await renderRegressionPage()).html);
    const status = () => expectTexts(page, '[role=status]');
    await page.getByRole('searchbox').fill('RESULT OF get_customer {"customer_id":"C5"');
    await status().toEqual(['1 of 24 decisions in 1 trace']);
    await page.getByRole('button', { name: 'Changed 0' }).click();
    await status().toEqual(['0 of 24 decisions in 0 traces']);
    await page.getByText('Clear the filters').click();
    await status().toEqual(['24 decisions in 6 traces']);
    await page.getByText('Find in the suite').click();
    await status().toEqual(['4 of 24 decisions in 4 traces']);
    await page.getByRole('combobox').selectOption('');
    await page.getByRole('searchbox').fill('so order');
    await status().toEqual(['6 of 24 decisions in 6 traces']);
  });

  it('opens the decision that a link names, and survives a link to nothing', async () => {
    const { html, found } = await renderRegressionPage();
    const [id] = found.decisions[2].ids;
    const page = await openPage(html, { fragment: `#${encodeURIComponent(id)}` });
    expect(await getOpenDecisionId(page)).toBe(id);
    await page.getByLabel('Next decision').click();
    const next = await getOpenDecisionId(page);
    await page.reload();
    expect(await getOpenDecisionId(page)).toBe(next);
    expect(next).not.toBe(id);
    await expectTexts(await openPage(html, { fragment: '#%E0%A4%A' }), 'dialog[open]').toEqual([]);
  });

  it('works from the keyboard alone', async () => {
    const { html, found } = await renderRegressionPage();
    const page = await openPage(html);
    const press = (...keys) => pressKeys(page, ...keys);
    const changed = found.decisions.map(({ ids }) => ids[0]).sort();
    await press('n', 'n', 'n', 'p');
    expect(await getOpenDecisionId(page)).toBe(changed[1]);
    await press('j', 'k', 'k');
    expect(await getOpenDecisionId(page)).toBe(changed[1].replace(':3', ':2'));
    await press('/', 'j');
    expect(await page.getByRole('searchbox').inputValue()).toBe('j');
    // Past the change filter and two chips, the grid is one stop, at the decision that was shown last.
    await press('Backspace', 'Tab', 'Tab', 'Tab', 'Tab', 'ArrowUp', 'ArrowRight', 'ArrowDown', 'Enter');
    expect(await getOpenDecisionId(page)).toBe(changed[1]);
    await press('Escape');
    await expect.poll(() => new URL(page.url()).hash).toBe('');
    await press('ArrowDown', 'Enter');
    expect(await getOpenDecisionId(page)).toBe(changed[2]);
  });

  it('fits a phone, and follows dark mode', async () => {
    const long = createReplyDecision('unbroken'.repeat(200));
    for (const html of [
      (await renderRegressionPage()).html,
      renderHtmlText(...createSingleChangeReport(long, [long], { title: long.text })),
    ]) {
      const page = await openPage(html, { width: 360, colorScheme: 'dark' });
      const overflow = (selector) => page.locator(selector).evaluate((box) => box.scrollWidth - box.clientWidth);
      expect(await overflow('html')).toBe(0);
      await page.locator('.grid .changed').first().click();
      expect(await overflow('dialog[open] > .body')).toBe(0);
      expect(await page.evaluate(() => getComputedStyle(document.body).backgroundColor)).toBe('rgb(14, 17, 22)');
    }
  });

  it("links a change to its cause's line, far down a long edit", async () => {
    const after = Array.from({ length: 300 }, (_, n) => `rule ${n + 1}\n`).join('');
    const changes = [createChange([], { cause: { file: 'p.md', line: 250 } })];
    const page = await openPage(
      renderHtmlText(createReport({ changes }), createDetails({ edits: [{ file: 'p.md', before: '', after }] })),
    );
    await page.getByRole('link', { name: 'Cause: p.md:250' }).click();
    await expectTexts(page, '.cause > .text').toEqual(['rule 250']);
    await expect.poll(async () => (await page.locator('.cause').boundingBox()).y).toBeLessThan(800);
  });
});

describe('other verdicts', () => {
  it('gives each outcome its own sign and name', async () => {
    const outcomes = [
      'changed',
      'changed',
      'unsampled',
      'varies',
      'accepted',
      'unchanged',
      'uncompared',
      'failing',
      'screened',
      'deferred',
    ];
    const decisions = new Map(outcomes.map((outcome, n) => [`t:${n}`, { outcome }]));
    const changes = [createChange(['t:0']), createChange(['t:1'], { id: 'b', status: 'suspected', blocking: false })];
    const traces = [createTrace('t', [...'abcdefghijk'].map(createReplyDecision))];
    const page = await openPage(renderHtmlText(createReport({ changes }), createDetails({ traces, decisions })));
    const cells = page.locator('.grid .cell');
    const signs = await cells.evaluateAll((all) => all.map((cell) => getComputedStyle(cell, '::before').content));
    const names = await cells.evaluateAll((all) => all.map((cell) => cell.ariaLabel.split(' · ')[2]));
    expect([new Set(signs).size, new Set(names).size]).toEqual([11, 11]);
    for (let n = 0; n < 11; n++) {
      await page.keyboard.press('j');
      expect(await getOpenDecisionId(page)).toBe(`t:${n}`);
    }
  });

  it.each([
    [{ counts: { affected: 3, protected: 3 } }, 'good', 'No regression in 3 decisions', 'Nothing to do.'],
    [{}, 'good', 'No recorded decision is affected', 'Nothing was replayed'],
    [{ problems: ['Set `OPENAI_API_KEY`.'] }, 'open', 'Could not decide', 'Set OPENAI_API_KEY.'],
  ])('shows no empty section for %j', async (fields, tone, headline, advice) => {
    const page = await openPage(renderHtmlText(createReport(fields), createDetails()));
    await page.keyboard.press('j');
    await expectTexts(page, `.verdict.${tone} h1`).toEqual([headline]);
    await expectTexts(page, '.advice').toEqual([expect.stringContaining(advice)]);
    await expectTexts(page, 'section, dialog[open]').toEqual([]);
  });
});

describe('10,000 decisions', () => {
  it.each([
    [1000, 10],
    [10_000, 1],
    [1, 10_000],
  ])('in %i traces of %i can be searched and opened', async (traces, each) => {
    const started = performance.now();
    const html = renderHtmlText(...createLargeSuite(traces, each));
    const written = performance.now() - started;
    const page = await openPage(html);
    const painted = () =>
      page.evaluate(
        () => new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now())))),
      );
    const ready = await painted();
    const { metrics } = await page.devtools.send('Performance.getMetrics');
    const processor = 1000 * metrics.find(({ name }) => name === 'ProcessTime').value;
    expect(await page.locator('.row').count()).toBeLessThanOrEqual(100);
    const beforeSearch = await painted();
    await page.getByRole('searchbox').fill(`Question on order ${traces - 1}-${each - 1}.`);
    const searched = await painted();
    await expectTexts(page, '[role=status]').toEqual(['1 of 10,000 decisions in 1 trace']);
    await page.locator('.grid .cell:not(.dimmed)').click();
    expect(await getOpenDecisionId(page)).toBe(`t${traces - 1}:${2 * each - 1}`);
    expect(await page.locator('.turn').count()).toBeLessThan(10);
    const ms = (time) => `${Math.round(time)} ms`;
    console.log(
      `${traces} x ${each}: ${(html.length / 1e6).toFixed(1)} MB written in ${ms(written)}, usable in ${ms(ready)} (${ms(processor)} of CPU), searched in ${ms(searched - beforeSearch)}`,
    );
  });
});
