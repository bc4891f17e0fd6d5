import { describe, expect, it } from 'vitest';
import { expectTexts, getOpenDecisionId, openPage } from './open.ts';
import {
  createCallDecision,
  createDetails,
  createReplyDecision,
  createReport,
  createSingleChangeReport,
  createThreeChangeReport,
  createTrace,
  renderHtmlText,
} from './reports.ts';

async function openFirstHit(page, query) {
  await page.getByRole('searchbox').fill(query);
  await page.keyboard.press('Enter');
}

/** Returns the text of the drawer's marks that are on screen, and neither collapsed nor scrolled out of view. */
const getVisibleMarkText = (page) =>
  page.locator('dialog mark').evaluateAll((marks) =>
    marks
      .filter((mark) => {
        const [{ x, y, height }] = mark.getClientRects();
        return document.elementFromPoint(x + 1, y + height / 2) === mark;
      })
      .map((mark) => mark.textContent)
      .join(''),
  );

describe('the search', () => {
  it('finds a change by its id, expands its card, and updates the counts', async () => {
    const page = await openPage(renderHtmlText(...createThreeChangeReport()));
    await page.getByRole('searchbox').fill(' BBBB ');
    await expectTexts(page, '[role=status]').toEqual(['2 of 12 decisions in 2 traces']);
    await expectTexts(page, '.chip').toEqual(['changed 2', 'suspected 0', 'unchanged 0']);
    await expectTexts(page, '.count').toEqual([expect.stringContaining('1 of 3 changes')]);
    await expectTexts(page, '.change[open]:visible mark').toEqual(['bbbb']);
    await page.getByRole('button', { name: 'Show all' }).click();
    await expectTexts(page, '.chip').toEqual(['changed 5', 'suspected 1', 'unchanged 6']);
    await expectTexts(page, 'mark').toEqual([]);
    await expectTexts(page, '.change[open] .facts > code').toEqual(['aaaa11']);
  });

  it("highlights the hit in the grid's row and in the change's example", async () => {
    const page = await openPage(renderHtmlText(...createThreeChangeReport()));
    await page.getByRole('searchbox').fill('parcel 5');
    await expectTexts(page, '.row mark').toEqual(['Parcel 5']);
    await expectTexts(page, '.change:visible .example mark').toEqual(['Parcel 5']);
  });

  it('highlights a phrase across a word diff', async () => {
    const [expected, candidate] = ['You get $20 back.', 'You get $35 back.'].map(createReplyDecision);
    const page = await openPage(renderHtmlText(...createSingleChangeReport(expected, [candidate])));
    await openFirstHit(page, 'get $35 back');
    await expectTexts(page, 'dialog mark').toEqual(['get $', '35', ' back']);
    await expectTexts(page, 'dialog .after .text').toEqual(['You get $35 back.']);
  });

  it('expands whatever hides the hit, and scrolls to it', async () => {
    const response = `{"rows":${JSON.stringify(Array(600).fill('filler'))},"city":"Z\\u00fcrich","gate":"B7"}`;
    const [lookup] = createCallDecision(['get_trip', { trip: 'T1', seats: 2 }]).calls;
    const turns = [
      'An early remark',
      ...Array(8).fill('More context'),
      `${'Long text. '.repeat(900)}The final <b>words`,
      { text: '', calls: [{ ...lookup, response }] },
      createReplyDecision('Done.'),
      'A parting remark',
    ];
    const page = await openPage(renderHtmlText(createReport(), createDetails({ traces: [createTrace('t', turns)] })));
    for (const [query, expectedId, expectedText = query] of [
      ['early remark', 't:10'],
      ['final <b>words', 't:10'],
      ['"gate":"B7"', 't:10', '"gate": "B7"'],
      ['"gate": "B7"', 't:10'],
      ['zürich', 't:10', 'Zürich'],
      ['"T1","seats"', 't:10'],
      ['parting', 't:11'],
    ]) {
      await openFirstHit(page, query);
      expect(await getOpenDecisionId(page)).toBe(expectedId);
      expect(await getVisibleMarkText(page)).toBe(expectedText);
      await page.keyboard.press('/');
    }
  });
});
