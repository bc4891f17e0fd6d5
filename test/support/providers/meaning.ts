import { isObject, tryParseJson } from '../../../src/util/json.ts';

/*
 * Each fake provider parses a request into `{system, turns, tools, choice, schema}` with its own code, so that a bug in
 * the product's parsers cannot hide a bug in its serializers. A turn is `{user}`, `{assistant}`, `{system}`, `{file}`,
 * `{call, args}` or `{result}`. `checkRule(condition, message)` records a violation that the real API rejects with 400.
 */

export const toList = (value) => (value === undefined || value === null ? [] : [value].flat());

export const extractText = (content) =>
  toList(content)
    .map((part) => (typeof part === 'string' ? part : part.text))
    .filter((text) => text !== undefined)
    .join('\n');

export const parseArguments = (text) => (typeof text === 'string' ? (tryParseJson(text) ?? text) : text);

/** Checks that every tool call has a valid id, and exactly one result in the next turn. */
export function checkPairs(calls, results, pattern, checkRule) {
  for (const id of calls) checkRule(pattern.test(id), `invalid tool call id ${id}`);
  checkRule(new Set(calls).size === calls.length, 'tool call ids must be unique');
  checkRule(String(calls) === String(results), 'each tool call needs one result, in the next turn');
}

export function checkKeys(object, knownKeys, checkRule) {
  for (const key of Object.keys(object ?? {}))
    checkRule(knownKeys.split(/\s+/).includes(key), `unknown parameter ${key}`);
}

/** Checks Claude's constraints, which apply at Anthropic and on Bedrock. */
export function checkClaude({ model, temperature, topP, topK, thinking, choice, lastRole, inputs }, checkRule) {
  const isRecentModel = /-4-[78]|-[5-9]\b(?<!-[34]-\d)/.test(model.replace(/-\d{8}.*/, ''));
  checkRule(
    !isRecentModel || [temperature, topP, topK].every((value) => value === undefined),
    'sampling is not supported',
  );
  checkRule(!(temperature > 1), 'temperature must be at most 1');
  checkRule(!isRecentModel || thinking?.type !== 'enabled', 'thinking.type enabled is not supported');
  checkRule(
    !/(opus|sonnet)-5-5/.test(model) || ['auto', 'none', undefined].includes(choice),
    'tool_choice is not supported',
  );
  checkRule(!isRecentModel || lastRole === 'user', 'prefill is not supported');
  checkRule(inputs.every(isObject), 'a tool input must be an object');
}
