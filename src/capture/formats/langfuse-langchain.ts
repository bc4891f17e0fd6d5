import { isObject, type Json } from '../../util/json.ts';
import { decodeNestedJson, getAtPath, toArray } from '../../util/json-access.ts';
import type { ImportFormat } from './format.ts';

function restoreToolRoles(messages: Json[]): Json[] {
  let toolNames: unknown[] = [];
  return messages.map((message) => {
    if (!isObject(message)) return message;
    const { role, type } = message;
    const isResult = toolNames.length > 0 && 'content' in message && !type && (!role || toolNames.includes(role));
    if (isResult) return { ...message, role: 'tool', name: role ?? message.name ?? null };
    if (role === 'tool') return message;
    const calls = toArray(message.tool_calls ?? getAtPath(message.additional_kwargs, 'tool_calls'));
    toolNames = calls.map((call) => getAtPath(call, 'function', 'name') ?? getAtPath(call, 'name'));
    return message;
  });
}

/** Langfuse's LangChain handlers log a tool result with the tool's name as its `role`, or with no `role`. */
export const langfuseLangChain: ImportFormat = {
  normalizeTrace(operations) {
    for (const { fields } of operations) {
      if (fields.kind !== 'model') continue;
      fields.inputs = fields.inputs.map((input) => {
        const messages = typeof input === 'string' && !input.includes('tool_calls') ? input : decodeNestedJson(input);
        return Array.isArray(messages) ? restoreToolRoles(messages) : input;
      });
    }
    return undefined;
  },
};
