import { posix } from 'node:path';
import { collectSourceWords, getChangedWords, type LineEdit, toSourceLocation } from '../../cause/line-edits.ts';
import { findAgent, type Project } from '../../config/project.ts';
import { formatCode, formatCodeList } from '../../diff/differences.ts';
import type { SuiteFinding } from '../../report/suite-findings.ts';
import { getDecisionId, listRecordedCalls, type RecordedCall, type Trace } from '../../trace/types.ts';
import { stringifyCanonicalJson } from '../../util/json.ts';
import { computeHash, formatCount } from '../../util/text.ts';
import type { CapturedAgent } from './apply-captures.ts';
import type { AppRun, CandidateCapture } from './candidate-capture.ts';
import type { FileEdit } from './file-edits.ts';
import type { ArmRuns } from './run-arms.ts';

const MAX_EXAMPLE_COUNT = 3;

type FindingText = Pick<SuiteFinding, 'title' | 'detail' | 'output' | 'traces'> & Partial<Pick<SuiteFinding, 'status'>>;

/** Returns the edited line that most likely causes a finding: one that `output` cites, else the one with the most changed words. */
function locateFinding(edits: FileEdit[], output = ''): SuiteFinding['cause'] {
  const citedEdits = edits.filter(({ file }) => output.includes(posix.basename(file)));
  const suspects = citedEdits.length > 0 ? citedEdits : edits;
  const lineEdits = suspects.flatMap((edit) => edit.lineEdits);
  const getScore = (edit: LineEdit): number => {
    const { added, removed } = getChangedWords(edit);
    const isCited = new RegExp(`${RegExp.escape(posix.basename(edit.file))}(:|", line )${edit.line}\\b`).test(output);
    return isCited ? Infinity : added.size + removed.size;
  };
  const [best] = lineEdits
    .map((edit) => ({ edit, score: getScore(edit) }))
    .sort((left, right) => right.score - left.score || 0);
  if (!best) return suspects[0] && { file: suspects[0].file, line: 1 };
  return { ...toSourceLocation(best.edit), ...(lineEdits.length > 1 && best.score < Infinity && { weak: true }) };
}

/**
 * Returns a finding that points to a line of `edits`. Its acceptance lasts while `edits` are unchanged.
 * @param subjects hashed into the id, so never reword one
 */
export function createAppFinding(subjects: string[], edits: FileEdit[], text: FindingText): SuiteFinding {
  return {
    kind: 'app-replay',
    subjects,
    status: 'untested',
    ...text,
    scope: computeHash(...edits.map(({ digest }) => digest)),
    cause: locateFinding(edits, text.output),
  };
}

/** Returns the edits to files that one of `runs` read, or all edits if that is unknown. */
function selectReadEdits(fileEdits: FileEdit[], runs: (AppRun | undefined)[]): FileEdit[] {
  if (runs.some((run) => run && !run.readFiles)) return fileEdits;
  const readFiles = new Set(runs.flatMap((run) => run?.readFiles ?? []));
  return fileEdits.filter(({ file, isLockfile }) => isLockfile || readFiles.has(file));
}

/** Splits a run's failure into its first line, which gives the reason, and the command's output. */
function splitFailure(failure: string): Pick<SuiteFinding, 'detail' | 'output'> {
  const [reason = '', ...outputLines] = failure.split('\n');
  return {
    detail: `${reason.replace(/\.? The end of its output:$|\.$/, '')}.`,
    output: outputLines.join('\n') || undefined,
  };
}

function countTraces(recordedCalls: RecordedCall[]): number {
  return new Set(recordedCalls.map(({ trace }) => trace)).size;
}

function formatExamples(examples: string[]): string {
  const distinct = [...new Set(examples)];
  return distinct.slice(0, MAX_EXAMPLE_COUNT).join('; ') + (distinct.length > MAX_EXAMPLE_COUNT ? '; and others' : '');
}

function groupByAgent(recordedCalls: RecordedCall[]): Map<string | undefined, RecordedCall[]> {
  return Map.groupBy(recordedCalls, ({ call }) => call.binding?.agent);
}

/** Returns whether `edits` give the PR's own scenarios a model or a parameter that the run on base's scenarios lacks. */
function hasUncomparedSetting({ run, ownScenarioRun }: CandidateCapture, edits: FileEdit[]): boolean {
  const collectSettings = (each: AppRun | undefined): Set<string> =>
    new Set(
      Object.values(each?.capture.requests ?? {}).flatMap(({ settings: { model, params } }) =>
        Object.entries({ ...params, model }).map((entry) => stringifyCanonicalJson(entry)),
      ),
    );
  const addedWords = new Set(
    edits.flatMap(({ lineEdits }) => lineEdits.flatMap((edit) => [...getChangedWords(edit).added])),
  );
  const uncompared = collectSettings(ownScenarioRun).difference(collectSettings(run));
  return !collectSourceWords([...uncompared].join()).isDisjointFrom(addedWords);
}

/** Returns what the runs and their comparison leave untested, and the recorded calls that the candidate drops. */
export function findRunFindings(
  runs: ArmRuns,
  agents: CapturedAgent[],
  fileEdits: FileEdit[],
  traces: Trace[],
  project: Project,
): SuiteFinding[] {
  const { base, candidate, comparison, scenarioEdits } = runs;
  if (base.failure) {
    const title = 'The app fails on base, so this PR could not be tested';
    return [
      { ...createAppFinding(['base-failure'], fileEdits, { title, ...splitFailure(base.failure) }), cause: undefined },
    ];
  }
  const findings: SuiteFinding[] = [];
  if (!candidate) return findings;
  const readEdits = selectReadEdits(fileEdits, [base, candidate.run, candidate.ownScenarioRun]);
  const addFinding = (
    subjects: string[],
    text: FindingText,
    edits = readEdits.length > 0 ? readEdits : fileEdits,
  ): void => {
    findings.push(createAppFinding(subjects, edits, text));
  };
  const callsById = new Map(traces.flatMap(listRecordedCalls).map((each) => [getDecisionId(each), each]));
  const getCalls = (ids: Iterable<string>): RecordedCall[] => [...ids].flatMap((id) => callsById.get(id) ?? []);

  const failure = candidate.ownScenarioRun?.failure ?? candidate.run.failure;
  if (failure) {
    const title =
      candidate.ownScenarioRun && !candidate.ownScenarioRun.failure
        ? "This PR's app fails on base's scenarios"
        : 'The app fails in this PR';
    addFinding(['failure'], { title, ...splitFailure(failure) });
  }
  const ownUnmatched =
    candidate.ownScenarioRun?.capture.unmatchedRequests.slice(base.capture.unmatchedRequests.length) ?? [];
  const addedRequests = comparison.addedRequests.length > 0 ? comparison.addedRequests : ownUnmatched;
  if (addedRequests.length > 0) {
    addFinding(['unmatched'], {
      title: 'Makes a model call that matches no recorded call',
      detail: `For a new scenario, run \`replaygate record\` and commit its trace. Otherwise test the call yourself and accept it. Unmatched: ${formatExamples(addedRequests)}.`,
    });
  }
  for (const [agent, recordedCalls] of failure ? [] : groupByAgent(getCalls(comparison.droppedDecisionIds))) {
    addFinding(['dropped', agent ?? ''], {
      // Beside an unmatched call, the recorded call may only have changed beyond recognition.
      status: addedRequests.length > 0 ? 'untested' : 'confirmed',
      title: `Drops ${formatCount(recordedCalls.length, 'recorded model call')}${agent ? ` of ${formatCode(agent)}` : ''}`,
      detail: `Base makes ${formatCodeList(recordedCalls.map(getDecisionId))}, and this PR does not, as when a guardrail is removed.`,
      traces: countTraces(recordedCalls),
    });
  }
  const edits = fileEdits.filter(({ file }) => scenarioEdits.some((edit) => edit.file === file));
  if (hasUncomparedSetting(candidate, edits)) {
    const detail =
      'Change the model or its parameters in a pull request of its own, or test it yourself and accept it.';
    addFinding(
      ['scenario-settings'],
      { title: 'An edited scenario uses a model or parameters that no comparison covers', detail },
      edits,
    );
  }
  const differences = formatExamples(comparison.unreproduced.map(({ difference }) => difference));
  for (const edit of comparison.unreproduced.length > 0 ? readEdits : []) {
    addFinding(
      ['unreproduced', edit.file],
      {
        title: `Edits ${formatCode(edit.file)}, but base does not reproduce the recording`,
        detail: `Without a service, the app may take a fallback branch on both arms. On the base branch, mock the service in \`app.run\` or run \`replaygate record\`. Difference: ${differences}.`,
        traces: countTraces(getCalls(comparison.unreproduced.map(({ decisionId }) => decisionId))),
      },
      [edit],
    );
  }
  const unboundCalls = getCalls(comparison.changedRequests.keys()).filter(
    ({ call }) => !findAgent(project.agents, call.binding?.agent ?? ''),
  );
  if (unboundCalls.length > 0) {
    addFinding(['unbound'], {
      title: `Changes ${formatCount(unboundCalls.length, 'model call')} of no configured agent`,
      detail: `On the base branch, add the agent to the config and run \`replaygate record\`. Affected: ${formatCodeList(unboundCalls.map(getDecisionId))}.`,
      traces: countTraces(unboundCalls),
    });
  }
  for (const { arms, conflicts, unconfiguredDialect } of agents) {
    const { name } = arms.base;
    if (unconfiguredDialect) {
      addFinding(['provider', name], {
        title: `${formatCode(name)} calls the ${unconfiguredDialect} API, which its \`provider\` in the config does not serve`,
        detail: "Change the agent's `provider` in this PR, so that the new model is replayed.",
      });
    }
    if (conflicts.length === 0) continue;
    addFinding(['conflict', name], {
      title: `The edit to ${formatCode(name)} conflicts with its imported traces, which were not replayed`,
      detail: `Merge conflict: ${formatExamples(conflicts.map(({ conflict }) => conflict))}. Point the agent's \`prompt\` at its template, or accept it untested.`,
      traces: countTraces(conflicts.map(({ recordedCall }) => recordedCall)),
    });
  }
  return findings;
}

/** Returns a finding for each changed lockfile, if the config cannot install an arm's own dependencies. */
export function findLockfileFindings(fileEdits: FileEdit[], { settings }: Project): SuiteFinding[] {
  const detail =
    'Both arms ran with the installed dependencies. To test each with its own, set `app.setup` on the base branch.';
  return fileEdits
    .filter(({ isLockfile }) => isLockfile && !settings.app?.setup)
    .map((edit) =>
      createAppFinding(['lockfile', edit.file], [edit], {
        title: `Changes the lockfile ${formatCode(edit.file)}`,
        detail,
      }),
    );
}
