import * as z from 'zod';
import { jsonObjectSchema } from '../trace/schema.ts';
import { endpointFields } from './endpoint.ts';

export const TIERS = ['actions', 'lookups', 'replies'] as const;
export type Tier = (typeof TIERS)[number];

const argumentRuleSchema = z.union(
  [z.enum(['ignore', 'exact', 'text', 'unordered']), z.strictObject({ tolerance: z.number().nonnegative() })],
  'expected ignore, exact, text, unordered or {tolerance: NUMBER}',
);
export type ArgumentRule = z.infer<typeof argumentRuleSchema>;

const toolRuleSchema = z.strictObject({
  lookup: z.boolean().optional(),
  optional: z.boolean().optional(),
  /** The response of an optional tool, used if the trace has none for the call. */
  response: z.string().optional(),
  /** By dotted path, without list indexes. */
  arguments: z.record(z.string(), argumentRuleSchema).optional(),
  // The tool's invariants, which hold within one conversation.
  forbidden: z.boolean('expected true or false').optional(),
  /** Tools that must each have been called in an earlier step. */
  requires: z.array(z.string().min(1), 'expected a list of tool names, such as [get_order]').optional(),
  'max-calls': z
    .int('expected a whole number of calls')
    .positive('expected 1 or more; for a tool that must never be called, write `forbidden: true`')
    .optional(),
});
export type ToolRule = z.infer<typeof toolRuleSchema>;

const rulesSchema = z.record(z.string(), toolRuleSchema).superRefine((rules, context) => {
  for (const [tool, { requires }] of Object.entries(rules)) {
    if (!requires?.includes(tool)) continue;
    const message = 'expected other tools, since no first call can follow a call to the same tool';
    context.addIssue({ code: 'custom', message, input: tool, path: [tool, 'requires'] });
  }
});

/** US dollars per million tokens. */
const priceSchema = z.strictObject({
  input: z.number().nonnegative(),
  output: z.number().nonnegative(),
  'cache-read': z.number().nonnegative().optional(),
  'cache-write': z.number().nonnegative().optional(),
});
export type Price = z.infer<typeof priceSchema>;

const stringListSchema = z.array(z.string()).default([]);

const appSchema = z.strictObject({
  /** The shell command that was recorded: a scenario script or a test suite. */
  run: z.string().min(1),
  /** The shell command that installs one arm's dependencies. */
  setup: z.string().min(1).optional(),
  sandbox: z.boolean().default(true),
  /** Seconds after which one run is killed. */
  timeout: z.number().positive().default(600),
});
export type AppSettings = z.infer<typeof appSchema>;

/** Every config key except `agents`. For a PR, these are read from base. */
export const settingsSchema = z.strictObject({
  traces: z.string().min(1).default('baseline-traces'),
  redact: z
    .union(
      [z.boolean(), z.strictObject({ patterns: stringListSchema, keys: stringListSchema, keep: stringListSchema })],
      'expected true, false or {patterns, keys, keep}',
    )
    .default(true),
  /** Globs, relative to the config, that add files to the agent's source or remove them from it. */
  watch: z.strictObject({ include: stringListSchema, exclude: stringListSchema }).prefault({}),
  app: appSchema.optional(),
  /** By tool name; `reply` is for the fields of structured output. */
  rules: rulesSchema.default({}),
  judge: z
    .union(
      [
        z.boolean(),
        z.strictObject({
          ...endpointFields,
          provider: endpointFields.provider.optional(),
          model: z.string(),
          params: jsonObjectSchema.optional(),
        }),
      ],
      'expected true, false or {model, provider, base-url, params}',
    )
    .default(true),
  'block-on': z.array(z.enum(TIERS)).default([...TIERS]),
  'min-protected': z.number().min(0).max(1).default(0.5),
  budget: z.strictObject({ usd: z.number().positive().default(75), calls: z.int().positive().optional() }).prefault({}),
  /** By model name. */
  prices: z.record(z.string(), priceSchema).default({}),
  retention: z
    .strictObject({
      'max-age-days': z.number().positive().optional(),
      'max-traces': z.int().positive().optional(),
      'keep-tags': stringListSchema,
    })
    .prefault({}),
});
export type Settings = z.infer<typeof settingsSchema>;
