import { type Decision, extractDecision } from '../../../trace/types.ts';
import { stringifyCanonicalJson } from '../../../util/json.ts';
import { formatCount, formatInteger, truncateText } from '../../../util/text.ts';
import { isSeparatedByNovelCount } from '../../messages.ts';
import type { SampleCount } from '../../types.ts';
import type { ReportView } from '../view.ts';
import { createElement, type DomContent } from './dom.ts';
import type { IndexedDecision } from './suite-index.ts';
import { renderSteps } from './word-diff.ts';

export interface ArmColumn {
  name: string;
  note?: string;
  steps: Decision[];
}

function renderColumn({ name, note }: ArmColumn, className: string, steps: DomContent): DomContent {
  return createElement(
    'div',
    className,
    createElement('header', {}, createElement('b', {}, name), note && createElement('span', 'quiet', note)),
    steps,
  );
}

export function renderSideBySide(before: ArmColumn, after?: ArmColumn): HTMLElement {
  return createElement(
    'div',
    'pair',
    renderColumn(before, 'before', renderSteps(before.steps, (after ?? before).steps, 'del')),
    after && renderColumn(after, 'after', renderSteps(after.steps, before.steps, 'ins')),
  );
}

export function isSameSequence(left: Decision[], right: Decision[]): boolean {
  return stringifyCanonicalJson(left.map(extractDecision)) === stringifyCanonicalJson(right.map(extractDecision));
}

/** A group is confirmed as a whole, so a member may have no samples of its own to count. */
function describeSamples(
  samples: SampleCount | undefined,
  verbPhrase: string,
  shouldShowNovel: boolean,
): string | undefined {
  if (!samples?.draws) return undefined;
  const differed = `${formatInteger(samples.changed)} of ${formatCount(samples.draws, 'fresh sample')} ${verbPhrase}`;
  return shouldShowNovel ? `${differed}, and ${formatInteger(samples.novel ?? 0)} made the new decision` : differed;
}

/**
 * Renders the last user message, then the expected decision beside the candidate's. The samples are those for the change
 * `changeId`, or else for the decision's most severe change.
 */
export function renderDecisionComparison(
  decision: IndexedDecision,
  { baseName }: ReportView,
  changeId?: string,
): DomContent {
  const { expected, base, recorded, memberships = [], userText } = decision;
  const { samples, defectSample } = memberships.find(({ change }) => change === changeId) ?? memberships[0] ?? {};
  const candidate = defectSample ?? decision.candidate;
  const verbPhrase = defectSample ? 'had the defect' : 'differed';
  const shouldShowNovel = !!samples && isSeparatedByNovelCount(samples);
  const baseNote = describeSamples(samples?.base, verbPhrase, shouldShowNovel);
  // The expected decision may be a recording that base does not make, so its column is not labeled with `baseName`.
  const before = expected
    ? { name: 'Expected', note: baseNote && `on ${baseName}, ${baseNote}`, steps: [expected] }
    : base
      ? { name: baseName, note: baseNote, steps: base }
      : { name: 'Recorded', steps: [recorded] };
  const after = candidate && {
    name: 'This PR',
    note: describeSamples(samples?.candidate, verbPhrase, shouldShowNovel) ?? 'first sample',
    steps: candidate,
  };
  return [
    userText &&
      createElement(
        'p',
        'said',
        createElement('span', 'label', 'User'),
        createElement('span', 'text', truncateText(userText.trim(), 400)),
      ),
    renderSideBySide(before, after),
  ];
}

/** Renders base's distinct samples, or else its first one, if the decision varies or that differs from the expected one. */
export function renderBaseSamples(decision: IndexedDecision, { baseName }: ReportView): DomContent {
  const { outcome, expected, base, baseHistogram } = decision;
  if (!base || !(outcome === 'varies' || (expected && !isSameSequence([expected], base)))) return undefined;
  const { sampleCount, buckets } = baseHistogram ?? { sampleCount: 1, buckets: [{ steps: base, count: 1 }] };
  const omittedCount = buckets.reduce((rest, { count }) => rest - count, sampleCount);
  const columns = buckets
    .toSorted((left, right) => right.count - left.count)
    .map(({ steps, count }) => {
      const share = baseHistogram ? `${formatInteger(count)} of ${formatCount(sampleCount, 'sample')}` : 'first sample';
      const note = expected && isSameSequence([expected], steps) ? `${share}, as expected` : share;
      return renderColumn(
        { name: baseName, note, steps },
        'sample',
        renderSteps(steps, expected ? [expected] : steps, 'ins'),
      );
    });
  return [
    createElement('h4', {}, `The control: ${baseName}, sampled now`),
    createElement('div', 'pair', columns),
    omittedCount > 0 && createElement('p', 'quiet note', `Not shown: ${formatCount(omittedCount, 'other sample')}.`),
  ];
}
