import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { buildEditViews } from '../../src/report/html/edit-views.ts';
import { deserializeView, serializeView } from '../../src/report/html/serialize-view.ts';
import {
  createChange,
  createDetails,
  createLargeSuite,
  createReplyDecision,
  createReport,
  createSingleChangeReport,
  createTrace,
  renderHtmlText,
} from '../browser/reports.ts';
import { createGatedRepository } from '../support/gated-repository.ts';
import { createCall } from '../support/model.ts';

const extractView = (html) => deserializeView(/id="view">([^<]*)/.exec(html)[1]);
const serializeNotes = (notes) => [...serializeView({ notes, traces: [{ notes }] })].join('');
const listDecisionViews = (view) =>
  view.traces.flatMap((each) => each.conversations.flat()).flatMap((turn) => turn.decision ?? []);

describe('check --html', () => {
  it('writes the verdict, every decision and the edit into one file', async () => {
    const fixture = await createGatedRepository({
      overrideResponse: ({ prompt, step }) =>
        prompt.includes('Escalate') && step === 2 ? createCall('escalate', { summary: 's' }) : undefined,
    });
    fixture.edit('Escalate refunds.');
    const { code, changes } = await fixture.check('--html', 'report.html');
    const view = extractView(fixture.repository.read('report.html'));
    expect(code).toBe(1);
    expect(view.advice).toContain(`replaygate accept ${changes[0].id}`);
    expect(listDecisionViews(view)).toHaveLength(24);
    const changed = listDecisionViews(view).filter(({ outcome }) => outcome === 'changed');
    expect(changed.map(({ id }) => id).sort()).toEqual(changes[0].decisions.flatMap(({ ids }) => ids).sort());
    expect(view.edits[0].lines.at(-1)).toMatchObject({ kind: 'added', text: 'Escalate refunds.', after: 8 });
  });

  it('writes a page when nothing is affected, and when the config is broken', async () => {
    const fixture = await createGatedRepository({ runs: 1 });
    await fixture.check('--html', 'report.html');
    expect(extractView(fixture.repository.read('report.html')).headline).toBe('No recorded decision is affected');
    fixture.repository.write({ 'replaygate.yml': 'agents: [' });
    await fixture.check('--html', 'report.html');
    expect(extractView(fixture.repository.read('report.html'))).toMatchObject({
      tone: 'open',
      advice: expect.stringContaining('replaygate.yml'),
    });
  });
});

describe('the page', () => {
  it('carries any text unchanged, with no sign that could end its element', () => {
    const text = fc.oneof(
      fc.string({ unit: 'binary' }),
      fc.constantFrom('</script>', '<!--<script>', '\n', '\ud800', '0', '__proto__'),
    );
    fc.assert(
      fc.property(fc.array(text), (notes) => {
        expect(serializeNotes(notes)).not.toContain('<');
        expect(deserializeView(serializeNotes(notes))).toEqual({ notes, traces: [{ notes }] });
      }),
      { seed: 7 },
    );
  });

  it('keeps apart long texts of one length', () => {
    const notes = ['a', 'b', 'a'].map((last) => 'x'.repeat(20_000) + last);
    expect(deserializeView(serializeNotes(notes))).toEqual({ notes, traces: [{ notes }] });
    expect(serializeNotes(notes).length).toBeLessThan(41_000);
  });

  it('holds a shared prompt and each message once, and grows in step with the suite', () => {
    const [small, longer, wider] = [
      [20, 20],
      [20, 80],
      [80, 20],
    ].map((size) => renderHtmlText(...createLargeSuite(...size)));
    for (const text of [
      'Follow the shared policy. '.repeat(240),
      'Question on order 3-4.',
      'About order 3-5. '.repeat(30),
    ]) {
      expect(wider.split(text)).toHaveLength(2);
    }
    expect(Math.max(longer.length, wider.length)).toBeLessThan(4.2 * small.length);
  });

  it("leaves out a file's bytes and URL", () => {
    const parts = [
      { type: 'file', mediaType: 'image/png', url: 'https://images.example/cat.png' },
      { type: 'file', mediaType: 'application/pdf', data: 'JVBERi0xLjQK' },
    ];
    const look = { text: '', calls: [{ name: 'look', arguments: '{}', response: parts }] };
    const html = renderHtmlText(createReport(), createDetails({ traces: [createTrace('t', [parts, look])] }));
    expect(html).toContain('[image/png]');
    expect(html).not.toMatch(/images\.example|JVBERi0xLjQK/);
  });

  it('shows as changed only what is confirmed', () => {
    const outcomeIf = (status) =>
      listDecisionViews(
        extractView(
          renderHtmlText(...createSingleChangeReport(createReplyDecision('a'), [createReplyDecision('b')], { status })),
        ),
      )[0].outcome;
    expect(['confirmed', 'suspected', 'unsettled'].map(outcomeIf)).toEqual(['changed', 'suspected', 'suspected']);
  });

  it("says how to accept in the caller's words, and not where only a fix will do", () => {
    const changes = [createChange([], { id: 'aaa' }), createChange([], { id: 'bbb', acceptable: false })];
    const view = extractView(renderHtmlText(createReport({ changes }), createDetails(), (what) => `comment ${what}`));
    expect(view.changes.map(({ accept }) => accept)).toEqual(['If this is intended, comment aaa.', undefined]);
  });
});

describe('the edit', () => {
  const before = Array.from({ length: 30 }, (_, n) => `line ${n + 1}\n`).join('');
  const linesOf = (after, cause) =>
    buildEditViews([{ file: 'p.md', before, after }], [createChange([], { cause })])[0].lines;
  const blamed = (after, line, together) =>
    linesOf(after, { file: 'p.md', line, together }).flatMap(({ kind, text, causes }) =>
      causes ? `${kind} ${text}` : [],
    );

  it("marks the cause's line: a new one, a removed one, or several", () => {
    const edited = before.replace('line 5\n', 'five\n').replace('line 20\n', '');
    expect(blamed(edited, 5)).toEqual(['added five']);
    for (const neighbour of [19, 20]) expect(blamed(edited, neighbour)).toEqual(['removed line 20']);
    expect(blamed(edited, 5, [{ file: 'p.md', line: 20 }])).toEqual(['added five', 'removed line 20']);
    expect(blamed(before.replace('line 1\n', ''), 1)).toEqual(['removed line 1']);
  });

  it('shows only the hunks, whatever the line endings', () => {
    const edited = before.replace('line 15', 'fifteen');
    expect(linesOf(edited)).toHaveLength(8);
    expect(linesOf(edited.trimEnd().replaceAll('\n', '\r\n'))).toEqual(linesOf(edited));
  });

  it('shows a rewrite that is too long to diff as removed and added', () => {
    const lines = linesOf('new\n'.repeat(3000));
    expect(lines).toHaveLength(3030);
    expect(lines.at(-1)).toEqual({ kind: 'added', text: 'new', after: 3000 });
  });
});
