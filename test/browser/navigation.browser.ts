import { describe, expect, it } from 'vitest';
import { expectTexts, getOpenDecisionId, openPage, pressKeys } from './open.ts';
import { createThreeChangeReport, renderHtmlText } from './reports.ts';

const html = renderHtmlText(...createThreeChangeReport());
const getCell = (page, id) => page.locator(`.grid .cell[href="#${id}"]`);

async function closeDrawer(page) {
  await page.keyboard.press('Escape');
  await expect.poll(() => page.evaluate(() => location.hash)).toBe('');
}

describe('the next and previous change', () => {
  it('has buttons that visit the changes in order, and show the position', async () => {
    const page = await openPage(html);
    const drawer = page.getByRole('dialog');
    await page.getByRole('button', { name: 'Next change' }).click();
    expect(await drawer.getByLabel('Previous change').isDisabled()).toBe(true);
    const visitedIds = [await getOpenDecisionId(page)];
    while (await drawer.getByLabel('Next change').isEnabled()) {
      await drawer.getByLabel('Next change').click();
      visitedIds.push(await getOpenDecisionId(page));
    }
    expect(visitedIds).toEqual([1, 3, 5, 0, 4, 2].map((index) => `trace${index}:3`));
    await drawer.getByLabel('Previous change').click();
    await expectTexts(page, 'dialog .position').toEqual(['Change 2 of 3, decision 2 of 2']);
  });

  it('keeps the position after Esc, for the keys and the buttons', async () => {
    const page = await openPage(html);
    await pressKeys(page, 'n', 'n');
    await closeDrawer(page);
    expect(await page.locator('.grid [aria-current]').getAttribute('href')).toBe('#trace3:3');
    await pressKeys(page, 'n');
    expect(await getOpenDecisionId(page)).toBe('trace5:3');
    await closeDrawer(page);
    await page.getByRole('button', { name: 'Previous change' }).click();
    expect(await getOpenDecisionId(page)).toBe('trace3:3');
    await pressKeys(page, 'j', 'Escape', 'n');
    expect(await getOpenDecisionId(page)).toBe('trace5:3');
  });

  it.each([
    ['a change', (page) => page.getByRole('combobox').selectOption('bbbb22'), ['trace0:3', 'trace4:3']],
    ['an outcome', (page) => page.getByRole('button', { name: 'suspected 1' }).click(), ['trace2:3']],
    ['a search', (page) => page.getByRole('searchbox').fill('parcel 3'), ['trace3:3']],
  ])('stays within a filter by %s', async (_, applyFilter, expectedIds) => {
    const page = await openPage(html, { fragment: '#trace5:3' });
    await closeDrawer(page);
    await applyFilter(page);
    await page.locator('h1').click();
    for (const id of [...expectedIds, expectedIds.at(-1)]) {
      await pressKeys(page, 'n');
      expect(await getOpenDecisionId(page)).toBe(id);
    }
    await pressKeys(page, 'p', 'p', 'p', 'Escape', 'p');
    expect(await getOpenDecisionId(page)).toBe(expectedIds[0]);
  });

  it("skips a change's other decisions", async () => {
    const page = await openPage(html, { fragment: '#trace1:3' });
    await page.getByRole('dialog').getByText('Skip the rest').click();
    expect(await getOpenDecisionId(page)).toBe('trace0:3');
    await pressKeys(page, 'Shift+N');
    expect(await getOpenDecisionId(page)).toBe('trace2:3');
    await pressKeys(page, 'Shift+P');
    expect(await getOpenDecisionId(page)).toBe('trace0:3');
  });
});

describe('a drag', () => {
  async function dragMouse(page, [startX, startY], [endX, endY]) {
    await page.mouse.move(startX, startY);
    await page.mouse.down();
    await page.mouse.move(endX, endY, { steps: 4 });
    await page.mouse.up();
  }
  const getSelectedText = (page) => page.evaluate(() => String(getSelection()));

  it('does not close the drawer, wherever it ends', async () => {
    const page = await openPage(html, { fragment: '#trace1:3' });
    const { x, y, width, height } = await page.locator('dialog .said .text').boundingBox();
    const textEnd = [x + width - 1, y + height / 2];
    await dragMouse(page, textEnd, [20, textEnd[1]]);
    expect(await page.getByRole('dialog').count()).toBe(1);
    expect(await getSelectedText(page)).not.toBe('');
    await dragMouse(page, [1000, textEnd[1]], [700, 20]);
    await dragMouse(page, [20, 400], textEnd);
    expect(await page.getByRole('dialog').count()).toBe(1);
    await page.mouse.click(20, 400);
    await expectTexts(page, 'dialog[open]').toEqual([]);
  });

  it('does not collapse the card whose title it selects', async () => {
    const page = await openPage(html);
    const { x, y } = await page.locator('#change-aaaa11 h3').boundingBox();
    await dragMouse(page, [x + 1, y + 10], [x + 150, y + 10]);
    expect(await getSelectedText(page)).toContain('Calls');
    expect(await page.locator('.change[open]').count()).toBe(1);
  });
});

describe('the history', () => {
  it('has one entry for all the decisions that were opened', async () => {
    const page = await openPage(html);
    const getEntryCount = () => page.evaluate(() => history.length);
    const initialCount = await getEntryCount();
    for (const id of ['trace0:1', 'trace1:1', 'trace3:1']) {
      await getCell(page, id).click();
      await closeDrawer(page);
    }
    await getCell(page, 'trace4:1').click();
    await page.locator('dialog .cells .changed').click();
    await page.locator('dialog .outcome').first().click();
    await pressKeys(page, 'n', 'j');
    const lastId = await getOpenDecisionId(page);
    expect(await getEntryCount()).toBe(initialCount + 1);
    await page.goBack();
    await expectTexts(page, 'dialog[open]').toEqual([]);
    await page.goForward();
    expect(await getOpenDecisionId(page)).toBe(lastId);
  });

  it('returns from a cause to the decision', async () => {
    const page = await openPage(html, { fragment: '#trace3:3' });
    await page.getByRole('dialog').getByRole('link', { name: 'Cause: policy.md:2' }).click();
    await expectTexts(page, 'dialog[open]').toEqual([]);
    await page.goBack();
    expect(await getOpenDecisionId(page)).toBe('trace3:3');
  });
});

describe('a link', () => {
  it('is reported if it names nothing, as text', async () => {
    const page = await openPage(html, { fragment: '#trace9:1' });
    await expectTexts(page, '[role=alert] p').toEqual([
      expect.stringContaining('no decision, trace or change trace9:1'),
    ]);
    for (const name of ['trace1:2', 'change-ffff00', 'trace', 'view', '<b>a&b+c']) {
      await page.evaluate((hash) => location.assign(hash), `#${name}`);
      await expectTexts(page, '[role=alert] code').toEqual([name]);
    }
    await page.getByLabel('Dismiss').click();
    await expectTexts(page, '[role=alert]').toEqual(['']);
  });

  it('opens a change by its abbreviated id, even if the search hides it', async () => {
    const page = await openPage(html, { fragment: '#unknown' });
    await page.getByRole('searchbox').fill('aaaa11');
    await page.evaluate(() => location.assign('#change-bbbb'));
    await page.locator('#change-bbbb22[open] .example').waitFor();
    await expectTexts(page, '[role=alert]').toEqual(['']);
  });
});
