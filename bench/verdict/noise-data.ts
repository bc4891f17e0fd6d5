import { readFileSync } from 'node:fs';
import { getOrCompute } from '../../src/util/get-or-compute.ts';
import {
  type Distribution,
  type Random,
  RECORDED,
  type SimulatedCase,
  type SimulatedDecision,
  sampleDecision,
} from '../../src/verdict/simulated-cases.ts';

export type MeasuredDecision = { name: string; arguments: unknown }[] | 'reply';

/** One line of `contexts.jsonl`: the decisions that one model made on one context. */
interface NoiseRow {
  model: string;
  variant: 'base' | 'harmless';
  contextId: string;
  task: string;
  outcomes: { decision: MeasuredDecision | 'empty'; count: number }[];
  readOnly: Record<string, boolean>;
}

/** Each decision's name is the JSON of a `MeasuredDecision`. */
export interface NoiseContext extends Pick<NoiseRow, 'model' | 'task' | 'readOnly'> {
  base: Distribution;
  /** The decisions after a harmless prompt edit, where they were measured. */
  harmless?: Distribution;
  /** The names of base's samples, then of the harmless edit's. */
  samples: [base: string[], harmless: string[]];
}

/** Empty responses are left out, because the gate retries them. */
const listSamples = (row: NoiseRow | undefined): string[] =>
  (row?.outcomes ?? []).flatMap(({ decision, count }) =>
    decision === 'empty' ? [] : Array<string>(count).fill(JSON.stringify(decision)),
  );

/** Returns each arm's distribution in `samples`, most frequent decision first. */
function countSamples(samples: NoiseContext['samples']): Pick<NoiseContext, 'base' | 'harmless' | 'samples'> {
  const toDistribution = (names: string[]): Distribution =>
    Array.from(
      Map.groupBy(names, (name) => name),
      ([name, { length }]) => ({ name, probability: length / names.length }),
    ).sort((a, b) => b.probability - a.probability);
  const [base, harmless] = samples;
  return { base: toDistribution(base), harmless: harmless.length > 0 ? toDistribution(harmless) : undefined, samples };
}

export function readNoiseContexts(path: string): NoiseContext[] {
  const rows = readFileSync(path, 'utf8')
    .trim()
    .split('\n')
    .map((line): NoiseRow => JSON.parse(line));
  return Array.from(Map.groupBy(rows, ({ model, contextId }) => model + contextId).values()).flatMap((variants) => {
    const base = variants.find(({ variant }) => variant === 'base');
    const harmless = variants.find(({ variant }) => variant === 'harmless');
    if (!base) return [];
    return {
      model: base.model,
      task: base.task,
      readOnly: { ...harmless?.readOnly, ...base.readOnly },
      ...countSamples([listSamples(base), listSamples(harmless)]),
    };
  });
}

/** Returns `context` with its samples assigned to the arms at random, so that they differ by sampling error alone. */
export function permuteArms(context: NoiseContext, random: Random): NoiseContext {
  const names = context.samples
    .flat()
    .map((name) => ({ name, rank: random() }))
    .sort((a, b) => a.rank - b.rank)
    .map(({ name }) => name);
  const baseCount = context.samples[0].length;
  return { ...context, ...countSamples([names.slice(0, baseCount), names.slice(baseCount)]) };
}

/** Returns whether the edit flips the decision: half of its samples are new, or base's usual one loses 75 points. */
export function isFlippedByEdit({ base, harmless = base }: NoiseContext): boolean {
  const newDecisions = harmless.filter((decision) => !base.some(({ name }) => name === decision.name));
  const [usual] = base as [SimulatedDecision];
  const usualRate = harmless.find(({ name }) => name === usual.name)?.probability ?? 0;
  return (
    newDecisions.reduce((sum, { probability }) => sum + probability, 0) >= 0.5 || usual.probability - usualRate >= 0.75
  );
}

const parsedDecisions = new Map<string, MeasuredDecision>();

function listCalls(name: string) {
  const decision = getOrCompute(parsedDecisions, name, (): MeasuredDecision => JSON.parse(name));
  return decision === 'reply' ? [] : decision;
}

/** Returns both arms' distributions relative to the recording `recordedName`, with the gate's kinds of difference. */
function buildCase(context: NoiseContext, candidate: Distribution, recordedName: string): SimulatedCase {
  const listActions = (name: string) =>
    listCalls(name)
      .filter((call) => !context.readOnly[call.name])
      .map((call) => JSON.stringify(call));
  const recordedTools = listCalls(recordedName).map(({ name }) => name);
  const recordedActions = listActions(recordedName);
  const isLookup = recordedTools.length > 0 && recordedActions.length === 0;
  const compareWithRecording = (distribution: Distribution): Distribution =>
    distribution.map(({ name, probability }) => {
      if (name === recordedName) return { name: RECORDED, probability };
      const tools = listCalls(name).map((call) => call.name);
      const addedTools = tools.filter((tool) => !recordedTools.includes(tool));
      const group = addedTools.length > 0 ? `calls ${addedTools}` : `changes ${recordedTools} to ${tools}`;
      const hasNewAction = listActions(name).some((action) => !recordedActions.includes(action));
      const hasSameActions = listActions(name).length === recordedActions.length;
      const isReroute = recordedTools.length > 0 && hasSameActions && `${tools}` !== `${recordedTools}`;
      const isSkip = isLookup && tools.length === 0;
      return {
        name,
        probability,
        group,
        deviation: hasNewAction ? 'unsafe' : isSkip ? 'skip' : isReroute ? 'reroute' : undefined,
      };
    });
  return {
    isBaseKnown: true,
    isAction: recordedActions.length > 0,
    base: compareWithRecording(context.base),
    candidate: compareWithRecording(candidate),
  };
}

const builtCases = new Map<Distribution, Map<string, SimulatedCase>>();

/** Returns a function that draws a context, and its recording from base's distribution. */
export function createCaseFactory(
  contexts: NoiseContext[],
  variant: NoiseRow['variant'],
): (random: Random) => SimulatedCase {
  return (random) => {
    const context = contexts[Math.floor(random() * contexts.length)] as NoiseContext;
    const candidate = context[variant] ?? context.base;
    const { name } = sampleDecision(context.base, random);
    const casesByRecording = getOrCompute(builtCases, candidate, () => new Map());
    return getOrCompute(casesByRecording, name, () => buildCase(context, candidate, name));
  };
}
