import * as z from 'zod';
import { TIERS } from '../config/settings.ts';
import { DEFECT_KINDS } from '../diff/defects/types.ts';
import { decisionSchema, overrideSchema } from '../trace/schema.ts';

// The public JSON of `check`, `calibrate` and `compare`. Fields may be added, but never renamed or removed.
// Source files import this module for its types only, so it is not loaded at run time.

const count = z.int().nonnegative();
/** A count that the output of the first release lacks. */
const addedCount = count.default(0);
const share = z.number().min(0).max(1);
const strings = z.array(z.string());

/** What a run paid for. Each sample that an earlier run cached counts once, and only under `cached`. */
export const spendingSchema = z.object({
  agentCalls: count,
  judgeCalls: count,
  cached: count,
  usage: z.object({ input: count, output: count, cacheRead: count, cacheWrite: count }),
  /** Null if a price is unknown. */
  usd: z.number().nullable(),
});

/** Of `draws` fresh samples, `changed` were not the expected decision. */
const sampleCountSchema = z.object({
  changed: count,
  draws: count,
  /** How many of `changed` were the PR's new decision. Absent if the count is not of one change's decisions. */
  novel: count.optional(),
});

/** A line in the PR's version of a file. */
const sourceLocationSchema = z.object({
  file: z.string(),
  line: count,
  /** For a line that the PR deletes: its location and text on base. `line` is then that of an adjacent line. */
  deleted: z.object({ file: z.string(), line: count, text: z.string() }).optional(),
});

/** A fault that needs no judge, and that the candidate makes more often than base. */
const defectSchema = z.object({
  kind: z.enum(DEFECT_KINDS),
  tool: z.string(),
  /**
   * For `broken-invariant`: `forbidden`, `requires: TOOL` or `max-calls: N`. For `ungrounded-value`: `id: PATH`,
   * `amount: PATH` or `address: PATH`. For `invalid-call`: `unknown-tool`, `malformed-arguments` or
   * `schema-violation: PATH`.
   */
  rule: z.string(),
  /** One sentence on the first of the change's decisions, with names and values between backticks. */
  detail: z.string(),
});

/** Of one arm's `samples`, at most one for each request, how many have a defect of each kind, and of `any` kind. */
const defectCountsSchema = z.record(z.enum([...DEFECT_KINDS, 'any', 'samples']), count);

const changedDecisionSchema = z.object({
  /** One id for each trace that makes this request. */
  ids: strings,
  /** The last user message. */
  said: z.string(),
  /** The expected decision. Absent if it is a failed run's expectation. */
  before: decisionSchema.optional(),
  /** The candidate's steps: one, or several for a detour. */
  after: z.array(decisionSchema),
  /** `after` ends with a lookup for which the trace has no response. */
  unanswered: z.boolean(),
  base: sampleCountSchema,
  candidate: sampleCountSchema,
  /** The override that accepting the change stores for `ids`. */
  hold: overrideSchema.optional(),
  /** In a defect: each `rule` that fails at this decision. Accepting the change covers only these. */
  defectRules: strings.optional(),
});

/** `title` and `detail` put names between backticks. All text in a report is untrusted. */
const changeSchema = z.object({
  id: z.string(),
  title: z.string(),
  /** `suite` concerns no single decision: a rename, a suite-wide drop, an untested edit. */
  tier: z.enum([...TIERS, 'suite']),
  /** `confirmed` is a regression; `unsettled` and `untested` make the run undecided; `suspected` is only shown. */
  status: z.enum(['confirmed', 'unsettled', 'untested', 'suspected']),
  /** It prevents the merge. */
  blocking: z.boolean(),
  /** False if only a fix resolves it, as for a request that the provider rejects. */
  acceptable: z.boolean(),
  /**
   * Present if the change is a defect, which blocks in any tier. `changed` in its sample counts is then the number of
   * samples with the defect. A `broken-invariant` is accepted only by its own id.
   */
  defect: defectSchema.optional(),
  detail: z.string().optional(),
  /** The redacted end of a failed command's output. */
  output: z.string().optional(),
  traces: count,
  /** Absent if nothing was sampled; `base` also if there is no control. */
  base: sampleCountSchema.optional(),
  candidate: sampleCountSchema.optional(),
  /** The YAML of a config rule under which this would be no change. */
  rule: z.string().optional(),
  /** New lookups that need stand-in responses, and how many decisions accepting would otherwise leave untested. */
  needsStandIn: z.object({ tools: strings, decisions: count }).optional(),
  /** The edit that causes it. `together` lists other edits that it needs; `weak` means inconclusive samples. */
  cause: sourceLocationSchema
    .extend({ together: z.array(sourceLocationSchema).optional(), weak: z.boolean().optional() })
    .optional(),
  /** Present if the PR changes both the prompt and the model. */
  causedBy: z.enum(['prompt', 'model', 'either', 'both']).optional(),
  /** With app replay, the differences in the model's input that together cause it. */
  inputCause: z.object({ differences: strings, weak: z.boolean() }).optional(),
  decisions: z.array(changedDecisionSchema),
});

/** Changes with one cause. */
const changeGroupSchema = z.object({
  /** Starts with `g`. It depends only on the cause, so it is the same in every run that finds that cause. */
  id: z.string(),
  /** `edit`: a change's `cause`. `input`: its `inputCause`. `unknown`: the changes for which no cause was found. */
  kind: z.enum(['model', 'edit', 'input', 'unknown']),
  title: z.string(),
  /** The ids of its changes, most severe first. */
  changes: strings,
  /**
   * In a model swap, what accepting the group or a tier stores besides its changes. While the requests stay the same,
   * the changes of that tier that later samples confirm do not block, unless they are defects.
   */
  tierAcceptances: z.array(z.object({ id: z.string(), tier: z.enum(TIERS), title: z.string() })).optional(),
});

/** Counts of recorded decisions. A request that several traces make counts once for each. */
const decisionCountsSchema = z.object({
  traces: count,
  decisions: count,
  affected: count,
  unchanged: count,
  changed: count,
  /** They match an acceptance that this PR adds. */
  accepted: count,
  /** Base does not repeat them either. */
  varying: count,
  /** Base did not make the expected decision, so they were compared with base's own. */
  left: count,
  unsampled: count,
  /** Their free text differs from the expected text, and there is no judge to compare the two. */
  uncompared: addedCount,
  /** Affected decisions in which a change would have been detected. */
  protected: count,
});

const armImpactSchema = z.object({
  models: strings,
  /** One sample for each of up to 200 requests, the same for both arms. Base's `changed` is its own noise. */
  samples: sampleCountSchema,
  /** The mean list price of those samples, cached or not. Null if unknown. */
  usdPerCall: z.number().nullable(),
  /** The median over up to 24 pairs of calls that were sent to both arms at once. Null if unknown. */
  msPerCall: z.number().nullable(),
});

/** Base and a candidate side by side, over `decisions` affected decisions. */
const impactSchema = z.object({
  decisions: count,
  /** The decisions of the confirmed changes that are no defects, by tier. */
  changed: z.record(z.enum(TIERS), count),
  base: armImpactSchema,
  candidate: armImpactSchema,
});

/** The output of `check --json` and `merge --json`. */
export const reportSchema = z.object({
  verdict: z.enum(['pass', 'unaffected', 'regression', 'undecided']),
  /** The paths of the config and the suite in the repository. */
  config: z.string(),
  suiteDir: z.string().optional(),
  base: z.object({ name: z.string(), commit: z.string().optional() }),
  /** `commit` is absent for the working tree. */
  candidate: z.object({ commit: z.string().optional() }),
  /** Why the run could not decide, each with its fix. */
  problems: strings,
  /** Most severe first. */
  changes: z.array(changeSchema),
  /** Each change that has samples is in one group. Absent if there is none. */
  groups: z.array(changeGroupSchema).optional(),
  /** Present if the PR replaces a model. */
  impact: impactSchema.optional(),
  counts: decisionCountsSchema,
  /**
   * For a model swap, the defects in one sample for each request, whether or not they are changes. `candidate` covers
   * every request, and `base` the evenly spread subset in `impact`.
   */
  defects: z.object({ base: defectCountsSchema.optional(), candidate: defectCountsSchema }).optional(),
  /** With app replay, how the PR changes the app's requests. Each line starts with `-` or `+`. */
  inputChanges: z.array(z.object({ agent: z.string(), part: z.string(), lines: strings })).optional(),
  /** With app replay, examples of the values that differ between two runs of base, and are ignored. */
  maskedValues: strings.optional(),
  /** The provider no longer serves base, so the candidate was compared with the recordings alone. */
  noControl: z.boolean().optional(),
  /** Replies that were reworded with the same meaning. `lengthRatio` is the new length divided by the old. */
  style: z
    .object({
      replies: count,
      reworded: count,
      lengthRatio: z.number(),
      pairs: z.array(z.object({ before: z.string(), after: z.string() })),
    })
    .optional(),
  /** The candidate's usage divided by base's, over the decisions where both were sampled. */
  footprint: z
    .object({
      decisions: count,
      inputTokens: z.number().optional(),
      outputTokens: z.number().optional(),
      latency: z.number().optional(),
    })
    .optional(),
  /** Expectations of failed runs that base misses and the candidate meets. `changed` counts the misses. */
  fixes: z.array(
    z.object({
      id: z.string(),
      title: z.string(),
      link: z.string().optional(),
      base: sampleCountSchema,
      candidate: sampleCountSchema,
    }),
  ),
  /** The acceptances that this PR adds. */
  accepted: z.array(z.object({ id: z.string(), title: z.string() })),
  /** The PR's edits to traces and rules, which take effect only after the merge. */
  ignoredEdits: strings,
  notes: strings,
  /** The edited rules that base's stored prompt coverage lists as unguarded, with their locations on base. */
  unguardedEdits: z
    .array(
      z.object({ agent: z.string(), file: z.string(), line: count, text: z.string(), tool: z.string().optional() }),
    )
    .optional(),
  /** A shard only screens, so its verdict is `undecided`. `screened` is how many of `counts.affected` it sampled. */
  shard: z.object({ index: count, of: count, complete: z.boolean(), screened: addedCount }).optional(),
  /** `--only` selected the decisions, so the verdict does not cover the others. */
  partial: z.boolean().optional(),
  spent: spendingSchema,
  seconds: z.number(),
});

const projectedUsageSchema = z.object({
  agentCalls: count,
  judgeCalls: count,
  inputTokens: count,
  outputTokens: count,
  /** At the list price, before any discount for cached input. Null if a price is unknown. */
  usd: z.number().nullable(),
  fitsBudget: z.boolean(),
});

/** The output of `check --dry-run --json` and `compare --dry-run --json`. */
export const estimateSchema = z.object({
  decisions: count,
  affected: count,
  /** The distinct requests among the affected decisions, and how many of them need a base sample first. */
  requests: count,
  baseUnknown: count,
  /** If the edit changes no decision. */
  expected: projectedUsageSchema,
  /** If it changes many. */
  high: projectedUsageSchema,
  budget: z.object({ usd: z.number(), calls: count }),
  /** Unaccepted edits to an agent's source that no replay covers. The output of the first release lacks it. */
  untestedEdits: z.array(changeSchema.pick({ id: true, title: true })).default([]),
});

const unsteadyDecisionSchema = z.object({
  /** One id for each trace that makes this request. */
  ids: strings,
  samples: count,
  /** How many samples were the expected decision, and how many were base's most frequent one. */
  expected: count,
  usual: count,
  /** The most frequent difference from the expected decision. */
  title: z.string(),
});

const calibrationResultSchema = z.object({
  minProtected: share,
  /** Counts of the healthy runs' decisions. One decision may be both `flaky` and `left`. */
  counts: decisionCountsSchema
    .pick({ decisions: true, protected: true, left: true, unsampled: true, uncompared: true })
    .extend({ protectedOnceStored: count, flaky: count }),
  /** The share of samples that were not base's most frequent decision. */
  noise: share,
  /** Least stable first. */
  flaky: z.array(unsteadyDecisionSchema),
  /** The decisions that base no longer makes. */
  left: z.array(unsteadyDecisionSchema),
  revisions: z.object({ served: strings, recorded: strings }),
  /** Simulated probabilities of a block, with base's references stored. See `PowerEstimate`. */
  power: z.object({
    runs: count,
    decisions: count,
    oneBreaks: share,
    tenHalve: share,
    allFallByATenth: share,
    falseBlocks: share,
    callsPerDecision: z.number(),
  }),
  /** The cost of a PR that affects every decision and changes none. */
  harmlessPr: spendingSchema.pick({ agentCalls: true, judgeCalls: true, usd: true }),
  /** How many traces have outdated references, and whether this run stored new ones. */
  references: z.object({ traces: count, stored: z.boolean() }),
});

/** The output of `calibrate --json`. */
export const calibrationSchema = z.object({
  /** `under-protected`: the protected share is below `min-protected`. `undecided`: see `problems`. */
  verdict: z.enum(['protected', 'under-protected', 'undecided']),
  config: z.string(),
  commit: z.string().optional(),
  /** The samples requested for each decision. */
  samples: count,
  problems: strings,
  /** Absent if nothing could be sampled. */
  measured: calibrationResultSchema.optional(),
  spent: spendingSchema.optional(),
  seconds: z.number(),
});

/** One candidate's samples at one selected decision. */
const decisionResultSchema = z.object({
  id: z.string(),
  hasExpectation: z.boolean(),
  isHealthy: z.boolean(),
  samples: count,
  /** How many met the expectation or, if there is none, were the expected decision. */
  met: count,
  /** A sample had free text that differed and that no judge compared. It does not count in `met`. */
  uncompared: z.boolean().optional(),
  /** A sample in `met` stopped at a lookup, which the forbidden call may still have followed. */
  inconclusive: z.boolean().optional(),
  /** How the most frequent sample differs from the expected decision, if there is no expectation. */
  title: z.string().optional(),
  /** The rest of the turn after the most frequent sample. `unanswered`: the trace has no response for its last call. */
  turn: z.object({ steps: z.array(decisionSchema), end: z.enum(['reply', 'unanswered', 'too-long']) }),
});

const rankedCandidateSchema = z.object({
  rank: count,
  name: z.string(),
  /** It is the unmodified working tree. */
  isControl: z.boolean(),
  /** One for each selected decision that could be sampled. */
  results: z.array(decisionResultSchema),
  /** The gate's changes in the rest of the suite. Absent if the gate did not run. */
  breaks: z.array(changeSchema.pick({ title: true, tier: true, status: true, traces: true, defect: true })).optional(),
  /** How many of the gate's decisions had free text that differed and that no judge compared. */
  uncompared: count.optional(),
  /** Present in a comparison of the whole suite, for a candidate that changes a request. */
  impact: impactSchema.optional(),
  defects: reportSchema.shape.defects,
  /** Why the result is incomplete. */
  problems: strings,
  /** The mean list price and the median latency of a model call at the selected decisions, or in `impact`. Null if unknown. */
  usdPerCall: z.number().nullable(),
  msPerCall: z.number().nullable(),
  /** Absent if there is no expectation. `met` and `samples` are sums over the decisions that have one. */
  fix: z.object({ fixes: z.enum(['yes', 'partly', 'no']), met: count, samples: count }).optional(),
});

/** The output of `compare --json`. */
export const comparisonSchema = z.object({
  /** The selected decisions. Empty in a comparison of the whole suite. */
  decisions: z.array(z.object({ id: z.string(), expectation: z.string().optional(), recorded: decisionSchema })),
  /** How many decisions gate, other than the selected ones that have an expectation. */
  otherDecisions: count,
  /** Best first. */
  candidates: z.array(rankedCandidateSchema),
  spent: spendingSchema,
  seconds: z.number(),
});
