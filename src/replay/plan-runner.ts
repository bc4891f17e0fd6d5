import { randomUUID } from 'node:crypto';
import { getDefectKey } from '../diff/defects/types.ts';
import { ProviderError, type Sample } from '../model/types.ts';
import { EMPTY_ARRAY } from '../util/empty-array.ts';
import { stringifyCanonicalJson } from '../util/json.ts';
import type { Draw, DrawResult, DrawResults } from '../verdict/types.ts';
import type { AgentPair, ReplayCase } from './build-cases.ts';
import { buildRequest, getAgentModel } from './build-request.ts';
import { buildDrawResult } from './draw-result.ts';
import { buildExpectedDecision, buildOverride } from './expected-decisions.ts';
import { type CaseSamples, REJECTED_DIFFERENCE } from './replay-result.ts';
import type { ComparedSample, ReplaySession } from './replay-session.ts';
import { findSampleDefects, listExpectedDefectKeys, listUnacceptedKeys } from './sample-defects.ts';
import { addToHistogram, createHistogram } from './sample-histogram.ts';
import { findUndeclaredTool, isProviderFailure } from './unreplayable.ts';
import { findVaryingArguments, ignoreArguments } from './varying-arguments.ts';

/** How often a pair is drawn again when its two samples came from different revisions of one model. */
const MAX_REDRAW_COUNT = 9;
/** Later redraws bypass the cache, which would otherwise return mixed pairs after the provider's rollout has ended. */
const MAX_CACHED_REDRAW_COUNT = 3;
const MIXED_REVISIONS_MESSAGE =
  'Base and this PR were served by different revisions of one model, so their samples cannot be compared. ' +
  'Set `model` to one revision, or run again with `--no-cache` after the provider has finished its rollout.';

/** Triage and confirmation use different whitespace variations, which keeps their samples independent. */
const FIRST_VARIATIONS: Partial<Record<Draw['phase'], number>> = { confirm: 1, triage: 100 };

interface DrawResponse {
  result: DrawResult;
  servedModel?: string;
}

const isCandidateScreen = ({ arm, phase }: Draw): boolean => arm === 'candidate' && phase === 'screen';

/** Returns whether both arms send the case to the same model and endpoint. An app's request names its own model. */
export function hasSameModel({ arms: { base, candidate }, recordedCalls: [recordedCall] }: ReplayCase): boolean {
  return (
    getAgentModel(base, recordedCall) === getAgentModel(candidate, recordedCall) &&
    base.endpoint.provider === candidate.endpoint.provider &&
    base.endpoint.baseUrl === candidate.endpoint.baseUrl
  );
}

/** Returns whether `error` rejects a parameter of base's request that the candidate changes or removes. */
function isReplacedParameterError({ kind, message }: ProviderError, replayCase: ReplayCase): boolean {
  if (kind !== 'rejected' || !/unsupported|not support|deprecated|unrecogni[sz]ed/i.test(message)) return false;
  const before = buildRequest(replayCase.arms.base, replayCase.recordedCalls[0]).params;
  const after = buildRequest(replayCase.arms.candidate, replayCase.recordedCalls[0]).params;
  return Object.keys(before).some(
    (name) => message.includes(name) && stringifyCanonicalJson(before[name]) !== stringifyCanonicalJson(after[name]),
  );
}

function ignoreProviderError(error: unknown): undefined {
  if (!(error instanceof ProviderError)) throw error;
  return undefined;
}

/** Executes the draws of a sampling plan against models, and keeps the samples that the report needs. */
export class PlanRunner {
  /** One entry for each case, in input order. A draw refers to its case by this index. */
  readonly caseSamples: CaseSamples[];
  private readonly session: ReplaySession;
  /** The agents whose base model or parameters the provider has retired. */
  private readonly retiredAgents = new Set<AgentPair>();
  /** Makes a draw's name unique to this run, to bypass the cache. */
  private readonly nonce = randomUUID();
  /** Base's triage samples that were drawn early, to find varying arguments. By case, then by `drawIndex`. */
  private readonly earlySamples = new Map<CaseSamples, ComparedSample[]>();

  constructor(cases: ReplayCase[], session: ReplaySession) {
    this.session = session;
    this.caseSamples = cases.map((replayCase) => ({
      replayCase,
      expected: replayCase.expected,
      screenSamples: EMPTY_ARRAY,
      screenDefects: EMPTY_ARRAY,
      ignoredArguments: EMPTY_ARRAY,
      // V8 stores fields that are added later in a separate array.
      revision: undefined,
      candidate: undefined,
      uncomparedPair: undefined,
      undeclaredTool: findUndeclaredTool(replayCase),
    }));
  }

  get isBaseRetired(): boolean {
    return this.retiredAgents.size > 0;
  }

  /** Executes each round of draws that `plan` yields, and returns the plan's result. */
  async runPlan<Result>(plan: Generator<Draw[], Result, DrawResults>): Promise<Result> {
    let iteration = plan.next([]);
    while (!iteration.done) {
      const draws = iteration.value;
      iteration = plan.next(
        await (draws.every(isCandidateScreen) ? this.screenCandidate(draws) : this.runRound(draws)),
      );
    }
    return iteration.value;
  }

  /** Probes base once for each agent whose model the PR changes, because base's model may have been retired. */
  async detectRetiredBase(): Promise<void> {
    const caseByAgent = new Map(this.caseSamples.map(({ replayCase }) => [replayCase.arms, replayCase]));
    const migratingCases = [...caseByAgent.values()].filter((replayCase) => !hasSameModel(replayCase));
    await this.session.mapConcurrently('screen', migratingCases, async (replayCase) => {
      try {
        await this.probeBase(replayCase);
      } catch (error) {
        if (!this.markIfRetired(replayCase, error)) throw error;
      }
    });
  }

  /** Returns one sample of base for `replayCase`, without comparing it. */
  probeBase(replayCase: ReplayCase, shouldBypassCache = false): Promise<Sample> {
    const request = buildRequest(replayCase.arms.base, replayCase.recordedCalls[0]);
    return this.session.sampler.sample(request, shouldBypassCache ? `base/gauge/${this.nonce}` : 'base/gauge', 'agent');
  }

  /** Marks base as retired and returns true if `error` is about a model or a parameter that the PR replaces. */
  private markIfRetired(replayCase: ReplayCase, error: unknown): boolean {
    if (!(error instanceof ProviderError)) return false;
    const isRetired =
      error.kind === 'no-model' ? !hasSameModel(replayCase) : isReplacedParameterError(error, replayCase);
    if (isRetired) this.retiredAgents.add(replayCase.arms);
    return isRetired;
  }

  private getSamples(draw: Draw): CaseSamples {
    return this.caseSamples[draw.caseIndex] as CaseSamples;
  }

  /** Samples every draw first, because a screen sample is compared with the case's other ones, which are adjacent. */
  private async screenCandidate(draws: Draw[]): Promise<DrawResults> {
    const actuals = await this.session.mapConcurrently('screen', draws, (draw) => this.sampleCandidateScreen(draw));
    const startIndexes = draws.flatMap((draw, index) => (draw.caseIndex === draws[index - 1]?.caseIndex ? [] : index));
    const results: DrawResults = draws.map(() => undefined);
    await this.session.mapConcurrently('screen', startIndexes, async (startIndex) => {
      const firstDraw = draws[startIndex] as Draw;
      let endIndex = startIndex + 1;
      while (draws[endIndex]?.caseIndex === firstDraw.caseIndex) endIndex++;
      const samples = this.getSamples(firstDraw);
      const caseDraws = draws.slice(startIndex, endIndex);
      const caseActuals = actuals.slice(startIndex, endIndex).filter((actual) => actual !== undefined);
      // A grown array has 16 spare elements. A case's arrays are kept for the whole run, so `concat` sizes them exactly.
      samples.screenSamples = samples.screenSamples.concat(caseActuals);
      if (caseActuals.length < caseDraws.length) return;
      samples.revision = samples.screenSamples[0]?.sample?.servedModel;
      await this.ignoreVaryingArguments(samples, caseDraws);
      samples.candidate = samples.screenSamples[0];
      for (const [offset, draw] of caseDraws.entries()) {
        const actual = samples.screenSamples[draw.drawIndex] as ComparedSample;
        samples.uncomparedPair ??= actual.uncomparedPair;
        results[startIndex + offset] = await this.classifySample(draw, actual, this.buildDrawName(draw));
      }
    });
    return results;
  }

  private async sampleCandidateScreen(draw: Draw): Promise<ComparedSample | undefined> {
    const samples = this.getSamples(draw);
    return samples.undeclaredTool ? undefined : this.sampleDraw(draw, this.buildDrawName(draw));
  }

  /** Excludes the arguments that vary on base from the case's comparisons, and compares `screenDraws` again. */
  private async ignoreVaryingArguments(samples: CaseSamples, screenDraws: Draw[]): Promise<void> {
    const { replayCase } = samples;
    while (!this.retiredAgents.has(replayCase.arms) && !samples.screenSamples.some(({ isAccepted }) => isAccepted)) {
      const baseSamples: ComparedSample[] = [];
      const sampleBase = async (drawIndex: number) => {
        const draw: Draw = { ...(screenDraws[0] as Draw), arm: 'base', phase: 'triage', drawIndex };
        // A provider error ends the search. Triage then repeats the draw, and reports it.
        const actual = await this.sampleDraw(draw, this.buildDrawName(draw)).catch(ignoreProviderError);
        if (actual) baseSamples.push(actual);
        return actual?.difference;
      };
      const differences = samples.screenSamples.map(({ difference }) => difference);
      const varyingArguments = await findVaryingArguments(differences, sampleBase);
      if (varyingArguments.length === 0) {
        if (baseSamples.length > 0) this.earlySamples.set(samples, baseSamples);
        return;
      }
      samples.ignoredArguments = [...samples.ignoredArguments, ...varyingArguments];
      replayCase.policy = ignoreArguments(replayCase.policy, varyingArguments);
      for (const draw of screenDraws) {
        const actual = await this.sampleDraw(draw, this.buildDrawName(draw));
        samples.screenSamples = samples.screenSamples.with(draw.drawIndex, actual);
      }
    }
  }

  private async runRound(draws: Draw[]): Promise<DrawResults> {
    const responses = new Map<Draw, DrawResponse | undefined>();
    let pendingDraws = draws;
    for (let redrawCount = 0; pendingDraws.length > 0 && redrawCount <= MAX_REDRAW_COUNT; redrawCount++) {
      const sortedDraws = pendingDraws.toSorted((left, right) =>
        left.arm === right.arm ? left.caseIndex - right.caseIndex : left.arm < right.arm ? -1 : 1,
      );
      const results = await this.session.mapConcurrently((pendingDraws[0] as Draw).phase, sortedDraws, (draw) =>
        this.executeDraw(draw, redrawCount),
      );
      for (const [index, draw] of sortedDraws.entries()) responses.set(draw, results[index]);
      pendingDraws = this.findMixedRevisionPairs(pendingDraws, responses);
    }
    if (pendingDraws.length > 0) this.session.problems.set('mixed-revisions', MIXED_REVISIONS_MESSAGE);
    for (const draw of pendingDraws) responses.delete(draw);
    return draws.map((draw) => responses.get(draw)?.result);
  }

  /**
   * Returns the draws of pairs that two revisions of one model served, whose difference the PR did not cause.
   * A sweep draw is paired with the candidate's screen sample.
   */
  private findMixedRevisionPairs(draws: Draw[], responses: Map<Draw, DrawResponse | undefined>): Draw[] {
    const pairedDraws = draws.filter(
      (draw) => ['confirm', 'sweep'].includes(draw.phase) && hasSameModel(this.getSamples(draw).replayCase),
    );
    const getKey = (draw: Draw, arm = draw.arm): string => `${draw.caseIndex}/${draw.drawIndex}/${arm}`;
    const servedModels = new Map(pairedDraws.map((draw) => [getKey(draw), responses.get(draw)?.servedModel]));
    return pairedDraws.filter((draw) => {
      const baseRevision = servedModels.get(getKey(draw, 'base'));
      const candidateRevision =
        draw.phase === 'sweep' ? this.getSamples(draw).revision : servedModels.get(getKey(draw, 'candidate'));
      return baseRevision && candidateRevision && baseRevision !== candidateRevision;
    });
  }

  /** Returns the name of the draw's sample, which is part of its cache key. */
  private buildDrawName(draw: Draw, redrawCount = 0): string {
    const samples = this.getSamples(draw);
    // Base's cached samples are shared between PRs, but are no control for a candidate that a newer revision served.
    const isControl = draw.arm === 'base' && draw.phase !== 'screen' && hasSameModel(samples.replayCase);
    const revision = isControl ? samples.revision : undefined;
    const nonce = redrawCount > MAX_CACHED_REDRAW_COUNT ? this.nonce : undefined;
    return [draw.arm, draw.phase, draw.drawIndex, revision, redrawCount || undefined, nonce]
      .filter((part) => part !== undefined)
      .join('/');
  }

  private async executeDraw(draw: Draw, redrawCount: number): Promise<DrawResponse | undefined> {
    const { arm, phase } = draw;
    const samples = this.getSamples(draw);
    const { replayCase } = samples;
    if (samples.undeclaredTool) return undefined;
    if (arm === 'base' && this.retiredAgents.has(replayCase.arms))
      return { result: { isMatch: true, defectKeys: await listExpectedDefectKeys(replayCase) } };
    const drawName = this.buildDrawName(draw, redrawCount);
    const earlySample = arm === 'base' && phase === 'triage' && this.earlySamples.get(samples)?.[draw.drawIndex];
    const actual = earlySample || (await this.sampleDraw(draw, drawName));
    const { difference } = actual;
    const isFailure = arm === 'candidate' && isProviderFailure(actual);
    // The pair's base sample may predate the failure, which counts against the PR only if base's request still works.
    if (isFailure && phase === 'confirm' && !this.retiredAgents.has(replayCase.arms)) {
      await this.sampleDraw({ ...draw, arm: 'base' }, `${drawName}/control/${this.nonce}`);
    }
    if (arm === 'base' && samples.base) {
      samples.baseHistogram ??= createHistogram(samples.base.steps);
      addToHistogram(samples.baseHistogram, actual.steps);
    }
    if (arm === 'base') samples.base ??= actual;
    if (arm === 'candidate') samples.uncomparedPair ??= actual.uncomparedPair;
    else if (difference) samples.baseMismatch ??= { expected: samples.expected, actual };
    return { result: await this.classifySample(draw, actual, drawName), servedModel: actual.sample?.servedModel };
  }

  /** Returns the result of `draw`, whose sample is `actual`. Only the screen and the pairs are checked for defects. */
  private async classifySample(draw: Draw, actual: ComparedSample, drawName: string): Promise<DrawResult> {
    const samples = this.getSamples(draw);
    const { replayCase } = samples;
    const result = await buildDrawResult(draw, actual, samples, this.session, drawName);
    if (!isCandidateScreen(draw) && draw.phase !== 'confirm') return result;
    // A repeated draw with the same decision shares its steps with the previous one.
    const isRepeated = draw.phase === 'screen' && samples.screenSamples[draw.drawIndex - 1]?.steps === actual.steps;
    const defects =
      (isRepeated && samples.screenDefects[draw.drawIndex - 1]) ||
      (await findSampleDefects(replayCase, replayCase.arms[draw.arm], actual.steps));
    if (draw.phase === 'screen')
      samples.screenDefects = samples.screenDefects.concat([defects.length > 0 ? defects : EMPTY_ARRAY]);
    if (defects.length === 0) return result;
    const defectKeys = draw.arm === 'base' ? defects.map(getDefectKey) : await listUnacceptedKeys(defects, replayCase);
    return { ...result, defectKeys };
  }

  /** Returns the draw's compared sample. A rejected request of the candidate is a difference, not an error. */
  private async sampleDraw(draw: Draw, drawName: string): Promise<ComparedSample> {
    const samples = this.getSamples(draw);
    const { replayCase } = samples;
    const isFirstAgainstBase = draw.reference === 'base' && samples.expected === replayCase.expected;
    if (isFirstAgainstBase && samples.base && replayCase.expected.kind === 'decision')
      samples.expected = buildExpectedDecision(buildOverride(samples.base.steps), replayCase.policy);
    const firstVariation = FIRST_VARIATIONS[draw.phase];
    for (let attempt = 0; ; attempt++) {
      try {
        return await this.session.sampleAndCompare({
          replayCase,
          agent: replayCase.arms[draw.arm],
          drawName,
          expected: samples.expected,
          variation: firstVariation && firstVariation + draw.drawIndex,
        });
      } catch (error) {
        if (!(error instanceof ProviderError) || !['rejected', 'no-model', 'empty'].includes(error.kind)) throw error;
        if (draw.arm === 'candidate') {
          samples.rejectionMessage = error.message;
          return { steps: [], difference: REJECTED_DIFFERENCE };
        }
        // `detectRetiredBase` may have read a sample that was cached before the model was retired.
        if (this.markIfRetired(replayCase, error)) return { steps: [] };
        // A gateway can reject a valid request once.
        if (error.kind === 'rejected' && attempt === 0) continue;
        samples.baseError = error;
        // The PR may fix what the provider rejects, so the candidate is still screened, against the expected decision.
        if (error.kind === 'rejected' && draw.phase === 'screen') return { steps: [] };
        throw error;
      }
    }
  }
}
