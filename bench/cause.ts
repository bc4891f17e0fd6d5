import { once } from 'node:events';
import { mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { json } from 'node:stream/consumers';
import { parseArgs } from 'node:util';
import { markdownTable } from 'markdown-table';
import { runImport } from '../src/commands/import/run-import.ts';
import { openRunSource } from '../src/commands/import/run-source.ts';
import { runGate } from '../src/gate/run-gate.ts';
import { openRevision, overlayFiles } from '../src/git/file-source.ts';
import { runGit } from '../src/git/run-git.ts';
import { computeHash } from '../src/util/text.ts';
import { createSeededRandom, type Random } from '../src/verdict/simulated-cases.ts';
import { writeAirlineProject } from './airline-project.ts';
import { parseIntegerFlag } from './flags.ts';
import type { BenchmarkMessage } from './speed/agent.ts';

const { values: flags } = parseArgs({
  options: {
    airline: { type: 'string', default: join(import.meta.dirname, '../../shared/corpus/airline') },
    trials: { type: 'string', default: '100' },
    seed: { type: 'string', default: '1' },
  },
});
const trialCount = parseIntegerFlag('--trials', flags.trials, 1);
const seed = parseIntegerFlag('--seed', flags.seed);

const HUNK_COUNT = 12;
const HUNK_KINDS = ['insert', 'reword', 'delete'] as const;
const NOISE_RATES = [0, 0.05];

const airlineDirectory = resolve(flags.airline);
const readAirlineFile = (name: string): string => readFileSync(join(airlineDirectory, name), 'utf8');
const policy = readAirlineFile('policy.md');
const runs = readAirlineFile('healthy.jsonl')
  .trim()
  .split('\n')
  .filter((line) => line.includes('"name": "cancel_reservation"'))
  .sort((a, b) => a.length - b.length)
  .slice(0, 2);
const getHistoryKey = (history: BenchmarkMessage[]): string => `${history[1]?.content}/${history.length}`;
const recordedMessages = new Map(
  runs.flatMap((line) => {
    const { messages } = JSON.parse(line) as { messages: BenchmarkMessage[] };
    return messages.map((message, index) => [getHistoryKey(messages.slice(0, index)), message] as const);
  }),
);

/**
 * Returns a policy in which HUNK_COUNT rules are reworded, deleted or followed by a new rule. One of these hunks is the
 * cause of the regression: `line`, `isDeleted` and `isAppliedIn` describe it.
 */
function createPolicyEdit(random: Random) {
  const lines = policy.split('\n');
  const ruleIndexes = lines.flatMap((line, index) =>
    /^ *- /.test(line) && lines.indexOf(line) === lines.lastIndexOf(line) ? index : [],
  );
  const editedIndexes = ruleIndexes
    .map((index) => ({ index, sortKey: random() }))
    .sort((a, b) => a.sortKey - b.sortKey)
    .slice(0, HUNK_COUNT)
    .map(({ index }) => index);
  const editedLines: string[] = [];
  let causingHunk = { line: 0, isDeleted: false, isAppliedIn: (_prompt: string) => false };
  for (const [index, rule] of lines.entries()) {
    const kind = editedIndexes.includes(index) ? HUNK_KINDS[Math.floor(random() * HUNK_KINDS.length)] : undefined;
    const addedText = `See note ${index} of the handbook.`;
    if (kind === undefined || kind === 'insert') editedLines.push(rule);
    const line = editedLines.length + 1;
    if (kind === 'insert') editedLines.push(`- ${addedText}`);
    if (kind === 'reword') editedLines.push(`${rule} ${addedText}`);
    if (index === editedIndexes[0])
      causingHunk = {
        line: kind === 'delete' ? index + 1 : line,
        isDeleted: kind === 'delete',
        isAppliedIn: (prompt) => (kind === 'delete' ? !prompt.includes(rule) : prompt.includes(addedText)),
      };
  }
  return { ...causingHunk, text: editedLines.join('\n') };
}

/** The state of the current trial, which the scripted model reads. */
let trial = {
  name: '',
  noiseRate: 0,
  edit: createPolicyEdit(createSeededRandom(0)),
  requestCounts: new Map<string, number>(),
  experimentCallCount: 0,
};

const HAND_OFF_MESSAGE: BenchmarkMessage = {
  role: 'assistant',
  content: null,
  tool_calls: [
    { id: 'c', type: 'function', function: { name: 'transfer_to_human_agents', arguments: '{"summary":"Help"}' } },
  ],
};

/**
 * Returns the recorded decision, but a hand-off instead of a cancellation if the prompt contains the causing hunk.
 * Noise inverts that choice for any decision.
 */
function chooseDecision(messages: BenchmarkMessage[]): BenchmarkMessage | undefined {
  const prompt = messages[0]?.content ?? '';
  if (![policy, trial.edit.text].some((arm) => arm.trim() === prompt.trim())) trial.experimentCallCount++;
  // The noise depends on the request and its repeat count, not on the order in which requests arrive.
  const request = computeHash(prompt, getHistoryKey(messages));
  const repeatCount = trial.requestCounts.get(request) ?? 0;
  trial.requestCounts.set(request, repeatCount + 1);
  const isInverted =
    Number.parseInt(computeHash(trial.name, request, String(repeatCount)).slice(0, 8), 16) / 2 ** 32 < trial.noiseRate;
  const message = recordedMessages.get(getHistoryKey(messages));
  const isBroken = message?.tool_calls?.[0]?.function.name === 'cancel_reservation' && trial.edit.isAppliedIn(prompt);
  return isBroken === isInverted ? message : HAND_OFF_MESSAGE;
}

const server = createServer(async (request, response) => {
  const { model, messages } = (await json(request)) as { model: string; messages: BenchmarkMessage[] };
  const choices = [{ index: 0, message: chooseDecision(messages), finish_reason: 'stop' }];
  response.writeHead(200, { 'content-type': 'application/json' });
  response.end(JSON.stringify({ id: 'c', model, choices, usage: { prompt_tokens: 1, completion_tokens: 1 } }));
});
await once(server.listen(0, '127.0.0.1'), 'listening');

const root = realpathSync(mkdtempSync(join(tmpdir(), 'replaygate-cause-')));
try {
  writeAirlineProject(root, airlineDirectory, server);
  writeFileSync(join(root, 'runs.jsonl'), runs.join('\n'));
  process.chdir(root);
  runGit(root, ['init', '-q']);
  await runImport(await openRunSource(['runs.jsonl'], {}), {});
  runGit(root, ['add', '-A']);
  runGit(root, ['-c', 'user.name=bench', '-c', 'user.email=bench@example.com', 'commit', '-q', '-m', 'base']);
  const base = openRevision(root, runGit(root, ['rev-parse', 'HEAD']));

  const rows = [
    ['Noise', 'Blocked', 'Causing line named', 'Of those, weak', 'Another line', 'Calls for the cause', 'At most'],
  ];
  for (const noiseRate of NOISE_RATES) {
    const sums = { blockedCount: 0, namedCount: 0, weakCount: 0, wrongCount: 0, callCount: 0, maxCallCount: 0 };
    for (let index = 0; index < trialCount; index++) {
      const edit = createPolicyEdit(createSeededRandom(seed * 1_000_000 + index));
      trial = { name: `${seed}/${index}`, noiseRate, edit, requestCounts: new Map(), experimentCallCount: 0 };
      const candidate = overlayFiles(base, new Map([['policy.md', edit.text]]));
      const { report } = await runGate({ env: {}, config: 'replaygate.yml', base, baseName: 'main', candidate });
      const cause = report.changes.find(
        ({ title, blocking }) => blocking && title.includes('cancel_reservation'),
      )?.cause;
      const isNamed =
        cause !== undefined &&
        !cause.together &&
        !!cause.deleted === edit.isDeleted &&
        (cause.deleted ?? cause).line === edit.line;
      sums.blockedCount += Number(report.verdict === 'regression');
      sums.namedCount += Number(isNamed);
      sums.weakCount += Number(isNamed && cause.weak === true);
      sums.wrongCount += Number(cause !== undefined && !isNamed);
      sums.callCount += trial.experimentCallCount;
      sums.maxCallCount = Math.max(sums.maxCallCount, trial.experimentCallCount);
    }
    const { blockedCount, namedCount, weakCount, wrongCount, callCount, maxCallCount } = sums;
    rows.push(
      [
        `${noiseRate * 100}%`,
        blockedCount,
        namedCount,
        weakCount,
        wrongCount,
        (callCount / trialCount).toFixed(1),
        maxCallCount,
      ].map(String),
    );
  }
  console.log(
    `\nA scripted model, ${HUNK_COUNT} hunks in the airline policy, ${trialCount} trials a row, seed ${seed}.\n`,
  );
  console.log(markdownTable(rows, { alignDelimiters: false }));
} finally {
  server.closeAllConnections();
  server.close();
  process.chdir(tmpdir());
  rmSync(root, { recursive: true, force: true });
}
