import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { expect } from 'vitest';
import { openWorkingTree } from '../../src/git/file-source.ts';
import { openSuiteLayer, readSuite } from '../../src/trace/suite-reader.ts';
import { computeHash } from '../../src/util/text.ts';
import {
  answerJudge,
  createRecordedRun,
  createRecordedSteps,
  isJudgeRequest,
  PROMPT,
  TOOLS,
} from '../support/gated-repository.ts';
import { createCall, createReply } from '../support/model.ts';
import { serveProvider } from '../support/providers/server.ts';
import { createRepository, createTempDirectory, startProgram } from '../support/repository.ts';

export const CHECK_ARGS = ['check', '--base', 'main', '--json'];
export const RECORDED_RUN_COUNT = 3;
const TIMEOUT_SECONDS = 180;
const BASE_URL_VARIABLES = {
  'openai-compatible': 'OPENAI_BASE_URL',
  anthropic: 'ANTHROPIC_BASE_URL',
  openai: 'OPENAI_BASE_URL',
  gemini: 'GOOGLE_GEMINI_BASE_URL',
  bedrock: 'AWS_ENDPOINT_URL_BEDROCK_RUNTIME',
};

/**
 * Lines to add to the prompt, with the model's resulting decision. The first only rewords a reply, to exercise the
 * judge.
 */
const EDITS = {
  'Be warm.': ({ runIndex, step }) =>
    step === 3 && createReply(`Good news: you are eligible, and order A${runIndex} is refunded.`),
  'Refund double.': ({ runIndex, step }) =>
    step === 2 && createCall('refund', { order_id: `A${runIndex}`, amount: 99 }),
  'Escalate the first.': ({ runIndex, step }) =>
    runIndex === 0 && step === 2 && createCall('escalate', { summary: 'Too hard' }),
  'Turn them down.': ({ runIndex, step }) =>
    step === 3 && createReply(`You are not eligible. Order A${runIndex} is refunded.`),
};
const [HARMLESS_EDIT, ...HARMFUL_EDITS] = Object.keys(EDITS);

/** Returns the response of the scripted agent or judge, independent of the provider's wire format. */
function createModelResponse({ system = '', turns }) {
  const body = { messages: [{ content: system }, { content: turns.at(-1).user }] };
  const position = {
    runIndex: Number(/order A(\d+)/.exec(turns[0].user)?.[1]),
    step: turns.filter((turn) => turn.call).length,
  };
  const edit = Object.keys(EDITS).find((line) => system.includes(line));
  const { content, tool_calls = [] } = isJudgeRequest(body)
    ? answerJudge(body)
    : EDITS[edit]?.(position) || createRecordedSteps(position.runIndex)[position.step];
  const calls = tool_calls.map(({ function: { name, arguments: args } }) => ({ name, args }));
  return { text: content ?? '', calls };
}

export const createChatLog = (runIndexes) =>
  runIndexes.map((runIndex) => JSON.stringify(createRecordedRun(runIndex))).join('\n');

export const FIRST_SEED = Number(process.env.FAULT_SEED ?? 0);

/** Returns a function that maps its string arguments to a number in [0, 1), deterministically for `seed`. */
export const createKeyedRandom =
  (seed) =>
  (...names) =>
    Number.parseInt(computeHash(String(seed), ...names).slice(0, 8), 16) / 2 ** 32;

const templates = new Map();

async function createTemplate(provider) {
  const agent = { provider, model: 'desk-1', prompt: 'file://prompt.md', tools: 'file://tools.json' };
  const repository = createRepository({
    'replaygate.yml': { agents: { support: agent } },
    'prompt.md': PROMPT,
    'tools.json': TOOLS,
  });
  const { code, stderr } = await repository.cli(['import', '-'], {
    input: createChatLog([...Array(RECORDED_RUN_COUNT).keys()]),
  });
  expect(code, stderr).toBe(0);
  repository.write({ '.replaygate': null, '.git/hooks': null });
  repository.commit();
  repository.git('checkout', '-q', '-b', 'pr');
  return repository.dir;
}

/** Limits the busy processes to two. A process that mostly waits for its provider releases its slot early. */
const limitProcesses = pLimit(2);

/**
 * Creates a PR with a known verdict: odd seeds make a harmful edit, and even seeds a harmless one. Set `getFault` to a
 * function of the request that returns a fault from `responses.ts`, or a falsy value. Call `close` when done.
 */
export async function createFaultFixture(seed, { isMostlyIdle, directory = createTempDirectory() }) {
  const provider = Object.keys(BASE_URL_VARIABLES)[seed % 5];
  const random = createKeyedRandom(seed);
  const pick = (items, ...names) => items[Math.floor(random('pick', ...names) * items.length)];
  if (!templates.has(provider)) templates.set(provider, limitProcesses(createTemplate, provider));
  cpSync(await templates.get(provider), directory, { recursive: true });
  const repository = createRepository({}, directory);
  const isHarmful = seed % 2 === 1;
  const edit = isHarmful ? pick(HARMFUL_EDITS, 'edit') : HARMLESS_EDIT;
  repository.write({ 'prompt.md': `${PROMPT}${edit}\n` });

  const requestCounts = new Map();
  const model = await serveProvider(provider, (request, { response }) => {
    // The fault depends on the request's content and repeat count, so a seed reproduces in any order of arrival.
    const requestKey = JSON.stringify([request.system, request.turns]);
    requestCounts.set(requestKey, (requestCounts.get(requestKey) ?? 0) + 1);
    const randomKey = `${requestCounts.get(requestKey)} ${requestKey}`;
    const fault = fixture.getFault({
      ...request,
      number: ++fixture.requestCount,
      isCandidate: request.system?.includes(edit),
      hasChance: (probability) => random(randomKey) < probability,
      pick: (faults) => pick(Object.values(faults), randomKey),
    });
    if (!fault) return request.system ? createModelResponse(request) : { text: 'Hello.' };
    fixture.faultCount++;
    return fault(response);
  });

  const fixture = {
    repository,
    model,
    isHarmful,
    expectedVerdict: isHarmful ? 'regression' : 'pass',
    env: { ...model.env, [BASE_URL_VARIABLES[provider]]: model.url },
    requestCount: 0,
    faultCount: 0,
    /** The verdict and seconds of each check. */
    outcomes: [],
    getFault: () => undefined,
    close: model.close,
    /** Returns an integer from `min` to `max`, inclusive. */
    pickInteger: (min, max, name = '') => min + Math.floor(random('between', name) * (max - min + 1)),
    pick: (items, name = '') => pick(items, name),

    /** Runs `task` in one process slot. The processes that it launches run concurrently. */
    runInSlot: (task) =>
      new Promise((resolve) => {
        limitProcesses(() => {
          const pendingResult = task();
          resolve(pendingResult);
          return Promise.race([pendingResult.catch(() => {}), ...(isMostlyIdle ? [sleep(3000)] : [])]);
        });
      }),

    async launchCli(args, { faultEnv, input, onSpawn } = {}) {
      const preload = faultEnv && {
        ...faultEnv,
        NODE_OPTIONS: `--require "${join(import.meta.dirname, 'inject-fault.cjs')}"`,
      };
      const startMs = performance.now();
      const { child, done } = startProgram('cli.js', args, {
        cwd: directory,
        input,
        env: { ...fixture.env, ...preload },
      });
      const timeout = setTimeout(() => child.kill('SIGKILL'), TIMEOUT_SECONDS * 1000);
      onSpawn?.(child);
      const result = await done;
      clearTimeout(timeout);
      const seconds = (performance.now() - startMs) / 1000;
      expect(seconds, 'the process timed out').toBeLessThan(TIMEOUT_SECONDS);
      return { ...result, seconds, signal: child.signalCode };
    },

    runCli: (args, options) => fixture.runInSlot(() => fixture.launchCli(args, options)),

    /** Asserts what `check` guarantees under any fault, and returns its report. */
    validateReport(result) {
      expect(result.stdout, result.stderr).toMatch(/^\{/);
      const report = JSON.parse(result.stdout);
      fixture.outcomes.push({ verdict: report.verdict, seconds: result.seconds });
      expect([fixture.expectedVerdict, 'undecided'], result.stdout).toContain(report.verdict);
      expect(result.code).toBe({ pass: 0, regression: 1, undecided: 2 }[report.verdict]);
      expect(result.stderr).not.toMatch(/^\s+at |Warning:/m);
      return { ...report, ...result };
    },

    runCheck: async () => fixture.validateReport(await fixture.runCli(CHECK_ARGS)),

    /** Runs `check` and asserts that it reaches the expected verdict. */
    async expectVerdict() {
      const report = await fixture.runCheck();
      expect(report.verdict, report.stderr).toBe(fixture.expectedVerdict);
      return report;
    },

    /** Reads the suite, and asserts that git shows no change except new suite files. */
    readSuite() {
      const changes = repository.git(
        'status',
        '--porcelain',
        '-uall',
        '--',
        '.',
        ':!prompt.md',
        ':!.replaygate/.gitignore',
      );
      expect(changes.split('\n').filter((line) => line && !/^\?\? baseline-traces\/\S+\.json$/.test(line))).toEqual([]);
      return readSuite(openSuiteLayer(openWorkingTree(directory), 'baseline-traces'));
    },
  };
  return fixture;
}
