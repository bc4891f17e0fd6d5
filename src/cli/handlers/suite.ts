import { computeCoverage } from '../../commands/suite/coverage.ts';
import {
  closeFailures,
  type FailureOptions,
  markFailures,
  markHealthy,
  removeExpectation,
  setExpectation,
  tagTraces,
} from '../../commands/suite/labels.ts';
import { getTraceDetails, type ListOptions, listTraces } from '../../commands/suite/list.ts';
import { type PickOptions, pickTraces } from '../../commands/suite/pick.ts';
import { pruneTraces } from '../../commands/suite/prune.ts';
import { type RefreshOptions, refreshTraces } from '../../commands/suite/refresh.ts';
import { removeNamedTraces } from '../../commands/suite/remove.ts';
import type { WorkspaceOptions } from '../../commands/workspace.ts';
import type { Expectation } from '../../trace/annotations.ts';
import { UserError } from '../../util/errors.ts';
import { isObject, parseJson } from '../../util/json.ts';
import { formatTable, printJson, printLines } from '../../util/terminal.ts';
import { formatCount, formatInteger, truncateText } from '../../util/text.ts';
import { formatCoverage } from '../format-coverage.ts';
import { buildTraceJson, formatExpectation, formatTrace } from '../format-trace.ts';
import type { JsonFlag } from '../output.ts';

const ADD_RUNS_HINT = 'Add runs with `replaygate import` or `replaygate record`.';
const MAX_SHOWN_TEXT_LENGTH = 400;

interface ExpectFlags extends WorkspaceOptions {
  tool?: string;
  arguments?: string;
  not?: boolean;
  remove?: boolean;
}

function formatRetiredSuffix(retiredCount: number): string {
  return retiredCount > 0 ? `, and retired ${formatCount(retiredCount, 'accepted decision')}` : '';
}

export async function handleList(flags: ListOptions & JsonFlag): Promise<void> {
  const { traces, totalCount, suiteDirectory } = await listTraces(flags);
  if (flags.json) return printJson({ traces });
  if (totalCount === 0) return printLines(`${suiteDirectory} holds no trace. ${ADD_RUNS_HINT}`);
  if (traces.length === 0) return printLines(`No trace matches, of ${formatInteger(totalCount)}.`);
  const rows = traces.map((trace) => [
    trace.id,
    trace.captured.at.slice(0, 10),
    trace.stale ? 'healthy, stale' : trace.status,
    trace.decisions,
    truncateText(trace.tags.join(','), 40),
    trace.opening,
  ]);
  const decisionCount = traces.reduce((sum, trace) => sum + trace.decisions, 0);
  const failureCount = traces.filter(({ failure }) => failure).length;
  printLines(
    formatTable([['Trace', 'Captured', 'Status', 'Decisions', 'Tags', 'Opens with'], ...rows]),
    `\n${formatCount(traces.length, 'trace')} with ${formatCount(decisionCount, 'decision')}; ${formatCount(failureCount, 'failure')}.`,
  );
}

export async function handleShow(id: string, flags: WorkspaceOptions & JsonFlag & { full?: boolean }): Promise<void> {
  const details = await getTraceDetails(id, flags);
  if (flags.json) printJson(buildTraceJson(details));
  else printLines(...formatTrace(details, flags.full ? Infinity : MAX_SHOWN_TEXT_LENGTH));
}

export async function handleCoverage(flags: WorkspaceOptions & JsonFlag & { sandbox?: boolean }): Promise<void> {
  const { coverage, healthyCount, suiteDirectory } = await computeCoverage(flags);
  if (flags.json) printJson(coverage);
  else printLines(...formatCoverage(coverage));
  if (healthyCount === 0)
    throw new UserError(suiteDirectory, 'the suite has no healthy run, so it gates nothing', ADD_RUNS_HINT);
}

export async function handlePick(inputs: string[], flags: PickOptions & JsonFlag): Promise<void> {
  const { picked, newRunCount, notes, suiteDirectory } = await pickTraces(inputs, flags);
  if (flags.json) return printJson({ picked, offered: newRunCount, applied: !flags.dryRun, notes });
  const rows = picked.map(({ id, from, decisions, tools }) => [
    id,
    from,
    decisions,
    truncateText(tools.join(', '), 90),
  ]);
  if (rows.length > 0) printLines(formatTable([['Trace', 'From', 'Decisions', 'Tools'], ...rows]), '');
  const summary = `${formatInteger(picked.length)} of ${formatCount(newRunCount, 'new run')} to ${suiteDirectory}`;
  printLines(flags.dryRun ? `Would add ${summary}. Nothing was written.` : `Added ${summary}.`, ...notes);
}

export async function handleTag(
  tag: string,
  ids: string[],
  flags: WorkspaceOptions & { remove?: boolean },
): Promise<void> {
  const { traceCount } = await tagTraces(tag, ids, { config: flags.config, shouldRemove: flags.remove });
  const traces = formatCount(traceCount, 'trace');
  printLines(flags.remove ? `Removed the tag "${tag}" from ${traces}.` : `Tagged ${traces} "${tag}".`);
}

export async function handleFail(ids: string[], flags: FailureOptions): Promise<void> {
  const { traceCount, healthyCount } = await markFailures(ids, flags);
  printLines(
    `Marked ${formatCount(traceCount, 'trace')} as failed. A failure is kept as evidence, and gates only through \`suite expect\`.`,
  );
  if (healthyCount === 0) printLines(`No healthy run is left, so \`check\` cannot pass. ${ADD_RUNS_HINT}`);
}

function parseExpectation({ tool, arguments: text, not }: ExpectFlags): Expectation {
  if (!tool) throw new UserError('--tool', 'no tool is named', 'Give the tool that should, or should not, be called.');
  const values = text === undefined ? undefined : parseJson(text, '--arguments');
  if (values === undefined || isObject(values)) return { tool, arguments: values, not };
  throw new UserError(
    '--arguments',
    `${truncateText(text ?? '', 60)} is not a JSON object`,
    `Write it like '{"order_id": "A1"}'.`,
  );
}

export async function handleExpect(id: string, flags: ExpectFlags): Promise<void> {
  if (flags.remove) return printLines(`${(await removeExpectation(id, flags)).decisionId} has no expectation now.`);
  const expectation = parseExpectation(flags);
  const { decisionId, agentName, hasTool } = await setExpectation(id, expectation, flags);
  printLines(`Expecting that at ${decisionId} the agent ${formatExpectation(expectation)}.`);
  // An unknown tool is not an error, because the fix may add it.
  if (!hasTool) printLines(`${agentName} has no tool "${expectation.tool}" today. Check its spelling.`);
}

export async function handleClose(ids: string[], flags: WorkspaceOptions): Promise<void> {
  const { traceCount } = await closeFailures(ids, flags);
  printLines(`Closed the failure of ${formatCount(traceCount, 'trace')}.`);
}

export async function handleHealthy(ids: string[], flags: WorkspaceOptions): Promise<void> {
  const { traceCount } = await markHealthy(ids, flags);
  printLines(`Marked ${formatCount(traceCount, 'trace')} as healthy.`);
}

export async function handleRefresh(inputs: string[], flags: RefreshOptions & JsonFlag): Promise<void> {
  const { swapped, remaining, retiredCount, notes } = await refreshTraces(inputs, flags);
  if (flags.json) return printJson({ swapped, left: remaining, applied: !flags.dryRun, notes });
  const rows = [
    ...swapped.map(({ id, by, from }) => [id, `${by} (${from})`]),
    ...remaining.map(({ id, reason }) => [id, `stays: ${reason}`]),
  ];
  if (rows.length === 0) return printLines('No trace is stale.');
  const summary = `${formatInteger(swapped.length)} of ${formatCount(rows.length, 'stale trace')}`;
  printLines(
    formatTable([['Stale trace', 'Replacement'], ...rows]),
    '',
    flags.dryRun
      ? `Would swap ${summary}. Nothing was written.`
      : `Swapped ${summary}${formatRetiredSuffix(retiredCount)}.`,
    ...notes,
  );
}

export async function handlePrune(flags: WorkspaceOptions & JsonFlag & { yes?: boolean }): Promise<void> {
  const { expired, retained, isApplied, retiredCount, hasRetentionLimit, configPath } = await pruneTraces({
    config: flags.config,
    dryRun: !flags.yes,
  });
  if (flags.json) return printJson({ remove: expired, spared: retained, applied: isApplied });
  if (!hasRetentionLimit)
    return printLines(`Nothing expires: ${configPath} sets neither max-age-days nor max-traces under retention.`);
  const rows = [
    ...expired.map(({ id, at, reason }) => [id, at.slice(0, 10), 'remove', reason]),
    ...retained.map(({ id, at, reason }) => [id, at.slice(0, 10), 'keep', reason]),
  ];
  if (rows.length > 0) printLines(formatTable([['Trace', 'Captured', 'Action', 'Why'], ...rows]), '');
  const traces = formatCount(expired.length, 'trace');
  if (isApplied) printLines(`Removed ${traces}${formatRetiredSuffix(retiredCount)}.`);
  else printLines(expired.length > 0 ? `Would remove ${traces}. To do it, add --yes.` : 'Nothing to remove.');
}

export async function handleRemove(ids: string[], flags: WorkspaceOptions): Promise<void> {
  const { traceCount, retiredCount } = await removeNamedTraces(ids, flags);
  printLines(`Removed ${formatCount(traceCount, 'trace')}${formatRetiredSuffix(retiredCount)}.`);
}
