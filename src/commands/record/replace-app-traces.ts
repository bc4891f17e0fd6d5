import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseDocument } from 'yaml';
import { loadAppExemplars } from '../../binding/bind-run.ts';
import { resolveUpstreams, type Upstream } from '../../capture/recorder/upstreams.ts';
import { loadProject } from '../../config/load-project.ts';
import type { Project } from '../../config/project.ts';
import { overlayFiles } from '../../git/file-source.ts';
import type { Label } from '../../trace/annotations.ts';
import { getContentText, listRecordedCalls, type Run, type Trace } from '../../trace/types.ts';
import { UserError } from '../../util/errors.ts';
import { formatCount } from '../../util/text.ts';
import { createImportPipeline, type ImportCounts } from '../import/import-pipeline.ts';
import { removeTraces } from '../suite/remove.ts';
import { editSuite, getConfigDirectory, openSuite } from '../workspace.ts';
import { buildAppAgentEntry, describeAppAgent } from './app-agent-entry.ts';
import { type AppAgent, findAppAgents, toExemplars } from './find-app-agents.ts';
import { recordApp } from './record-app.ts';
import type { RecordOptions } from './run-record.ts';

export interface AppRecordResult {
  counts: ImportCounts;
  suiteDirectory: string;
  notes: string[];
}

/** Identifies a scenario across recordings by its first agent and user message, without the digits of dates and ids. */
function listScenarioKeys(run: Run): string[] {
  const firstMessage = run.conversations[0]?.find(({ role }) => role === 'user');
  const text = firstMessage && firstMessage.role !== 'assistant' ? getContentText(firstMessage.content) : '';
  const agentName = listRecordedCalls(run)[0]?.call.binding?.agent;
  return [`${agentName} exact ${text}`, `${agentName} masked ${text.replace(/\S*\d\S*/g, '')}`];
}

/** Returns a function that gives the traces in `recordedTraces` that repeat the scenario of an earlier trace. */
function createSuccessorFinder(recordedTraces: Trace[]): (earlier: Trace) => Trace[] {
  const entries = recordedTraces.flatMap((trace) => listScenarioKeys(trace).map((key) => ({ key, trace })));
  const entriesByKey = Map.groupBy(entries, ({ key }) => key);
  return (earlier) => {
    const [exact, masked] = listScenarioKeys(earlier).map((key) => entriesByKey.get(key));
    return (exact ?? (masked?.length === 1 ? masked : [])).map(({ trace }) => trace);
  };
}

/** Returns the config text with an entry for each of `newAgents`. Comments are kept. */
function addAgentEntries(text: string, newAgents: AppAgent[], upstreams: Upstream[]): string {
  const document = parseDocument(text);
  for (const agent of newAgents) document.setIn(['agents', agent.name], buildAppAgentEntry(agent, upstreams));
  return document.toString({ lineWidth: 0 });
}

/**
 * Records `app.run` in place of its earlier traces. Tags move to the new trace of the same
 * scenario. A labelled trace that has none, or that is marked as a failure, stays as an ordinary trace.
 */
export async function replaceAppTraces(options: RecordOptions): Promise<AppRecordResult> {
  const workspace = await openSuite(options);
  const { files, suite, project } = workspace;
  const run = project.settings.app?.run;
  if (!run) {
    throw new UserError(
      project.path,
      'no command was given, and `app.run` is not set',
      'Run `replaygate record -- COMMAND`.',
    );
  }
  // An empty write detects an unwritable suite before the command runs.
  await editSuite(workspace, () => undefined);
  const endpoints = Array.from(project.agents.values(), ({ endpoint }) => endpoint);
  const directory = getConfigDirectory({ root: files.root, path: project.path });
  const upstreams = resolveUpstreams(process.env, endpoints, directory);
  const { outcomes, runs } = await recordApp(run, directory, upstreams);

  const agents = await findAppAgents(runs, { workspace, exemplars: loadAppExemplars(project, files) });
  const newAgents = agents.filter(({ isNew }) => isNew);
  const configText = addAgentEntries(project.sources.get(project.path) as string, newAgents, upstreams);
  const updatedProject = await loadProject(overlayFiles(files, new Map([[project.path, configText]])), project.path);
  const pipeline = await createImportPipeline({ project: updatedProject as Project, files }, toExemplars(agents));
  const boundRuns = outcomes.map(pipeline.processOutcome).flatMap((outcome) => ('run' in outcome ? outcome.run : []));
  if (boundRuns.length === 0)
    throw new UserError('app.run', 'no run could be recorded, so no file was changed', pipeline.listNotes().join('\n'));

  const replacedIds = new Set<string>();
  const keptIds: string[] = [];
  await editSuite(workspace, (writer) => {
    const recordedTraces = boundRuns.map((boundRun) => ({ ...boundRun, id: writer.addRun(boundRun).id }));
    const recordedById = new Map(recordedTraces.map((trace) => [trace.id, trace]));
    const labels = new Map<string, Label>();
    const addTags = (id: string, addedTags: string[] = []): void => {
      const label = labels.get(id) ?? suite.labels.get(id);
      if (addedTags.length > 0)
        labels.set(id, { ...label, tags: [...new Set([...(label?.tags ?? []), ...addedTags])] });
    };
    for (const id of recordedById.keys()) addTags(id, options.tags);

    const findSuccessors = createSuccessorFinder(recordedTraces);
    for (const trace of suite.traces) {
      const recorded = recordedById.get(trace.id);
      if (recorded && !trace.captured.app) writer.replaceTrace(recorded);
      if (recorded || !trace.captured.app) continue;
      const label = suite.labels.get(trace.id);
      const successors = findSuccessors(trace);
      for (const { id } of successors) addTags(id, label?.tags);
      if (label?.failure || label?.expect || (label?.tags?.length && successors.length === 0)) {
        writer.replaceTrace({ ...trace, captured: { ...trace.captured, app: undefined } });
        keptIds.push(trace.id);
      } else replacedIds.add(trace.id);
    }
    for (const [id, label] of labels) writer.putRecord('labels', id, label);
  });
  if (newAgents.length > 0) writeFileSync(join(files.root, project.path), configText);
  const retiredCount = await removeTraces(workspace, replacedIds);

  const notes = [
    ...newAgents.map((agent) => `${describeAppAgent(agent)}. Added it to ${project.path}.`),
    replacedIds.size > 0 ? `Removed ${formatCount(replacedIds.size, 'earlier trace')} of app.run.` : [],
    retiredCount > 0 ? `The new recording supersedes ${formatCount(retiredCount, 'accepted decision')}.` : [],
    keptIds.length > 0 ? `Kept as ordinary traces, because of their labels: ${keptIds.join(', ')}.` : [],
    ...pipeline.listNotes(),
  ].flat();
  return { counts: pipeline.counts, suiteDirectory: project.suiteDir, notes };
}
