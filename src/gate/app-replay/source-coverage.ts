import type { LineRange, SourceChange } from '../../agent-source/changes.ts';
import type { SourceLiteral } from '../../agent-source/literals.ts';
import { mergeRequests } from '../../cause/input-differences.ts';
import {
  type ChangedWords,
  collectSourceWords,
  getChangedWords,
  type LineEdit,
  listWords,
  measureWordOverlap,
} from '../../cause/line-edits.ts';
import type { SuiteFinding } from '../../report/suite-findings.ts';
import { describeSourceChange } from '../find-untested-edits.ts';
import type { AppRun } from './candidate-capture.ts';
import type { FileEdit } from './file-edits.ts';
import type { ArmRuns } from './run-arms.ts';
import { mapToRestoredLine } from './scenario-edits.ts';

const ADVICE = 'Add a scenario that reaches it in a pull request of its own, or test it yourself and accept it.';
/** An edit counts as visible in the requests if they change more than this fraction of its words. */
const MIN_VISIBLE_FRACTION = 0.5;
const MIN_PROSE_WORD_COUNT = 5;
const MIN_PHRASE_WORD_COUNT = 3;
const PLACEHOLDER = /\{\{?[^{}\n"]*\}\}?/g;

function isInRanges(line: number, ranges: LineRange[] = []): boolean {
  return ranges.some(({ startLine, endLine }) => line >= startLine && line <= endLine);
}

function isUnexecuted({ unexecutedLines }: AppRun, file: string, line: number): boolean {
  return (
    Object.hasOwn(unexecutedLines, file) &&
    !!unexecutedLines[file]?.some(([start, end]) => line >= start && line <= end)
  );
}

/** Returns the words on each side of the differences between the arms' requests. */
function collectVisibleWords({ comparison }: ArmRuns): ChangedWords {
  const [beforeTexts, afterTexts] = [new Set<string | undefined>(), new Set<string | undefined>()];
  for (const pair of comparison.changedRequests.values()) {
    mergeRequests(pair, ({ part, before, after }) => {
      beforeTexts.add(before && `${part} ${before}`);
      afterTexts.add(after && `${part} ${after}`);
      return false;
    });
  }
  return {
    added: collectSourceWords([...afterTexts].join(' ')),
    removed: collectSourceWords([...beforeTexts].join(' ')),
  };
}

/** Returns each word's number of occurrences on the candidate, less that on base. */
function countWordChanges(baseLiterals: SourceLiteral[], candidateLiterals: SourceLiteral[]): Map<string, number> {
  const counts = new Map<string, number>();
  for (const [literals, sign] of [
    [baseLiterals, -1],
    [candidateLiterals, 1],
  ] as const) {
    const words = literals.flatMap(({ text }) => listWords(text.replace(PLACEHOLDER, ' ')));
    for (const word of words) counts.set(word, (counts.get(word) ?? 0) + sign);
  }
  return counts;
}

/** Returns the words that `change` edits in text for the model, less those that only move between definitions. */
function getEditedInputWords(change: SourceChange, totalCounts: Map<string, number>): ChangedWords {
  const selectInputs = (literals: SourceLiteral[]): SourceLiteral[] =>
    literals.filter(({ isModelInput }) => isModelInput);
  const counts = [...countWordChanges(selectInputs(change.baseLiterals), selectInputs(change.candidateLiterals))];
  const selectWords = (sign: number): Set<string> =>
    new Set(
      counts.flatMap(([word, count]) => (count * sign > 0 && (totalCounts.get(word) ?? 0) * sign > 0 ? word : [])),
    );
  return { added: selectWords(1), removed: selectWords(-1) };
}

/** Returns whether `strings` have prose, none of which is in a system prompt of `run`. Importing an agent does not test it. */
function isUnreachedAgent(strings: string[], { capture }: AppRun): boolean {
  const phrases = strings.flatMap((text) => text.replace(PLACEHOLDER, '\n').split(/\\n|\n/)).map(listWords);
  if (!phrases.some((words) => words.length >= MIN_PROSE_WORD_COUNT)) return false;
  const systemPrompts = new Set(Object.values(capture.requests).map(({ settings }) => settings.system ?? ''));
  const prompts = Array.from(systemPrompts, (prompt) => listWords(prompt).join(' '));
  return !phrases.some(
    (words) => words.length >= MIN_PHRASE_WORD_COUNT && prompts.some((prompt) => prompt.includes(words.join(' '))),
  );
}

/** Returns a finding for each of `changes` that the runs did not test. `hasScenario` recognizes a scenario's text. */
export function findUncoveredChanges(
  changes: SourceChange[],
  fileEdits: FileEdit[],
  runs: ArmRuns,
  hasScenario: (text: string) => boolean,
): SuiteFinding[] {
  if (changes.length === 0) return [];
  const { base, scenarioEdits } = runs;
  const candidate = runs.candidate?.run ?? base;
  const visibleWords = collectVisibleWords(runs);
  const isVisible = (words: ChangedWords): boolean => measureWordOverlap(words, visibleWords) > MIN_VISIBLE_FRACTION;
  const totalCounts = countWordChanges(
    changes.flatMap(({ baseLiterals }) => baseLiterals),
    changes.flatMap(({ candidateLiterals }) => candidateLiterals),
  );

  const findGap = (change: SourceChange): { reason: string; line?: number } | undefined => {
    const { file, candidateRanges } = change;
    const scenarioEdit = scenarioEdits.find((edit) => edit.file === file);
    const isInside = (edit: LineEdit, ranges?: Pick<SourceChange, 'baseRanges' | 'candidateRanges'>): boolean =>
      (edit.after !== undefined && isInRanges(edit.line, ranges?.candidateRanges)) ||
      (edit.before !== undefined && isInRanges(edit.baseLine, ranges?.baseRanges));
    const lineEdits =
      fileEdits.find((edit) => edit.file === file)?.lineEdits.filter((edit) => isInside(edit, change)) ?? [];
    const { reverted = [], applied = [] } = Object.groupBy(lineEdits, (edit) =>
      isInside(edit, scenarioEdit) ? 'reverted' : 'applied',
    );
    if (
      reverted.length > 0 &&
      !hasScenario([...change.baseLiterals, ...change.candidateLiterals].map(({ text }) => text).join('\n'))
    )
      return {
        reason: "It adjoins an edited scenario, so it was left out of the run on base's scenarios.",
        line: reverted[0]?.line,
      };
    if (reverted.length > 0 && applied.length === 0) return undefined;

    const { readFiles } = candidateRanges.length > 0 ? candidate : base;
    const isRead = readFiles?.some((path) => path === file || path.startsWith(`${file}/`));
    const isEditVisible = applied.some((edit) => isVisible(getChangedWords(edit)));
    if (readFiles && !isRead) return { reason: 'No scenario reads this file.' };
    if (!readFiles && !isEditVisible)
      return {
        reason: 'The file system does not record access times, so nothing shows that a scenario reads this file.',
      };
    // The requests show all that is left of a removed tool, whether or not a scenario called it.
    if (candidateRanges.length === 0 && isEditVisible) return undefined;
    const unexecutedEdit = applied.find(
      (edit) =>
        (edit.after === undefined
          ? isUnexecuted(base, file, edit.baseLine)
          : isUnexecuted(candidate, file, scenarioEdit ? mapToRestoredLine(scenarioEdit, edit.line) : edit.line)) &&
        !/^\s*(#|\/\/|\/?\*|[)\]},;\s]*$)/.test(edit.after ?? edit.before ?? '') &&
        !isVisible(getChangedWords(edit)),
    );
    if (unexecutedEdit) return { reason: 'No scenario executes this line.', line: unexecutedEdit.line };
    if (!isEditVisible && isUnreachedAgent(change.agentStrings ?? [], candidate))
      return { reason: 'No scenario reaches this agent.' };
    const words = getEditedInputWords(change, totalCounts);
    const isTextHidden = reverted.length === 0 && words.added.size + words.removed.size > 0 && !isVisible(words);
    return isTextHidden ? { reason: "The edited value reaches no scenario's request." } : undefined;
  };
  return changes.flatMap((change) => {
    const gap = findGap(change);
    return gap ? describeSourceChange({ ...change, line: gap.line ?? change.line }, `${gap.reason} ${ADVICE}`) : [];
  });
}
