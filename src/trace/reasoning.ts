import { tryParseJson } from '../util/json.ts';
import type { Decision } from './types.ts';

/** Opening and closing delimiters that chat templates put around reasoning. */
const TEMPLATE_DELIMITERS = [
  ['<think>', '</think>'],
  ['<seed:think>', '</seed:think>'],
  ['[THINK]', '[/THINK]'],
  ['◁think▷', '◁/think▷'],
  ['<|channel|>analysis<|message|>', '<|channel|>final<|message|>'],
] as const;

/** A prompt may also use these tags for the answer itself, so the block must be closed. */
const PROMPTED_BLOCK = /^<(thinking|thought|reasoning)>.*?<\/\1>\s*/s;

/** Whether the delimiter between `before` and `after` is part of the answer: quoted, in code, or mid-sentence. */
function isLiteralDelimiter(before: string, after: string): boolean {
  const isQuoted = /["'`]/.test(after.charAt(0)) && before.endsWith(after.charAt(0));
  const isInCodeFence = before.split('```').length % 2 === 0 && after.includes('```');
  return isQuoted || isInCodeFence || (/\p{L} $/u.test(before.slice(-2)) && /^( \p{Ll}+ |[.,])/u.test(after));
}

/**
 * Returns `text` without the leading reasoning that servers with no reasoning parser leave in it. The opening delimiter
 * is absent where the chat template supplies it, and the closing one where the output was cut off.
 */
export function stripReasoning(text: string): string {
  const trimmed = text.trimStart();
  for (const [opening, closing] of TEMPLATE_DELIMITERS) {
    const closingIndex = trimmed.indexOf(closing);
    const answer = closingIndex < 0 ? '' : trimmed.slice(closingIndex + closing.length);
    if (trimmed.startsWith(opening)) return answer.trimStart();
    if (closingIndex < 0) continue;
    const prefix = trimmed.slice(0, closingIndex);
    if (!prefix.includes(opening) && !isLiteralDelimiter(prefix, answer) && tryParseJson(text) === undefined)
      return answer.trimStart();
  }
  const [block, tag] = PROMPTED_BLOCK.exec(trimmed) ?? [];
  return block && (tag === 'thinking' || block.length < trimmed.length) ? trimmed.slice(block.length) : text;
}

/** Returns `decision` itself where its text has no reasoning. */
export function omitReasoning(decision: Decision): Decision {
  const text = stripReasoning(decision.text);
  return text === decision.text ? decision : { ...decision, text };
}
