import { compareCaptures } from '../../app/compare/compare-captures.ts';
import type { AppCapture } from '../../app/types.ts';
import type { Agent, Project } from '../../config/project.ts';
import type { FileSource } from '../../git/file-source.ts';
import type { Trace } from '../../trace/types.ts';
import { UserError } from '../../util/errors.ts';
import type { GateOptions } from '../options.ts';
import { runOwnApp } from './run-arm.ts';

/** Returns `capture` with another model in every request, so that a comparison returns a pair for each. */
function replaceModels(capture: AppCapture): AppCapture {
  const entries = Object.entries(capture.requests).map(([decisionId, { settings, messages }]) => [
    decisionId,
    { settings: { ...settings, model: 'replaced' }, messages },
  ]);
  return { ...capture, requests: Object.fromEntries(entries) };
}

/** Returns `project` with agents that send the requests which a check sends for base, if `files` are base's. */
export async function captureBaseRequests(
  files: FileSource,
  project: Project,
  suiteTraces: Trace[],
  options: Pick<GateOptions, 'env' | 'app'>,
): Promise<Project> {
  const traces = suiteTraces.filter(({ captured }) => captured.app);
  if (traces.length === 0) return project;
  const { capture } = await runOwnApp(files, project, traces, options);
  const rerun = await runOwnApp(files, project, traces, options);
  const { changedRequests, unreproduced } = compareCaptures({
    traces,
    base: [capture, rerun.capture],
    candidate: replaceModels(capture),
  });
  if (unreproduced[0]) {
    throw new UserError(
      project.path,
      `the app does not reproduce the recorded decision ${unreproduced[0].decisionId}: ${unreproduced[0].difference}`,
      'Mock its services in `app.run`, or run `replaygate record`.',
    );
  }
  const getCapturedRequest: Agent['getCapturedRequest'] = (decisionId) => changedRequests.get(decisionId)?.base;
  return {
    ...project,
    agents: new Map(Array.from(project.agents, ([name, agent]) => [name, { ...agent, getCapturedRequest }])),
  };
}
