import { markdownTable } from 'markdown-table';
import { formatInteger } from '../../src/util/text.ts';
import type { Timing } from './harness.ts';

/** One row of the results: a program to time. */
export interface TimedTask {
  name: string;
  run: () => Promise<Timing & { remark?: string }>;
}

export interface TaskResult extends Timing {
  name: string;
  remark?: string;
}

/**
 * Runs each task `roundCount` times and returns its result with the median time. The tasks alternate within a round, so
 * that a change in the machine's load affects all of them.
 */
export async function measureTasks(tasks: TimedTask[], roundCount: number): Promise<TaskResult[]> {
  const series = tasks.map((task) => ({ ...task, results: [] as TaskResult[] }));
  for (let round = 0; round < roundCount; round++)
    for (const { name, run, results } of series) results.push({ name, ...(await run()) });
  return series.flatMap(({ results }) => results.sort((a, b) => a.seconds - b.seconds)[roundCount >> 1] ?? []);
}

export const formatTarget = (target: number | string, isMet: boolean): string =>
  `target ${target}: ${isMet ? 'met' : 'missed'}`;

/** A measurement of the CLI or the Action, beside its target. */
export interface TargetResult {
  caseName: string;
  target: string;
  /** The front end, with the build's suffix. */
  program: string;
  value: string;
  isMet: boolean;
}

/** Collects the result rows, and logs each to standard error as progress. */
export class ResultTable {
  private readonly rows: string[][] = [];
  private readonly targetResults: TargetResult[] = [];

  addRow({ name, seconds, megabytes, remark = '' }: TaskResult): void {
    const row = [name, `${seconds.toFixed(seconds < 1 ? 3 : 2)} s`, `${formatInteger(megabytes)} MB`, remark];
    this.rows.push(row);
    console.error(row.join('  '));
  }

  addTargetResult(result: TargetResult): void {
    this.targetResults.push(result);
  }

  /** Returns the table of measurements and, if any has a target, the table of targets. */
  formatMarkdown(): string {
    const header = ['Case', 'Time', 'Peak memory', ''];
    const measurements = markdownTable([header, ...this.rows], { align: ['l', 'r', 'r', 'l'], alignDelimiters: false });
    return this.targetResults.length > 0 ? `${measurements}\n\n${this.formatTargets()}` : measurements;
  }

  private formatTargets(): string {
    const programs = [...new Set(this.targetResults.map(({ program }) => program))];
    const groups = Map.groupBy(this.targetResults, ({ caseName, target }) => `${caseName}\n${target}`);
    const rows = Array.from(groups, ([key, results]) => [
      ...key.split('\n'),
      ...programs.map((program) => {
        const result = results.find((each) => each.program === program);
        return result ? `${result.value} (${result.isMet ? 'met' : 'missed'})` : '';
      }),
    ]);
    return markdownTable([['Case', 'Target', ...programs], ...rows], { alignDelimiters: false });
  }
}
