import type { Message, Tool } from '../trace/types.ts';
import { stringifyCanonicalJson, stringifyJson } from '../util/json.ts';
import { computeHash } from '../util/text.ts';
import type { ModelRequest } from './types.ts';

const partHashes = new WeakMap<Message | Tool[], string>();

/** Returns the provider-specific fields of a tool. A function tool has none, so its stored keys stay valid. */
export function getProviderFields({ anthropic, namespace }: Tool): object[] {
  return [anthropic, namespace].filter((field) => field !== undefined);
}

/** Returns a copy of `hash` to retain. V8 stores a substring as a view of its source, which takes over twice the memory. */
function copyHash(hash: string): string {
  // `join` allocates a flat string, at half the CPU of a round trip through a `Buffer`.
  return [hash.slice(0, 1), hash.slice(1)].join('');
}

/** Returns the hash of a message or a tool list. It is memoized, because requests share these objects. */
function hashRequestPart(part: Message | Tool[]): string {
  let hash = partHashes.get(part);
  if (hash === undefined) {
    // A schema's key order reaches the model, so it is hashed. A message's `by` does not.
    const text = Array.isArray(part)
      ? stringifyJson(
          part.map((tool) => [tool.name, tool.description, tool.parameters, tool.strict, ...getProviderFields(tool)]),
        )
      : stringifyCanonicalJson({ ...part, by: undefined });
    hash = copyHash(computeHash(text));
    partHashes.set(part, hash);
  }
  return hash;
}

/** The hashes of recent system prompts. The steps and arms of a trace are hashed consecutively. */
const promptHashes = new Map<string, string>();

function hashSystemPrompt(system: string): string {
  let hash = promptHashes.get(system);
  if (hash === undefined) {
    if (promptHashes.size >= 256) promptHashes.clear();
    hash = computeHash(system);
    promptHashes.set(system, hash);
  }
  return hash;
}

/**
 * Returns a key that is equal for requests with the same input and model, whatever the base URL. Suites store it
 * (`madeFor`), so a change here makes every suite sample base again, at twice the cost, until it is calibrated.
 */
export function computeRequestKey(request: ModelRequest): string {
  const { endpoint, model, system = '', messages, tools, toolChoice, responseFormat, params } = request;
  const hash = computeHash(
    stringifyCanonicalJson([endpoint.provider, endpoint.api, model, toolChoice, params]),
    stringifyJson(responseFormat ?? null),
    hashSystemPrompt(system),
    hashRequestPart(tools),
    messages.map(hashRequestPart).join(''),
  );
  return copyHash(hash.slice(0, 16));
}
