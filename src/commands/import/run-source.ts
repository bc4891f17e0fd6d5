import type { PlatformName } from '../../capture/platforms/pull-runs.ts';
import { readRuns } from '../../capture/read-runs.ts';
import { UserError } from '../../util/errors.ts';
import type { ImportOutcome } from '../../wire/logged-call.ts';

/** The flags that read runs from a platform instead of files. */
export interface PullOptions {
  from?: PlatformName;
  since?: Date;
  project?: string;
  filter?: string;
  /** The maximum number of traces to read. */
  limit?: number;
}

export interface RunSource {
  /** The source, as the location of an error. */
  name: string;
  /** What to do if the source has no run. */
  emptyFix: string;
  outcomes: AsyncIterable<ImportOutcome>;
}

const DEFAULT_WINDOW_MS = 7 * 86_400_000;
const DEFAULT_TRACE_LIMIT = 1000;

/** Returns the runs of the platform `options.from`, or else of the files and directories `inputs`. */
export async function openRunSource(inputs: string[], options: PullOptions): Promise<RunSource> {
  const {
    from,
    since = new Date(Date.now() - DEFAULT_WINDOW_MS),
    project,
    filter,
    limit = DEFAULT_TRACE_LIMIT,
  } = options;
  if (!from) {
    const flag = (['since', 'project', 'filter', 'limit'] as const).find((name) => options[name] !== undefined);
    if (flag) throw new UserError(`--${flag}`, 'this flag selects the traces of a platform', 'Add --from.');
    if (inputs.length === 0) throw new UserError('file', 'no input is given', 'Give a log, a trace export or --from.');
    const emptyFix = 'Give a log or a trace export that contains model calls.';
    return { name: inputs.length === 1 ? String(inputs[0]) : 'import', emptyFix, outcomes: readRuns(inputs) };
  }
  if (inputs.length > 0) throw new UserError('--from', 'files are given too', 'Give either files or --from.');
  const { pullRuns } = await import('../../capture/platforms/pull-runs.ts');
  const startTime = since.toISOString();
  return {
    name: from,
    emptyFix: `Check that the project has model calls since ${startTime}${filter ? ' that match --filter' : ''}, or widen --since.`,
    outcomes: pullRuns(from, { startTime, endTime: new Date().toISOString(), project, filter, maxTraceCount: limit }),
  };
}
