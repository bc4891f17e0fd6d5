import { formatInteger } from '../../../util/text.ts';
import type { EditLine, EditView, ReportView } from '../view.ts';
import { createElement, type DomContent, renderInlineText, renderLink, renderPagedList } from './dom.ts';
import { renderWordDiff } from './word-diff.ts';

const LINES_PER_PAGE = 80;
const MAX_EXPANDED_CAUSES = 3;
const SIGNS = { added: '+', removed: '−', kept: '', gap: '⋯' };

/** Returns the text to diff each line against, in hunks that remove and add equally many lines. */
function pairReplacedLines(lines: EditLine[]): Map<EditLine, string> {
  const counterparts = new Map<EditLine, string>();
  let [removed, added]: [EditLine[], EditLine[]] = [[], []];
  for (const line of [...lines, undefined]) {
    if (line?.kind === 'removed') removed.push(line);
    else if (line?.kind === 'added') added.push(line);
    else {
      for (const [index, removedLine] of removed.length === added.length ? removed.entries() : []) {
        const addedLine = added[index];
        if (addedLine) counterparts.set(removedLine, addedLine.text).set(addedLine, removedLine.text);
      }
      [removed, added] = [[], []];
    }
  }
  return counterparts;
}

/** Renders `line`, highlighting the words that its `counterpart` lacks. */
export function renderEditLine(line: EditLine, counterpart?: string, notes?: DomContent): DomContent {
  const { kind, text, before = '', after = '' } = line;
  return createElement(
    'div',
    `line ${kind}${notes ? ' cause' : ''}`,
    [String(before), String(after), SIGNS[kind]].map((margin) => createElement('span', 'margin', margin)),
    createElement('span', 'text', renderWordDiff(text, counterpart, kind === 'added' ? 'ins' : 'del')),
    notes,
  );
}

/** Renders a link to each change that a line causes. More than `MAX_EXPANDED_CAUSES` are collapsed. */
function renderCauseNotes(causes: NonNullable<EditLine['causes']>, titles: Map<string, string>): DomContent {
  const notes = causes.map(({ change, weak }) =>
    createElement(
      'div',
      { className: 'blame', id: `cause-${change}` },
      createElement('b', {}, weak ? '↑ Possible cause of: ' : '↑ Cause of: '),
      renderLink(`change-${change}`, '', renderInlineText(titles.get(change) ?? change)),
    ),
  );
  if (notes.length <= MAX_EXPANDED_CAUSES) return notes;
  const summary = createElement('summary', {}, `↑ Cause of ${formatInteger(notes.length)} changes`);
  return createElement('details', 'blame', summary, notes);
}

function renderFileDiff({ file, lines }: EditView, titles: Map<string, string>): DomContent {
  const counterparts = pairReplacedLines(lines);
  const renderLine = (line: EditLine): DomContent =>
    renderEditLine(line, counterparts.get(line), line.causes && renderCauseNotes(line.causes, titles));
  const formatLineCount = (kind: 'added' | 'removed'): string =>
    SIGNS[kind] + formatInteger(lines.filter((line) => line.kind === kind).length);
  const pageSize = Math.max(LINES_PER_PAGE, lines.findLastIndex(({ causes }) => causes) + 4);
  return createElement(
    'div',
    'card diff',
    createElement(
      'header',
      {},
      createElement('b', {}, file),
      createElement('span', 'quiet', `${formatLineCount('added')} ${formatLineCount('removed')}`),
    ),
    lines.length > 0
      ? renderPagedList(lines, pageSize, 'lines', renderLine)
      : createElement('p', 'body quiet', 'Only its line endings differ.'),
  );
}

export function renderEditDiffs({ edits, changes }: ReportView): DomContent {
  const titles = new Map(changes.map(({ id, title }) => [id, title]));
  return edits.map((edit) => renderFileDiff(edit, titles));
}
