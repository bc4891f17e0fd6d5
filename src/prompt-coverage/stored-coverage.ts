import { posix } from 'node:path';
import * as z from 'zod';
import type { Agent, Project } from '../config/project.ts';
import { buildRequest } from '../replay/build-request.ts';
import { ExpectedDecisions } from '../replay/expected-decisions.ts';
import { decodeSuiteFile } from '../trace/schema.ts';
import type { DirectoryReader, Suite } from '../trace/suite-reader.ts';
import { getDecisionId, type RecordedCall } from '../trace/types.ts';
import { stringifyCanonicalJson } from '../util/json.ts';
import { computeHash } from '../util/text.ts';

/** Relative to the suite. A file at its top level would be read as a trace, and git often ignores `coverage/`. */
export const COVERAGE_FILE = 'prompt-coverage/rules.json';

/** What an agent's results depend on, apart from its rules. */
const basisSchema = z.object({
  models: z.array(z.string()),
  /** A hash of the request parameters and of the config's comparison settings. */
  settings: z.string(),
  /** A hash of the gating decisions and of what they expect. */
  suite: z.string(),
});

const storedRuleSchema = z.object({
  status: z.enum(['guarded', 'unguarded', 'untested']),
  tool: z.string().optional(),
  /** The start of the rule, for reviewers. */
  text: z.string(),
  /** Decision ids. */
  guards: z.array(z.string()).optional(),
});

const storedCoverageSchema = z.object({
  /** `rules` is keyed by `PromptRule.key`. */
  agents: z.record(z.string(), basisSchema.extend({ rules: z.record(z.string(), storedRuleSchema) })),
});

export type CoverageBasis = z.infer<typeof basisSchema>;
export type StoredRule = z.infer<typeof storedRuleSchema>;
export type StoredCoverage = z.infer<typeof storedCoverageSchema>;

/** Returns undefined if the suite has no coverage file. Throws a `UserError` if the file is damaged. */
export function readStoredCoverage(files: DirectoryReader, suiteDirectory: string): StoredCoverage | undefined {
  const [source] = files.readAll([posix.join(suiteDirectory, COVERAGE_FILE)]);
  return source && decodeSuiteFile(storedCoverageSchema, source);
}

/** `recordedCalls` are all the gating calls of `agent`. */
export function computeCoverageBasis(
  agent: Agent,
  recordedCalls: RecordedCall[],
  suite: Suite,
  { settings }: Project,
): CoverageBasis {
  const hashValue = (value: unknown): string => computeHash(stringifyCanonicalJson(value)).slice(0, 12);
  const expected = new ExpectedDecisions(suite);
  const decisions = recordedCalls.map((recordedCall) => {
    const id = getDecisionId(recordedCall);
    const override = expected.getOverride(recordedCall);
    const expectation = suite.labels.get(recordedCall.trace.id)?.expect?.[id];
    return stringifyCanonicalJson([id, override?.decisions, override?.next, expectation]);
  });
  const models = recordedCalls.map((call) => `${agent.endpoint.provider}/${buildRequest(agent, call).model}`);
  const requestHashes = ['params', 'tool-choice', 'response-format'].map((key) => agent.keyHashes[key]);
  return {
    models: [...new Set(models)].sort(),
    settings: hashValue([requestHashes, settings.rules, settings.judge, settings['block-on']]),
    suite: hashValue(decisions.sort()),
  };
}

/** Returns what has changed between `stored` and `current`, or undefined if the stored results still apply. */
export function findBasisChange(stored: CoverageBasis, current: CoverageBasis): string | undefined {
  if (stored.suite !== current.suite) return 'suite';
  if (stored.models.join() !== current.models.join()) return 'model';
  return stored.settings === current.settings ? undefined : 'config';
}

/** Returns whether `stored` has exactly the rules in `keys`. */
export function hasSameRules(stored: Record<string, StoredRule>, keys: string[]): boolean {
  return new Set(keys).symmetricDifference(new Set(Object.keys(stored))).size === 0;
}

/** Returns `current`, with the result of `previous` for each untested rule of an agent that has not changed since. */
export function mergeCoverage(previous: StoredCoverage | undefined, current: StoredCoverage): StoredCoverage {
  const agents = Object.entries(current.agents).map(([name, agent]) => {
    const stored = new Map(Object.entries(previous?.agents ?? {})).get(name);
    if (!stored || findBasisChange(stored, agent) || !hasSameRules(stored.rules, Object.keys(agent.rules)))
      return [name, agent];
    const rules = Object.entries(agent.rules).map(([key, rule]) => [
      key,
      rule.status === 'untested' ? stored.rules[key] : rule,
    ]);
    return [name, { ...agent, rules: Object.fromEntries(rules) }];
  });
  return { agents: Object.fromEntries(agents) };
}
