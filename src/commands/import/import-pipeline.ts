import type { AgentExemplars } from '../../binding/app-agents.ts';
import { createBinder } from '../../binding/bind-run.ts';
import { InconsistentRedactionError } from '../../capture/redact/consistency.ts';
import { createRedactor } from '../../capture/redact/redactor.ts';
import { resolveCommit } from '../../git/run-git.ts';
import { listRecordedCalls, type Run } from '../../trace/types.ts';
import { formatCount, formatInteger } from '../../util/text.ts';
import type { ImportOutcome } from '../../wire/logged-call.ts';
import type { Workspace } from '../workspace.ts';

export interface ImportCounts {
  runCount: number;
  /** Model calls that belong to an agent, or all of them where there is no config. */
  decisionCount: number;
  /** Model calls in those runs that belong to no agent. */
  unboundCount: number;
  /** For each reason to skip a run, the number of runs and the location of the first. */
  skipped: Map<string, { count: number; firstLocation: string }>;
}

export interface ImportPipeline {
  counts: ImportCounts;
  /** Returns the run, redacted and bound for a `SuiteWriter`, or the reason to skip it. Updates `counts`. */
  processOutcome(outcome: ImportOutcome): ImportOutcome;
  /** Returns lines for the user on skipped runs, bindings and redacted values. */
  listNotes(): string[];
}

const NO_CUSTOM_RULES = { patterns: [], keys: [], keep: [] };
const MAX_LISTED_REASONS = 20;

/**
 * Creates the pipeline that every run passes through before it is stored. Without `workspace`, runs are redacted by
 * the default rules and not bound. `exemplars` replace those in the suite.
 */
export async function createImportPipeline(workspace?: Workspace, exemplars?: AgentExemplars): Promise<ImportPipeline> {
  const binder = workspace && (await createBinder(workspace.project, workspace.files, undefined, exemplars));
  const redact = workspace?.project.settings.redact ?? true;
  const redactor =
    redact === false
      ? undefined
      : await createRedactor({ ...(redact === true ? NO_CUSTOM_RULES : redact), ownText: binder?.configTexts ?? [] });
  const commit = workspace && resolveCommit(workspace.files.root, 'HEAD');
  const counts: ImportCounts = { runCount: 0, decisionCount: 0, unboundCount: 0, skipped: new Map() };
  const inconsistentLocations: string[] = [];

  // Redaction comes first, since a binding stores pieces of the recorded text.
  const redactAndBind = (rawRun: Run, location: string): { run: Run } | { skipped: string } => {
    let run: Run;
    try {
      run = { ...(redactor?.redact(rawRun) ?? rawRun) };
    } catch (error) {
      if (!(error instanceof InconsistentRedactionError)) throw error;
      inconsistentLocations.push(location);
      return { skipped: error.message };
    }
    run.captured = { ...run.captured, commit: run.captured.commit ?? commit };
    return binder?.bindRun(run) ?? { run };
  };

  return {
    counts,
    processOutcome(outcome) {
      const result =
        'run' in outcome ? { place: outcome.place, ...redactAndBind(outcome.run, outcome.place) } : outcome;
      if ('run' in result) {
        counts.runCount++;
        for (const { call } of listRecordedCalls(result.run))
          counts[binder && !call.binding ? 'unboundCount' : 'decisionCount']++;
      } else {
        const entry = counts.skipped.get(result.skipped) ?? { count: 0, firstLocation: result.place };
        counts.skipped.set(result.skipped, { ...entry, count: entry.count + 1 });
      }
      return result;
    },
    listNotes: () => [
      ...describeSkippedInput(counts),
      ...(inconsistentLocations.length > 1
        ? [`Skipped because of redaction: ${inconsistentLocations.join(', ')}.`]
        : []),
      ...(binder?.listNotes() ?? []),
      ...(counts.runCount > 0 ? (redactor?.formatSummary() ?? []) : []),
    ],
  };
}

/** Returns a phrase such as "3 traces with 12 decisions". */
export function formatImportCounts({ runCount, decisionCount }: ImportCounts): string {
  return `${formatCount(runCount, 'trace')} with ${formatCount(decisionCount, 'decision')}`;
}

function describeSkippedInput({ skipped, unboundCount }: ImportCounts): string[] {
  const reasons = [...skipped].sort(([, a], [, b]) => b.count - a.count);
  const lines = reasons
    .slice(0, MAX_LISTED_REASONS)
    .map(
      ([reason, { count, firstLocation }]) =>
        `Skipped ${formatInteger(count)} (${count > 1 ? 'first at ' : ''}${firstLocation}): ${reason}`,
    );
  const unlistedCount = reasons.slice(MAX_LISTED_REASONS).reduce((sum, [, { count }]) => sum + count, 0);
  if (unlistedCount > 0) lines.push(`Skipped ${formatInteger(unlistedCount)} more for other reasons.`);
  if (unboundCount > 0)
    lines.push(`Kept as history and never replayed: ${formatCount(unboundCount, 'model call')} that fit no agent.`);
  return lines;
}
