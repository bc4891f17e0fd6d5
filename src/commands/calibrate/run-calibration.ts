import { dirname, join } from 'node:path';
import { loadProject } from '../../config/load-project.ts';
import type { Project } from '../../config/project.ts';
import { applyBaseUrlOverride } from '../../gate/endpoint-policy.ts';
import { requireHealthyTrace } from '../../gate/find-affected.ts';
import { openReplaySession } from '../../gate/open-session.ts';
import type { AppOptions, ModelOptions } from '../../gate/options.ts';
import { isDetectableOnBase, isToolCallExpected } from '../../gate/protection.ts';
import type { FileSource } from '../../git/file-source.ts';
import type { Spending } from '../../model/types.ts';
import { buildBaseCases, listGatingCalls, type ReplayCase } from '../../replay/build-cases.ts';
import type { ComparedSample, ReplaySession } from '../../replay/replay-session.ts';
import type { Calibration, UnsteadyDecision } from '../../report/calibration.ts';
import { openSuiteLayer, readSuite, type Suite } from '../../trace/suite-reader.ts';
import { writeSuite } from '../../trace/suite-writer.ts';
import { getDecisionId } from '../../trace/types.ts';
import { UserError } from '../../util/errors.ts';
import { formatCount } from '../../util/text.ts';
import { estimatePower } from '../../verdict/estimate-power.ts';
import { BaseReferences } from './base-references.ts';
import {
  countUsualSamples,
  estimateRepeatRates,
  type RepeatSamples,
  sampleRound,
  summarizeRepeats,
} from './repeat-samples.ts';

export interface CalibrateOptions extends ModelOptions {
  app?: Pick<AppOptions, 'sandbox'>;
  /** The config's path in the repository. */
  config: string;
  /** Base: its config and its suite. */
  files: FileSource;
  /** The number of samples for each decision; at least 2. */
  samples?: number;
  /** Write base's references into the checkout. */
  store?: boolean;
}

const DEFAULT_SAMPLE_COUNT = 5;

const BUDGET_EXHAUSTED_MESSAGE = 'The budget ran out. Ask for fewer --samples, or raise `budget` in the config.';

/**
 * Samples base repeatedly to measure its noise. A `UserError` from the config, the suite or a provider gives an
 * undecided result.
 */
export async function runCalibration(options: CalibrateOptions): Promise<Calibration> {
  const startMs = performance.now();
  const { config, files, samples = DEFAULT_SAMPLE_COUNT } = options;
  const result = await measureBase(options, samples).catch((error): Pick<Calibration, 'problems' | 'measured'> => {
    if (!(error instanceof UserError)) throw error;
    return { problems: [error.message] };
  });
  const { problems, measured } = result;
  const isProtected = measured && measured.counts.protected >= measured.minProtected * measured.counts.decisions;
  const verdict = problems.length > 0 ? 'undecided' : isProtected ? 'protected' : 'under-protected';
  const seconds = Math.round(performance.now() - startMs) / 1000;
  return { verdict, config, commit: files.commit, samples, ...result, seconds };
}

async function measureBase(
  options: CalibrateOptions,
  samples: number,
): Promise<Pick<Calibration, 'problems' | 'measured' | 'spent'>> {
  const { config, files } = options;
  if (samples < 2) throw new UserError('--samples', `${samples} sample cannot measure noise`, 'Give 2 or more.');
  const loaded = await loadProject(files, config);
  if (!loaded) throw new UserError(config, 'there is no such config', 'Create it with `replaygate init TRACES`.');
  const project = applyBaseUrlOverride(loaded, options);
  const suite = readSuite(openSuiteLayer(files, project.suiteDir));
  const base = project.settings.app
    ? await (await import('../../gate/app-replay/capture-base.ts')).captureBaseRequests(
        files,
        project,
        suite.traces,
        options,
      )
    : project;
  const replayCases = buildHealthyCases(base, suite);

  // The cache is disabled, because cached samples would hide model drift.
  await using session = openReplaySession(
    { ...options, cacheDir: undefined },
    project.settings,
    replayCases.length * samples,
  );
  const rounds = [await sampleRound(replayCases, session, 0)];
  const firstRoundSpending = session.sampler.getSpending();
  while (rounds.length < samples) rounds.push(await sampleRound(replayCases, session, rounds.length));
  const allRepeats = await summarizeRepeats(replayCases, rounds, session);
  const unsampledCount = countDecisions(replayCases) - countDecisions(allRepeats.map(({ replayCase }) => replayCase));
  const outcome = {
    problems: listProblems(session, unsampledCount),
    spent: { ...session.sampler.getSpending(), cached: 0 },
  };
  if (allRepeats.length === 0) return outcome;

  const references = new BaseReferences(suite);
  const changedFiles = references.buildChangedFiles(allRepeats, new Date().toISOString());
  if (options.store) {
    await writeSuite(join(files.root, project.suiteDir), join(files.root, dirname(config)), (writer) => {
      for (const [traceId, file] of changedFiles) writer.putRecord('references', traceId, file);
    });
  }
  const isStored = options.store === true;
  const power = estimatePower(
    estimateRepeatRates(allRepeats).map((repeatRate, index) => ({
      repeatRate,
      isAction: allRepeats[index]?.replayCase.isAction,
    })),
    1,
  );
  const baseUnknownShare = allRepeats.filter(({ replayCase }) => !replayCase.isBaseKnown).length / allRepeats.length;
  const measured: Calibration['measured'] = {
    minProtected: project.settings['min-protected'],
    counts: {
      decisions: countDecisions(replayCases),
      ...countByProtection(allRepeats, references, isStored),
      unsampled: unsampledCount,
    },
    noise: 1 - sumValues(allRepeats.map(countUsualSamples)) / sumValues(allRepeats.map((each) => each.sampleCount)),
    flaky: listUnsteadyDecisions(
      allRepeats
        .filter(isFlaky)
        .sort((a, b) => countUsualSamples(a) / a.sampleCount - countUsualSamples(b) / b.sampleCount),
    ),
    left: listUnsteadyDecisions(allRepeats.filter(({ replacement }) => replacement)),
    revisions: listModelRevisions(replayCases, rounds[0] ?? []),
    power,
    harmlessPr: scaleSpending(firstRoundSpending, power.callsPerDecision + (isStored ? 0 : baseUnknownShare)),
    references: { traces: changedFiles.size, stored: isStored },
  };
  return { ...outcome, measured };
}

function buildHealthyCases(project: Project, suite: Suite): ReplayCase[] {
  requireHealthyTrace(suite, project.suiteDir);
  const healthy = suite.traces.filter(({ id }) => !suite.labels.get(id)?.failure);
  const replayCases = buildBaseCases(project, suite, listGatingCalls(suite, healthy));
  if (replayCases.length > 0) return replayCases;
  throw new UserError(project.suiteDir, 'no trace belongs to an agent of the config', 'Import runs of these agents.');
}

function listProblems({ problems }: ReplaySession, unsampledCount: number): string[] {
  if (unsampledCount === 0 && !problems.has('budget')) return [];
  return [
    ...Array.from(problems, ([failure, message]) => (failure === 'budget' ? BUDGET_EXHAUSTED_MESSAGE : message)),
    ...(unsampledCount > 0 ? [`${formatCount(unsampledCount, 'decision')} could not be sampled.`] : []),
  ];
}

const sumValues = (numbers: number[]): number => numbers.reduce((total, each) => total + each, 0);
const countDecisions = (replayCases: ReplayCase[]): number =>
  sumValues(replayCases.map(({ recordedCalls }) => recordedCalls.length));
const isFlaky = (repeats: RepeatSamples): boolean => countUsualSamples(repeats) < repeats.sampleCount;

function isRegressionDetectable(repeats: RepeatSamples): boolean {
  const { replayCase, replacement, sampleCount, isUncompared } = repeats;
  if (replayCase.isHiddenByAcceptance || isUncompared) return false;
  const usualCount = countUsualSamples(repeats);
  return isDetectableOnBase({
    missRate: (sampleCount - usualCount) / sampleCount,
    isRepeatable: usualCount > 0 && isToolCallExpected(replacement?.expected ?? replayCase.expected),
  });
}

function countByProtection(allRepeats: RepeatSamples[], references: BaseReferences, isStored: boolean) {
  const countWhere = (predicate: (repeats: RepeatSamples) => boolean): number =>
    countDecisions(allRepeats.filter(predicate).map(({ replayCase }) => replayCase));
  // A check does not sample base where `isBaseKnown` is set, so it never detects the replacement decision and attributes
  // every mismatch to noise.
  const isBaseDecisionDetected = ({ replacement, replayCase }: RepeatSamples): boolean =>
    !replacement || !replayCase.isBaseKnown;
  const protectedOnceStored = countWhere(
    (each) => isRegressionDetectable(each) && (isBaseDecisionDetected(each) || references.canReplace(each)),
  );
  return {
    protected: isStored
      ? protectedOnceStored
      : countWhere((each) => isRegressionDetectable(each) && isBaseDecisionDetected(each)),
    protectedOnceStored,
    flaky: countWhere(isFlaky),
    uncompared: countWhere(({ isUncompared }) => isUncompared),
    left: countWhere(({ replacement }) => replacement !== undefined),
  };
}

function listUnsteadyDecisions(allRepeats: RepeatSamples[]): UnsteadyDecision[] {
  return allRepeats.map((repeats) => ({
    ids: repeats.replayCase.recordedCalls.map(getDecisionId),
    samples: repeats.sampleCount,
    expected: repeats.matchCount,
    usual: countUsualSamples(repeats),
    title: repeats.commonMismatch?.difference?.title ?? '',
  }));
}

function listModelRevisions(replayCases: ReplayCase[], firstRound: (ComparedSample | undefined)[]) {
  const listDistinct = (names: (string | undefined)[]): string[] => [...new Set(names)].flatMap((name) => name ?? []);
  return {
    served: listDistinct(firstRound.map((each) => each?.sample?.servedModel)),
    recorded: listDistinct(replayCases.map(({ recordedCalls }) => recordedCalls[0].call.servedModel)),
  };
}

/** Scales the spending of the first round. Only that round has a cold provider prompt cache, as a PR does. */
function scaleSpending({ agentCalls, judgeCalls, usd }: Spending, factor: number) {
  return {
    agentCalls: Math.round(agentCalls * factor),
    judgeCalls: Math.round(judgeCalls * factor),
    usd: usd === null ? null : usd * factor,
  };
}
