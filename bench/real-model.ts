// Gates the example's fixed edits many times each, on a real model's distributions. These are read once from
// scripts/model-server.sh and stored, so an interrupted run resumes. `--live` runs the built CLI against the model itself.
import { mkdirSync, readFileSync, rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { markdownTable } from 'markdown-table';
import pLimit from 'p-limit';
import {
  AGENT_DIRECTORY,
  DemoRepository,
  editPrompt,
  type PromptEdit,
  readEdits,
} from '../examples/demo-repository.ts';
import { runGate } from '../src/gate/run-gate.ts';
import { openRevision, openWorkingTree } from '../src/git/file-source.ts';
import { runGit } from '../src/git/run-git.ts';
import { VALIDATION_PAIRS } from '../src/replay/judge-prompts.ts';
import type { Report } from '../src/report/types.ts';
import { parseIntegerFlag } from './flags.ts';
import { DistributionStore, startDistributionServer } from './real-model/distribution-server.ts';
import { measureEffect } from './real-model/effect.ts';
import type { ChatRequest, WeightedCompletion } from './real-model/token-tree.ts';

const { values: flags, positionals: editNames } = parseArgs({
  options: {
    'base-url': { type: 'string', default: 'http://127.0.0.1:8080/v1' },
    temperature: { type: 'string', default: '0.7' },
    runs: { type: 'string', default: '100' },
    // The server's `--parallel`: each slot reads one edit.
    slots: { type: 'string', default: '1' },
    // Asks the model to judge replies. Without it, only the checks in code find a difference between two replies.
    judge: { type: 'boolean', default: false },
    // Limits `--live` to these traces or decisions.
    only: { type: 'string', multiple: true, default: [] },
    live: { type: 'boolean', default: false },
  },
  allowPositionals: true,
});
const runCount = parseIntegerFlag('--runs', flags.runs, 1);
const slotCount = parseIntegerFlag('--slots', flags.slots, 1);
const outputDirectory = resolve('.replaygate/real-model');
mkdirSync(outputDirectory, { recursive: true });

const edits = readEdits('edits.yml').filter(({ name }) => editNames.length === 0 || editNames.includes(name));
const basePrompt = readFileSync(join(AGENT_DIRECTORY, 'prompt.md'), 'utf8');
const store = new DistributionStore(flags['base-url'], join(outputDirectory, 'distributions.jsonl'));
const repository = new DemoRepository(resolve('dist/cli.js'), (settings) =>
  settings.replace(/temperature: .*/, `temperature: ${flags.temperature}`),
);

/** Runs the gate on the working tree, with no sample cache. */
async function checkWorkingTree(baseUrl: string): Promise<Report> {
  const { directory } = repository;
  const base = openRevision(directory, runGit(directory, ['rev-parse', 'main']).trim());
  const sources = { config: 'replaygate.yml', base, baseName: 'main', candidate: openWorkingTree(directory) };
  return (await runGate({ ...sources, env: {}, baseUrl, concurrency: 4 })).report;
}

/** Returns the request of each decision. Sorting puts a request directly after the one that it continues. */
async function listRequests(): Promise<ChatRequest[]> {
  const requestsByHistory = new Map<string, ChatRequest>();
  using server = await startDistributionServer(async (request) => {
    if (request.tools) requestsByHistory.set(JSON.stringify(request.messages.slice(1)).slice(0, -1), request);
    return [{ text: 'no', probability: 1 }];
  });
  repository.applyEdit(edits[0] as PromptEdit);
  await checkWorkingTree(server.url);
  return [...requestsByHistory.keys()].sort().map((history) => requestsByHistory.get(history) as ChatRequest);
}

/** Returns the distribution of each of `requests` under `prompt`. */
async function readDistributions(requests: ChatRequest[], prompt: string): Promise<WeightedCompletion[][]> {
  const distributions: WeightedCompletion[][] = [];
  for (const request of requests) {
    const messages = request.messages.with(0, { role: 'system', content: prompt });
    distributions.push(await store.getCompletions({ ...request, messages }));
  }
  return distributions;
}

/** Finds any two texts equivalent, apart from those that validate a judge. */
function answerAsLenientJudge({ messages }: ChatRequest): WeightedCompletion[] {
  const isValidation = VALIDATION_PAIRS.some(([, text]) => String(messages.at(-1)?.content).includes(text));
  return [{ text: isValidation ? 'no' : 'yes', probability: 1 }];
}

const formatPercent = (share: number): string => `${Number((100 * share).toFixed(1))}%`;

async function printRepeatedRuns(): Promise<void> {
  const requests = await listRequests();
  const prompts = [basePrompt, ...edits.map((edit) => editPrompt(basePrompt, edit))];
  const [base = [], ...candidates] = await pLimit(slotCount).map(prompts, (prompt) =>
    readDistributions(requests, prompt),
  );
  using server = await startDistributionServer(async (request) =>
    request.tools || flags.judge ? store.getCompletions(request) : answerAsLenientJudge(request),
  );
  const rows = [['Edit', 'Meant as', 'Largest shift', 'To a new outcome', 'Blocked', 'Undecided', 'Calls']];
  for (const [editIndex, edit] of edits.entries()) {
    const effects = base.map((completions, index) => measureEffect(completions, candidates[editIndex]?.[index] ?? []));
    repository.applyEdit(edit);
    const reports: Report[] = [];
    while (reports.length < runCount) reports.push(await checkWorkingTree(server.url));
    const getMean = (getValue: (report: Report) => number): number =>
      reports.reduce((sum, report) => sum + getValue(report), 0) / runCount;
    const shares = [
      Math.max(...effects.map(({ shift }) => shift)),
      Math.max(...effects.map(({ newProbability }) => newProbability)),
      getMean(({ verdict }) => Number(verdict === 'regression')),
      getMean(({ verdict }) => Number(verdict === 'undecided')),
    ];
    const row = [
      edit.name,
      edit.kind,
      ...shares.map(formatPercent),
      getMean(({ spent }) => spent.agentCalls).toFixed(),
    ];
    const titles = reports.flatMap(({ changes }) =>
      changes.filter(({ blocking }) => blocking).map(({ title }) => title),
    );
    console.error([...row, ...new Set([...titles, ...reports.flatMap(({ problems }) => problems)])].join(' | '));
    rows.push(row);
  }
  console.log(markdownTable(rows));
}

function printLiveRuns(): void {
  for (const edit of edits) {
    const samplingFlags = ['--base-url', flags['base-url'], '--cache-dir', join(outputDirectory, 'cache')];
    const { exitCode, stdout } = repository.checkEdit(edit, [
      ...samplingFlags,
      '--concurrency',
      flags.slots,
      ...flags.only.flatMap((id) => ['--only', id]),
    ]);
    console.log(`${edit.name} (${edit.kind}): exit code ${exitCode}\n${stdout}`);
  }
}

try {
  await (flags.live ? printLiveRuns() : printRepeatedRuns());
} finally {
  rmSync(repository.directory, { recursive: true });
}
