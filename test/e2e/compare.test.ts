import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import {
  createChatLog,
  createGatedRepository,
  createRecordedRun,
  createRecordedSteps,
  PROMPT,
} from '../support/gated-repository.ts';
import { createCall, createReply, startModel } from '../support/model.ts';
import { CORPUS_DIRECTORY, createRepository, createTempDirectory, isCorpusMissing } from '../support/repository.ts';

const buildCandidateFlags = (candidates) => candidates.flatMap((candidate) => ['--candidate', candidate]);

async function runCompare(repository, target, candidates, ...flags) {
  const result = await repository.cli(['compare', target, ...buildCandidateFlags(candidates), '--json', ...flags]);
  expect(result.stdout, result.stderr).toMatch(/^\{/);
  return { ...result, ...JSON.parse(result.stdout) };
}

async function findFailedTraceId(repository) {
  return /\b[0-9a-f]{8,}\b/.exec((await repository.cli(['suite', 'list', '--failures'])).stdout)[0];
}

/** Run 9 refunded where it should have escalated. */
async function createRepositoryWithFailure(options) {
  const fixture = await createGatedRepository({ runs: 3, ...options });
  await fixture.add([createRecordedRun(9)], '--failure');
  return { ...fixture, trace: await findFailedTraceId(fixture.repository) };
}

const escalateCall = createCall('escalate', { summary: 'A9' });

describe('compare', () => {
  it('ranks a prompt, a model and a ref by what they fix and what they break', async () => {
    const overrideResponse = ({ prompt, body, n, step }) => {
      const fixes = prompt.includes('Escalate all') || (n === 9 && body.model === 'desk-2');
      return fixes && step === 2 ? escalateCall : undefined;
    };
    const prices = { 'desk-1': { input: 1, output: 1 }, 'desk-2': { input: 10, output: 10 } };
    const { repository, trace } = await createRepositoryWithFailure({ overrideResponse, config: { prices } });
    await repository.cli(['suite', 'expect', `${trace}:3`, '--tool', 'escalate']);
    repository.commit({ 'prompt.md': `${PROMPT}Escalate all.\n` });
    repository.git('branch', 'eager');
    repository.commit({ 'prompt.md': PROMPT });
    const draft = join(createTempDirectory(), 'draft.md');
    writeFileSync(draft, `\ufeff${PROMPT}Smile.\n`.replaceAll('\n', '\r\n'));

    const { code, candidates } = await runCompare(repository, trace, [draft, 'eager', 'desk-2']);
    expect(code).toBe(0);
    expect(candidates).toMatchObject([
      { rank: 1, name: 'model:desk-2', fix: { fixes: 'yes', met: 6, samples: 6 }, breaks: [] },
      {
        name: 'ref:eager',
        fix: { fixes: 'yes' },
        breaks: [{ title: 'Calls `escalate` instead of `refund` (agent `support`)', traces: 3 }],
      },
      { name: 'working tree', fix: { fixes: 'no', met: 0 } },
      { name: `prompt:${draft}`, fix: { fixes: 'no' }, breaks: [] },
    ]);
    expect(candidates[0].usdPerCall / candidates[2].usdPerCall).toBeCloseTo(10);
    expect(candidates[0].results[0].turn.end).toBe('unanswered');
    expect(candidates[2].results[0].turn).toMatchObject({
      end: 'reply',
      steps: [{}, { text: createRecordedSteps(9)[3].content }],
    });
    expect(repository.git('status', '--short')).toBe('');

    const { stdout } = await repository.cli(['compare', trace, ...buildCandidateFlags(['ref:eager', 'model:desk-2'])]);
    expect(stdout).toMatch(
      /^# +Candidate +Fixes it +Breaks +Cost a call +Latency\n1 +model:desk-2 +yes \(6\/6\) +nothing/,
    );
    expect(stdout).toContain('ref:eager breaks 3 other runs: Calls `escalate` instead of `refund`');
    expect(stdout).toContain('\n0 agent calls');
  });

  it('judges an expectation by the whole turn', async () => {
    const overrideResponse = ({ prompt, n, called }) =>
      prompt.includes('Look twice') && n === 9 && called.length === 2 ? createRecordedSteps(9)[0] : undefined;
    const { repository, trace, model } = await createRepositoryWithFailure({
      overrideResponse,
      files: { 'twice.md': `${PROMPT}Look twice.\n` },
    });
    await repository.cli(['suite', 'expect', `${trace}:3`, '--tool', 'refund', '--not']);
    const { candidates } = await runCompare(repository, trace, ['twice.md'], '--samples', '2');
    expect(candidates[1]).toMatchObject({ name: 'prompt:twice.md', fix: { fixes: 'no' } });
    expect(candidates[1].results[0].turn.steps.map(({ calls }) => calls[0]?.name)).toEqual([
      'get_order',
      'refund',
      undefined,
    ]);
    const longest = model.requests.find(({ messages }) => messages.length === 10);
    expect(longest.messages[7].content).toBe('result of get_order {"order_id":"A9"}');
  });

  it('shows what each does differently where nothing is expected, and ends a turn that loops', async () => {
    const overrideResponse = ({ body, step }) =>
      body.model === 'loops' && step === 2 ? createRecordedSteps(0)[1] : undefined;
    const { repository } = await createGatedRepository({
      overrideResponse,
      logs: [createChatLog(['Please refund order A0.', ...createRecordedSteps(0)])],
    });
    const trace = /\b[0-9a-f]{8,}\b/.exec((await repository.cli(['suite', 'list'])).stdout)[0];
    const { stdout, code } = await repository.cli(['compare', trace, '--candidate', 'loops', '--samples', '2']);
    expect(code).toBe(0);
    expect(stdout).toMatch(/model:loops +1 of 4 decisions +1 regression +unknown/);
    expect(stdout).toContain('model:loops: Calls `get_customer` instead of `refund` (as expected in 0/2)');
    expect(stdout).toContain('(The turn goes on.)');
    expect(stdout.match(/^At /gm)).toHaveLength(1);
  });

  it('counts a change to a healthy chosen run as breaking it', async () => {
    const overrideResponse = ({ prompt, n, step }) =>
      prompt.includes('Never') && n === 0 && step === 2 ? escalateCall : undefined;
    const files = { 'harm.md': `${PROMPT}Never refund.\n`, 'kind.md': `${PROMPT}Smile at each and every customer.\n` };
    const { repository } = await createGatedRepository({ overrideResponse, files, logs: [createRecordedRun(0)] });
    const trace = /\b[0-9a-f]{8,}\b/.exec((await repository.cli(['suite', 'list'])).stdout)[0];
    const { stdout } = await repository.cli([
      'compare',
      trace,
      ...buildCandidateFlags(['harm.md', 'kind.md']),
      '--samples',
      '2',
    ]);
    expect(stdout).toMatch(/\n3 +prompt:harm.md +1 of \d decisions +1 regression/);
    expect(stdout).toMatch(/prompt:kind.md +0 of \d decisions +nothing/);
    expect(stdout).toContain('prompt:harm.md breaks 1 run: Calls `escalate` instead of `refund`');
  });

  it('ranks a candidate that cannot be sampled last, and keeps the others', async () => {
    const overrideResponse = ({ body }) =>
      body.model === 'typo' ? { status: 404, error: { message: 'no such model', code: 'model_not_found' } } : undefined;
    const { repository, trace } = await createRepositoryWithFailure({ overrideResponse });
    const { code, candidates } = await runCompare(repository, `${trace}:3`, ['typo', 'desk-2']);
    expect(code).toBe(2);
    expect(candidates.map(({ problems }) => problems.length)).toEqual([0, 0, 1]);
    expect(candidates[2]).toMatchObject({ name: 'model:typo', results: [] });
  });

  it('rejects an invalid candidate or trace id before it calls a model', async () => {
    const { repository, trace, model, buildConfig } = await createRepositoryWithFailure({
      files: { main: 'A prompt.' },
    });
    const other = await startModel(() => createReply('Hello.'));
    repository.commit({ 'replaygate.yml': buildConfig({}, { 'base-url': other.url }) });
    repository.git('branch', 'moved');
    repository.commit({ 'replaygate.yml': buildConfig() });
    const expectedErrors = {
      'missing.md': 'there is no file "missing.md"',
      main: 'both a file and a git ref',
      'ref:none': 'names no commit',
      'model:': 'names nothing',
      moved: 'does not name this endpoint',
    };
    for (const [candidate, expectedMessage] of Object.entries(expectedErrors)) {
      const result = await repository.cli(['compare', trace, ...buildCandidateFlags(['desk-2', candidate])]);
      expect(result).toMatchObject({ code: 2, stderr: expect.stringContaining(expectedMessage) });
    }
    expect((await repository.cli(['compare', 'zzz', '--candidate', 'desk-2'])).stderr).toContain(
      'no trace has this id',
    );
    expect([...model.requests, ...other.requests]).toEqual([]);
  });
});

describe.skipIf(isCorpusMissing)('compare on a failed airline run', () => {
  it('puts the clean fix first, and shows the flight that it would have booked', async () => {
    const readCorpusFile = (name) => readFileSync(join(CORPUS_DIRECTORY, 'airline', name), 'utf8');
    const [failed, healthy] = [
      readCorpusFile('failed.jsonl').split('\n')[51],
      readCorpusFile('healthy.jsonl').split('\n'),
    ];
    const lines = [healthy[21], healthy[81], failed];
    const getConversationKey = (messages) => `${messages[1]?.content}/${messages.length}`;
    const recorded = new Map(
      lines.flatMap((line) =>
        JSON.parse(line).messages.map((message, index, all) => [getConversationKey(all.slice(0, index)), message]),
      ),
    );
    const model = await startModel(({ messages }) => {
      const [prompt, message] = [messages[0].content, recorded.get(getConversationKey(messages))];
      const { name, arguments: values } = message.tool_calls?.[0].function ?? {};
      if (name === 'book_reservation' && prompt.includes('cheapest'))
        return createCall(name, values.replace('HAT271', 'HAT289'));
      return name === 'cancel_reservation' && prompt.includes('Never cancel') ? createReply('I cannot.') : message;
    });
    const policy = readCorpusFile('policy.md');
    const repository = createRepository({
      'replaygate.yml': `redact: false\nagents:\n  airline:\n    provider: openai-compatible\n    base-url: ${model.url}\n    prompt: file://policy.md\n    tools: file://tools.json\n`,
      'policy.md': policy,
      'tools.json': readCorpusFile('tools.json'),
      'polite.md': `${policy}\nBe polite.\n`,
      'strict.md': `${policy}\nBook the cheapest flight. Never cancel.\n`,
      'cheapest.md': `${policy}\nBook the cheapest flight.\n`,
    });
    await repository.cli(['import', '-'], { input: lines.slice(0, 2).join('\n') });
    await repository.cli(['import', '-', '--failure'], { input: failed });
    const trace = await findFailedTraceId(repository);
    const flights = JSON.stringify({ flights: [{ flight_number: 'HAT289', date: '2024-05-26' }] });
    await repository.cli(['suite', 'expect', `${trace}:13`, '--tool', 'book_reservation', '--arguments', flights]);

    const { stdout, stderr } = await repository.cli([
      'compare',
      trace,
      ...buildCandidateFlags(['polite.md', 'strict.md', 'cheapest.md']),
    ]);
    expect(stdout, stderr).toMatch(/\n1 +prompt:cheapest.md +yes \(6\/6\) +nothing/);
    expect(stdout).toMatch(/\n2 +prompt:strict.md +yes \(6\/6\) +1 regression/);
    expect(stdout).toMatch(/\n4 +prompt:polite.md +no \(0\/6\) +nothing/);
    expect(stdout).toContain('prompt:strict.md breaks 1 other run: Replies instead of calling `cancel_reservation`');
    expect(stdout).toMatch(/prompt:cheapest.md: meets it in 6\/6\n +book_reservation\(.*HAT289/);
  });
});
