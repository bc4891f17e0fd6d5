import * as z from 'zod';
import type { Acceptance, DecisionOverride } from '../../trace/annotations.ts';
import { acceptanceFileSchema, decisionSchema, overrideSchema } from '../../trace/schema.ts';
import { parseJson } from '../../util/json.ts';
import { type SourceText, validateValue } from '../../util/validate.ts';

const savedChangeSchema = z.object({
  id: acceptanceFileSchema.shape.id,
  title: z.string(),
  tier: z.string(),
  acceptable: z.boolean(),
  defect: z.object({ kind: z.string(), tool: z.string() }).optional(),
  needsStandIn: z.object({ tools: z.array(z.string()) }).optional(),
  decisions: z.array(
    z.object({
      ids: z.array(z.string()),
      before: decisionSchema.optional(),
      unanswered: z.boolean(),
      hold: overrideSchema.optional(),
      defectRules: z.array(z.string()).optional(),
    }),
  ),
});
const savedGroupSchema = z.object({
  id: z.string(),
  changes: z.array(z.string()),
  tierAcceptances: z.array(savedChangeSchema.pick({ id: true, title: true, tier: true })).optional(),
});
const savedReportSchema = z.object({
  config: z.string(),
  candidate: z.object({ commit: z.string().optional() }),
  changes: z.array(savedChangeSchema),
  groups: z.array(savedGroupSchema).optional(),
});

/** The fields of a `Report` that `accept` reads. */
export type SavedReport = z.infer<typeof savedReportSchema>;
export type SavedChange = SavedReport['changes'][number];

export function parseSavedReport(source: SourceText): SavedReport {
  return validateValue(
    savedReportSchema,
    parseJson(source.text, source.file),
    source,
    'Give the report that `replaygate check --json` or the Action wrote.',
  );
}

/**
 * Returns the override to store. If `standIns` has a response for each call of a new lookup, the previous decision
 * (`before`) is expected after that lookup.
 */
function applyStandIns(
  { hold: override, before, unanswered }: SavedChange['decisions'][number],
  standIns: Map<string, string>,
): DecisionOverride | undefined {
  const [decision, ...alternatives] = override?.decisions ?? [];
  if (
    !override ||
    !decision ||
    !before ||
    !unanswered ||
    override.next ||
    !decision.calls.every(({ name }) => standIns.has(name))
  )
    return override;
  const calls = decision.calls.map((call) => ({ ...call, response: standIns.get(call.name) }));
  return { ...override, decisions: [{ ...decision, calls }, ...alternatives], next: [before] };
}

/** Returns the acceptance for `change`. It covers only the decisions that the report lists. */
export function buildAcceptance(
  change: SavedChange,
  { by, standIns = new Map() }: { by?: string; standIns?: Map<string, string> } = {},
): Acceptance {
  const entries = change.decisions.flatMap((decision) => {
    const override = applyStandIns(decision, standIns);
    return override ? decision.ids.map((id): [string, DecisionOverride] => [id, override]) : [];
  });
  const { id, title, defect } = change;
  const defectEntries = change.decisions.flatMap(({ ids, defectRules = [] }) =>
    ids.map((decisionId) => [
      decisionId,
      defectRules.map((rule) => ({ kind: defect?.kind, tool: defect?.tool, rule })),
    ]),
  );
  const defects = defect && Object.fromEntries(defectEntries);
  return { id, title, at: new Date().toISOString(), by, held: Object.fromEntries(entries), defects };
}
