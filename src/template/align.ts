import type { Json } from '../util/json.ts';
import { createOperation, type Expression, substituteNames, type TemplateScope } from './expression.ts';
import { MAX_ALIGNMENT_STEPS } from './limits.ts';
import { createIterationScope, type LoopNode, type PromptMessage, type TemplateNode } from './nodes.ts';
import { bindNames } from './render.ts';
import { type RecordedVariables, VariableStore } from './variable-store.ts';

/** One assignment of values under which a template renders the recorded messages. */
export interface AlignmentMatch {
  facts: RecordedVariables;
  /** The number of leading messages that the template renders. */
  messageCount: number;
  /** The number of visible characters that come from the template's literal text. */
  score: number;
}

/**
 * The score by which a match must lead to exclude another. A variable's value could always contain the text of a branch
 * or a list's next bullet, so closer matches are kept as alternatives. Without branches, all matches have the same
 * score.
 */
const SCORE_MARGIN = 4;
/**
 * Subtracted for a multiline value in a loop. With one bullet character the difference reaches `SCORE_MARGIN`; with
 * only a line break it does not.
 */
const MULTILINE_PENALTY = SCORE_MARGIN - 1;
const MAX_ALTERNATIVE_COUNT = 16;

/** The remaining work, as a linked list whose tail is shared between search branches. */
type AlignmentTask =
  | { kind: 'nodes'; nodes: TemplateNode[]; index: number; next?: AlignmentTask }
  | { kind: 'restore'; scope: TemplateScope; loopFlags: string; next?: AlignmentTask }
  | IterationTask;
type IterationTask = {
  kind: 'iteration';
  loop: LoopNode;
  list: Expression;
  index: number;
  outer: TemplateScope;
  loopFlags: string;
  startOffset: number;
  next?: AlignmentTask;
};

interface AlignmentState {
  task?: AlignmentTask;
  scope: TemplateScope;
  /** The number of opened messages. `text` is the last one's text, and `offset` the position in it. */
  messageCount: number;
  text: string;
  offset: number;
  score: number;
  /** One character for each enclosing loop: `y` in its last iteration, otherwise `n`. */
  loopFlags: string;
  /** Changes with each fact that is recorded outside a loop. */
  epoch: number;
}

/**
 * A depth-first search. Each generator yields successor states, and removes the facts that it recorded when it resumes.
 */
class AlignmentSearch {
  private readonly messages: PromptMessage[];
  private readonly store: VariableStore;
  matches: AlignmentMatch[] = [];
  stepCount = 0;
  private epochCount = 0;
  private readonly assumedConditions: Expression[] = [];
  private readonly visits = new Map<TemplateNode, Map<string, { score: number; nearBestCount: number }>>();

  constructor(messages: PromptMessage[], store: VariableStore) {
    this.messages = messages;
    this.store = store;
  }

  *expandState(state: AlignmentState): Generator<AlignmentState> {
    const { task } = state;
    if (!task) return this.recordMatch(state);
    if (task.kind === 'restore')
      return yield { ...state, task: task.next, scope: task.scope, loopFlags: task.loopFlags };
    if (task.kind === 'iteration') return yield* this.matchIteration(state, task);
    const node = task.nodes[task.index];
    if (!node) return yield { ...state, task: task.next };
    const after = { ...state, task: { ...task, index: task.index + 1 } };
    if (node.kind === 'text') yield* matchText(after, node.text, getVisibleLength(node));
    else if (node.kind === 'set') yield { ...after, scope: bindNames(state.scope, [[node.name, node.value]]) };
    else if (node.kind === 'scope')
      yield { ...enterBlock(after, node.body), scope: bindNames(state.scope, node.names) };
    else if (node.kind === 'role') yield* this.openMessage(after, node.role);
    else if (node.kind === 'loop') yield* this.matchLoop(after, node);
    else if (node.kind === 'print') {
      if (!this.shouldPrune(node, state)) yield* this.matchOutput(after, node.value, task.nodes[task.index + 1]);
    } else {
      const test = substituteNames(node.test, state.scope);
      for (const isTrue of [true, false]) {
        const branch: AlignmentTask = {
          kind: 'nodes',
          nodes: isTrue ? node.body : node.otherwise,
          index: 0,
          next: after.task,
        };
        yield* this.assumeCondition({ ...after, task: branch }, test, isTrue);
      }
    }
  }

  private *openMessage(state: AlignmentState, role: PromptMessage['role']): Generator<AlignmentState> {
    if (state.offset < state.text.length) return;
    const message = this.messages[state.messageCount];
    if (message?.role === role) yield { ...state, messageCount: state.messageCount + 1, text: message.text, offset: 0 };
    // A message that renders to nothing is not sent.
    yield { ...state, text: '', offset: 0 };
  }

  private *matchOutput(state: AlignmentState, printed: Expression, nextNode?: TemplateNode): Generator<AlignmentState> {
    const value = substituteNames(printed, state.scope);
    const known = this.store.getText(value);
    if (known !== undefined) return yield* matchText(state, known, 0);
    const { text, offset } = state;
    if (!text) return;
    const lineEnd = state.loopFlags ? text.indexOf('\n', offset) : -1;
    for (const end of findValueEnds(text, offset, nextNode?.kind === 'text' ? nextNode.text : '')) {
      const score = state.score - (lineEnd >= 0 && lineEnd < end ? MULTILINE_PENALTY : 0);
      yield* this.recordFact({ ...state, offset: end, score }, value.key, text.slice(offset, end));
    }
  }

  private *matchLoop(state: AlignmentState, loop: LoopNode): Generator<AlignmentState> {
    const list = substituteNames(loop.list, state.scope);
    const first: IterationTask = {
      kind: 'iteration',
      loop,
      list,
      index: 0,
      outer: state.scope,
      loopFlags: state.loopFlags,
      startOffset: -1,
      next: state.task,
    };
    yield { ...state, task: first };
    yield* this.assumeIterationCount(enterBlock(state, loop.otherwise), list, 0);
  }

  private *matchIteration(state: AlignmentState, task: IterationTask): Generator<AlignmentState> {
    const { loop, list, index, outer, loopFlags } = task;
    const iterationCount = this.store.getIterationCount(list);
    const startOffset = state.messageCount * 2 ** 32 + state.offset;
    // An iteration that prints nothing could repeat indefinitely.
    if (iterationCount === undefined ? startOffset === task.startOffset : index >= iterationCount) return;
    const beginIteration = (isLast: boolean, next: AlignmentTask): AlignmentState => ({
      ...state,
      task: { kind: 'nodes', nodes: loop.body, index: 0, next },
      scope: createIterationScope(loop, list, index, isLast, outer),
      loopFlags: loopFlags + (isLast ? 'y' : 'n'),
    });
    if (iterationCount !== index + 1) yield beginIteration(false, { ...task, index: index + 1, startOffset });
    yield* this.assumeIterationCount(
      beginIteration(true, { kind: 'restore', scope: outer, loopFlags, next: task.next }),
      list,
      index + 1,
    );
  }

  private *assumeIterationCount(
    state: AlignmentState,
    list: Expression,
    actualCount: number,
  ): Generator<AlignmentState> {
    const iterationCount = this.store.getIterationCount(list);
    if (iterationCount === undefined)
      yield* this.recordFact(state, createOperation('length', list).key, String(actualCount));
    else if (iterationCount === actualCount) yield state;
  }

  private *assumeCondition(state: AlignmentState, test: Expression, isTrue: boolean): Generator<AlignmentState> {
    const known = this.store.getTruth(test);
    if (known !== undefined) return known === isTrue ? yield state : undefined;
    const [first, second] = test.args;
    if (first && test.op === 'not') return yield* this.assumeCondition(state, first, !isTrue);
    if (first && second && test.op === (isTrue ? 'and' : 'or')) {
      for (const next of this.assumeCondition(state, first, isTrue)) yield* this.assumeCondition(next, second, isTrue);
      return;
    }
    this.assumedConditions.push(test);
    for (const next of this.recordFact(state, `if ${test.key}`, isTrue)) {
      const isText = isTrue && test.op === '==' && typeof second?.value === 'string';
      yield* first && isText ? this.recordFact(next, first.key, String(second.value)) : [next];
    }
    this.assumedConditions.pop();
  }

  private *recordFact(state: AlignmentState, key: string, fact: string | boolean): Generator<AlignmentState> {
    const { facts } = this.store;
    if (facts.has(key)) return facts.get(key) === fact ? yield state : undefined;
    facts.set(key, fact);
    yield state.loopFlags ? state : { ...state, epoch: ++this.epochCount };
    facts.delete(key);
  }

  /**
   * Returns true if better states have already reached `node` at this offset. A list can be split in exponentially many
   * ways, so only the best few continue.
   */
  private shouldPrune(node: TemplateNode, { loopFlags, epoch, messageCount, offset, score }: AlignmentState): boolean {
    if (!loopFlags) return false;
    const visits = this.visits.get(node) ?? new Map<string, { score: number; nearBestCount: number }>();
    this.visits.set(node, visits);
    const key = `${loopFlags} ${epoch} ${messageCount} ${offset}`;
    const best = visits.get(key);
    if (best && score <= best.score) return score <= best.score - SCORE_MARGIN || ++best.nearBestCount > 2;
    visits.set(key, { score, nearBestCount: 0 });
    return false;
  }

  private recordMatch({ text, offset, messageCount, score }: AlignmentState): void {
    const best = this.matches[0]?.score ?? score;
    if (offset < text.length || messageCount === 0 || score <= best - SCORE_MARGIN) return;
    const { store } = this;
    this.stepCount += store.facts.size;
    if (this.assumedConditions.some((test) => store.deriveTruth(test) === !store.getTruth(test))) return;
    this.matches = [...this.matches, { facts: Object.fromEntries(store.facts), messageCount, score }]
      .filter((match) => match.score > Math.max(best, score) - SCORE_MARGIN)
      .sort((a, b) => b.score - a.score)
      .slice(0, MAX_ALTERNATIVE_COUNT + 1);
  }
}

const visibleLengths = new WeakMap<TemplateNode, number>();

function getVisibleLength(node: TemplateNode & { text: string }): number {
  const length = visibleLengths.get(node) ?? node.text.replace(/\s+/g, '').length;
  visibleLengths.set(node, length);
  return length;
}

function enterBlock(state: AlignmentState, nodes: TemplateNode[]): AlignmentState {
  return {
    ...state,
    task: {
      kind: 'nodes',
      nodes,
      index: 0,
      next: { kind: 'restore', scope: state.scope, loopFlags: state.loopFlags, next: state.task },
    },
  };
}

/** Advances past `expected`. Messages are trimmed, so white space at either end of one is optional. */
function* matchText(state: AlignmentState, expected: string, score: number): Generator<AlignmentState> {
  const { text, offset } = state;
  const fullText = offset === 0 ? expected.trimStart() : expected;
  const matchedText = offset + fullText.length > text.length ? fullText.trimEnd() : fullText;
  const end = offset + matchedText.length;
  if (text.startsWith(matchedText, offset) && (matchedText === fullText || end === text.length)) {
    yield { ...state, offset: end, score: state.score + score };
  }
}

/** Yields the offsets at which a value that starts at `startOffset` may end, given that `nextText` follows it. */
function* findValueEnds(text: string, startOffset: number, nextText: string): Generator<number> {
  const last = text.length - nextText.trimEnd().length;
  if (startOffset === 0 && last > 0 && !text.startsWith(nextText)) yield 0;
  for (let end = text.indexOf(nextText, startOffset); end >= 0 && end < last; end = text.indexOf(nextText, end + 1)) {
    yield end;
  }
  if (last >= startOffset) yield last;
}

/** Returns false if `messages` lack the template's unconditional text in order, which avoids most searches. */
function canMatch(template: TemplateNode[], messages: PromptMessage[]): boolean {
  const text = messages.map((message) => message.text).join('\n');
  let offset = 0;
  for (const node of template) {
    if (node.kind !== 'text') continue;
    offset = text.indexOf(node.text.trim(), offset);
    if (offset < 0) return false;
    offset += node.text.trim().length;
  }
  return true;
}

export type Alignment =
  /** The best match first. The others differ from it only in conditions that printed nothing. */
  | { kind: 'matched'; matches: [AlignmentMatch, ...AlignmentMatch[]] }
  /** The expressions whose values are ambiguous; empty if the search reached `MAX_ALIGNMENT_STEPS`. */
  | { kind: 'ambiguous'; expressions: string[] };

/**
 * Returns the values with which `template` renders a prefix of the trimmed `messages`, or undefined if there are none.
 */
export function alignTemplate(
  template: TemplateNode[],
  messages: PromptMessage[],
  values: ReadonlyMap<string, Json>,
): Alignment | undefined {
  if (!canMatch(template, messages)) return undefined;
  const search = new AlignmentSearch(messages, new VariableStore(values));
  const task: AlignmentTask = { kind: 'nodes', nodes: template, index: 0 };
  const stack = [
    search.expandState({
      task,
      scope: new Map(),
      messageCount: 0,
      text: '',
      offset: 0,
      score: 0,
      loopFlags: '',
      epoch: 0,
    }),
  ];
  for (let top = stack.at(-1); top && ++search.stepCount < MAX_ALIGNMENT_STEPS; top = stack.at(-1)) {
    const next = top.next();
    if (next.done) stack.pop();
    else stack.push(search.expandState(next.value));
  }
  const [best, ...alternatives] = search.matches;
  const differingKeys = best
    ? alternatives.flatMap((alternative) => findDifferingKeys(best.facts, alternative.facts))
    : [];
  const printed = differingKeys.filter((key) => !key.startsWith('if '));
  if (printed.length > 0) return { kind: 'ambiguous', expressions: [...new Set(printed)] };
  if (stack.length > 0) return { kind: 'ambiguous', expressions: [] };
  if (
    alternatives.length === MAX_ALTERNATIVE_COUNT ||
    alternatives.some((alternative) => alternative.messageCount !== best?.messageCount)
  ) {
    return { kind: 'ambiguous', expressions: [...new Set(differingKeys)] };
  }
  return best && { kind: 'matched', matches: [best, ...alternatives] };
}

function findDifferingKeys(a: RecordedVariables, b: RecordedVariables): string[] {
  return Object.keys({ ...a, ...b }).filter((key) => a[key] !== b[key]);
}
