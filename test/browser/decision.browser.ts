import { describe, expect, it } from 'vitest';
import { createGatedRepository } from '../support/gated-repository.ts';
import { createCall } from '../support/model.ts';
import { expectTexts, openPage } from './open.ts';
import {
  createCallDecision,
  createDetails,
  createReport,
  createThreeChangeReport,
  createTrace,
  renderHtmlText,
} from './reports.ts';

async function pasteClipboard(page) {
  await page.keyboard.press('/');
  await page.keyboard.press('ControlOrMeta+V');
  return page.getByRole('searchbox').inputValue();
}

describe('a changed decision', () => {
  it('shows its cause, with the edited line', async () => {
    const page = await openPage(renderHtmlText(...createThreeChangeReport()), { fragment: '#trace1:3' });
    await expectTexts(page, 'dialog .facts a').toEqual(['Cause: policy.md:2']);
    await expectTexts(page, 'dialog .line.added .text').toEqual(['Escalate refunds.']);
    await expectTexts(page, 'dialog .callout p').toContainEqual(expect.stringContaining('not the new model'));
  });

  it.each([
    ['replaygate accept aaaa11', undefined],
    ['/replaygate accept aaaa11', (selector) => `comment \`/replaygate accept ${selector}\``],
  ])('copies `%s` on a file URL', async (command, formatHint) => {
    const page = await openPage(renderHtmlText(...createThreeChangeReport(), formatHint), { fragment: '#trace1:3' });
    expect(page.url()).toMatch(/^file:/);
    await page.getByRole('dialog').getByRole('button', { name: 'Copy' }).click();
    await expectTexts(page, 'dialog .copy').toEqual(['Copied']);
    expect(await pasteClipboard(page)).toBe(command);
  });

  it('selects the command if the clipboard is unavailable', async () => {
    const page = await openPage(renderHtmlText(...createThreeChangeReport()), { fragment: '#trace1:3' });
    await page.evaluate(() => delete Navigator.prototype.clipboard);
    await page.getByRole('dialog').getByRole('button', { name: 'Copy' }).click();
    await expectTexts(page, 'dialog .copy').toEqual(['Press Ctrl+C']);
    await page.keyboard.press('ControlOrMeta+C');
    expect(await pasteClipboard(page)).toBe('replaygate accept aaaa11');
  });

  it('has no command if only a fix resolves it, or if it does not block', async () => {
    const page = await openPage(renderHtmlText(...createThreeChangeReport()), { fragment: '#trace4:3' });
    await expectTexts(page, 'dialog .accept').toEqual(["This change can't be accepted, only fixed."]);
    await page.keyboard.press('n');
    await expectTexts(page, 'dialog .accept').toEqual([]);
  });
});

describe('a decision that varies', () => {
  it("shows main's samples, and is not guarded if the report does not count it as protected", async () => {
    let callCount = 0;
    const fixture = await createGatedRepository({
      overrideResponse: ({ step, n }) =>
        step === 2 && n === 0 ? createCall(['escalate', 'get_policy', 'think'][callCount++ % 3], {}) : undefined,
    });
    fixture.edit('Be brief.');
    const { counts } = await fixture.check('--html', 'report.html', '--concurrency', '1');
    const page = await openPage(fixture.repository.read('report.html'));
    expect([counts.varying, counts.affected - counts.protected]).toEqual([1, 1]);
    await expectTexts(page, '.chip').toContain('not protected 1');

    await page.getByRole('button', { name: 'not protected' }).click();
    await page.keyboard.press('j');
    await expectTexts(page, 'dialog .callout b').toEqual(['This decision is not guarded.']);
    const tools = await page.locator('dialog .sample .tool').allTextContents();
    expect(tools.toSorted()).toEqual(['escalate', 'get_policy', 'think']);
    const headers = await page.locator('dialog .sample header').allTextContents();
    const shares = headers.map((header) => /^main(\d+) of (\d+) samples/.exec(header).slice(1).map(Number));
    expect(shares.reduce((sum, [count]) => sum + count, 0)).toBe(shares[0][1]);
  });

  it('says so if it is protected nevertheless, and counts the samples that it omits', async () => {
    const [expected, other] = [createCallDecision(['refund', {}]), createCallDecision(['escalate', {}])];
    const buckets = [
      { steps: [other], count: 1 },
      { steps: [expected], count: 6 },
    ];
    const detail = { outcome: 'varies', expected, base: [other], baseHistogram: { sampleCount: 9, buckets } };
    const details = createDetails({
      traces: [createTrace('t', ['Hello', expected])],
      decisions: new Map([['t:1', detail]]),
    });
    const page = await openPage(renderHtmlText(createReport(), details), { fragment: '#t:1' });
    await expectTexts(page, 'dialog .sample .quiet').toEqual(['6 of 9 samples, as expected', '1 of 9 samples']);
    await expectTexts(page, 'dialog p').toContain('Not shown: 2 other samples.');
    await expectTexts(page, 'dialog .callout').toEqual([]);
    await expectTexts(page, 'dialog p').toContainEqual(expect.stringContaining('still counts as protected'));
  });
});
