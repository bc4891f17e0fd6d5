import type { Settings } from '../config/settings.ts';
import { countDefects } from '../diff/defects/find-defects.ts';
import type { Defect } from '../diff/defects/types.ts';
import { computeCost } from '../model/pricing.ts';
import type { Sample } from '../model/types.ts';
import type { ReplayCase } from '../replay/build-cases.ts';
import { buildRequest } from '../replay/build-request.ts';
import type { CaseResult, ReplayResult } from '../replay/replay-result.ts';
import type { ComparedSample, ReplaySession } from '../replay/replay-session.ts';
import { findSampleDefects } from '../replay/sample-defects.ts';
import type { ArmImpact, Change, Impact, Report } from '../report/types.ts';
import { orderEvenly } from '../verdict/spread-order.ts';
import type { Arm } from '../verdict/types.ts';
import { countOutcomes, getOutcome } from './measure-replay.ts';
import { listModels } from './model-swap.ts';

/** Limits the base samples that only this measurement needs. A share of 200 has a standard error under 4 points. */
const MAX_PAIR_COUNT = 200;
const MAX_LATENCY_PAIR_COUNT = 24;

interface SamplePair extends Record<Arm, ComparedSample | undefined> {
  replayCase: ReplayCase;
}

function findMedian(values: number[]): number | null {
  return values.toSorted((a, b) => a - b)[values.length >> 1] ?? null;
}

/**
 * Returns the mean cost and the median latency of a call. A cached sample counts with the usage and latency of its
 * original call. Costs use the list price, because the arm with more samples would gain from the provider's prompt cache.
 */
export async function measureCostAndLatency(
  calls: { replayCase: ReplayCase; sample: Sample }[],
  arm: Arm,
  prices: Settings['prices'],
): Promise<Pick<ArmImpact, 'usdPerCall' | 'msPerCall'>> {
  let totalUsd: number | null = calls.length > 0 ? 0 : null;
  for (const { replayCase, sample } of calls) {
    const { endpoint, model } = buildRequest(replayCase.arms[arm], replayCase.recordedCalls[0]);
    const computeListCost = (modelName: string) =>
      computeCost(endpoint, modelName, { ...sample.usage, cacheRead: 0, cacheWrite: 0 }, prices);
    // A server that reports no usage is not free.
    const usd =
      sample.usage.input > 0
        ? ((await computeListCost(model)) ?? (await computeListCost(sample.servedModel ?? model)))
        : null;
    totalUsd = totalUsd === null || usd === null ? null : totalUsd + usd;
  }
  return {
    usdPerCall: totalUsd && totalUsd / calls.length,
    msPerCall: findMedian(calls.map(({ sample }) => sample.ms)),
  };
}

const isMeasurable = (result: CaseResult): boolean =>
  !!result.screenSamples[0]?.sample && !!result.screenDefects[0] && getOutcome(result) !== 'failing';

/**
 * Returns one sample of each arm for the same cases. The plan samples base mostly where the candidate differs, and those
 * cases alone would overstate base's noise.
 */
async function samplePairs({ cases, isBaseRetired }: ReplayResult, session: ReplaySession): Promise<SamplePair[]> {
  const sampledCases = cases.filter(isMeasurable);
  const sampleBase = async ({ replayCase, expected, base }: CaseResult): Promise<ComparedSample> =>
    // Unless base is known, its first sample chose `expected`, and is not independent of it.
    replayCase.isBaseKnown && base
      ? base
      : session.sampleAndCompare({ replayCase, expected, agent: replayCase.arms.base, drawName: 'base/impact' });
  const selectedCases = orderEvenly(sampledCases).slice(0, MAX_PAIR_COUNT);
  const baseSamples = isBaseRetired ? [] : await session.mapConcurrently('sample', selectedCases, sampleBase);
  const pairs = selectedCases.map(({ replayCase, screenSamples }, index) => ({
    replayCase,
    base: baseSamples[index],
    candidate: screenSamples[0],
  }));
  // If the budget or the provider left out any sample of base, the remaining pairs are those that the plan selected.
  return pairs.every(({ base }) => base?.sample) ? pairs : pairs.map((pair) => ({ ...pair, base: undefined }));
}

/**
 * Returns each arm's median latency over simultaneous pairs of calls. The plan's own samples are not comparable:
 * the candidate's come first, in a burst, on new connections and with a cold prompt cache.
 */
async function measureLatencies(pairs: SamplePair[], session: ReplaySession): Promise<Record<Arm, number | null>> {
  const results = await session.mapConcurrently('sample', pairs.slice(0, MAX_LATENCY_PAIR_COUNT), async (pair) => {
    const { arms, recordedCalls, keys } = pair.replayCase;
    // The name has both keys, so that no cached sample is paired with one from another run.
    const measureCall = async (arm: Arm): Promise<number | undefined> =>
      pair[arm] &&
      (
        await session.sampler.sample(
          buildRequest(arms[arm], recordedCalls[0]),
          `${arm}/latency/${keys.base}/${keys.candidate}`,
          'agent',
          true,
        )
      ).ms;
    const [base, candidate] = await Promise.all([measureCall('base'), measureCall('candidate')]);
    return { base, candidate };
  });
  const getMedian = (arm: Arm): number | null => findMedian(results.flatMap((result) => result?.[arm] ?? []));
  return { base: getMedian('base'), candidate: getMedian('candidate') };
}

async function measureArm(
  replay: ReplayResult,
  pairs: SamplePair[],
  arm: Arm,
  { prices }: Settings,
): Promise<ArmImpact> {
  const calls = pairs.flatMap(({ replayCase, [arm]: compared }) =>
    compared?.sample ? { replayCase, sample: compared.sample, difference: compared.difference } : [],
  );
  return {
    models: listModels(
      replay.cases.map(({ replayCase }) => replayCase),
      arm,
    ),
    samples: { changed: calls.filter(({ difference }) => difference).length, draws: calls.length },
    ...(await measureCostAndLatency(calls, arm, prices)),
  };
}

/** Counts the defects in the candidate's first sample of every case, and in base's samples of `pairs`. */
async function countArmDefects({ cases }: ReplayResult, pairs: SamplePair[]): Promise<Report['defects']> {
  const baseDefects = await Promise.all(
    pairs.flatMap(({ replayCase, base }) =>
      base ? findSampleDefects(replayCase, replayCase.arms.base, base.steps) : [],
    ),
  );
  return {
    base: baseDefects.length > 0 ? countDefects(baseDefects) : undefined,
    candidate: countDefects(cases.filter(isMeasurable).map(({ screenDefects }) => screenDefects[0] as Defect[])),
  };
}

/** Returns both arms side by side. It spends what is left of the budget, and a provider error only omits figures. */
export async function measureImpact(
  replay: ReplayResult,
  changes: Change[],
  settings: Settings,
  session: ReplaySession,
): Promise<{ impact: Impact; defects: Report['defects'] }> {
  const pairs = await samplePairs(replay, session);
  const latenciesMs = await measureLatencies(pairs, session);
  const countChanged = (tier: Change['tier']): number =>
    changes
      .filter((change) => change.tier === tier && change.status === 'confirmed' && !change.defect)
      .flatMap(({ decisions }) => decisions.flatMap(({ ids }) => ids)).length;
  const impact = {
    decisions: countOutcomes(replay).affected,
    changed: { actions: countChanged('actions'), lookups: countChanged('lookups'), replies: countChanged('replies') },
    base: { ...(await measureArm(replay, pairs, 'base', settings)), msPerCall: latenciesMs.base },
    candidate: { ...(await measureArm(replay, pairs, 'candidate', settings)), msPerCall: latenciesMs.candidate },
  };
  return { impact, defects: await countArmDefects(replay, pairs) };
}
