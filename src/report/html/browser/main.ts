import { deserializeView } from '../serialize-view.ts';
import { renderChangeStepper } from './change-stepper.ts';
import { appendChildren } from './dom.ts';
import { createDrawer } from './drawer.ts';
import { createFilterControls } from './filter-controls.ts';
import { createGrid } from './grid.ts';
import { watchAddedContent } from './highlight.ts';
import { renderOverview } from './overview.ts';
import { ReviewState } from './review-state.ts';
import { createRouter } from './router.ts';
import { type IndexedDecision, indexSuite } from './suite-index.ts';

const suite = indexSuite(deserializeView(document.getElementById('view')?.textContent ?? ''));
const state = new ReviewState(suite);
const drawer = createDrawer(state, (decision) => openDecision(decision));
const { notice, openDecision, followFragment } = createRouter(state, drawer);
const controls = createFilterControls(state, openDecision);
const grid = createGrid(state);

document.title = `${suite.view.headline.replaceAll('`', '')} · replaygate`;
appendChildren(document.body, [
  notice,
  renderOverview(state, [controls.element, grid.element, renderChangeStepper(state, openDecision)]),
  drawer.element,
]);
watchAddedContent(document.body, () => state.pattern);
drawer.element.addEventListener('close', () => {
  if (!drawer.element.open) grid.showPosition();
});

const SHORTCUTS: Record<string, () => void> = {
  '/': () => {
    drawer.element.close();
    controls.search.focus();
    controls.search.select();
  },
  j: () => moveSelection(state.findAdjacentDecision(1)),
  k: () => moveSelection(state.findAdjacentDecision(-1)),
  n: () => moveSelection(state.findAdjacentMember(1)),
  p: () => moveSelection(state.findAdjacentMember(-1)),
  N: () => moveSelection(state.findAdjacentChange(1)),
  P: () => moveSelection(state.findAdjacentChange(-1)),
};

/** If there is no `decision` to step to, a closed drawer reopens at the position. */
function moveSelection(decision: IndexedDecision | undefined): void {
  const { position, matches } = state;
  const canReopen = !drawer.element.open && position && matches.has(position);
  openDecision(decision ?? (canReopen ? position : undefined));
}

addEventListener('keydown', (event) => {
  const shortcut = SHORTCUTS[event.key];
  const isTyping = event.target instanceof Element && event.target.matches('input');
  if (!shortcut || isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  shortcut();
});
followFragment(true);
