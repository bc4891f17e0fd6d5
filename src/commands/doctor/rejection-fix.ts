import { selectDialect } from '../../model/provider-call.ts';
import { type ModelRequest, ProviderError, type Sampler } from '../../model/types.ts';
import { truncateText } from '../../util/text.ts';

/** Limits the requests for one diagnosis. Providers do not bill those that they reject. */
const MAX_PARAMETER_COUNT = 12;

interface RequestVariant {
  changes: Partial<ModelRequest>;
  /** Applies if the provider accepts the request with `changes`. */
  fix: string;
}

function* listVariants(request: ModelRequest): Generator<RequestVariant> {
  const { endpoint, params, paramsFrom, messages, tools, toolChoice, responseFormat } = request;
  if (endpoint.api) {
    const changes = { endpoint: { ...endpoint, api: undefined } };
    const dialect = selectDialect({ ...request, ...changes });
    if (dialect !== selectDialect(request)) {
      yield { changes, fix: `It works through the other API. Write \`api: ${dialect.replace('openai-', '')}\`.` };
    }
  }
  const names = Object.keys(params);
  for (const name of names.slice(0, MAX_PARAMETER_COUNT)) {
    const { [name]: _, ...rest } = params;
    const action = paramsFrom ? 'Add `params:` with the other recorded values.' : 'Remove it from `params`.';
    yield { changes: { params: rest }, fix: `It works without "${truncateText(name, 60)}". ${action}` };
  }
  if (names.length > 1) {
    yield {
      changes: { params: {} },
      fix: 'It works without parameters. Set `params` to those that this model accepts.',
    };
  }
  if (toolChoice && toolChoice !== 'auto') {
    yield { changes: { toolChoice: undefined }, fix: 'It works without the tool choice. Write `tool-choice: auto`.' };
  }
  if (responseFormat) {
    yield {
      changes: { responseFormat: undefined },
      fix: 'It works without the response format. Correct `response-format`.',
    };
  }
  const greeting = { messages: [{ role: 'user' as const, content: 'Hello' }] };
  if (messages.length > 1) {
    yield {
      changes: greeting,
      fix: "It works without the recorded history. Check the model's context length, and that the server accepts earlier tool calls.",
    };
  }
  if (tools.length > 0) {
    yield {
      changes: { ...greeting, tools: [], toolChoice: undefined },
      fix: 'It works without tools. Check the schemas in `tools`, and that the model and the server support tool calls.',
    };
  }
}

/** Sends the rejected `request` without one part at a time, and returns the fix for the first variant that works. */
export async function findRejectionFix(sampler: Sampler, request: ModelRequest): Promise<string | undefined> {
  for (const { changes, fix } of listVariants(request)) {
    try {
      await sampler.sample({ ...request, ...changes }, 'doctor', 'agent', true);
      return fix;
    } catch (error) {
      if (!(error instanceof ProviderError)) throw error;
      if (error.kind !== 'rejected') return undefined;
    }
  }
  return undefined;
}
