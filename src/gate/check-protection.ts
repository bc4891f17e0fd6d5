import { formatCode } from '../diff/differences.ts';
import { describeExpectation } from '../replay/follow-detour.ts';
import type { CaseResult } from '../replay/replay-result.ts';
import type { DecisionCounts } from '../report/types.ts';
import { type Decision, getDecisionId } from '../trace/types.ts';
import { formatCount } from '../util/text.ts';
import { getOutcome, isProtected } from './measure-replay.ts';

/** How many characters an excerpt keeps before the first difference. */
const EXCERPT_CONTEXT_LENGTH = 24;

function formatDecision({ text, calls }: Decision): string {
  return [...calls.map((call) => `${call.name}(${call.arguments})`), text].join(' ').trim();
}

function formatExcerpt(text: string, startIndex = 0): string {
  if (text.trim() === '') return 'no text';
  // The replacement drops the second half of a surrogate pair that `startIndex` splits.
  return formatCode(startIndex > 0 ? `…${text.slice(startIndex).replace(/^[\udc00-\udfff]/, '')}` : text);
}

/** Quotes both texts from shortly before their first difference, which a truncated quote could otherwise omit. */
function formatTextDifference(expected: string, actual: string): string {
  let prefixLength = 0;
  while (prefixLength < expected.length && expected[prefixLength] === actual[prefixLength]) prefixLength++;
  const startIndex = Math.max(0, prefixLength - EXCERPT_CONTEXT_LENGTH);
  return `expected ${formatExcerpt(expected, startIndex)}, but got ${formatExcerpt(actual, startIndex)}`;
}

function formatDecisionId({ replayCase }: CaseResult): string {
  return formatCode(getDecisionId(replayCase.recordedCalls[0]));
}

/** Returns an example sentence if the case is unprotected because no judge compared its free text. */
function describeUncomparedCase(result: CaseResult): string | undefined {
  const pair = result.uncomparedPair;
  if (!pair || getOutcome(result) !== 'uncompared') return undefined;
  return `For example, decision ${formatDecisionId(result)} ${formatTextDifference(pair.expected, pair.actual)} from this PR.`;
}

/** Returns an example sentence if the case is unprotected because base does not repeat the expected decision. */
function describeVaryingCase(result: CaseResult): string | undefined {
  if (!result.baseMismatch || getOutcome(result) !== 'varies' || isProtected(result)) return undefined;
  const { expected, actual } = result.baseMismatch;
  const actualText = actual.steps.map(formatDecision).join(', then ');
  const difference =
    expected.kind === 'decision'
      ? formatTextDifference(formatDecision(expected.displayed), actualText)
      : `expected that the agent ${describeExpectation(expected)}, but got ${formatExcerpt(actualText)}`;
  return `For example, decision ${formatDecisionId(result)} ${difference} from base, without this PR.`;
}

/** Returns an example sentence if the case is unprotected because an acceptance hides its recorded decision. */
function describeHiddenCase(result: CaseResult): string | undefined {
  if (!result.replayCase.isHiddenByAcceptance) return undefined;
  const recorded = formatExcerpt(formatDecision(result.replayCase.recordedCalls[0].recorded));
  return `For example, decision ${formatDecisionId(result)} recorded ${recorded}, but an accepted lookup with no stand-in response replaces it.`;
}

/** Returns a problem, with an example and a fix, if the protected share of the affected decisions is under `minShare`. */
export function checkMinProtected(
  results: CaseResult[],
  counts: Pick<DecisionCounts, 'affected' | 'protected' | 'uncompared'>,
  minShare: number,
): string | undefined {
  const minCount = minShare * counts.affected;
  if (counts.protected >= minCount) return undefined;
  const [percent, minPercent] = [counts.protected / counts.affected, minShare].map((share) => Math.floor(share * 100));
  const findExample = (describeCase: (result: CaseResult) => string | undefined): string | undefined =>
    results.values().map(describeCase).find(Boolean);
  const sentences =
    counts.protected + counts.uncompared >= minCount
      ? [
          `With \`judge: false\`, the free text of ${formatCount(counts.uncompared, 'decision')} was not compared.`,
          findExample(describeUncomparedCase),
          'Name a judge with `--judge`, or change `judge` or `min-protected` in a pull request of its own.',
        ]
      : [
          findExample(describeVaryingCase) ?? findExample(describeHiddenCase),
          'Refresh the suite in a pull request of its own: `replaygate calibrate` shows which decisions vary.',
        ];
  const problem = `Only ${percent}% of the affected decisions are protected, and \`min-protected\` requires ${minPercent}%.`;
  return [problem, ...sentences].filter(Boolean).join(' ');
}
