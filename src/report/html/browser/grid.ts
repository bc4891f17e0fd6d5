import { truncateText } from '../../../util/text.ts';
import type { DecisionOutcome, ReportView } from '../view.ts';
import { createElement, type DomContent, renderLink, renderPagedList, setChildren } from './dom.ts';
import type { ReviewState } from './review-state.ts';
import { findDecisionHit, formatHitExcerpt } from './search.ts';
import { formatOutcome, type IndexedDecision, OUTCOMES, type TraceRow } from './suite-index.ts';

const ROWS_PER_PAGE = 100;

export interface Grid {
  element: HTMLElement;
  /** Marks the cell of the state's position. If the grid has the focus, moves it there. */
  showPosition(): void;
}

export function renderSwatch(outcome: DecisionOutcome): HTMLElement {
  return createElement('span', { className: `cell ${outcome}`, ariaHidden: 'true' });
}

export function renderGridCell({ id, outcome, recorded }: IndexedDecision, view: ReportView): HTMLAnchorElement {
  const summary = truncateText(recorded.calls.map(({ name }) => name).join(', ') || 'reply', 100);
  const title = `${id} · ${summary} · ${formatOutcome(outcome, view)}`;
  return createElement('a', { href: `#${id}`, className: `cell ${outcome}`, title, ariaLabel: title, tabIndex: -1 });
}

function renderTraceRow(
  { trace, firstUserText, decisions }: TraceRow,
  { matches, pattern, suite }: ReviewState,
): DomContent {
  const worstDecision = OUTCOMES.map((outcome) =>
    decisions.find((decision) => decision.outcome === outcome && matches.has(decision)),
  ).find(Boolean);
  const cells = decisions.map((decision) => {
    const element = renderGridCell(decision, suite.view);
    element.classList.toggle('dimmed', !matches.has(decision));
    return element;
  });
  const hit = pattern && worstDecision && findDecisionHit(worstDecision, pattern);
  const name = renderLink(
    worstDecision?.id ?? '',
    'name',
    createElement('span', 'id', trace.id.slice(0, 6)),
    pattern && hit ? formatHitExcerpt(hit, pattern) : truncateText(firstUserText, 160),
  );
  Object.assign(name, { tabIndex: -1, title: truncateText(firstUserText, 400) });
  return createElement('div', 'row', name, createElement('div', 'cells', cells));
}

/** Moves the focus with the arrow keys. The grid is a single tab stop. */
function moveFocus(event: KeyboardEvent): void {
  const source = event.target;
  if (!(source instanceof HTMLElement) || !source.matches('.cell') || !source.parentElement) return;
  const column = [...source.parentElement.children].indexOf(source);
  const getCellInRow = (row: Element | null | undefined): Element | null | undefined =>
    row?.lastElementChild?.children[column] ?? row?.lastElementChild?.lastElementChild;
  const row = source.closest('.row');
  const destination = {
    ArrowLeft: source.previousElementSibling,
    ArrowRight: source.nextElementSibling,
    ArrowUp: getCellInRow(row?.previousElementSibling),
    ArrowDown: getCellInRow(row?.nextElementSibling),
  }[event.key];
  if (!(destination instanceof HTMLElement) || event.altKey || event.metaKey) return;
  event.preventDefault();
  destination.focus();
}

export function createGrid(state: ReviewState): Grid {
  const element = createElement('div', { className: 'grid', onkeydown: moveFocus });
  element.addEventListener('focusin', ({ target }) => {
    if (target instanceof HTMLElement && target.matches('.cell')) makeTabStop(target);
  });

  function makeTabStop(cell: Element | null): void {
    element.querySelector('[tabindex="0"]')?.setAttribute('tabindex', '-1');
    cell?.setAttribute('tabindex', '0');
  }

  /** Marks and returns the cell of the position, if its row is rendered. */
  function markPosition(): HTMLElement | null {
    element.querySelector('[aria-current]')?.removeAttribute('aria-current');
    const cell = element.querySelector<HTMLElement>(`.cell[href="#${CSS.escape(state.position?.id ?? '')}"]`);
    cell?.setAttribute('aria-current', 'true');
    makeTabStop(cell ?? element.querySelector('.cell:not(.dimmed)'));
    return cell;
  }

  function showPosition(): void {
    const cell = markPosition();
    if (element.contains(document.activeElement)) cell?.focus();
  }

  state.subscribe('filter', () => {
    const visibleRows = [...new Set([...state.matches].map(({ row }) => row))];
    setChildren(
      element,
      visibleRows.length > 0
        ? renderPagedList(visibleRows, ROWS_PER_PAGE, 'traces', (row) => renderTraceRow(row, state))
        : createElement(
            'p',
            'quiet note',
            'No decision matches. ',
            createElement('button', { className: 'link', onclick: () => state.resetFilter() }, 'Clear the filters'),
          ),
    );
    element.scrollTop = 0;
    markPosition();
  });
  return { element, showPosition };
}
