import { formatCount } from '../../../util/text.ts';
import { UNANSWERED_CALL_NOTE } from '../../messages.ts';
import type { ChangeView, ReportView } from '../view.ts';
import { renderAcceptText } from './accept-command.ts';
import { renderChangeFacts } from './change-summary.ts';
import { renderConversation } from './conversation.ts';
import { createElement, type DomContent, renderInlineText, renderLink } from './dom.ts';
import { renderEditLine } from './edit-diffs.ts';
import { renderGridCell, renderSwatch } from './grid.ts';
import { isSameSequence, renderBaseSamples, renderDecisionComparison } from './side-by-side.ts';
import { formatOutcome, type IndexedDecision, type SuiteIndex } from './suite-index.ts';

/** More cells than this would push the decision itself out of view. */
const MAX_SIBLING_CELLS = 80;

function listExplanations(decision: IndexedDecision, { baseName }: ReportView): (string | false | undefined)[] {
  const { outcome, expected, candidate, recorded, isUnprotected } = decision;
  const { samples, unanswered } = decision.memberships?.[0] ?? {};
  const isDifferent = expected && candidate && !isSameSequence([expected], candidate);
  const meaning = {
    changed:
      samples?.candidate.draws === 0 && 'The samples that confirm this change were drawn at its other decisions.',
    suspected: 'The samples so far neither confirm this change nor clear it.',
    unsampled: 'The PR affects this decision, but it could not be sampled.',
    varies: `${baseName} does not always make this decision, so a difference here does not count against the PR.`,
    uncompared: 'Its free text differs from the expected text. With `judge: false`, the two were not compared.',
    failing: `${baseName} is not seen to meet this failed run's expectation, so it blocks nothing, whatever the PR does.`,
    screened: 'This shard sampled it. `replaygate merge` decides whether it changed.',
    deferred: 'The PR affects this decision, and another shard samples it.',
    accepted: 'It matches an acceptance that this PR adds.',
    unchanged:
      isDifferent && 'This is no change: the sample amounts to the same decision, or further samples cleared it.',
    unaffected:
      'Not replayed: the config gives the same request on both sides, the decision does not gate, or `--only` left it out.',
  };
  return [
    meaning[outcome],
    outcome === 'varies' &&
      !isUnprotected &&
      'It still counts as protected: a PR that always decides wrongly here would probably be detected.',
    unanswered && UNANSWERED_CALL_NOTE,
    expected &&
      !isSameSequence([expected], [recorded]) &&
      `The expected decision comes from an acceptance, a rename, another recording of this request or what ${baseName} does now, not from this recording.`,
    candidate && !expected && "It is compared with a failed run's expectation, not with the recording.",
  ];
}

function renderUnprotectedWarning({ outcome }: IndexedDecision): DomContent {
  return createElement(
    'p',
    'callout open note',
    createElement('b', {}, 'This decision is not guarded.'),
    ' A change here would probably not be detected, so it does not count as protected.',
    outcome === 'varies' && renderInlineText(' `replaygate calibrate` shows which decisions vary.'),
  );
}

/** A defect's description quotes the values of its first decision, so it is omitted for any other `decisionId`. */
function renderChangePanel(change: ChangeView, decisionId: string, suite: SuiteIndex): DomContent {
  const { id, title, tone, causeSentences, accept, decisions } = change;
  const group = suite.view.groups.find((each) => each.id === change.group);
  const scope = decisions.length > 1 && ` This covers all ${formatCount(decisions.length, 'decision')} of the change.`;
  return createElement(
    'div',
    `callout ${tone}`,
    createElement('h3', {}, renderLink(`change-${id}`, '', renderInlineText(title))),
    renderChangeFacts(change, suite),
    change.defect && decisions[0] === decisionId && createElement('p', {}, renderInlineText(change.defect)),
    group &&
      !change.cause &&
      createElement('p', {}, renderLink(`group-${group.id}`, '', renderInlineText(group.title))),
    suite.view.edits.map(({ lines }) =>
      lines.map((line) => line.causes?.some((cause) => cause.change === id) && renderEditLine(line)),
    ),
    causeSentences.map((sentence) => createElement('p', {}, renderInlineText(sentence))),
    accept && createElement('p', 'accept note', renderAcceptText(accept), scope),
    change.isFixOnly && createElement('p', 'accept note', "This change can't be accepted, only fixed."),
  );
}

export function renderDecisionTitle({ id, outcome }: IndexedDecision, view: ReportView): DomContent {
  return [
    renderSwatch(outcome),
    createElement('span', 'capital', formatOutcome(outcome, view)),
    ' ',
    createElement('code', {}, id),
  ];
}

export function renderDecisionBody(decision: IndexedDecision, suite: SuiteIndex, pattern?: RegExp): DomContent {
  const [{ row, changes }, { view }] = [decision, suite];
  const startIndex = Math.max(0, row.decisions.indexOf(decision) - MAX_SIBLING_CELLS / 2);
  const cells = row.decisions
    .slice(startIndex, startIndex + MAX_SIBLING_CELLS)
    .map((sibling) => Object.assign(renderGridCell(sibling, view), { ariaCurrent: String(sibling === decision) }));
  return [
    cells.length > 1 && createElement('div', 'cells', cells),
    changes.map((change) => renderChangePanel(change, decision.id, suite)),
    decision.isUnprotected && renderUnprotectedWarning(decision),
    renderDecisionComparison(decision, view),
    listExplanations(decision, view).map((text) => text && createElement('p', 'quiet note', renderInlineText(text))),
    renderBaseSamples(decision, view),
    createElement('h4', {}, 'The conversation'),
    renderConversation(decision, view, pattern),
    createElement('p', 'quiet small', row.trace.description),
  ];
}
