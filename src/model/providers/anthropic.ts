import { createAnthropic } from '@ai-sdk/anthropic';
import type { LanguageModelV4GenerateResult } from '@ai-sdk/provider';
import type { ToolChoice } from '../../trace/types.ts';
import type { JsonObject } from '../../util/json.ts';
import { getAtPath, getOwnEntry, toObjects } from '../../util/json-access.ts';
import { buildCallOptions } from './call-options.ts';
import { createInterceptingFetch, mergeParameters, PLACEHOLDERS, type ProviderRequest } from './provider-api.ts';

/** The beta header that each version of a client tool requires. Other versions require none. */
const TOOL_BETAS: Record<string, string> = {
  bash_20241022: 'computer-use-2024-10-22',
  text_editor_20241022: 'computer-use-2024-10-22',
  computer_20241022: 'computer-use-2024-10-22',
  computer_20250124: 'computer-use-2025-01-24',
  computer_20251124: 'computer-use-2025-11-24',
  memory_20250818: 'context-management-2025-06-27',
};

/** Returns the betas that `params` require. A recording has the request body, but not its `anthropic-beta` header. */
function listParameterBetas({ context_management, compaction, speed, output_config, thinking }: JsonObject): string[] {
  const edits = toObjects(getAtPath(context_management, 'edits'));
  const conditions = {
    'context-management-2025-06-27': context_management,
    'compact-2026-01-12': edits.some(({ type }) => type === 'compact_20260112'),
    'compact-2026-09-04': compaction,
    'fast-mode-2026-02-01': speed === 'fast',
    'task-budgets-2026-03-13': getAtPath(output_config, 'task_budget'),
    'thinking-binding-controls-2026-08-01': getAtPath(thinking, 'block_binding'),
    'thinking-display-updates-2026-08-18': getAtPath(thinking, 'display') === 'updates',
    'thinking-display-titles-2026-12-01': getAtPath(thinking, 'display') === 'titles',
  };
  return Object.entries(conditions).flatMap(([beta, isRequired]) => (isRequired ? beta : []));
}

function convertToolChoice(choice: ToolChoice): JsonObject {
  return typeof choice === 'object' ? { type: 'tool', ...choice } : { type: choice === 'required' ? 'any' : choice };
}

export function generateResponse(providerRequest: ProviderRequest): PromiseLike<LanguageModelV4GenerateResult> {
  const { request, shouldCacheHistory, send } = providerRequest;
  const { betas, parallel_tool_calls, ...params } = providerRequest.params;
  const fetch = createInterceptingFetch((url, body, headers) => {
    if (body.tools) {
      body.tools = toObjects(body.tools).map((declaration, index) => {
        const tool = request.tools[index];
        return tool?.anthropic ? { ...tool.anthropic, name: tool.name } : declaration;
      });
    }
    // Tools get their own cache breakpoint, because both arms share them even if each trace's prompt differs.
    for (const blocks of [body.tools, body.system, shouldCacheHistory && toObjects(body.messages).at(-1)?.content]) {
      const lastBlock = toObjects(blocks).at(-1);
      if (lastBlock) lastBlock.cache_control = { type: 'ephemeral' };
    }
    if (request.toolChoice && body.tools) body.tool_choice = convertToolChoice(request.toolChoice);
    if (parallel_tool_calls === false && body.tools && request.toolChoice !== 'none') {
      body.tool_choice = { ...convertToolChoice(request.toolChoice ?? 'auto'), disable_parallel_tool_use: true };
    }
    const toolBetas = request.tools.map((tool) => getOwnEntry(TOOL_BETAS, tool.anthropic?.type));
    const betaHeader = [...new Set([headers['anthropic-beta'], betas, toolBetas, listParameterBetas(params)].flat())]
      .filter(Boolean)
      .join(',');
    return send(url, mergeParameters(body, params), {
      'anthropic-version': '2023-06-01',
      ...(betaHeader && { 'anthropic-beta': betaHeader }),
    });
  });
  return createAnthropic({ ...PLACEHOLDERS, fetch })(request.model).doGenerate({
    ...buildCallOptions(request, { hasStrictTurns: true }),
    // For a model that rejects a forced tool, the SDK would send `auto` and hide the error that the agent will get.
    toolChoice: undefined,
    providerOptions: { anthropic: { structuredOutputMode: 'outputFormat' } },
  });
}
