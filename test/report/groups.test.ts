import { micromark } from 'micromark';
import { gfm, gfmHtml } from 'micromark-extension-gfm';
import { describe, expect, it } from 'vitest';
import { selectChanges } from '../../src/commands/accept/select-changes.ts';
import { createEmptyReport, finalizeReport, sortChanges } from '../../src/report/finalize-report.ts';
import { groupChanges } from '../../src/report/groups.ts';
import { renderMarkdown } from '../../src/report/markdown.ts';
import { renderTerminal } from '../../src/report/terminal.ts';

const createDefect = (kind) => ({ kind, tool: 'refund', rule: 'rule', detail: 'Detail.' });
const atLine = (line) => ({ cause: { file: 'prompt.md', line } });

/** Returns a report with a confirmed change for each of `overrides`. The id of the change at index 1 is `c00001`. */
function createReport(overrides) {
  const counts = { base: { changed: 0, draws: 6 }, candidate: { changed: 6, draws: 6 } };
  const changes = overrides.map((fields, index) => ({
    id: `c${String(index).padStart(5, '0')}`,
    title: `Change ${index} (agent \`support\`)`,
    tier: 'actions',
    status: 'confirmed',
    blocking: true,
    acceptable: true,
    traces: 1,
    ...counts,
    decisions: [
      { ids: [`trace:${index}`], said: 'Hello. '.repeat(60), after: [{ text: 'Bye.', calls: [] }], ...counts },
    ],
    ...fields,
  }));
  const empty = createEmptyReport({ config: 'replaygate.yml', base: { name: 'main' }, candidate: {} });
  return finalizeReport({ ...empty, changes, groups: groupChanges(sortChanges(changes)) });
}

const report = createReport([
  atLine(3),
  { ...atLine(3), tier: 'lookups' },
  { ...atLine(3), defect: createDefect('invalid-call') },
  { ...atLine(3), defect: createDefect('broken-invariant') },
  { ...atLine(8), tier: 'replies' },
  { tier: 'suite', status: 'untested', base: undefined, candidate: undefined, decisions: [] },
]);
const [firstId, secondId] = report.groups.map(({ id }) => id);

describe('groups', () => {
  it('have an id that depends only on the cause', () => {
    expect(createReport([{ cause: { file: 'prompt.md', line: 8, weak: true } }]).groups[0].id).toBe(secondId);
    expect(firstId).not.toBe(secondId);
  });

  it.each([
    ['comment', renderMarkdown(report)],
    ['terminal', renderTerminal(report, false)],
  ])('follow the defects and the untested edits in the %s', (_, text) => {
    expect(text.match(/Change \d|The edit at \S+/g).filter((item, index, all) => all.indexOf(item) === index)).toEqual([
      'Change 3',
      'Change 2',
      'Change 5',
      'The edit at `prompt.md:3`',
      'Change 0',
      'Change 1',
      'The edit at `prompt.md:8`',
      'Change 4',
    ]);
    expect(text).toContain(`replaygate accept ${firstId} ${secondId} c00005`);
  });

  it('keep untrusted text as text', () => {
    const text = '</details><img src=x> @octocat | <!-- x';
    const fields = { title: text, cause: { file: text, line: 1 } };
    const page = micromark(
      renderMarkdown(
        createReport([
          fields,
          fields,
          fields,
          { ...fields, defect: { ...createDefect('invalid-call'), detail: text } },
        ]),
      ),
      { allowDangerousHtml: true, extensions: [gfm()], htmlExtensions: [gfmHtml()] },
    );
    expect(page).toContain('<h4>');
    expect(page.replace(/<code>[^<]*<\/code>/g, '')).not.toMatch(/<img|@octocat|<!--/);
  });

  it('are not shown for three changes', () => {
    expect(renderMarkdown(createReport(Array(3).fill(atLine(3))))).not.toContain('####');
  });
});

describe('selectChanges', () => {
  const listIndexes = (changes) => changes.map(({ id }) => Number(id.slice(1))).sort();

  it.each([
    [[firstId], [0, 1], [2, 3]],
    [[firstId.slice(0, 4).toUpperCase()], [0, 1], [2, 3]],
    [[`${firstId}:lookups`, secondId], [1, 4], []],
    [[firstId, 'c00003'], [0, 1, 3], [2]],
    [['actions'], [0], [2, 3]],
    [['all'], [0, 1, 2, 4, 5], [3]],
  ])('for %j selects %j and skips %j', (selectors, selected, skipped) => {
    const { changes, skippedDefects } = selectChanges(report, selectors);
    expect([listIndexes(changes), listIndexes(skippedDefects)]).toEqual([selected, skipped]);
  });

  it.each([`${firstId}:replies`, `${firstId}:`, `${firstId}:lookup`, 'g', ':actions', 'gzzzzz'])(
    'rejects %s',
    (selector) => {
      expect(() => selectChanges(report, [selector])).toThrow(`The report has ${firstId}, c00003`);
    },
  );

  it("lists a group's tiers for an unknown one", () => {
    expect(() => selectChanges(report, [`${firstId}:lookup`])).toThrow('tiers with changes: actions, lookups');
  });

  it('rejects a group of defects', () => {
    const defectReport = createReport([{ defect: createDefect('ungrounded-value') }]);
    expect(() => selectChanges(defectReport, [defectReport.groups[0].id])).toThrow('accept it by its id: c00000');
  });
});

describe('the comment for thousands of changes', () => {
  // The Action's embedded report may take half of GitHub's limit.
  const limit = 32_000;
  const createLargeReport = (defectCount, title, causeCount) =>
    createReport(
      Array.from({ length: 2000 }, (_, index) => ({
        ...atLine(index % causeCount),
        title,
        tier: ['actions', 'lookups', 'replies'][index % 3],
        defect: index < defectCount ? createDefect('invalid-call') : undefined,
      })),
    );

  it.each([1, 500])('keeps every defect with %i causes', (causeCount) => {
    const markdown = renderMarkdown(createLargeReport(150, 'word '.repeat(20), causeCount), { limit });
    expect(markdown.length).toBeLessThanOrEqual(limit);
    for (let index = 0; index < 150; index++) expect(markdown).toContain(`\`c${String(index).padStart(5, '0')}\``);
  });

  it('fits with more defects than it can list, and counts the others', () => {
    const markdown = renderMarkdown(createLargeReport(1500, '<'.repeat(500), 7), { limit });
    expect(markdown.length).toBeLessThanOrEqual(limit);
    expect(markdown).toContain('See the full report for 1,450 more defects.');
  });
});
