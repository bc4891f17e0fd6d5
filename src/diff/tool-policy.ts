import type { Renames } from '../config/project.ts';
import { renameTool } from '../config/renames.ts';
import type { ArgumentRule, ToolRule } from '../config/settings.ts';
import type { Tool } from '../trace/types.ts';
import { getOrCompute } from '../util/get-or-compute.ts';
import type { JsonObject } from '../util/json.ts';
import { getOwnEntry } from '../util/json-access.ts';
import { isLookupTool } from './lookup-tools.ts';

/** The key in `rules` for structured output. */
export const REPLY = 'reply';

export interface ToolPolicy {
  isLookup: boolean;
  isOptional: boolean;
  /** The response of an optional tool where the trace has none. */
  response: string;
  /** The schema that says which arguments are exact. It is base's, so that a PR can't loosen it. */
  schema?: JsonObject;
  /** The candidate's schema. A default counts only where both have it. */
  newSchema?: JsonObject;
  getRule(path: string): ArgumentRule | undefined;
  /** Unlike `getRule`, this does not cover an argument that a run ignores because it varies on base. */
  isIgnoredByConfig(path: string): boolean;
  /** `requires` has the candidate's tool names. */
  invariants: { isForbidden: boolean; requires: string[]; maxCalls?: number };
}

/** Returns how calls to `tool` are compared. `tool` is the name in the candidate's config. */
export type ToolPolicyResolver = (tool: string) => ToolPolicy;

interface ToolDefinitions {
  tools: Tool[];
  responseFormat?: { schema?: JsonObject };
}

function listNameAliases(renames: Record<string, string> | undefined, name: string): string[] {
  return [name, ...Object.keys(renames ?? {}).filter((formerName) => renames?.[formerName] === name)];
}

export function createToolPolicyResolver(
  rules: Record<string, ToolRule>,
  base: ToolDefinitions,
  candidate: ToolDefinitions,
  renames: Renames,
): ToolPolicyResolver {
  const lookupsByName = new Map<string, boolean>();
  return (name) => {
    const names = listNameAliases(renames.tools, name);
    const rule = names.map((alias) => getOwnEntry(rules, alias)).find(Boolean);
    const baseTool = base.tools.find((tool) => names.includes(tool.name));
    const candidateTool = candidate.tools.find((tool) => tool.name === name);
    const argumentRenames = getOwnEntry(renames.arguments, name);
    const isStructuredReply = name === REPLY && !baseTool && !candidateTool;
    const newSchema = isStructuredReply ? candidate.responseFormat?.schema : candidateTool?.parameters;
    const oldSchema = isStructuredReply ? base.responseFormat?.schema : baseTool?.parameters;
    const getRule = (path: string): ArgumentRule | undefined => {
      const [head = '', ...rest] = path.split('.');
      return listNameAliases(argumentRenames, head)
        .map((alias) => getOwnEntry(rule?.arguments ?? {}, [alias, ...rest].join('.')))
        .find(Boolean);
    };
    return {
      isLookup:
        rule?.lookup ?? getOrCompute(lookupsByName, name, () => isLookupTool(baseTool ?? candidateTool ?? { name })),
      isOptional: rule?.optional ?? false,
      response: rule?.response ?? '',
      schema: argumentRenames ? newSchema : (oldSchema ?? newSchema),
      newSchema,
      getRule,
      isIgnoredByConfig: (path) => getRule(path) === 'ignore',
      invariants: {
        isForbidden: rule?.forbidden ?? false,
        requires: rule?.requires?.map((tool) => renameTool(tool, renames)) ?? [],
        maxCalls: rule?.['max-calls'],
      },
    };
  };
}
