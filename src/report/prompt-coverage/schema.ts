import * as z from 'zod';
import { estimateSchema, reportSchema, spendingSchema } from '../schema.ts';

// The public JSON of `suite coverage --prompt`. Source files import this module for its types only.

const count = z.int().nonnegative();

/** A decision that changes without a rule. `after` and `candidate` are the samples without it. */
const guardSchema = reportSchema.shape.changes.element.shape.decisions.element
  .pick({ ids: true, said: true, before: true, after: true, base: true, candidate: true })
  .extend({ title: z.string() });

const coveredRuleSchema = z.object({
  agent: z.string(),
  /** Identifies the rule by its content, as in the stored file. */
  key: z.string(),
  /** Where the rule starts, or the agent's entry in the config if no file has its text. */
  file: z.string(),
  line: count,
  text: z.string(),
  /** The last heading before it. */
  section: z.string().optional(),
  /** Set if the rule is the description of this tool. */
  tool: z.string().optional(),
  /** `guarded`: the gate blocks its removal. `untested`: the search did not finish; see `problems`. */
  status: z.enum(['guarded', 'unguarded', 'untested']),
  /** The distinct requests that contain the rule, and how many were seen to keep their decision without it. */
  requests: count,
  unchanged: count,
  /** The search stops at the first ones that it confirms. */
  guards: z.array(guardSchema),
});

export const promptCoverageSchema = z.object({
  config: z.string(),
  decisions: count,
  counts: z.object({ guarded: count, unguarded: count, untested: count }),
  /** By agent, in the prompt's order, then the tools'. */
  rules: z.array(coveredRuleSchema),
  /** Why rules are untested. */
  problems: z.array(z.string()),
  notes: z.array(z.string()),
  /** The path of the stored result. Absent if no rule got one. */
  stored: z.string().optional(),
  spent: spendingSchema,
  seconds: z.number(),
});

/** With `--dry-run`. `expected` assumes a steady model and some guarded rules, and `high` a noisy one and all. */
export const coverageEstimateSchema = estimateSchema
  .pick({ decisions: true, requests: true, expected: true, high: true, budget: true })
  .extend({ rules: count });

export type PromptCoverage = z.infer<typeof promptCoverageSchema>;
export type CoveredRule = z.infer<typeof coveredRuleSchema>;
export type RuleGuard = z.infer<typeof guardSchema>;
export type CoverageEstimate = z.infer<typeof coverageEstimateSchema>;
