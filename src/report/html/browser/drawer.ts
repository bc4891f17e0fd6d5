import { type OpenDecision, renderChangeStepper } from './change-stepper.ts';
import { renderDecisionBody, renderDecisionTitle } from './decision.ts';
import { createElement, setChildren } from './dom.ts';
import { highlightMatches } from './highlight.ts';
import type { ReviewState } from './review-state.ts';
import { findDecisionHit, formatHitExcerpt } from './search.ts';
import type { IndexedDecision } from './suite-index.ts';

export interface Drawer {
  element: HTMLDialogElement;
  showDecision(decision: IndexedDecision): void;
}

/** Closes `dialog` on a click on its backdrop. A drag that starts or ends inside it also fires `click` on it. */
function closeOnBackdropClick(dialog: HTMLDialogElement): void {
  let isOnBackdrop = false;
  dialog.onpointerdown = ({ target }) => {
    isOnBackdrop = target === dialog;
  };
  dialog.onpointerup = ({ target }) => {
    isOnBackdrop &&= target === dialog;
  };
  dialog.onclick = () => {
    if (isOnBackdrop) dialog.close();
    isOnBackdrop = false;
  };
}

/** Highlights `pattern` in the drawer's `body`, and scrolls to its first match. */
function showHits(body: HTMLElement, decision: IndexedDecision, pattern: RegExp): void {
  highlightMatches(body, pattern);
  // A hit in the syntax of raw arguments is in no displayed text.
  const hiddenHit = !body.querySelector('mark') && !pattern.test(decision.id) && findDecisionHit(decision, pattern);
  if (hiddenHit) {
    body.prepend(createElement('pre', 'block', formatHitExcerpt(hiddenHit, pattern)));
    highlightMatches(body, pattern);
  }
  for (const block of body.querySelectorAll('.block')) block.querySelector('mark')?.scrollIntoView({ block: 'center' });
  body.scrollTop = 0;
  const firstMark = body.querySelector('mark:not(details[open] > summary mark)');
  if (firstMark && firstMark.getBoundingClientRect().bottom > body.getBoundingClientRect().bottom)
    firstMark.scrollIntoView({ block: 'center' });
}

/** Creates the dialog that shows one decision. Its buttons call `openDecision`. */
export function createDrawer(state: ReviewState, openDecision: OpenDecision): Drawer {
  const createButton = (ariaLabel: string, key: string, symbol: string, onclick: () => void): HTMLButtonElement =>
    createElement('button', { ariaLabel, title: `${ariaLabel} (${key})`, onclick }, symbol);
  const previous = createButton('Previous decision', 'k', '‹', () => openDecision(state.findAdjacentDecision(-1)));
  const next = createButton('Next decision', 'j', '›', () => openDecision(state.findAdjacentDecision(1)));
  const close = createButton('Close', 'Esc', '×', () => element.close());
  const title = createElement('h2', { id: 'decision', className: 'spring' });
  const body = createElement('div', { className: 'body', tabIndex: -1 });
  const element = createElement(
    'dialog',
    {},
    createElement('header', 'toolbar', title, previous, next, close),
    body,
    renderChangeStepper(state, openDecision),
  );
  element.setAttribute('aria-labelledby', title.id);
  closeOnBackdropClick(element);

  function showDecision(decision: IndexedDecision): void {
    state.setPosition(decision);
    setChildren(title, renderDecisionTitle(decision, state.suite.view));
    setChildren(body, renderDecisionBody(decision, state.suite, state.pattern));
    [previous.disabled, next.disabled] = [!state.findAdjacentDecision(-1), !state.findAdjacentDecision(1)];
    const isOnButton = document.activeElement?.matches('dialog[open] > .toolbar > :enabled:not([hidden])');
    if (!element.open) element.showModal();
    body.scrollTop = 0;
    if (!isOnButton) body.focus();
    if (state.pattern) showHits(body, decision, state.pattern);
  }

  return { element, showDecision };
}
