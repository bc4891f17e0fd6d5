import * as z from 'zod';
import type { AppCapture, AppRunResult } from '../../app/types.ts';
import { contentSchema, decisionSchema, toolsFileSchema, traceFileSchema } from '../../trace/schema.ts';
import { parseJson } from '../../util/json.ts';
import { type SchemaShape, type SourceText, validateValue } from '../../util/validate.ts';

/** One run of the app on one arm. */
export interface AppRun extends AppRunResult {
  capture: AppCapture;
}

/** What the gate needs from running the candidate's code. Serialize it with `stringifyJson`. */
export interface CandidateCapture {
  /** A hash of the PR's changed files, the suite and the `app` settings. */
  key: string;
  /** The candidate with base's scenarios, answered from base's traces. */
  run: AppRun;
  /** If the PR edits scenarios: the candidate with its own scenarios, answered from its own traces. */
  ownScenarioRun?: AppRun;
}

const strings = z.array(z.string());

const requestSchema = z.object({
  settings: traceFileSchema.shape.setups.element.extend({
    system: z.string().optional(),
    tools: toolsFileSchema.shape.tools.optional(),
  }),
  messages: z.array(
    z.discriminatedUnion('role', [
      z.object({ role: z.enum(['user', 'system']), content: contentSchema }),
      decisionSchema.extend({ role: z.literal('assistant') }),
    ]),
  ),
});

const runSchema = z.object({
  failure: z.string().optional(),
  readFiles: strings.optional(),
  unexecutedLines: z.record(z.string(), z.array(z.tuple([z.int(), z.int()]))),
  capture: z.object({
    requests: z.record(z.string(), requestSchema),
    unmatchedRequests: strings,
    valueDigests: z.record(z.string(), z.record(z.string(), z.string())).optional(),
    unsentFields: z.record(z.string(), strings).optional(),
    endedDecisionIds: strings.optional(),
  } satisfies SchemaShape<AppCapture>),
} satisfies SchemaShape<AppRun>);

const candidateCaptureSchema = z.object({ key: z.string(), run: runSchema, ownScenarioRun: runSchema.optional() });

/** Parses and validates a capture that another job wrote. */
export function parseCandidateCapture(source: SourceText): CandidateCapture {
  const fix = "Run the pull request's own workflow again, so that it writes a new capture.";
  return validateValue(candidateCaptureSchema, parseJson(source.text, source.file), source, fix);
}
