import { describe, expect, it } from 'vitest';
import { expectTexts, openPage } from './open.ts';
import {
  createCallDecision,
  createChange,
  createDetails,
  createReplyDecision,
  createReport,
  createSingleChangeReport,
  createTrace,
  renderHtmlText,
} from './reports.ts';

describe('base beside candidate', () => {
  it.each([
    [
      'words',
      createReplyDecision('You get $20 back today.'),
      createReplyDecision('You get $35 back next week.'),
      ['20', 'today'],
      ['35', 'next week'],
    ],
    [
      'a nested value',
      createCallDecision(['book', { legs: [{ day: 1, to: 'JFK' }] }]),
      createCallDecision(['book', { legs: [{ to: 'JFK', day: 2 }] }]),
      ['1'],
      ['2'],
    ],
    ['a type', createCallDecision(['pay', { sum: 1 }]), createCallDecision(['pay', { sum: '1' }]), ['1'], ['"1"']],
    [
      'a long id',
      createCallDecision(['pay', '{"id":9007199254740993}']),
      createCallDecision(['pay', '{"id":9007199254740992}']),
      ['9007199254740993'],
      ['9007199254740992'],
    ],
    [
      'a new argument',
      createCallDecision(['pay', {}]),
      createCallDecision(['pay', '{"__proto__":true}']),
      [],
      ['__proto__', 'true'],
    ],
    [
      'words in an argument',
      createCallDecision(['note', { text: 'a late parcel' }]),
      createCallDecision(['note', { text: 'a lost parcel' }]),
      ['late'],
      ['lost'],
    ],
    [
      'another tool',
      createCallDecision(['refund', { id: 1 }]),
      createCallDecision(['escalate', { id: 1 }]),
      ['refund'],
      ['escalate'],
    ],
    [
      'malformed arguments',
      createCallDecision(['pay', '{"sum":1}']),
      createCallDecision(['pay', '{"sum":1']),
      ['sum', '1'],
      [],
    ],
    [
      'nothing in a reordering',
      createCallDecision(['get', { id: 1 }], ['get', { id: 2 }]),
      createCallDecision(['get', { id: 2 }], ['get', '{"id": 1.0}']),
      [],
      [],
    ],
  ])('marks %s', async (_, expected, candidate, removed, added) => {
    const page = await openPage(renderHtmlText(...createSingleChangeReport(expected, [candidate])), {
      fragment: '#t:1',
    });
    await expectTexts(page, 'dialog[open] .after header b').toEqual(['This PR']);
    await expectTexts(page, 'dialog del').toEqual(removed);
    await expectTexts(page, 'dialog ins').toEqual(added);
  });

  it("shows a detour's steps, and no count for a member without samples of its own", async () => {
    const steps = [createCallDecision(['get_policy', {}]), createReplyDecision('No.')];
    const page = await openPage(renderHtmlText(...createSingleChangeReport(createReplyDecision('Yes.'), steps)), {
      fragment: '#t:1',
    });
    await expectTexts(page, 'dialog ins').toEqual(['get_policy', 'No']);
    await expectTexts(page, 'dialog .pair header .quiet').toEqual(['first sample']);
    await expectTexts(page, 'dialog p').toContainEqual(expect.stringContaining('drawn at its other decisions'));
  });
});

it('keeps markup as text wherever it stands', async () => {
  const markup = '</script><!--<script><img src="cat.png"><style>*{display:none}</style><a href="elsewhere">&amp;';
  const acts = {
    text: markup,
    calls: [{ name: markup, arguments: JSON.stringify({ [markup]: markup }), response: markup }],
  };
  const marked = createChange(['t:2'], {
    title: markup,
    detail: markup,
    rule: markup,
    cause: { file: markup, line: 1 },
  });
  const html = renderHtmlText(
    createReport({
      config: markup,
      base: { name: markup },
      changes: [marked],
      problems: [markup],
      notes: [markup],
      style: { replies: 1, reworded: 1, lengthRatio: 1, pairs: [{ before: markup, after: `${markup}!` }] },
    }),
    createDetails({
      traces: [
        { ...createTrace('t', [markup, acts, createReplyDecision(markup)], markup), metadata: { [markup]: markup } },
      ],
      decisions: new Map([['t:2', { outcome: 'changed', expected: createReplyDecision(markup), candidate: [acts] }]]),
      edits: [{ file: markup, before: '', after: markup }],
    }),
  );
  const page = await openPage(html, { fragment: '#t:2' });
  await page.getByText('As recorded', { exact: true }).click();
  await expectTexts(page, 'dialog .turn :is(.text, .tool, pre)').toEqual(Array(6).fill(markup));
  await expectTexts(page, '.change h3, .line > .text, #notes li').toEqual(Array(4).fill(markup));
  await expectTexts(page, 'img, body style, a:not([href^="#"])').toEqual([]);
  expect(await page.locator('script').count()).toBe(2);
  expect(await page.locator('meta[http-equiv]').getAttribute('content')).toMatch(/^default-src 'none';(?!.*unsafe)/);
});
