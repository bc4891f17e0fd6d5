import { formatInteger } from '../../../util/text.ts';
import { createElement, type DomContent, renderLink, setChildren } from './dom.ts';
import type { Direction, ReviewState } from './review-state.ts';
import type { IndexedDecision } from './suite-index.ts';

export type OpenDecision = (decision: IndexedDecision | undefined) => void;

function formatPosition(members: IndexedDecision[], position: IndexedDecision): string {
  const changes = [...new Set(members.map(({ change }) => change))];
  const siblings = members.filter(({ change }) => change === position.change);
  const formatIndex = (index: number, total: number): string =>
    `${formatInteger(index + 1)} of ${formatInteger(total)}`;
  const changeText = `Change ${formatIndex(changes.indexOf(position.change), changes.length)}`;
  return siblings.length > 1
    ? `${changeText}, decision ${formatIndex(siblings.indexOf(position), siblings.length)}`
    : changeText;
}

/** Renders the buttons that step through the changed decisions that pass the filter, and the position among them. */
export function renderChangeStepper(state: ReviewState, openDecision: OpenDecision): DomContent {
  if (state.suite.members.length === 0) return undefined;
  const createStepButton = (name: string, key: string, direction: Direction, content: DomContent): HTMLButtonElement =>
    createElement(
      'button',
      { ariaLabel: name, title: `${name} (${key})`, onclick: () => openDecision(state.findAdjacentMember(direction)) },
      content,
    );
  const previousButton = createStepButton('Previous change', 'p', -1, '‹ Previous change');
  const nextButton = createStepButton('Next change', 'n', 1, 'Next change ›');
  const skipButton = createElement(
    'button',
    {
      className: 'link',
      title: "Skip this change's other decisions (Shift+N)",
      onclick: () => openDecision(state.findAdjacentChange(1)),
    },
    'Skip the rest',
  );
  const positionLabel = createElement('span', 'position quiet small');
  function updateStepper(): void {
    const { position } = state;
    const [members, nextMember] = [state.listMatchingMembers(), state.findAdjacentMember(1)];
    previousButton.disabled = !state.findAdjacentMember(-1);
    nextButton.disabled = !nextMember;
    skipButton.hidden = !nextMember || nextMember.change !== position?.change || !state.findAdjacentChange(1);
    const isOnMember = position && members.includes(position);
    setChildren(positionLabel, isOnMember && renderLink(position.id, '', formatPosition(members, position)));
  }
  state.subscribe('filter', updateStepper);
  state.subscribe('position', updateStepper);
  return createElement('div', 'stepper toolbar', previousButton, nextButton, positionLabel, skipButton);
}
