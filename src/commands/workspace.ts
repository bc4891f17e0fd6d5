import { dirname, join } from 'node:path';
import { type ConfigLocation, findConfig, NoConfigError } from '../config/find-config.ts';
import { loadProject } from '../config/load-project.ts';
import type { Project } from '../config/project.ts';
import { type FileSource, openWorkingTree } from '../git/file-source.ts';
import { openSuiteLayer, readSuite, type Suite } from '../trace/suite-reader.ts';
import { type SuiteWriter, writeSuite } from '../trace/suite-writer.ts';
import { getDecisionId, listRecordedCalls, type RecordedCall, type Trace } from '../trace/types.ts';
import { UserError } from '../util/errors.ts';
import { formatCount } from '../util/text.ts';

export interface WorkspaceOptions {
  /** The config file. Defaults to the nearest `replaygate.yml`. */
  config?: string;
}

export interface Workspace {
  project: Project;
  files: FileSource;
}

export interface SuiteWorkspace extends Workspace {
  suite: Suite;
}

export function getConfigDirectory({ root, path }: ConfigLocation): string {
  return join(root, dirname(path));
}

export async function openWorkspace({ config }: WorkspaceOptions): Promise<Workspace> {
  const { root, path } = findConfig(process.cwd(), config);
  const files = openWorkingTree(root);
  const project = await loadProject(files, path);
  if (!project) throw new NoConfigError(path);
  return { project, files };
}

export async function openSuite(options: WorkspaceOptions): Promise<SuiteWorkspace> {
  const { project, files } = await openWorkspace(options);
  return { project, files, suite: readSuite(openSuiteLayer(files, project.suiteDir)) };
}

/** Calls `write` with a writer for the suite. If `write` throws, nothing is written. */
export function editSuite<T>(
  { project, files }: Workspace,
  write: (writer: SuiteWriter) => T | Promise<T>,
): Promise<T> {
  return writeSuite(join(files.root, project.suiteDir), join(files.root, dirname(project.path)), write);
}

/** Returns the trace whose id is `id`, or the only one whose id starts with `id`. */
export function findTrace({ traces }: Suite, id: string): Trace {
  const matches = traces.filter((trace) => id !== '' && trace.id.startsWith(id));
  const match = matches.length === 1 ? matches[0] : matches.find((trace) => trace.id === id);
  if (match) return match;
  const problem =
    matches.length > 0 ? `${formatCount(matches.length, 'trace')} start with this id` : 'no trace has this id';
  throw new UserError(id, problem, '`replaygate suite list` shows the ids.');
}

/** Returns `findTrace` of each of `ids`. A whole id is looked up without a scan of the suite. */
export function findTraces(suite: Suite, ids: string[]): Trace[] {
  const tracesById = new Map(suite.traces.map((trace) => [trace.id, trace]));
  return ids.map((id) => tracesById.get(id) ?? findTrace(suite, id));
}

export function findDecision(suite: Suite, id: string): RecordedCall {
  const [traceId = '', position] = id.split(':');
  const trace = findTrace(suite, traceId);
  const recordedCall = listRecordedCalls(trace).find((call) => getDecisionId(call) === `${trace.id}:${position}`);
  if (recordedCall) return recordedCall;
  throw new UserError(id, 'this names no decision', `\`replaygate suite show ${trace.id}\` shows their ids.`);
}

export function listHealthyTraces({ traces, labels }: Suite): Trace[] {
  return traces.filter(({ id }) => !labels.get(id)?.failure);
}
