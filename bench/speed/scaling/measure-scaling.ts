// Times every command and importer at its usual size and at ten times that.
// WORKLOADS is a regular expression that selects workloads by name. SCALE multiplies the usual sizes.
import { mkdtempDisposableSync } from 'node:fs';
import { join } from 'node:path';
import { markdownTable } from 'markdown-table';
import { runGit } from '../../../src/git/run-git.ts';
import { getErrorMessage } from '../../../src/util/errors.ts';
import { formatInteger } from '../../../src/util/text.ts';
import type { Harness } from '../harness.ts';
import { measureApp } from './app-workload.ts';
import { GATE_WORKLOADS } from './gate-workloads.ts';
import { IMPORT_WORKLOADS } from './import-workloads.ts';
import { startModel } from './model.ts';
import { SUITE_WORKLOADS } from './suite-workloads.ts';
import { type CommandTiming, timeCommand } from './time-command.ts';
import type { Workload } from './workload.ts';

const WORKLOADS: Record<string, Workload> = {
  ...GATE_WORKLOADS,
  ...SUITE_WORKLOADS,
  app: measureApp,
  ...IMPORT_WORKLOADS,
};
const SIZE_FACTOR = 10;
const HEADER = ['Command', 'Usual size', 'Time, 1× / 10×', 'CPU time', 'Peak memory', 'CPU growth'];

type Measurement = CommandTiming & { size: string };

/** Runs `workload` in a new repository, and returns its measurements by row name. */
async function runWorkload(harness: Harness, workload: Workload, scale: number, modelUrl: string) {
  using tempDirectory = mkdtempDisposableSync(join(harness.directory, 'scaling-'));
  const directory = tempDirectory.path;
  const measurements = new Map<string, Measurement>();
  runGit(directory, ['init', '-q', '-b', 'main']);
  await workload({
    scale,
    directory,
    modelUrl,
    async runCommand(run) {
      await timeCommand(harness, directory, run);
    },
    async measureCommand(name, size, run) {
      measurements.set(name, { size, ...(await timeCommand(harness, directory, run)) });
    },
  });
  return measurements;
}

function formatRow(name: string, usual: Measurement, large: Measurement): string[] {
  const growth = large.cpuSeconds / usual.cpuSeconds;
  return [
    name,
    usual.size,
    `${usual.wallSeconds.toFixed(2)} / ${large.wallSeconds.toFixed(2)} s`,
    `${usual.cpuSeconds.toFixed(2)} / ${large.cpuSeconds.toFixed(2)} s`,
    `${formatInteger(usual.megabytes)} / ${formatInteger(large.megabytes)} MB`,
    `${growth.toFixed(1)} ×${growth > SIZE_FACTOR ? ', superlinear' : ''}`,
  ];
}

/** Prints the table. A command with an unexpected result gets a "failed" row, and sets the exit code to 1. */
export async function measureScaling(harness: Harness): Promise<void> {
  const selector = new RegExp(process.env.WORKLOADS ?? '');
  const scale = Number(process.env.SCALE ?? 1);
  const workloads = Object.entries(WORKLOADS).filter(([name]) => selector.test(name));
  if (workloads.length === 0 || !Number.isInteger(scale) || scale < 1) {
    const names = Object.keys(WORKLOADS).join(', ');
    console.error(`Expected SCALE to be a positive integer, and WORKLOADS to match one of: ${names}.`);
    process.exitCode = 2;
    return;
  }
  using model = await startModel();
  const rows: string[][] = [];
  const addRow = (row: string[]) => {
    rows.push(row);
    console.error(row.join('  '));
  };
  for (const [workloadName, workload] of workloads) {
    try {
      const usualMeasurements = await runWorkload(harness, workload, scale, model.url);
      const largeMeasurements = await runWorkload(harness, workload, scale * SIZE_FACTOR, model.url);
      for (const [name, usual] of usualMeasurements) {
        const large = largeMeasurements.get(name);
        if (large) addRow(formatRow(name, usual, large));
      }
    } catch (error) {
      console.error(getErrorMessage(error));
      addRow([workloadName, '**failed**']);
      process.exitCode = 1;
    }
  }
  console.log(
    `${markdownTable([HEADER, ...rows], { align: ['l', 'l', 'r', 'r', 'r', 'r'], alignDelimiters: false })}\n`,
  );
}
