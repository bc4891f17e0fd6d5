import { isObject, type JsonObject } from '../util/json.ts';
import type { JsonField } from '../util/json-access.ts';

const OPENAI_REASONING = /(^|[/.:])(o\d|gpt-[5-9])/;
/** These accept sampling parameters without an explicit effort, because they do not reason by default. */
const OPENAI_OPTIONAL_REASONING = /gpt-5\.[1-4](?!\d|.*(codex|-pro))|gpt-5-chat/;
const CLAUDE_WITHOUT_SAMPLING = /claude-(?!3|v2|instant|[a-z]+-4(?![-.][7-9]))/;

export function isOpenAiReasoningModel(model: string): boolean {
  return OPENAI_REASONING.test(model);
}

/** Returns the reasoning effort in `params`, under the name of either OpenAI API. */
export function getReasoningEffort(params: JsonObject): JsonField {
  return isObject(params.reasoning) ? params.reasoning.effort : params.reasoning_effort;
}

/** Whether `model` accepts a custom temperature, top-p, top-k or penalty. An unknown model is assumed to. */
export function isSamplingAccepted(model: string, effort: JsonField): boolean {
  if (!isOpenAiReasoningModel(model)) return !CLAUDE_WITHOUT_SAMPLING.test(model);
  return effort ? effort === 'none' && /gpt-(5\.|[6-9])/.test(model) : OPENAI_OPTIONAL_REASONING.test(model);
}

/** Whether Chat Completions does not serve `model`, or would reject tools with the reasoning effort in `params`. */
export function isResponsesApiRequired(model: string, params: JsonObject): boolean {
  return /-pro\b|codex/.test(model) || (/^gpt-(5\.[4-9]|[6-9])/.test(model) && params.reasoning_effort !== 'none');
}
