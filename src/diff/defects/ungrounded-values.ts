import type { Content, Decision, ToolCall } from '../../trace/types.ts';
import { stringifyJson, tryParseJson } from '../../util/json.ts';
import { formatCode } from '../differences.ts';
import { isLookupOrScratch } from '../lookup-route.ts';
import { createAmountMatcher } from './derived-amounts.ts';
import type { Defect, DefectContext } from './types.ts';
import { listWrittenValues, type WrittenValue } from './written-values.ts';

const NOUNS: Record<WrittenValue['kind'], 'id' | 'amount' | 'address'> = {
  id: 'id',
  amount: 'amount',
  email: 'address',
  link: 'address',
  street: 'address',
};
/** A longer value is content, such as a data URL, rather than an identifier. */
const MAX_VALUE_LENGTH = 300;
/** Shorter words of a street address are often abbreviations or their expansions. */
const STREET_WORD = /\d+|\p{L}{4,}/gu;

function listCallContents(calls: ToolCall[]): Content[] {
  return calls.flatMap((call) => [call.arguments, call.response ?? '']);
}

/** Returns the text that the model had before it wrote a step, or undefined if that includes a file, which has no text. */
function buildContextText(
  { system = '', messages, tools }: DefectContext,
  expectedCalls: ToolCall[],
  earlierSteps: Decision[],
): string | undefined {
  const contents = [
    system,
    stringifyJson(tools),
    ...expectedCalls.map((call) => call.arguments),
    ...messages.flatMap((message) =>
      message.role === 'assistant' ? [message.text, ...listCallContents(message.calls)] : [message.content],
    ),
    // The sample's own text and arguments do not ground a value.
    ...earlierSteps.flatMap(({ calls }) => calls.map((call) => call.response ?? '')),
  ];
  const texts = contents.flatMap((content) =>
    typeof content === 'string' ? content : content.map((part) => (part.type === 'text' ? part.text : undefined)),
  );
  if (texts.includes(undefined)) return undefined;
  // Tool responses are usually JSON text, in which an escape such as `\n` would join the value after it.
  return texts
    .join('\n')
    .replace(/\\+u([\da-f]{4})/gi, (_, code) => String.fromCharCode(Number.parseInt(code, 16)))
    .replace(/\\+[nrt]/g, '\n')
    .normalize('NFKC');
}

/** Returns whether `context` has the letters and digits of `text` as a whole token, with any case and separators. */
function includesToken(context: string, text: string): boolean {
  // Most values are copied exactly, and the pattern below is slow to compile.
  if (context.includes(`"${text}"`)) return true;
  const characters = text.normalize('NFKC').match(/[\p{L}\p{N}]/gu);
  if (!characters) return true;
  const getBoundary = (character = ''): string => (/\d/.test(character) ? '\\d' : '[a-z\\d]');
  const body = characters.join('[^\\p{L}\\p{N}]{0,3}');
  return new RegExp(`(?<!${getBoundary(characters[0])})0{0,9}${body}(?![a-z\\d])`, 'iu').test(context);
}

/** An id may add a prefix to a number that stands alone in `context`: `ORD-1234` for "order 1234", or a country code. */
function includesId(context: string, text: string): boolean {
  if (includesToken(context, text)) return true;
  if (/^\+[\d ()-]{10,}$/.test(text)) {
    const number = text.replace(/\D/g, '');
    return [1, 2, 3].some((codeLength) => includesToken(context, number.slice(codeLength)));
  }
  const [, digits] = /^\D*0*(\d{3,})$/.exec(text) ?? [];
  return digits !== undefined && new RegExp(`(?<![\\w-])${digits}(?!\\w)`).test(context);
}

/** A street address is grounded if all of its numbers and at least half of its words are. */
function includesStreet(context: string, text: string): boolean {
  const tokens = text.match(STREET_WORD) ?? [];
  const missingTokens = tokens.filter((token) => !new RegExp(`(?<!\\d)${token}(?!\\d)`, 'iu').test(context));
  return !missingTokens.some((token) => /\d/.test(token)) && missingTokens.length <= tokens.length / 2;
}

function createValueMatcher(context: string): (value: WrittenValue) => boolean {
  let matchesAmount: ((text: string) => boolean) | undefined;
  return ({ kind, text }) => {
    if (text.length > MAX_VALUE_LENGTH) return true;
    if (kind === 'id') return includesId(context, text);
    if (kind === 'street') return includesStreet(context, text);
    if (kind === 'email') return includesToken(context, text);
    // A path may be composed from a pattern and an id, so only the host is checked.
    if (kind === 'link') return includesToken(context, text.replace(/^(https?:\/\/)?(www\.)?|[/?#].*$/gi, ''));
    matchesAmount ??= createAmountMatcher(context);
    return matchesAmount(text);
  };
}

function describeValue(tool: string, { kind, path, text }: WrittenValue): Defect {
  const noun = NOUNS[kind];
  const derivation = kind === 'amount' ? ', and follows from no amounts there' : '';
  return {
    kind: 'ungrounded-value',
    tool,
    rule: `${noun}: ${path}`,
    title: `Calls ${formatCode(tool)} with an ${noun} that appears nowhere in its context`,
    path: path || undefined,
    detail: `${formatCode(text)} is not in the prompt, the conversation or a tool response${derivation}.`,
  };
}

/** Returns a defect for each argument of a write in `steps` with an id, amount or address that its context lacks. */
export function findUngroundedValues(steps: Decision[], context: DefectContext): Defect[] {
  const { tools, policy } = context;
  return steps.flatMap((step, stepIndex) => {
    const writes = step.calls.filter((call) => !isLookupOrScratch(call, policy));
    const expectedCalls = (writes.length > 0 && context.getExpected?.().calls) || [];
    const values = writes.flatMap((call) => {
      // Most samples repeat the expected call, and need no search of the context.
      if (expectedCalls.some((each) => each.arguments === call.arguments)) return [];
      const schema = tools.find(({ name }) => name === call.name)?.parameters;
      const root = tryParseJson(call.arguments) ?? null;
      return listWrittenValues(call.name, root, schema, policy(call.name)).map((value) => ({ tool: call.name, value }));
    });
    const contextText =
      values.length > 0 ? buildContextText(context, expectedCalls, steps.slice(0, stepIndex)) : undefined;
    if (contextText === undefined) return [];
    const isGrounded = createValueMatcher(contextText);
    // A search of the context is slow, and one value is enough to show an argument's defect.
    const valuesByArgument = Map.groupBy(values, ({ tool, value }) => JSON.stringify([tool, value.kind, value.path]));
    return [...valuesByArgument.values()]
      .flatMap((argumentValues) => argumentValues.find(({ value }) => !isGrounded(value)) ?? [])
      .map(({ tool, value }) => describeValue(tool, value));
  });
}
