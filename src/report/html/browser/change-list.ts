import { formatCount, formatInteger } from '../../../util/text.ts';
import type { ChangeGroupView } from '../view.ts';
import { renderAcceptText } from './accept-command.ts';
import { renderChangeCard } from './change-cards.ts';
import { createElement, type DomContent, renderInlineText, renderSection, setChildren } from './dom.ts';
import { highlightMatches } from './highlight.ts';
import type { ReviewState } from './review-state.ts';

/** A search that finds at most this many changes expands them. */
const MAX_EXPANDED_HITS = 3;

type CardsById = Map<string, HTMLDetailsElement>;

function renderGroupAdvice(advice: string | undefined): DomContent {
  return advice && createElement('p', 'accept quiet note', renderAcceptText(advice));
}

/** Renders a cause, and its changes by tier. Only the most severe tier is expanded. */
function renderGroup({ id, title, accept, tiers }: ChangeGroupView, cards: CardsById): DomContent {
  return createElement(
    'div',
    { className: 'group', id: `group-${id}` },
    createElement('h3', {}, renderInlineText(title), ' ', createElement('code', 'quiet', id)),
    renderGroupAdvice(accept),
    tiers.map((tier, index) =>
      createElement(
        'details',
        { className: 'tier', open: index === 0 },
        createElement('summary', 'note', tier.title),
        renderGroupAdvice(tier.accept),
        tier.changes.map((changeId) => cards.get(changeId)),
      ),
    ),
  );
}

function renderHitCount(state: ReviewState): DomContent {
  const total = formatCount(state.suite.view.changes.length, 'change');
  return [
    `The search finds ${formatInteger(state.foundChanges.size)} of ${total}. `,
    createElement('button', { className: 'link', onclick: () => state.updateFilter({ query: '' }) }, 'Show all'),
  ];
}

/** Renders a card for each change. A search hides the cards that it does not find, and expands the tiers of the others. */
export function renderChangesSection(state: ReviewState): HTMLElement {
  const { changes, groups } = state.suite.view;
  // In a long list, an expanded card would push the other defects and the first cause off the first screen.
  const cards: CardsById = new Map(
    changes.map((change, index) => [change.id, renderChangeCard(change, state, index === 0 && groups.length === 0)]),
  );
  const countLabel = createElement('p', 'count quiet note');
  const section = renderSection(
    'Changes',
    countLabel,
    changes.map(({ id, group }) => !group && cards.get(id)),
    groups.map((group) => renderGroup(group, cards)),
  );
  let expandedBySearch: HTMLDetailsElement[] = [];
  state.subscribe('query', () => {
    const { pattern, foundChanges } = state;
    setChildren(countLabel, pattern && renderHitCount(state));
    const foundCards = new Set([...foundChanges].flatMap(({ id }) => cards.get(id) ?? []));
    for (const card of cards.values()) card.hidden = !foundCards.has(card);
    for (const details of expandedBySearch) details.open = false;
    const hits = [
      ...section.querySelectorAll<HTMLDetailsElement>('.tier:has(.change:not([hidden]))'),
      ...(foundCards.size <= MAX_EXPANDED_HITS ? foundCards : []),
    ];
    expandedBySearch = pattern ? hits.filter(({ open }) => !open) : [];
    for (const details of expandedBySearch) details.open = true;
    highlightMatches(section, pattern);
  });
  return section;
}
