import { listChangedFiles } from '../../agent-source/revision-files.ts';
import { compareCaptures } from '../../app/compare/compare-captures.ts';
import { hasLockfileChange } from '../../app/run-app.ts';
import type { CaptureComparison } from '../../app/types.ts';
import type { Trace } from '../../trace/types.ts';
import { UserError } from '../../util/errors.ts';
import { stringifyCanonicalJson } from '../../util/json.ts';
import { computeHash } from '../../util/text.ts';
import type { ConfigPair } from '../load-configs.ts';
import type { PullRequestSuite } from '../load-suite.ts';
import type { GateOptions } from '../options.ts';
import { openBaseRunCache } from './base-cache.ts';
import type { AppRun, CandidateCapture } from './candidate-capture.ts';
import type { FileEdit } from './file-edits.ts';
import { runArm } from './run-arm.ts';
import { findScenarioEdits, type ScenarioEdit } from './scenario-edits.ts';

/** Increment it when a capture's format or meaning changes. */
const CAPTURE_VERSION = '1';

/** The runs of one check. */
export interface ArmRuns {
  base: AppRun;
  /** Absent if base failed, or read no changed file. */
  candidate?: CandidateCapture;
  comparison: CaptureComparison;
  scenarioEdits: ScenarioEdit[];
}

/** Returns whether `app.setup` exists, and an arm's lockfiles differ from the checkout's. */
async function isSetupNeeded({ base }: ConfigPair, fileEdits: FileEdit[], options: GateOptions): Promise<boolean> {
  if (!base.settings.app?.setup) return false;
  if (fileEdits.some(({ isLockfile }) => isLockfile)) return true;
  return (
    !!options.candidate.commit && hasLockfileChange(await listChangedFiles(options.base, { root: options.base.root }))
  );
}

/** Returns whether the PR adds a file, changes a lockfile, or changes a file that `run` may have read. */
function canAffectRun({ readFiles }: AppRun, fileEdits: FileEdit[]): boolean {
  const readPaths = readFiles && new Set(readFiles);
  return fileEdits.some(
    ({ file, before, after, isLockfile }) =>
      before === undefined || after === undefined || isLockfile || (readPaths?.has(file) ?? true),
  );
}

/** Returns the supplied capture, if there is one. Throws if it is for other inputs, or if a fork's code would have to run. */
function getSuppliedCapture({ app, fork }: GateOptions, key: string): CandidateCapture | undefined {
  const fix = "Update the branch, and wait for the pull request's own workflow, which has no secrets, to finish.";
  const capture = app?.candidateCapture;
  if (capture && capture.key !== key)
    throw new UserError('app', "the candidate's captured requests are for other files, traces or settings", fix);
  if (!capture && fork && !app?.canRunFork)
    throw new UserError('app', "a fork's code does not run beside secrets, and its captured requests are missing", fix);
  return capture;
}

/** Returns the traces that were recorded from the app: base's, and those that the PR adds. */
export function splitAppTraces(suite: PullRequestSuite): Record<'traces' | 'newTraces', Trace[]> {
  const appTraces = suite.traces.filter(({ captured }) => captured.app);
  const { traces = [], newTraces = [] } = Object.groupBy(appTraces, ({ id }) =>
    suite.newTraces?.has(id) ? 'newTraces' : 'traces',
  );
  return { traces, newTraces };
}

/** Runs base, unless it is cached, then the candidate, then base again if their requests differ. */
export async function runArms(
  configs: ConfigPair,
  suite: PullRequestSuite,
  fileEdits: FileEdit[],
  options: GateOptions,
): Promise<ArmRuns> {
  const { base: project, candidate: candidateProject = project } = configs;
  const { traces, newTraces } = splitAppTraces(suite);
  const needsSetup = await isSetupNeeded(configs, fileEdits, options);
  const { app, redact } = project.settings;
  const inputKey = stringifyCanonicalJson([
    CAPTURE_VERSION,
    project.path,
    app,
    redact,
    traces.map(({ id }) => id).sort(),
  ]);
  const runBase = (): Promise<AppRun> => runArm({ files: options.base, project, traces, needsSetup }, project, options);
  const compareRuns = (bases: AppRun[], candidate: AppRun): CaptureComparison =>
    compareCaptures({ traces, base: bases.map(({ capture }) => capture), candidate: candidate.capture });

  // The commit fixes base's lockfiles. `dependencyKey` covers those that it runs with in their place.
  const dependencyKey = needsSetup ? 'setup' : fileEdits.flatMap((edit) => (edit.isLockfile ? edit.digest : [])).join();
  const baseKey = computeHash(
    inputKey,
    options.base.commit ?? '',
    dependencyKey,
    String(options.app?.sandbox !== false),
  );
  const cache = await openBaseRunCache(options, baseKey);
  const cachedBase = cache?.get();
  const base = cachedBase ?? (await runBase());
  if (base.failure || !canAffectRun(base, fileEdits)) {
    const comparison = compareRuns([base], base);
    if (!cachedBase && !base.failure && comparison.unreproduced.length === 0) cache?.put(base);
    return { base, comparison, scenarioEdits: [] };
  }

  const scenarioEdits = findScenarioEdits(
    fileEdits.filter(({ lineEdits }) => lineEdits.length > 0),
    traces,
    newTraces,
  );
  const key = computeHash(inputKey, ...fileEdits.map(({ digest }) => digest));
  const runCandidate = async (): Promise<CandidateCapture> => {
    const arm = { files: options.candidate, project: candidateProject, needsSetup };
    const replacedTexts = new Map(scenarioEdits.map(({ file, restoredText }) => [file, restoredText]));
    const run = await runArm({ ...arm, traces, replacedTexts }, project, options);
    if (scenarioEdits.length === 0) return { key, run };
    const ownTraces = [...newTraces, ...traces.filter(({ id }) => !suite.deletedTraces?.has(id))];
    return { key, run, ownScenarioRun: await runArm({ ...arm, traces: ownTraces }, project, options) };
  };
  const candidate = getSuppliedCapture(options, key) ?? (await runCandidate());
  await options.app?.onCandidateCapture?.(candidate);

  const compareCandidate = (bases: AppRun[]): CaptureComparison => {
    const result = compareRuns(bases, candidate.run);
    // A scenario that is edited but not recorded again still matches base's trace, and its requests are replayed.
    const ownPairs = candidate.ownScenarioRun ? compareRuns(bases, candidate.ownScenarioRun).changedRequests : [];
    return { ...result, changedRequests: new Map([...ownPairs, ...result.changedRequests]) };
  };
  let comparison = compareCandidate([base]);
  const { changedRequests, droppedDecisionIds, addedRequests, unreproduced } = comparison;
  if (changedRequests.size + droppedDecisionIds.length + addedRequests.length + unreproduced.length > 0) {
    const rerun = await runBase();
    if (rerun.failure) return { base: rerun, comparison: compareRuns([base], base), scenarioEdits: [] };
    comparison = compareCandidate([base, rerun]);
  }
  // A run that misses the recording is not cached, because the fix may be outside the repository.
  if (!cachedBase && comparison.unreproduced.length === 0) cache?.put(base);
  return { base, candidate, comparison, scenarioEdits };
}
