import { truncateText } from '../../../util/text.ts';
import { createElement, setChildren } from './dom.ts';
import type { Drawer } from './drawer.ts';
import type { ReviewState } from './review-state.ts';
import type { IndexedDecision, SuiteIndex } from './suite-index.ts';

/** The shortest abbreviation of an id, as in the CLI. */
const MIN_PREFIX_LENGTH = 4;

/** The `history.state` of an entry. `drawer` is the one entry that all decisions share. A typed fragment has none. */
type EntryKind = 'drawer' | 'overview';

export interface Router {
  /** The alert that reports an unknown fragment. */
  notice: HTMLElement;
  openDecision(decision: IndexedDecision | undefined): void;
  /** Shows what the URL's fragment names. */
  followFragment(shouldScroll: boolean): void;
}

function findByIdPrefix<Item>(items: Item[], prefix: string, getId: (item: Item) => string): Item | undefined {
  const candidates = items.filter((item) => getId(item).startsWith(prefix));
  const isUnique = candidates.length === 1 && prefix.length >= MIN_PREFIX_LENGTH;
  return isUnique ? candidates[0] : candidates.find((item) => getId(item) === prefix);
}

/** `name` is `TRACE` or `TRACE:INDEX`. */
function findDecision({ decisionsById, rows }: SuiteIndex, name: string): IndexedDecision | undefined {
  if (decisionsById.has(name)) return decisionsById.get(name);
  const [prefix = '', ...indexes] = name.split(':');
  const row = findByIdPrefix(rows, prefix, ({ trace }) => trace.id);
  return row && (indexes.length > 0 ? decisionsById.get([row.trace.id, ...indexes].join(':')) : row.decisions[0]);
}

/** `name` is the id of an element of the overview, of a change or of a group. */
function findElement({ view }: SuiteIndex, name: string): HTMLElement | undefined {
  const change = findByIdPrefix(view.changes, name.replace(/^change-/, ''), ({ id }) => id);
  const element =
    document.getElementById(change ? `change-${change.id}` : name) ?? document.getElementById(`group-${name}`);
  if (!element?.closest('main')) return undefined;
  // A note in a collapsed list would be far below the line that it is about.
  return element.closest<HTMLElement>('details.blame')?.querySelector('summary') ?? element;
}

function decodeFragment(hash: string): string {
  return new URLSearchParams(`name=${hash.slice(1).replace(/[&+]/g, encodeURIComponent)}`).get('name') ?? '';
}

/** Keeps the URL's fragment and the page in step, so that the URL links to what is shown. */
export function createRouter(state: ReviewState, drawer: Drawer): Router {
  const notice = createElement('div', { className: 'notice', role: 'alert' });
  let isDecisionInUrl = false;

  function openDecision(decision: IndexedDecision | undefined): void {
    if (!decision) return;
    const shouldReuseEntry = isDecisionInUrl || history.state === 'drawer';
    showDecision(decision);
    if (shouldReuseEntry) history.replaceState(history.state, '', `#${decision.id}`);
    else history.pushState('drawer' satisfies EntryKind, '', `#${decision.id}`);
  }

  function showDecision(decision: IndexedDecision): void {
    setChildren(notice);
    isDecisionInUrl = true;
    drawer.showDecision(decision);
  }

  function showUnknownFragment(name: string): void {
    setChildren(
      notice,
      createElement(
        'p',
        'spring',
        'This report has no decision, trace or change ',
        createElement('code', {}, truncateText(name, 80)),
        '. The link may be from another run, or incomplete.',
      ),
      createElement('button', { ariaLabel: 'Dismiss', onclick: () => setChildren(notice) }, '×'),
    );
  }

  function followFragment(shouldScroll: boolean): void {
    if (!history.state) history.replaceState('overview' satisfies EntryKind, '');
    const name = decodeFragment(location.hash);
    const decision = findDecision(state.suite, name);
    if (decision) {
      showDecision(decision);
      return;
    }
    isDecisionInUrl = false;
    drawer.element.close();
    setChildren(notice);
    const target = findElement(state.suite, name);
    if (!target && name) showUnknownFragment(name);
    if (!target || !shouldScroll) return;
    if (getComputedStyle(target).display === 'none') state.updateFilter({ query: '' });
    for (const details of [target, target.closest('.tier')])
      if (details instanceof HTMLDetailsElement) details.open = true;
    // The next Tab continues from the target.
    const focusTarget = target.querySelector<HTMLElement>(':scope > summary') ?? target;
    if (focusTarget.tagName !== 'SUMMARY') focusTarget.tabIndex = -1;
    focusTarget.focus({ preventScroll: true });
    target.scrollIntoView();
  }

  drawer.element.addEventListener('close', () => {
    // `close` fires asynchronously, and another decision may be open by then.
    if (drawer.element.open || !isDecisionInUrl) return;
    isDecisionInUrl = false;
    history.replaceState(history.state, '', '#');
  });
  addEventListener('click', (event) => {
    const link = event.target instanceof Element && event.target.closest('a');
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    const decision = state.suite.decisionsById.get(decodeFragment(link.hash));
    if (decision) return openDecision(decision);
    history[link.hash === location.hash ? 'replaceState' : 'pushState'](null, '', link.hash);
    followFragment(true);
  });
  // On Back and Forward, the browser restores the scroll position.
  addEventListener('hashchange', () => followFragment(!history.state));

  return { notice, openDecision, followFragment };
}
