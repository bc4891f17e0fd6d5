import type { Project } from '../../config/project.ts';
import { getContentText, listRecordedCalls, type ToolCall, type Trace } from '../../trace/types.ts';
import { isObject, tryParseJson } from '../../util/json.ts';
import { getFirstUserText } from './list.ts';
import { Counter, listCoveredFeatures, listReplayableDecisions } from './tool-usage.ts';

interface PickCandidate {
  trace: Trace;
  decisionCount: number;
  features: string[];
  /** Secondary differences between runs: action sequences, call shapes and topics. */
  traits: string[];
}

/**
 * Returns the call's tool, argument names and failure status. Logs rarely set `isError`, so a response that starts
 * with "error" also counts as a failure.
 */
function getCallShape({ name, arguments: text, response = '', isError }: ToolCall): string {
  const values = tryParseJson(text);
  const hasFailed = isError || /^\W{0,3}error/i.test(getContentText(response));
  return `${name}(${isObject(values) ? Object.keys(values).sort() : ''})${hasFailed ? ' failed' : ''}`;
}

/** Returns the decisions of `trace`. Without a config, every model call is one, of a nameless agent. */
function listDecisions(trace: Trace, project?: Project) {
  if (project) return listReplayableDecisions(trace, project);
  return listRecordedCalls(trace).map((recordedCall) => ({
    agent: { name: '' },
    recordedCall,
    tools: recordedCall.recorded.calls.map(({ name }) => name),
  }));
}

function buildCandidate(trace: Trace, project?: Project): PickCandidate {
  const decisions = listDecisions(trace, project);
  const actions = decisions.map(
    ({ agent, recordedCall, tools }) => `${agent.name}/${recordedCall.recorded.ending ?? [...new Set(tools)]}`,
  );
  // Runs that call no tool differ only in what is asked.
  const question = decisions.some(({ tools }) => tools.length > 0) ? '' : getFirstUserText(trace).toLowerCase();
  const topics = question.match(/\p{L}{5,}/gu) ?? [];
  const traits = [
    ...actions.map((action, index) => `${actions[index - 1] ?? ''} > ${action}`),
    ...decisions.flatMap(({ recordedCall }) => recordedCall.recorded.calls.map(getCallShape)),
    ...topics.slice(0, 4),
  ];
  return {
    trace,
    decisionCount: decisions.length,
    features: [...(project ? listCoveredFeatures(trace, project) : new Set(decisions.flatMap(({ tools }) => tools)))],
    traits: [...new Set(traits)],
  };
}

/**
 * Greedily selects up to `maxCount` candidates: first by the number of features that `existing` and the selection do
 * not cover, then by the rarity of their traits relative to their replay cost.
 */
function selectCandidates(pool: PickCandidate[], maxCount: number, existing: PickCandidate[]): PickCandidate[] {
  const listCountedKeys = ({ features, traits }: PickCandidate): string[] => [...features, ...traits];
  const counts = new Counter(existing.map(listCountedKeys));
  const scoreCandidate = ({ features, traits, decisionCount }: PickCandidate): number => {
    const novelty = traits.reduce((sum, trait) => sum + 4 ** -counts.get(trait), 0) / Math.sqrt(decisionCount + 1);
    return features.filter((feature) => counts.get(feature) === 0).length + novelty / (1 + novelty);
  };
  const remaining = new Set(pool);
  const selected: PickCandidate[] = [];
  while (selected.length < maxCount && remaining.size > 0) {
    const [best] = Array.from(remaining, (candidate) => [candidate, scoreCandidate(candidate)] as const).reduce(
      (a, b) => (b[1] > a[1] ? b : a),
    );
    remaining.delete(best);
    selected.push(best);
    counts.add(listCountedKeys(best));
  }
  return selected;
}

/** The number of runs read between two selection rounds. It bounds memory use for an export of any size. */
const BATCH_SIZE = 500;

/** Selects up to `maxCount` of the traces that it is given, for coverage and variety. */
export class TraceSampler {
  private readonly maxCount: number;
  private readonly existing: PickCandidate[];
  private readonly project?: Project;
  private pool: PickCandidate[] = [];

  /** @param existingTraces the suite, whose coverage the selection extends */
  constructor(maxCount: number, existingTraces: Trace[], project?: Project) {
    this.maxCount = maxCount;
    this.existing = existingTraces.map((trace) => buildCandidate(trace, project));
    this.project = project;
  }

  add(trace: Trace): void {
    this.pool.push(buildCandidate(trace, this.project));
    if (this.pool.length >= 2 * this.maxCount + BATCH_SIZE)
      this.pool = selectCandidates(this.pool, this.maxCount, this.existing);
  }

  selectTraces(): Trace[] {
    // Selection takes quadratic time, and a large pool that fits needs none.
    const isPoolKept = this.pool.length > BATCH_SIZE && this.pool.length <= this.maxCount;
    return (isPoolKept ? this.pool : selectCandidates(this.pool, this.maxCount, this.existing)).map(
      ({ trace }) => trace,
    );
  }
}
