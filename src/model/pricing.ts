import type { Endpoint, Provider } from '../config/endpoint.ts';
import type { Price } from '../config/settings.ts';
import type { Content, Message, Tool } from '../trace/types.ts';
import { getOrCompute } from '../util/get-or-compute.ts';
import { stringifyJson } from '../util/json.ts';
import { isLoopback } from './transport/http.ts';
import type { ModelRequest, TokenUsage } from './types.ts';

const PRICE_LIST_IDS: Partial<Record<Provider, string>> = {
  openai: 'openai',
  anthropic: 'anthropic',
  gemini: 'google',
  vertex: 'google',
  azure: 'azure',
  bedrock: 'aws',
};

let priceLibrary: Promise<typeof import('@pydantic/genai-prices')> | undefined;

/** Returns the cost of `usage` in US dollars. `price` is per million tokens. */
export function applyPrice(price: Price, { input, output, cacheRead, cacheWrite }: TokenUsage): number {
  const uncachedCost = Math.max(0, input - cacheRead - cacheWrite) * price.input;
  const cacheCost =
    cacheRead * (price['cache-read'] ?? price.input) + cacheWrite * (price['cache-write'] ?? price.input);
  return (uncachedCost + cacheCost + output * price.output) / 1e6;
}

const FREE_PRICE: Price = { input: 0, output: 0 };
const OPEN_WEIGHT_PRICE: Price = { input: 1, output: 3 };
const FRONTIER_PRICE: Price = { input: 10, output: 50, 'cache-read': 1, 'cache-write': 12.5 };
const OPEN_WEIGHT_MODEL =
  /llama|qwen|mi[sx]tral|gemma|\bphi-?\d|deepseek|gpt-oss|granite|smollm|olmo|nemotron|\bglm|kimi|gguf|\d(\.\d+)?b\b/i;
const PROPRIETARY_MODEL = /\b(gpt-?\d|chatgpt|o\d\b|claude|gemini|grok)/i;
/** Private and link-local address ranges, names without a dot, and domains that are reserved for private use. */
const PRIVATE_HOST =
  /^(10|192\.168|172\.(1[6-9]|2\d|3[01])|169\.254|100\.(6[4-9]|[7-9]\d|1[01]\d|12[0-7]))(\.\d+)+$|^\[f[cde]|^[\w-]+$|\.(local|localhost|internal|lan|svc|home\.arpa|ts\.net)$/;

type HostKind = 'loopback' | 'private' | 'public';
const hostKinds = new Map<string, HostKind>();

/** Memoized, because each call is priced twice. */
function classifyHost(baseUrl: string): HostKind {
  return getOrCompute(hostKinds, baseUrl, () => {
    const url = new URL(baseUrl);
    if (isLoopback(url)) return 'loopback';
    return PRIVATE_HOST.test(url.hostname) ? 'private' : 'public';
  });
}

/** Returns the price that the budget charges for a model whose price is unknown. */
export function getAssumedPrice({ provider, baseUrl }: Endpoint, model: string): Price {
  if (model.endsWith(':free')) return FREE_PRICE;
  const isPrivate = baseUrl && classifyHost(baseUrl) !== 'public';
  if (OPEN_WEIGHT_MODEL.test(model)) return isPrivate ? FREE_PRICE : OPEN_WEIGHT_PRICE;
  // A private address that serves a proprietary model is a gateway to a paid API.
  return isPrivate && provider === 'openai-compatible' && !PROPRIETARY_MODEL.test(model) ? FREE_PRICE : FRONTIER_PRICE;
}

/** Returns the cost in US dollars, or null if the price is unknown. `prices` overrides the bundled list. */
export async function computeCost(
  { provider, baseUrl }: Endpoint,
  model: string,
  { input, output, cacheRead, cacheWrite }: TokenUsage,
  prices: Record<string, Price>,
): Promise<number | null> {
  const price = Object.hasOwn(prices, model) ? prices[model] : undefined;
  if (price) return applyPrice(price, { input, output, cacheRead, cacheWrite });
  const providerId = PRICE_LIST_IDS[provider];
  // A compatible server is priced by its URL, because a self-hosted one may serve any model under any name.
  if (!providerId && (!baseUrl || classifyHost(baseUrl) === 'loopback')) return null;
  priceLibrary ??= import('@pydantic/genai-prices');
  const { calcPrice } = await priceLibrary;
  const usage = {
    input_tokens: Math.max(input, cacheRead + cacheWrite),
    output_tokens: output,
    cache_read_tokens: cacheRead,
    cache_write_tokens: cacheWrite,
  };
  return calcPrice(usage, model, providerId ? { providerId } : { providerApiUrl: baseUrl })?.total_price ?? null;
}

const CHARACTERS_PER_TOKEN = 4;
/** About one image or one page. */
const FILE_CHARACTERS = 1500 * CHARACTERS_PER_TOKEN;
/** Roles and separators. */
const MESSAGE_OVERHEAD_CHARACTERS = 16;

function countContentCharacters(content: Content = ''): number {
  if (typeof content === 'string') return content.length;
  return content.reduce((sum, part) => sum + (part.type === 'text' ? part.text.length : FILE_CHARACTERS), 0);
}

function countMessageCharacters(message: Message): number {
  if (message.role !== 'assistant') return MESSAGE_OVERHEAD_CHARACTERS + countContentCharacters(message.content);
  return message.calls.reduce(
    (sum, call) =>
      sum +
      2 * MESSAGE_OVERHEAD_CHARACTERS +
      call.name.length +
      call.arguments.length +
      countContentCharacters(call.response),
    MESSAGE_OVERHEAD_CHARACTERS + message.text.length,
  );
}

const toolCharacterCounts = new WeakMap<Tool[], number>();

/** Returns a request's input token count, estimated from its length in characters. */
export function estimateTokens({ system = '', messages, tools, responseFormat }: ModelRequest): number {
  const toolCharacterCount = toolCharacterCounts.get(tools) ?? stringifyJson(tools).length;
  toolCharacterCounts.set(tools, toolCharacterCount);
  const fixedCharacterCount =
    system.length + toolCharacterCount + (responseFormat ? stringifyJson(responseFormat).length : 0);
  return Math.ceil(
    messages.reduce((sum, message) => sum + countMessageCharacters(message), fixedCharacterCount) /
      CHARACTERS_PER_TOKEN,
  );
}
