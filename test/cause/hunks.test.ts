import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { ConfigEdit } from '../../src/cause/hunks.ts';

const createEdit = (before, after) => new ConfigEdit(new Map([['p', before]]), new Map([['p', after]]));
const listHunkLines = (before, after) => createEdit(before, after).hunks.map(({ line }) => line);

describe('the hunks of an edit', () => {
  it('give base with none applied and the candidate with all, and lie inside the file', () => {
    const line = fc.constantFrom('', ' ', '}', 'a b', 'a b c d', 'a b c e', 'w x y z', 'v w x y z', 'q');
    const text = fc.array(line, { maxLength: 12 }).map((lines) => lines.join('\n'));
    const property = fc.property(text, text, (before, after) => {
      const edit = createEdit(before, after);
      expect(edit.applyHunks(new Set()).get('p')).toBe(before);
      expect(edit.applyHunks(new Set(edit.hunks)).get('p')).toBe(after);
      for (const hunk of edit.hunks) expect(hunk.line).toBeLessThanOrEqual(after.split('\n').length);
    });
    fc.assert(property, { seed: 1, numRuns: 1000 });
  });

  it('are single lines, with a reworded line tied to what it was', () => {
    const edit = createEdit(
      'Ask the user first.\nRefund up to 50 dollars.\n',
      'New.\nAsk the user.\nRefund up to 90 dollars.\n',
    );
    expect(edit.hunks.map(({ line }) => line)).toEqual([1, 2, 3]);
    expect(edit.applyHunks(new Set([edit.hunks[2]])).get('p')).toBe('Ask the user first.\nRefund up to 90 dollars.\n');
  });

  it('point at where deleted text was, whatever the line ends', () => {
    expect(listHunkLines('a\nb\n\nc\n', 'a\r\nc\r\n')).toEqual([2]);
    expect(listHunkLines('a\nb\nc\n', 'a\nb\n')).toEqual([2]);
    expect(listHunkLines('a\n', '')).toEqual([1]);
  });

  it('pair a reworded line with the most similar one, and number deleted lines as in base', () => {
    const [first, second] = ['Always check the order before a refund.', 'Always check the customer before a refund.'];
    const reworded = 'Always check the customer before any refund.';
    for (const [lines, line] of [
      [[first, second], 1],
      [[second, first], 2],
    ]) {
      const { hunks } = createEdit(lines.join('\n'), reworded);
      expect(hunks).toHaveLength(2);
      expect(hunks.flatMap(({ deleted }) => deleted ?? [])).toEqual([{ file: 'p', line, text: first }]);
    }
  });

  it('keep a new value under the same key as one hunk', () => {
    for (const [before, after] of [
      ['  model: a', '  model: b-2'],
      ['"text": "x y"', '"text": "z"'],
      ['MAX = 4', 'MAX = 1.5'],
    ])
      expect(createEdit(before, after).hunks).toHaveLength(1);
  });

  it('count a new paragraph once', () => {
    expect(listHunkLines('a\nb\n', 'a\n\nnew\n\nb\n')).toEqual([3]);
  });

  it('keep both ends of a move together', () => {
    expect(listHunkLines('Never refund a gift card.\na\nb\nc\n', 'a\nb\nc\nNever refund a gift card.\n')).toEqual([4]);
  });
});
