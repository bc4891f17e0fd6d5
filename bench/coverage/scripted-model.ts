import { collectWords } from '../../src/cause/align-lines.ts';
import { computeHash } from '../../src/util/text.ts';
import {
  createSeededRandom,
  type Distribution,
  type Random,
  sampleDecision,
} from '../../src/verdict/simulated-cases.ts';
import type { BenchmarkMessage } from '../speed/agent.ts';
import { readNoiseContexts } from '../verdict/noise-data.ts';

export interface Scenario {
  /** A line's dependent decisions are drawn from those that share the most words with it, or from all. */
  isWordingRelated: boolean;
  /** Each decision varies as a randomly assigned context of the hosted models does. */
  isNoisy: boolean;
}

export const SCENARIOS: Record<string, Scenario> = {
  related: { isWordingRelated: true, isNoisy: false },
  unrelated: { isWordingRelated: false, isNoisy: false },
  'related-noisy': { isWordingRelated: true, isNoisy: true },
  'unrelated-noisy': { isWordingRelated: false, isNoisy: true },
};

export const DEPENDENT_LINE_COUNT = 15;
const MAX_DEPENDENT_COUNT = 3;
const RELATED_DECISION_COUNT = 20;

const getHistoryKey = (history: BenchmarkMessage[]): string =>
  computeHash(...history.slice(1).map(({ role, content }) => (role === 'assistant' ? '' : (content ?? '').trim())));

function createCallMessage(name: string, values: object): BenchmarkMessage {
  const call = { id: 'c', type: 'function' as const, function: { name, arguments: JSON.stringify(values) } };
  return { role: 'assistant', content: null, tool_calls: [call] };
}

function pickItems<Item>(items: Item[], count: number, random: Random): Item[] {
  return items
    .map((item) => ({ item, sortKey: random() }))
    .sort((left, right) => left.sortKey - right.sortKey)
    .slice(0, count)
    .map(({ item }) => item);
}

/**
 * Repeats the recorded airline decisions. A trial draws `DEPENDENT_LINE_COUNT` of the policy's list items, and one to
 * three decisions for each. If a prompt lacks one of these lines, its decisions become a certificate that nobody recorded.
 */
export class ScriptedModel {
  callCount = 0;
  private readonly lines: string[];
  private readonly recordedMessages = new Map<string, BenchmarkMessage>();
  private readonly noiseProfiles: Distribution[];
  private readonly requestCounts = new Map<string, number>();
  /** Both by history key. */
  private requiredLines = new Map<string, string[]>();
  private distributions = new Map<string, Distribution | undefined>();
  private seed = 0;

  constructor(policy: string, runs: string, noisePath: string) {
    this.lines = policy.split('\n');
    this.noiseProfiles = readNoiseContexts(noisePath).map(({ base }) => base);
    for (const line of runs.trim().split('\n')) {
      const { messages } = JSON.parse(line) as { messages: BenchmarkMessage[] };
      for (const [index, message] of messages.entries())
        if (message.role === 'assistant') this.recordedMessages.set(getHistoryKey(messages.slice(0, index)), message);
    }
  }

  /** Draws the dependencies and the noise for `seed`, and returns the numbers of the lines that decisions depend on. */
  startTrial({ isWordingRelated, isNoisy }: Scenario, seed: number): Set<number> {
    const random = createSeededRandom(seed);
    const keys = [...this.recordedMessages.keys()];
    const listItems = this.lines.filter((line) => /^ *- /.test(line));
    const dependentLines = pickItems(listItems, DEPENDENT_LINE_COUNT, random);
    this.seed = seed;
    this.requiredLines = new Map();
    for (const line of dependentLines) {
      const eligibleKeys = isWordingRelated ? this.listRelatedKeys(line) : keys;
      for (const key of pickItems(eligibleKeys, 1 + Math.floor(random() * MAX_DEPENDENT_COUNT), random))
        this.requiredLines.set(key, [...(this.requiredLines.get(key) ?? []), line]);
    }
    const pickProfile = () => this.noiseProfiles[Math.floor(random() * this.noiseProfiles.length)];
    this.distributions = new Map(isNoisy ? keys.map((key) => [key, pickProfile()]) : []);
    return new Set(dependentLines.map((line) => this.lines.indexOf(line) + 1));
  }

  resetCounts(): void {
    this.callCount = 0;
    this.requestCounts.clear();
  }

  chooseDecision(request: { messages: BenchmarkMessage[] }): BenchmarkMessage | undefined {
    this.callCount++;
    const prompt = request.messages[0]?.content ?? '';
    const key = getHistoryKey(request.messages);
    if (this.requiredLines.get(key)?.some((line) => !prompt.includes(line.trim())))
      return createCallMessage('send_certificate', { user_id: 'unknown', amount: 1 });
    const distribution = this.distributions.get(key);
    if (!distribution) return this.recordedMessages.get(key);
    // The noise depends on the request and its repeat count, not on the order in which requests arrive.
    const requestHash = computeHash(JSON.stringify(request));
    const repeatCount = this.requestCounts.get(requestHash) ?? 0;
    this.requestCounts.set(requestHash, repeatCount + 1);
    const random = createSeededRandom(
      Number.parseInt(computeHash(`${this.seed}/${repeatCount}`, requestHash).slice(0, 8), 16),
    );
    // The most frequent outcome is the recorded decision, and each other one a lookup of its own.
    const rank = distribution.indexOf(sampleDecision(distribution, random));
    return rank === 0
      ? this.recordedMessages.get(key)
      : createCallMessage('get_user_details', { user_id: `user_${rank}` });
  }

  private listRelatedKeys(line: string): string[] {
    const lineWords = collectWords(line);
    return Array.from(this.recordedMessages, ([key, { content, tool_calls }]) => {
      const words = collectWords(`${content ?? ''} ${JSON.stringify(tool_calls?.map((call) => call.function) ?? '')}`);
      return { key, overlap: words.intersection(lineWords).size / words.union(lineWords).size };
    })
      .sort((left, right) => right.overlap - left.overlap)
      .slice(0, RELATED_DECISION_COUNT)
      .map(({ key }) => key);
  }
}
