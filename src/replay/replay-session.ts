import { setTimeout as sleep } from 'node:timers/promises';
import type { Agent } from '../config/project.ts';
import type { TextPair } from '../diff/compare-values.ts';
import { isPrefill } from '../model/providers/call-options.ts';
import { isEmptyDecision } from '../model/response.ts';
import { type ModelRequest, ProviderError, type Sample, type Sampler } from '../model/types.ts';
import { omitReasoning } from '../trace/reasoning.ts';
import type { Decision } from '../trace/types.ts';
import { mapWithWorkStealing } from '../util/concurrency.ts';
import { stringifyCanonicalJson } from '../util/json.ts';
import type { ReplayCase } from './build-cases.ts';
import { buildRequest } from './build-request.ts';
import { type ExpectedBehavior, renameDecision } from './expected-decisions.ts';
import {
  type ComparisonContext,
  type DetourContext,
  type DetourResult,
  findDifference,
  followDetour,
} from './follow-detour.ts';
import { Judge, type JudgeModel } from './judge.ts';
import { attachRecordedResponse } from './recorded-responses.ts';
import { verifyPath } from './verify-path.ts';

export interface Progress {
  phase: 'screen' | 'triage' | 'confirm' | 'sweep' | 'cause' | 'sample';
  done: number;
  total: number;
}

export interface ComparedSample extends DetourResult {
  /** The first model call. Absent if the provider rejected the request. */
  sample?: Sample;
  /** The sample matches an acceptance that the PR adds. */
  isAccepted?: boolean;
  /** The sample has no `difference` only because no judge compared its free text, which differs. */
  isUncompared?: boolean;
  /** The first such text, with the expected one. */
  uncomparedPair?: TextPair;
}

export interface SampleRequest {
  replayCase: ReplayCase;
  /** One of the case's arms, or another config to replay it with. */
  agent: Agent;
  /** The sample's name in the cache. A different name gives an independent sample. */
  drawName: string;
  /** What the sample is compared with. Defaults to the case's expected behavior. */
  expected?: ExpectedBehavior;
  /** The 1-based number of the whitespace variation of the prompt to send at temperature 0. */
  variation?: number;
}

interface CompletedDraw extends Pick<SampleRequest, 'replayCase' | 'agent'> {
  request: ModelRequest;
  /** Present if it took no further model call, so that the same decision gives the same result under the same rules. */
  comparison?: { result: ComparedSample; expected: ExpectedBehavior; policy: ReplayCase['policy'] };
}

/** Returns the judge for base's request, or undefined if free text is not compared. */
type JudgeResolver = (baseRequest: ModelRequest) => JudgeModel | undefined;

/** The delay before each retry after an unexpected empty response. */
const EMPTY_RETRY_DELAYS_MS = [250, 750];

/**
 * Returns `request` with trailing whitespace that encodes `variation`, if its temperature is 0. There, a repeated
 * request repeats the response, so a near tie that any edit flips would look like a certain change. The same whitespace
 * on both arms shows whether base's decision is any more stable.
 */
function applyVariation(request: ModelRequest, variation: number | undefined): ModelRequest {
  if (!variation || request.params.temperature !== 0 || !request.system) return request;
  const whitespace = (variation + 1).toString(2).slice(1).replaceAll('0', ' ').replaceAll('1', '\n');
  return { ...request, system: request.system + whitespace };
}

function isEmptyDecisionExpected({ recordedCalls, accepted }: ReplayCase, expected: ExpectedBehavior): boolean {
  const options = [...(expected.kind === 'decision' ? expected.options : []), ...(accepted?.options ?? [])];
  return [...recordedCalls.map(({ recorded }) => recorded), ...options].some(isEmptyDecision);
}

/** Compares `sample` with the decision that the PR accepts, if there is one, and then with `expected`. */
async function compareWithAccepted(
  sample: Sample,
  compareWith: (behavior: ExpectedBehavior) => Promise<ComparedSample>,
  accepted: ExpectedBehavior | undefined,
  expected: ExpectedBehavior,
): Promise<ComparedSample> {
  const acceptedPath = accepted && (await compareWith(accepted));
  if (acceptedPath && !acceptedPath.difference) return { sample, ...acceptedPath, isAccepted: true };
  const path = await compareWith(expected);
  // If both comparisons fail, the one with more steps describes the difference better.
  const isAcceptedLonger = acceptedPath && path.difference && acceptedPath.steps.length > path.steps.length;
  return { sample, ...(isAcceptedLonger ? acceptedPath : path) };
}

/** Samples models, follows detours and calls the judge. It collects provider errors in `problems`. */
export class ReplaySession implements AsyncDisposable {
  readonly sampler: Sampler;
  /** The first error message for each kind of provider failure. */
  readonly problems = new Map<string, string>();
  private readonly resolveJudge: JudgeResolver;
  private readonly onProgress?: (progress: Progress) => void;
  private readonly judge: Judge;
  /** The latest completed draw. Its worker's next draw often repeats the request, and then the decision. */
  private latestDraw?: CompletedDraw;

  constructor(sampler: Sampler, resolveJudge: JudgeResolver, onProgress?: (progress: Progress) => void) {
    this.sampler = sampler;
    this.resolveJudge = resolveJudge;
    this.onProgress = onProgress;
    this.judge = new Judge(sampler);
  }

  /** Closes the sampler's connections and cache. */
  async [Symbol.asyncDispose](): Promise<void> {
    await this.sampler.close();
  }

  /** Runs `task` on all `items` concurrently. An item's result is undefined if a provider failed. */
  mapConcurrently<Item, Result>(
    phase: Progress['phase'],
    items: Item[],
    task: (item: Item) => Promise<Result>,
  ): Promise<(Result | undefined)[]> {
    let doneCount = 0;
    return mapWithWorkStealing(items, this.sampler.concurrency, async (item) => {
      try {
        return await task(item);
      } catch (error) {
        if (!(error instanceof ProviderError)) throw error;
        if (!this.problems.has(error.kind)) this.problems.set(error.kind, error.message);
        return undefined;
      } finally {
        this.onProgress?.({ phase, done: ++doneCount, total: items.length });
      }
    });
  }

  /** Returns one sample, compared with the expected behavior. Its steps use the candidate's tool names on any arm. */
  async sampleAndCompare(options: SampleRequest): Promise<ComparedSample> {
    const { agent, drawName } = options;
    const replayCase = options.replayCase;
    const expected = options.expected ?? replayCase.expected;
    const { latestDraw } = this;
    const previous = latestDraw?.replayCase === replayCase && latestDraw.agent === agent ? latestDraw : undefined;
    const plainRequest = previous?.request ?? buildRequest(agent, replayCase.recordedCalls[0]);
    const request = applyVariation(plainRequest, options.variation);
    const { renames } = replayCase.arms.candidate;
    const hasCandidateNames =
      agent.renames === renames || stringifyCanonicalJson(agent.renames) === stringifyCanonicalJson(renames);
    const normalizeDecision = (decision: Decision): Decision =>
      omitReasoning(hasCandidateNames ? decision : renameDecision(decision, renames));
    const emptyPolicy = {
      isEmptyExpected: isEmptyDecisionExpected(replayCase, expected),
      isBase: agent === replayCase.arms.base,
    };
    const sample = await this.drawSample(request, drawName, emptyPolicy);
    const { policy } = replayCase;
    const known = previous?.comparison;
    if (known?.result.sample?.decision === sample.decision && known.expected === expected && known.policy === policy) {
      this.latestDraw = previous;
      return { ...known.result, sample };
    }

    let hasCalledModel = false;
    const compareWith = async (behavior: ExpectedBehavior): Promise<ComparedSample> => {
      const comparison = this.createComparisonContext(replayCase, drawName);
      // The model's own output, with its tool names and reasoning. A detour sends it back unchanged.
      const rawDecisions = [sample.decision];
      let firstPair: TextPair | undefined;
      const context: DetourContext = {
        ...comparison,
        classifyDifference: (pair) => {
          firstPair ??= pair;
          hasCalledModel = true;
          return comparison.classifyDifference(pair);
        },
        attachResponse: (call) => attachRecordedResponse(call, replayCase),
        sampleNextStep: async (steps) => {
          hasCalledModel = true;
          const turns = rawDecisions.map(({ text, calls }, stepIndex) => ({
            role: 'assistant' as const,
            text,
            calls: calls.map((call, callIndex) => ({
              ...steps[stepIndex]?.calls[callIndex],
              name: call.name,
              arguments: call.arguments,
            })),
          }));
          const nextRequest = { ...request, messages: [...request.messages, ...turns] };
          // A detour may build the same request as another case, and must not share that case's samples.
          const detourName = `${drawName}/from/${replayCase.keys.base}`;
          const { decision } = await this.drawSample(nextRequest, detourName, emptyPolicy);
          rawDecisions.push(decision);
          return normalizeDecision(decision);
        },
      };
      const detour = await followDetour(normalizeDecision(sample.decision), behavior, context);
      const path = await verifyPath(detour, behavior, replayCase, agent, context);
      const isUncompared = firstPair && !path.difference && !this.getJudgeModel(replayCase);
      return isUncompared ? { ...path, isUncompared: true, uncomparedPair: firstPair } : path;
    };

    const result = await compareWithAccepted(sample, compareWith, replayCase.accepted, expected);
    const comparison = hasCalledModel ? undefined : { result, expected, policy };
    this.latestDraw = { replayCase, agent, request: plainRequest, comparison };
    return result;
  }

  /** Returns whether `first` and `second` both differ from the expected behavior, and are the same decision. */
  async isSameMismatch(
    replayCase: ReplayCase,
    first: DetourResult,
    second: DetourResult,
    drawName: string,
  ): Promise<boolean> {
    if (!first.difference || first.difference.group !== second.difference?.group) return false;
    const [expected, actual] = [first.steps.at(-1), second.steps.at(-1)];
    if (!expected || !actual || (!first.difference.isValueDifference && actual.calls.length === 0)) return true;
    // Base may call the same unexpected tool with other values. Free text counts only if the difference is in a value.
    const context = this.createComparisonContext(replayCase, drawName);
    if (!first.difference.isValueDifference) context.classifyDifference = async () => undefined;
    return !(await findDifference([expected], actual, context));
  }

  /**
   * Retries an unexpected empty response. If it persists on base, it is an error: as a decision it would make a
   * regression look like noise. On any other arm it is returned, and counts only against base's non-empty samples.
   */
  private async drawSample(
    request: ModelRequest,
    drawName: string,
    { isEmptyExpected, isBase }: { isEmptyExpected: boolean; isBase: boolean },
  ): Promise<Sample> {
    for (let attempt = 0; ; attempt++) {
      const sample = await this.sampler.sample(request, drawName, 'agent', isEmptyExpected);
      if (isEmptyExpected || !isEmptyDecision(sample.decision)) return sample;
      const delayMs = EMPTY_RETRY_DELAYS_MS[attempt];
      if (delayMs !== undefined) await sleep(delayMs);
      else if (!isBase) return sample;
      else {
        throw new ProviderError(
          'empty',
          `The provider returned ${attempt + 1} empty responses to one request of base. Check its status, then run again.`,
        );
      }
    }
  }

  private getJudgeModel(replayCase: ReplayCase): JudgeModel | undefined {
    return this.resolveJudge(buildRequest(replayCase.arms.base, replayCase.recordedCalls[0]));
  }

  private createComparisonContext(replayCase: ReplayCase, drawName: string): ComparisonContext {
    const [{ messages, messageIndex }] = replayCase.recordedCalls;
    const previousMessage = messages[messageIndex - 1];
    return {
      policy: replayCase.policy,
      prefill: isPrefill(previousMessage) ? previousMessage.text : undefined,
      classifyDifference: async (pair) => {
        const judgeModel = this.getJudgeModel(replayCase);
        return judgeModel && this.judge.classifyDifference(judgeModel, pair, drawName, messages.slice(0, messageIndex));
      },
    };
  }
}
