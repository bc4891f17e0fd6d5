import { formatCount, formatInteger } from '../../../util/text.ts';
import type { OpenDecision } from './change-stepper.ts';
import { createElement, setChildren } from './dom.ts';
import { renderSwatch } from './grid.ts';
import { type Facet, hasFacet, type ReviewState } from './review-state.ts';
import { formatOutcome, OUTCOMES } from './suite-index.ts';

export interface FilterControls {
  element: HTMLElement;
  search: HTMLInputElement;
}

/** Creates the toggle for `facet`. Its count is of the decisions that pass the rest of the filter. */
function createFacetChip(state: ReviewState, facet: Facet): HTMLElement {
  const countLabel = createElement('b');
  const toggleFacet = (): void => {
    const facets = new Set(state.filter.facets);
    if (!facets.delete(facet)) facets.add(facet);
    state.updateFilter({ facets });
  };
  const chip = createElement(
    'button',
    { className: 'chip', onclick: toggleFacet },
    facet !== 'unprotected' && renderSwatch(facet),
    createElement(
      'span',
      'capital',
      facet === 'unprotected' ? 'not protected' : formatOutcome(facet, state.suite.view),
    ),
    ' ',
    countLabel,
  );
  state.subscribe('filter', () => {
    chip.ariaPressed = String(state.filter.facets.has(facet));
    setChildren(countLabel, formatInteger(state.unfacetedMatches.filter((match) => hasFacet(match, facet)).length));
  });
  return chip;
}

function formatMatchCount({ matches, suite: { decisions } }: ReviewState): string {
  const traceCount = new Set([...matches].map(({ row }) => row)).size;
  const share = matches.size < decisions.length ? `${formatInteger(matches.size)} of ` : '';
  return `${share}${formatCount(decisions.length, 'decision')} in ${formatCount(traceCount, 'trace')}`;
}

export function createFilterControls(state: ReviewState, openDecision: OpenDecision): FilterControls {
  const { view, decisions } = state.suite;
  const search = createElement('input', {
    type: 'search',
    maxLength: 1000,
    placeholder: 'Search text, tools and ids',
    ariaLabel: 'Search the suite',
    oninput: () => state.updateFilter({ query: search.value }),
    onkeydown: (event: KeyboardEvent) => {
      if (event.key !== 'Enter' || event.isComposing) return;
      event.preventDefault();
      openDecision(state.findAdjacentDecision(1) ?? [...state.matches][0]);
    },
  });
  const changeSelect = createElement(
    'select',
    { ariaLabel: 'Filter by change', onchange: () => state.updateFilter({ change: changeSelect.value }) },
    createElement('option', { value: '' }, 'Filter by change…'),
    view.changes.map(
      ({ id, title, decisions: ids }) =>
        ids.length > 0 && createElement('option', { value: id }, `${title.replaceAll('`', '')} (${id})`),
    ),
  );
  const facets: Facet[] = [...OUTCOMES, 'unprotected'];
  const chips = facets.map(
    (facet) => decisions.some((decision) => hasFacet(decision, facet)) && createFacetChip(state, facet),
  );
  const status = createElement('span', { className: 'quiet', role: 'status' });
  state.subscribe('filter', () => {
    if (search.value !== state.filter.query) search.value = state.filter.query;
    changeSelect.value = state.filter.change;
    setChildren(status, formatMatchCount(state));
  });
  const element = createElement(
    'header',
    {},
    createElement('div', 'toolbar', search, changeSelect.length > 1 && changeSelect),
    createElement('div', 'toolbar', chips, createElement('span', 'spring'), status),
  );
  return { element, search };
}
