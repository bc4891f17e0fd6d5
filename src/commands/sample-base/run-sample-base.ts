import { loadProject } from '../../config/load-project.ts';
import { applyBaseUrlOverride } from '../../gate/endpoint-policy.ts';
import { openReplaySession } from '../../gate/open-session.ts';
import type { ModelOptions } from '../../gate/options.ts';
import type { FileSource } from '../../git/file-source.ts';
import type { Spending } from '../../model/types.ts';
import { buildBaseCases, listGatingCalls } from '../../replay/build-cases.ts';
import { sampleBaseline } from '../../replay/run-plan.ts';
import { openSuiteLayer, readSuite } from '../../trace/suite-reader.ts';
import { UserError } from '../../util/errors.ts';
import { formatCount } from '../../util/text.ts';

export interface SampleBaseOptions extends ModelOptions {
  /** The config's path in the repository. */
  config: string;
  /** Base: its config and its suite. */
  files: FileSource;
}

export interface SampleBaseResult {
  /** The number of distinct requests in the suite. */
  requests: number;
  /** Why some of them were not sampled. */
  problems: string[];
  spent: Spending;
}

/** Fills the sample cache with the samples of base that checks read. It draws only those that are missing. */
export async function runSampleBase(options: SampleBaseOptions): Promise<SampleBaseResult> {
  const { config, files } = options;
  const loaded = await loadProject(files, config);
  if (!loaded) throw new UserError(config, 'there is no such config', 'Create it with `replaygate init TRACES`.');
  const project = applyBaseUrlOverride(loaded, options);
  const suite = readSuite(openSuiteLayer(files, project.suiteDir));
  const cases = buildBaseCases(project, suite, listGatingCalls(suite));
  await using session = openReplaySession(options, project.settings, cases.length);
  const failedCount = await sampleBaseline(cases, session);
  const problems =
    failedCount > 0
      ? [...session.problems.values(), `${formatCount(failedCount, 'request')} could not be sampled.`]
      : [];
  return { requests: cases.length, problems, spent: session.sampler.getSpending() };
}
