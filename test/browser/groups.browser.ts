import { describe, expect, it } from 'vitest';
import { groupChanges } from '../../src/report/groups.ts';
import { formatImpactRows } from '../../src/report/impact.ts';
import { expectTexts, getOpenDecisionId, openPage, pressKeys } from './open.ts';
import {
  createCallDecision,
  createChange,
  createDetails,
  createReport,
  createTrace,
  renderHtmlText,
} from './reports.ts';

const MODEL_CAUSE = { title: 'The model swap from `desk-1` to `<i>desk-2`', isOnlyEdit: ({ cause }) => !cause };

/** Returns a model swap with a prompt edit. `t0:1` is in both the defect and the first change of the swap. */
function createSwapReport() {
  const expected = createCallDecision(['refund', { id: 'A1' }]);
  const defect = { kind: 'ungrounded-value', tool: 'refund', rule: 'id: id', detail: '`Z9` is in no message.' };
  const defectChange = createChange(['t0:1'], { id: 'dddd00', title: 'Invents an id', defect });
  Object.assign(defectChange.decisions[0], {
    after: [createCallDecision(['refund', { id: 'Z9' }])],
    candidate: { changed: 5, draws: 8 },
  });
  const report = createReport({
    changes: [
      createChange(['t0:1', 't1:1'], { id: 'aaaa11' }),
      createChange(['t2:1'], { id: 'bbbb22', tier: 'replies' }),
      createChange(['t3:1'], { id: 'cccc33', cause: { file: 'policy.md', line: 2 } }),
      defectChange,
    ],
    counts: { affected: 4 },
  });
  const createArm = (model, changed) => ({
    models: [model],
    samples: { changed, draws: 4 },
    usdPerCall: 0.002,
    msPerCall: 900,
  });
  report.groups = groupChanges(report.changes, MODEL_CAUSE);
  report.defects = { base: { any: 0, samples: 4 }, candidate: { any: 1, samples: 4 } };
  report.impact = {
    decisions: 4,
    changed: { actions: 3, lookups: 0, replies: 1 },
    base: createArm('desk-1', 0),
    candidate: createArm('<i>desk-2', 4),
  };
  const traces = [0, 1, 2, 3].map((index) => createTrace(`t${index}`, ['Hello', expected]));
  const detail = { outcome: 'changed', expected, candidate: [createCallDecision(['escalate', {}])] };
  return [report, createDetails({ traces, decisions: new Map(traces.map(({ id }) => [`${id}:1`, detail])) })];
}

const [report, details] = createSwapReport();
const html = renderHtmlText(report, details);
const [swapId, editId] = report.groups.map(({ id }) => id);

describe('a large change', () => {
  it("shows the comment's table of both models, also on a phone", async () => {
    const page = await openPage(html, { width: 360 });
    const expectedCells = formatImpactRows(report, report.impact).flat();
    await expectTexts(page, '.impact :is(th, td)').toEqual(expectedCells.map((cell) => cell.replaceAll('`', '')));
    expect(await page.locator('.impact').evaluate((box) => box.scrollWidth - box.clientWidth)).toBe(0);
  });

  it('lists defects first, then the changes under their cause, and steps through them in that order', async () => {
    const page = await openPage(html);
    await expectTexts(page, '.change .facts > code').toEqual(['dddd00', 'aaaa11', 'bbbb22', 'cccc33']);
    await expectTexts(page, '.change .badge').toEqual(['defect', 'confirmed', 'confirmed', 'confirmed']);
    await expectTexts(page, '.group > h3').toEqual([
      `The model swap from desk-1 to <i>desk-2 ${swapId}`,
      `The edit at policy.md:2 ${editId}`,
    ]);
    await expectTexts(page, '.group .command:has(.copy) > code').toEqual(
      [swapId, `${swapId}:actions`, `${swapId}:replies`, editId].map((selector) => `replaygate accept ${selector}`),
    );
    for (const id of ['t0:1', 't1:1', 't2:1', 't3:1']) {
      await pressKeys(page, 'n');
      expect(await getOpenDecisionId(page)).toBe(id);
    }
  });

  it("shows each of a decision's changes, with the sample that belongs to it", async () => {
    const page = await openPage(html, { fragment: '#t0:1' });
    await expectTexts(page, 'dialog .command > code').toEqual(['replaygate accept dddd00', 'replaygate accept aaaa11']);
    await expectTexts(page, 'dialog .after :is(ins, .quiet)').toEqual(['5 of 8 fresh samples had the defect', '"Z9"']);
    await page.getByRole('dialog').getByRole('link', { name: 'Calls escalate' }).click();
    await expectTexts(page, '#change-aaaa11 .after .tool').toEqual(['escalate']);
  });

  it('collapses the many changes that one line causes, and still links to that line', async () => {
    const cause = { file: 'policy.md', line: 1 };
    const changes = Array.from({ length: 60 }, (_, index) => createChange([], { id: `c${100 + index}`, cause }));
    const edits = [{ file: 'policy.md', before: '', after: 'Escalate refunds.' }];
    const page = await openPage(renderHtmlText(createReport({ changes }), createDetails({ edits })));
    await page.locator('#change-c159 .facts a').click();
    await expectTexts(page, '.blame > :focus').toEqual(['↑ Cause of 60 changes']);
    await expectTexts(page, '.blame a:visible').toEqual([]);
    expect((await page.locator('.cause').boundingBox()).y).toBeLessThan(800);
  });

  it('expands a collapsed tier for a link or a search, and finds a group by its id', async () => {
    const page = await openPage(html, { fragment: '#change-bbbb22' });
    await page.locator('#change-bbbb22 .example').waitFor();
    await page.getByText('1 moved reply').click();
    await page.getByRole('searchbox').fill('bbbb');
    await expectTexts(page, '.change:visible .facts > code').toEqual(['bbbb22']);
    // The group's command would also accept a change that is hidden.
    await expectTexts(page, '.group .command:visible > code').toEqual([
      `replaygate accept ${swapId}:replies`,
      'replaygate accept bbbb22',
    ]);
    await page.getByRole('searchbox').fill(editId);
    await expectTexts(page, '.group:visible mark').toContain(editId);
    await expectTexts(page, '.change:visible .facts > code').toEqual(['cccc33']);
  });
});
