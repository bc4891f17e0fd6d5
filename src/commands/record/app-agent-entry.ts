import type { Upstream } from '../../capture/recorder/upstreams.ts';
import type { Provider } from '../../config/endpoint.ts';
import type { RecordedCall, Run } from '../../trace/types.ts';
import type { JsonObject } from '../../util/json.ts';
import { omitUndefined } from '../../util/json-access.ts';
import { formatCount, truncateText } from '../../util/text.ts';
import type { AppAgent } from './find-app-agents.ts';

const PROVIDER_HOST = /^(api\.openai\.com|api\.anthropic\.com|generativelanguage\.googleapis\.com)$/;

/** Returns the provider that served `dialect`, and its base URL unless that is the default or holds credentials. */
function findEndpoint(dialect: string, upstreams: Upstream[]): { provider: Provider; baseUrl?: string } {
  const findUpstream = (pattern: RegExp) => upstreams.find(({ variable }) => pattern.test(variable));
  const provider = dialect === 'anthropic' || dialect === 'gemini' ? dialect : 'openai';
  const upstream = findUpstream({ anthropic: /^ANTHROPIC/, gemini: /GEMINI/, openai: /^OPENAI/ }[provider]);
  // Azure's endpoint stays in its variable.
  if (!upstream) return { provider: provider === 'openai' ? 'azure' : provider };
  const { url } = upstream;
  if (PROVIDER_HOST.test(url.host)) return { provider };
  return {
    provider: dialect === 'openai-chat' ? 'openai-compatible' : provider,
    baseUrl: url.username || url.password || url.search ? undefined : url.href.replace(/\/$/, ''),
  };
}

/** Returns the config entry of `agent`: only its endpoint, since its requests come from the app. */
export function buildAppAgentEntry(
  { recordedCalls }: AppAgent,
  upstreams: Upstream[],
  choices: { provider?: Provider; baseUrl?: string } = {},
): JsonObject {
  const { dialect = '' } = (recordedCalls[0] as RecordedCall<Run>).call.setup;
  const endpoint = findEndpoint(dialect, upstreams);
  const provider = choices.provider ?? endpoint.provider;
  const hasTwoApis = (provider === 'openai' || provider === 'azure') && dialect.startsWith('openai-');
  return omitUndefined({
    provider,
    api: hasTwoApis ? dialect.slice('openai-'.length) : undefined,
    'base-url': choices.baseUrl ?? endpoint.baseUrl,
  }) as JsonObject;
}

/** Returns one line that identifies `agent` to the user. */
export function describeAppAgent({ name, recordedCalls }: AppAgent): string {
  const { model, tools = [] } = (recordedCalls[0] as RecordedCall<Run>).call.setup;
  const toolNames = truncateText(tools.map((tool) => tool.name).join(', '), 100);
  return `Agent "${name}": ${formatCount(recordedCalls.length, 'call')} to ${model ?? 'its model'}${toolNames && `, with ${toolNames}`}`;
}
