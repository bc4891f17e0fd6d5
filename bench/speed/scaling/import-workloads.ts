import { join } from 'node:path';
import { formatInteger } from '../../../src/util/text.ts';
import { CALL_EXPORTS } from './formats/call-exports.ts';
import { type ExportWriter, generateRun, USED_TOOLS } from './formats/run.ts';
import { SESSION_EXPORTS } from './formats/session-exports.ts';
import { formatImportSummary, type Workload, type WorkloadContext, writeFiles, writeProject } from './workload.ts';

const USUAL_RUN_COUNT = 100;
const STEP_COUNT = 3;
const USUAL_LONG_STEP_COUNT = 60;
const PLATFORM_DOUBLES = { langfuse: 'startLangfuse', langsmith: 'startLangSmith', phoenix: 'startPhoenix' };

function generateRuns(runCount: number, stepCount: number) {
  return Array.from({ length: runCount }, (_, index) => generateRun(index, stepCount));
}

function createFileWorkload(format: string, writeExport: ExportWriter, isLong: boolean): Workload {
  return async (context) => {
    const { scale, directory } = context;
    const [runCount, stepCount] = isLong ? [1, USUAL_LONG_STEP_COUNT * scale] : [USUAL_RUN_COUNT * scale, STEP_COUNT];
    writeProject(context);
    writeFiles(join(directory, '.git/export'), writeExport(generateRuns(runCount, stepCount)));
    const size = isLong ? `${formatInteger(stepCount)} steps` : `${formatInteger(runCount)} runs`;
    await context.measureCommand(`\`import\`, ${format}${isLong ? ', one conversation' : ''}`, size, {
      args: ['import', '.git/export'],
      // Each request of a batch is a run of its own.
      expectedOutput:
        format === 'batch' ? formatImportSummary(runCount * stepCount, 1) : formatImportSummary(runCount, stepCount),
    });
  };
}

async function measurePull(context: WorkloadContext, platform: string, doubleName: string): Promise<void> {
  const runCount = USUAL_RUN_COUNT * context.scale;
  const runs = generateRuns(runCount, STEP_COUNT).map(({ messages }) => ({ messages, tools: USED_TOOLS }));
  // The tests' doubles have no type annotations, so they are imported by a URL that the type checker does not follow.
  const doubles = await import(import.meta.resolve('../../../test/support/platforms/index.ts'));
  await using server: AsyncDisposable & { env: NodeJS.ProcessEnv } = await doubles[doubleName](runs);
  writeProject(context);
  await context.measureCommand(`\`import --from ${platform}\``, `${formatInteger(runCount)} runs`, {
    args: ['import', '--from', platform, '--count', 'all', '--limit', String(runCount)],
    expectedOutput: formatImportSummary(runCount, STEP_COUNT),
    env: server.env,
  });
}

/** Only session formats are timed with a long conversation: in the others, the file grows with its square. */
export const IMPORT_WORKLOADS: Record<string, Workload> = Object.fromEntries([
  ...Object.entries({ ...SESSION_EXPORTS, ...CALL_EXPORTS }).map(([format, writeExport]) => [
    `import ${format}`,
    createFileWorkload(format, writeExport, false),
  ]),
  ...Object.entries(SESSION_EXPORTS).map(([format, writeExport]) => [
    `long-import ${format}`,
    createFileWorkload(format, writeExport, true),
  ]),
  ...Object.entries(PLATFORM_DOUBLES).map(([platform, doubleName]) => [
    `pull ${platform}`,
    (context: WorkloadContext) => measurePull(context, platform, doubleName),
  ]),
]);
