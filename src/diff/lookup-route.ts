import { stripReasoning } from '../trace/reasoning.ts';
import type { Decision, ToolCall } from '../trace/types.ts';
import type { ToolPolicyResolver } from './tool-policy.ts';

/** The lookups from a decision to the next action or reply, which may come in any order or batching. */
export interface LookupRoute {
  /** Lookups and optional calls, each with its recorded response. */
  lookups: ToolCall[];
  /** Lookups that were made in parallel with the action, and so need not precede it. */
  parallelLookups: ToolCall[];
  /** The acceptable decisions after the lookups. Empty if the recording ends first. */
  outcomes: Decision[];
  /** The remarks and replies of all these steps. */
  texts: string[];
}

/** Returns the non-empty texts that `steps` have beside tool calls. */
export function listRemarks(steps: Decision[]): string[] {
  return steps.flatMap(({ text, calls }) => (calls.length > 0 && stripReasoning(text).trim()) || []);
}

export function isLookupOrScratch(call: ToolCall, policy: ToolPolicyResolver): boolean {
  const { isLookup, isOptional } = policy(call.name);
  return isLookup || isOptional;
}

/** Returns whether the decision ends normally and has only lookups and optional calls. */
export function isLookupStep({ calls, ending }: Decision, policy: ToolPolicyResolver): boolean {
  return calls.length > 0 && !ending && calls.every((call) => isLookupOrScratch(call, policy));
}

/** Builds the route from `steps`: the expected decisions at this model call and at each later one in the turn. */
export function buildLookupRoute(steps: Iterable<Decision[]>, policy: ToolPolicyResolver): LookupRoute {
  const lookups: ToolCall[] = [];
  const texts: string[] = [];
  for (const outcomes of steps) {
    texts.push(...outcomes.flatMap(({ text }) => text.trim() || []));
    const calls = outcomes[0]?.calls ?? [];
    const answeredLookups = calls.filter((call) => call.response !== undefined && isLookupOrScratch(call, policy));
    if (!outcomes[0] || outcomes[0].ending || answeredLookups.length === 0)
      return { lookups, parallelLookups: [], outcomes, texts };
    if (answeredLookups.length < calls.length) {
      const action = { ...outcomes[0], calls: calls.filter((call) => !answeredLookups.includes(call)) };
      return { lookups, parallelLookups: answeredLookups, outcomes: [action, ...outcomes.slice(1)], texts };
    }
    lookups.push(...answeredLookups);
  }
  return { lookups, parallelLookups: [], outcomes: [], texts };
}
