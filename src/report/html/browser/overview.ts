import type { ReportView } from '../view.ts';
import { renderAcceptText } from './accept-command.ts';
import { renderChangesSection } from './change-list.ts';
import { createElement, type DomContent, renderInlineText, renderLink, renderSection } from './dom.ts';
import { renderEditDiffs } from './edit-diffs.ts';
import type { ReviewState } from './review-state.ts';
import { renderSideBySide } from './side-by-side.ts';

const KEYS = [
  ['/', 'search'],
  ['j k', 'next and previous decision'],
  ['n p', 'next and previous changed one'],
  ['N P', 'skip to another change'],
  ['← ↑ ↓ →', 'move in the suite'],
  ['Esc', 'close'],
] as const;

function renderList(sentences: string[]): DomContent {
  const items = sentences.map((sentence) => createElement('li', 'text', renderInlineText(sentence)));
  return items.length > 0 && createElement('ul', {}, items);
}

function renderVerdict({ tone, headline, advice, problems, totals }: ReportView): DomContent {
  return createElement(
    'div',
    `card verdict ${tone}`,
    createElement('span', { className: 'sign', ariaHidden: 'true' }),
    createElement(
      'div',
      'spring',
      createElement('h1', {}, renderInlineText(headline)),
      createElement('p', 'advice text', renderAcceptText(advice)),
      renderList(problems),
      totals.map((line) => createElement('p', 'quiet small', line)),
    ),
  );
}

function renderImpact({ impact }: ReportView): DomContent {
  if (!impact) return undefined;
  const [columns = [], ...arms] = impact.rows;
  const renderHeader = (scope: string, text: string): DomContent =>
    createElement('th', { scope }, renderInlineText(text));
  const renderArm = ([name = '', ...cells]: string[]): DomContent =>
    createElement(
      'tr',
      {},
      renderHeader('row', name),
      cells.map((cell) => createElement('td', {}, cell)),
    );
  const table = createElement(
    'table',
    {},
    createElement(
      'tr',
      {},
      columns.map((column) => renderHeader('col', column)),
    ),
    arms.map(renderArm),
  );
  table.style.setProperty('--column-count', String(columns.length));
  return createElement('div', 'card impact', table, createElement('p', 'quiet small', impact.legend));
}

function renderStyleShift({ style }: ReportView): DomContent {
  const buildReplyColumn = (name: string, text: string) => ({ name, steps: [{ text, calls: [] }] });
  return (
    style && [
      createElement('p', 'quiet', `${style.summary}. This does not block.`),
      style.pairs.map(({ before, after }) =>
        renderSideBySide(buildReplyColumn('Expected', before), buildReplyColumn('This PR', after)),
      ),
    ]
  );
}

/** Renders the page except the drawer. Empty sections are omitted. */
export function renderOverview(state: ReviewState, suiteContent: DomContent): DomContent {
  const { suite } = state;
  const { view } = suite;
  const hasTraces = suite.rows.length > 0;
  const legend = createElement('p', 'quiet', 'A row for each trace, worst first; a square for each decision.');
  const parts: [title: string, content: DomContent][] = [
    ['Notes', renderList(view.notes)],
    ['Edit', view.edits.length > 0 && renderEditDiffs(view)],
    ['Style', renderStyleShift(view)],
  ];
  const blocks = [
    ...(view.changes.length > 0 ? [renderChangesSection(state)] : []),
    ...parts.flatMap(([title, content]) => (content ? renderSection(title, content) : [])),
  ];
  const suiteSections = hasTraces
    ? [renderSection('Suite', legend, createElement('div', 'card suite', suiteContent))]
    : [];
  const links = [...blocks, ...suiteSections].map(({ id }) => renderLink(id, 'capital', id));
  const keys = KEYS.map(([keys, description]) =>
    createElement(
      'span',
      {},
      keys.split(' ').map((key) => createElement('kbd', {}, key)),
      ` ${description}`,
    ),
  );
  return [
    createElement(
      'header',
      'top',
      createElement('b', {}, 'replaygate'),
      createElement('span', 'subject quiet spring', renderInlineText(view.subject)),
      createElement('nav', {}, links),
    ),
    createElement(
      'main',
      {},
      renderVerdict(view),
      renderImpact(view),
      createElement('div', 'columns', blocks.length > 0 && createElement('div', {}, blocks), suiteSections),
    ),
    hasTraces && createElement('footer', 'quiet small', keys),
  ];
}
