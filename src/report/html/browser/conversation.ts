import { getContentText, type ToolCall } from '../../../trace/types.ts';
import { isObject, stringifyJson, tryParseJson } from '../../../util/json.ts';
import { formatCount, truncateText } from '../../../util/text.ts';
import type { ReportView, TurnView } from '../view.ts';
import { createElement, type DomContent, renderDisclosure, renderLink, renderPagedList, setChildren } from './dom.ts';
import { renderSwatch } from './grid.ts';
import { findMatchingText, listSearchedTurns, listStepTexts } from './search.ts';
import { formatOutcome, type IndexedDecision } from './suite-index.ts';
import { renderCall, renderEnding } from './word-diff.ts';

const RECENT_TURN_COUNT = 4;
const TURNS_PER_PAGE = 100;
const MAX_TEXT_LENGTH = 3000;
const SPEAKERS = { prompt: 'Prompt', system: 'System', user: 'User', assistant: 'Agent' };

/** Renders the start of `text` with a button for the rest, or all of it if it matches `pattern`. */
function renderLongText(tag: 'p' | 'pre', className: string, text: string, pattern?: RegExp): HTMLElement {
  if (text.length <= MAX_TEXT_LENGTH || pattern?.test(text)) return createElement(tag, className, text);
  const button = createElement(
    'button',
    { className: 'link', onclick: () => setChildren(element, text) },
    `Show all ${formatCount(text.length, 'character')}`,
  );
  const element = createElement(tag, className, truncateText(text, MAX_TEXT_LENGTH), button);
  return element;
}

function renderPreview(label: string, text: string): DomContent {
  return [createElement('b', {}, label), ` ${truncateText(text, 200)}`];
}

function renderResponse({ response, isError }: ToolCall, isLatestInput: boolean, pattern?: RegExp): DomContent {
  if (response === undefined) return createElement('p', 'quiet', 'The recording ends before this tool answered.');
  const text = getContentText(response);
  const renderContent = (): DomContent => {
    const value = tryParseJson(text);
    return renderLongText(
      'pre',
      'block',
      isObject(value) || Array.isArray(value) ? stringifyJson(value, 2) : text,
      pattern,
    );
  };
  return renderDisclosure(
    renderPreview(isError ? 'Recorded error' : 'Recorded response', text || '(empty)'),
    renderContent,
    !!text && (isLatestInput || !!(pattern && findMatchingText([text], pattern))),
  );
}

function renderTurn(turn: TurnView, decision: IndexedDecision, view: ReportView, pattern?: RegExp): DomContent {
  const { role, text, calls, decision: turnDecision } = turn;
  const isCurrent = turn === decision.recorded;
  const outcomeLink =
    turnDecision &&
    renderLink(
      turnDecision.id,
      'outcome',
      renderSwatch(turnDecision.outcome),
      formatOutcome(turnDecision.outcome, view),
    );
  const content =
    role === 'prompt'
      ? renderDisclosure(renderPreview('As recorded', text), () => renderLongText('pre', 'block', text))
      : [
          text && renderLongText('p', 'text', text, pattern),
          // The response just before the decision is expanded, as it is the model's latest input.
          calls.map((call) => [
            renderCall(call, 'del', call),
            renderResponse(call, turn === decision.turns[decision.turnIndex - 1], pattern),
          ]),
          role === 'assistant' && renderEnding(turn),
        ];
  return createElement(
    'div',
    `turn ${role}${isCurrent ? ' current' : ''}`,
    createElement(
      'header',
      {},
      createElement('span', 'label', isCurrent ? 'This decision, as recorded' : SPEAKERS[role]),
      outcomeLink,
    ),
    content,
  );
}

/**
 * Renders the turns before `decision`. Earlier and later turns are collapsed and rendered lazily, unless the decision
 * matches `pattern` in one of them.
 */
export function renderConversation(decision: IndexedDecision, view: ReportView, pattern?: RegExp): DomContent {
  const { turns, turnIndex } = decision;
  const hitTurns = new Set(
    listSearchedTurns(decision).filter((turn) => pattern && findMatchingText(listStepTexts(turn), pattern)),
  );
  const renderItem = (turn: TurnView): DomContent => renderTurn(turn, decision, view, pattern);
  const renderCollapsed = (hiddenTurns: TurnView[], noun: string): DomContent => {
    const hitIndex = hiddenTurns.findIndex((turn) => hitTurns.has(turn));
    const renderList = (): DomContent =>
      renderPagedList(hiddenTurns, Math.max(TURNS_PER_PAGE, hitIndex + 1), 'messages', renderItem);
    return hiddenTurns.length > 0 && renderDisclosure(formatCount(hiddenTurns.length, noun), renderList, hitIndex >= 0);
  };
  const startIndex = turnIndex > RECENT_TURN_COUNT + 2 ? turnIndex - RECENT_TURN_COUNT : 0;
  return createElement(
    'div',
    'conversation',
    renderCollapsed(turns.slice(0, startIndex), 'earlier message'),
    turns.slice(startIndex, turnIndex + 1).map(renderItem),
    renderCollapsed(turns.slice(turnIndex + 1), 'later message'),
  );
}
