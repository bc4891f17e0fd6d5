import { posix } from 'node:path';
import { createReplayProxy } from '../../app/proxy/replay-proxy.ts';
import { runApp } from '../../app/run-app.ts';
import { createRedactor } from '../../capture/redact/redactor.ts';
import type { Project } from '../../config/project.ts';
import type { AppSettings } from '../../config/settings.ts';
import type { FileSource } from '../../git/file-source.ts';
import type { Trace } from '../../trace/types.ts';
import { UserError } from '../../util/errors.ts';
import type { GateOptions } from '../options.ts';
import type { AppRun } from './candidate-capture.ts';

/** One arm to run. */
export interface ArmInput {
  files: FileSource;
  /** Supplies the `renames`. The default is `base`. */
  project?: Project;
  traces: Trace[];
  needsSetup?: boolean;
  replacedTexts?: Map<string, string>;
}

/** Runs one arm behind the replay proxy. Every setting comes from `base`. */
export async function runArm(
  { files, project, traces, needsSetup = false, replacedTexts }: ArmInput,
  base: Project,
  options: Pick<GateOptions, 'env' | 'app'>,
): Promise<AppRun> {
  const { redact, app } = base.settings as { app: AppSettings } & Project['settings'];
  const agents = [...(project ?? base).agents.values()];
  const { handleRequest, getCapture } = createReplayProxy(traces, {
    redactor: redact
      ? await createRedactor({ patterns: [], keys: [], keep: [], ...(redact !== true && redact), ownText: [] })
      : undefined,
    renames: agents.map(({ renames }) => renames),
  });
  const result = await runApp({
    files,
    configDirectory: posix.dirname(base.path),
    app: { ...app, sandbox: app.sandbox && options.app?.sandbox !== false },
    handleRequest,
    needsSetup,
    replacedTexts,
    env: options.env,
    providers: agents.map(({ endpoint }) => endpoint.provider),
    redact,
  });
  return { ...result, capture: getCapture() };
}

/** Runs the app of `project` on `files`, answered from the app's own `traces`. Throws if it fails. */
export async function runOwnApp(
  files: FileSource,
  project: Project,
  traces: Trace[],
  options: Pick<GateOptions, 'env' | 'app'>,
): Promise<AppRun> {
  const run = await runArm({ files, traces }, project, options);
  if (run.failure)
    throw new UserError(project.path, run.failure, 'Fix the command, so that it exits with 0 in a replay.');
  return run;
}
