import { compareCaptures } from '../../app/compare/compare-captures.ts';
import { runArm } from '../../gate/app-replay/run-arm.ts';
import { catchUserError, UserError } from '../../util/errors.ts';
import { openSuite, type WorkspaceOptions } from '../workspace.ts';

export interface VerifyOptions extends WorkspaceOptions {
  /** False for `--no-sandbox`. */
  sandbox?: boolean;
}

/** The result of one replay of the working tree against its recording. */
export type AppVerification =
  | { status: 'not-run'; reason: string }
  | {
      status: 'run';
      /** Why `app.run` failed, with the end of its output. */
      failure?: string;
      differences: { decisionId: string; difference: string }[];
      unmatchedRequests: string[];
    };

/** Replays the working tree once, as `check` replays base. The config must have `app`. */
export async function verifyApp(options: VerifyOptions): Promise<AppVerification> {
  const { project, files, suite } = await openSuite(options);
  const traces = suite.traces.filter(({ captured }) => captured.app);
  const result = await catchUserError(
    runArm({ files, traces }, project, { env: process.env, app: { sandbox: options.sandbox } }),
  );
  if (result instanceof UserError) return { status: 'not-run', reason: `${result.problem}. ${result.fix}` };
  const { capture } = result;
  const { unreproduced, outdated = [] } = compareCaptures({ traces, base: [capture], candidate: capture });
  return {
    status: 'run',
    failure: result.failure,
    differences: [...unreproduced, ...outdated],
    unmatchedRequests: capture.unmatchedRequests,
  };
}
