import type { Expectation, Label } from '../../trace/annotations.ts';
import { getSuitePath } from '../../trace/suite-reader.ts';
import { getDecisionId, type Trace } from '../../trace/types.ts';
import { UserError } from '../../util/errors.ts';
import {
  editSuite,
  findDecision,
  findTraces,
  listHealthyTraces,
  openSuite,
  type SuiteWorkspace,
  type WorkspaceOptions,
} from '../workspace.ts';
import { removeFiles } from './remove.ts';
import { tryBuildRequest } from './stale-traces.ts';
import { listReplayableDecisions } from './tool-usage.ts';

interface LabelUpdate {
  traceCount: number;
}

export interface FailureOptions extends WorkspaceOptions {
  note?: string;
  link?: string;
}

/**
 * Applies `update` to the labels of all traces `ids` or of none, on disk and in `workspace.suite`. The file of an
 * empty label is deleted.
 */
async function updateLabels(
  workspace: SuiteWorkspace,
  ids: string[],
  update: (label: Label, trace: Trace) => Label,
): Promise<LabelUpdate> {
  const traces = new Set(findTraces(workspace.suite, ids));
  const emptiedPaths: string[] = [];
  await editSuite(workspace, (writer) => {
    for (const trace of traces) {
      const { tags = [], failure, expect = {} } = update(workspace.suite.labels.get(trace.id) ?? {}, trace);
      const label = { ...(tags.length > 0 && { tags }), ...(failure && { failure }) };
      if (Object.keys(expect).length > 0) Object.assign(label, { expect });
      workspace.suite.labels.set(trace.id, label);
      if (Object.keys(label).length > 0) writer.putRecord('labels', trace.id, label);
      else emptiedPaths.push(getSuitePath('labels', trace.id));
    }
  });
  removeFiles(workspace, emptiedPaths);
  return { traceCount: traces.size };
}

function requireFailure({ failure }: Label, { id }: Trace): NonNullable<Label['failure']> {
  if (failure) return failure;
  throw new UserError(id, 'this trace is healthy', `If the run went wrong, say so first: replaygate suite fail ${id}`);
}

export async function tagTraces(
  tag: string,
  ids: string[],
  options: WorkspaceOptions & { shouldRemove?: boolean },
): Promise<LabelUpdate> {
  return updateLabels(await openSuite(options), ids, (label) => {
    const otherTags = (label.tags ?? []).filter((other) => other !== tag);
    return { ...label, tags: options.shouldRemove ? otherTags : [...otherTags, tag].sort() };
  });
}

/** Labels the traces `ids` as failures. `healthyCount` is the number of healthy traces that remain. */
export async function markFailures(
  ids: string[],
  options: FailureOptions,
): Promise<LabelUpdate & { healthyCount: number }> {
  const workspace = await openSuite(options);
  const { traceCount } = await updateLabels(workspace, ids, (label) => ({
    ...label,
    failure: { note: options.note ?? label.failure?.note, link: options.link ?? label.failure?.link },
  }));
  return { traceCount, healthyCount: listHealthyTraces(workspace.suite).length };
}

export async function closeFailures(ids: string[], options: WorkspaceOptions): Promise<LabelUpdate> {
  return updateLabels(await openSuite(options), ids, (label, trace) => ({
    ...label,
    failure: { ...requireFailure(label, trace), closed: true },
  }));
}

export async function markHealthy(ids: string[], options: WorkspaceOptions): Promise<LabelUpdate> {
  return updateLabels(await openSuite(options), ids, (label, { id }) => {
    const [decisionId] = Object.keys(label.expect ?? {});
    if (!decisionId) return { tags: label.tags };
    throw new UserError(
      id,
      'this trace has an expectation',
      `Remove it: replaygate suite expect ${decisionId} --remove`,
    );
  });
}

function omitExpectation({ expect = {} }: Label, decisionId: string): Label['expect'] {
  return Object.fromEntries(Object.entries(expect).filter(([id]) => id !== decisionId));
}

/** Stores `expectation` for the decision `id`. `hasTool` is whether its agent currently has the expected tool. */
export async function setExpectation(
  id: string,
  expectation: Expectation,
  options: WorkspaceOptions,
): Promise<{ decisionId: string; agentName: string; hasTool: boolean }> {
  const workspace = await openSuite(options);
  const recordedCall = findDecision(workspace.suite, id);
  const decisionId = getDecisionId(recordedCall);
  const decision = listReplayableDecisions(recordedCall.trace, workspace.project).find(
    (other) => other.recordedCall.recorded === recordedCall.recorded,
  );
  if (!decision)
    throw new UserError(
      decisionId,
      'this model call belongs to no agent of the config',
      'Choose one that is replayed.',
    );
  await updateLabels(workspace, [recordedCall.trace.id], (label, trace) => ({
    ...label,
    failure: requireFailure(label, trace),
    expect: { ...omitExpectation(label, decisionId), [decisionId]: expectation },
  }));
  const hasTool = tryBuildRequest(decision)?.tools.some(({ name }) => name === expectation.tool) ?? false;
  return { decisionId, agentName: decision.agent.name, hasTool };
}

export async function removeExpectation(id: string, options: WorkspaceOptions): Promise<{ decisionId: string }> {
  const workspace = await openSuite(options);
  const recordedCall = findDecision(workspace.suite, id);
  const decisionId = getDecisionId(recordedCall);
  await updateLabels(workspace, [recordedCall.trace.id], (label) => ({
    ...label,
    expect: omitExpectation(label, decisionId),
  }));
  return { decisionId };
}
