import type { Settings } from '../../config/settings.ts';
import { analyzeEdits } from '../../gate/analyze-edits.ts';
import { collectChanges } from '../../gate/build-report.ts';
import { findAffectedCases } from '../../gate/find-affected.ts';
import { getCallBudget, resolveJudgeModel } from '../../gate/open-session.ts';
import type { GateOptions } from '../../gate/options.ts';
import { applyPrice, computeCost, estimateTokens, getAssumedPrice } from '../../model/pricing.ts';
import type { ModelRequest } from '../../model/types.ts';
import { listGatingCalls, type ReplayCase } from '../../replay/build-cases.ts';
import { buildRequest } from '../../replay/build-request.ts';
import { SAME_MEANING } from '../../replay/judge-prompts.ts';
import { hasSameModel } from '../../replay/plan-runner.ts';
import { type Decision, extractDecision, getDecisionId, type Tool } from '../../trace/types.ts';
import { getDeepenedScreenDepth } from '../../verdict/screen.ts';
import type { Arm } from '../../verdict/types.ts';

export interface ProjectedUsage {
  agentCalls: number;
  judgeCalls: number;
  inputTokens: number;
  outputTokens: number;
  /** At the list price, before any discount for cached input. Null where a price is unknown. */
  usd: number | null;
  fitsBudget: boolean;
}

export interface CostEstimate {
  decisions: number;
  affected: number;
  /** The distinct requests among the affected decisions, and those of them for which base is sampled first. */
  requests: number;
  baseUnknown: number;
  /** If the edit is harmless, and the model's samples vary. */
  expected: ProjectedUsage;
  /** If the edit changes many decisions. */
  high: ProjectedUsage;
  budget: { usd: number; calls: number };
  /** Unaccepted edits to an agent's source or config that no replay covers. Each makes `check` undecided. */
  untestedEdits: { id: string; title: string }[];
}

/**
 * The samples for each case after the screen, half on each arm. These are from `npm run bench:verdict`: for hosted
 * models' noise where no decision changes, and for a suite in which all do. `modelSwap` is from
 * `test/e2e/model-swap.test.ts`.
 */
const EXTRA_SAMPLES_PER_CASE = { expected: 1.5, high: 4, modelSwap: 20 };
/** The number of samples needed to confirm even a single suspect. */
const MIN_CONFIRMATION_SAMPLES = 60;
/** The judge answers in one word. */
const JUDGE_OUTPUT_TOKENS = 2;
const NO_TOOLS: Tool[] = [];

/** Estimates the usage of one sample of `arm` for each replay case, including judge calls. */
export async function estimateRound(
  replayCases: ReplayCase[],
  arm: Arm,
  judgeOverride: string | undefined,
  settings: Settings,
) {
  const round = {
    agentCalls: replayCases.length,
    judgeCalls: 0,
    inputTokens: 0,
    outputTokens: 0,
    usd: 0,
    unpricedCount: 0,
  };
  const addCall = async ({ endpoint, model }: ModelRequest, input: number, output: number): Promise<void> => {
    const usage = { input, output, cacheRead: 0, cacheWrite: 0 };
    const usd = await computeCost(endpoint, model, usage, settings.prices);
    round.inputTokens += input;
    round.outputTokens += output;
    round.usd += usd ?? applyPrice(getAssumedPrice(endpoint, model), usage);
    round.unpricedCount += Number(usd === null);
  };
  for (const { arms, recordedCalls } of replayCases) {
    const request = buildRequest(arms[arm], recordedCalls[0]);
    const output = estimateOutputTokens(recordedCalls[0].recorded, request);
    await addCall(request, estimateTokens(request), output);
    const judge = resolveJudgeModel(
      settings,
      judgeOverride,
      arm === 'base' ? request : buildRequest(arms.base, recordedCalls[0]),
    );
    if (!judge || recordedCalls[0].recorded.calls.length > 0) continue;
    round.judgeCalls++;
    const { text } = recordedCalls[0].recorded;
    const { system, buildMessages: messages } = SAME_MEANING;
    const judgeRequest = { ...judge, system, messages: messages(text, text), tools: NO_TOOLS };
    await addCall(judgeRequest, estimateTokens(judgeRequest), JUDGE_OUTPUT_TOKENS);
  }
  return round;
}

function estimateOutputTokens(decision: Decision, { endpoint, model }: ModelRequest): number {
  const messages = [{ role: 'assistant' as const, ...extractDecision(decision) }];
  return estimateTokens({ endpoint, model, messages, tools: NO_TOOLS, params: {} });
}

type RoundUsage = Awaited<ReturnType<typeof estimateRound>>;
/** A round's usage, and how many times it is drawn in each scenario. */
type WeightedRound = Record<'expected' | 'high', number> & { usage: RoundUsage };

/** Returns the rounds of the sampling plan for `replayCases`. */
async function estimatePlan(
  replayCases: ReplayCase[],
  judgeOverride: string | undefined,
  settings: Settings,
): Promise<WeightedRound[]> {
  const estimate = (cases: ReplayCase[], arm: Arm) => estimateRound(cases, arm, judgeOverride, settings);
  const baseUnknownCases = replayCases.filter(({ isBaseKnown }) => !isBaseKnown);
  const screenedCases = replayCases.flatMap((replayCase) =>
    Array<ReplayCase>(getDeepenedScreenDepth(replayCase, replayCases.length)).fill(replayCase),
  );
  const highCount = EXTRA_SAMPLES_PER_CASE[replayCases.every(hasSameModel) ? 'high' : 'modelSwap'];
  const extraCounts = {
    expected: EXTRA_SAMPLES_PER_CASE.expected / 2,
    high: (highCount + MIN_CONFIRMATION_SAMPLES / Math.max(1, replayCases.length)) / 2,
  };
  return [
    { expected: 1, high: 1, usage: await estimate(screenedCases, 'candidate') },
    { expected: 1, high: 1, usage: await estimate(baseUnknownCases, 'base') },
    { ...extraCounts, usage: await estimate(replayCases, 'candidate') },
    { ...extraCounts, usage: await estimate(replayCases, 'base') },
  ];
}

/**
 * Estimates the usage, within one budget, of a sampling plan for each of `plans` and of one candidate sample for each of
 * `singleSamples`.
 */
export async function estimateUsage(
  plans: ReplayCase[][],
  singleSamples: ReplayCase[],
  judgeOverride: string | undefined,
  settings: Settings,
): Promise<Omit<CostEstimate, 'decisions' | 'untestedEdits'>> {
  const singleUsage = await estimateRound(singleSamples, 'candidate', judgeOverride, settings);
  const rounds: WeightedRound[] = [{ expected: 1, high: 1, usage: singleUsage }];
  for (const replayCases of plans) rounds.push(...(await estimatePlan(replayCases, judgeOverride, settings)));
  const plannedCases = plans.flat();
  const allCases = [...plannedCases, ...singleSamples];
  const budget = { usd: settings.budget.usd, calls: getCallBudget(settings, allCases.length) };
  const projectUsage = (scenario: 'expected' | 'high'): ProjectedUsage => {
    const getTotal = (key: keyof RoundUsage): number =>
      rounds.reduce((sum, round) => sum + round[scenario] * round.usage[key], 0);
    const getRoundedTotal = (key: keyof RoundUsage): number => Math.ceil(getTotal(key));
    const [agentCalls, judgeCalls] = [getRoundedTotal('agentCalls'), getRoundedTotal('judgeCalls')];
    return {
      agentCalls,
      judgeCalls,
      inputTokens: getRoundedTotal('inputTokens'),
      outputTokens: getRoundedTotal('outputTokens'),
      usd: getTotal('unpricedCount') > 0 ? null : getTotal('usd'),
      fitsBudget: agentCalls + judgeCalls <= budget.calls && getTotal('usd') <= budget.usd,
    };
  };
  return {
    affected: new Set(allCases.flatMap(({ recordedCalls }) => recordedCalls.map(getDecisionId))).size,
    requests: new Set(allCases).size,
    baseUnknown: plannedCases.filter(({ isBaseKnown }) => !isBaseKnown).length,
    expected: projectUsage('expected'),
    high: projectUsage('high'),
    budget,
  };
}

/** Estimates the usage of `check` with an empty cache. It calls no model and needs no API key. */
export async function estimateCost(options: GateOptions): Promise<CostEstimate> {
  const { configs, suiteHandle, sourceFindings } = await analyzeEdits(options);
  const suite = suiteHandle.readSuite();
  const replayCases = configs.changedAgents.length > 0 ? findAffectedCases(configs, suite, options.only).cases : [];
  return {
    decisions: listGatingCalls(suite).length,
    ...(await estimateUsage([replayCases], [], options.judge, configs.base.settings)),
    untestedEdits: collectChanges({ configs, suiteHandle, sourceFindings })
      .filter(({ status }) => status === 'untested')
      .map(({ id, title }) => ({ id, title })),
  };
}
