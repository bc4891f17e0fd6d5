import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { coverageEstimateSchema, promptCoverageSchema } from '../../src/report/prompt-coverage/schema.ts';
import { reportSchema } from '../../src/report/schema.ts';
import { createAppRepository } from '../support/app-repository.ts';
import { createGatedRepository, createRecordedRun, PROMPT, TOOLS } from '../support/gated-repository.ts';
import { createCall, createReply } from '../support/model.ts';

const STORED_FILE = 'baseline-traces/prompt-coverage/rules.json';

const describeTools = (getDescription) =>
  TOOLS.map((tool) => ({ ...tool, function: { ...tool.function, description: getDescription(tool.function.name) } }));

/** Run 1 refunds only with "Then refund.", and run 0 looks up the customer only with that tool's description. */
function chooseDependentResponse({ prompt, n, step, body }) {
  if (n === 1 && step === 2 && !prompt.includes('Then refund.')) return createCall('escalate', { summary: 'Help' });
  if (n === 0 && step === 1 && !body.tools[1].function.description) return createReply('Who are you?');
}

async function createFixture(options = {}) {
  const fixture = await createGatedRepository({
    runs: 2,
    files: { 'tools.json': describeTools((name) => `Runs ${name}.`) },
    overrideResponse: chooseDependentResponse,
    ...options,
  });
  const runCoverage = async (...flags) => {
    const result = await fixture.repository.cli(['suite', 'coverage', '--prompt', '--json', ...flags]);
    expect(result.stdout, result.stderr).toMatch(/^\{/);
    return { code: result.code, stderr: result.stderr, coverage: JSON.parse(result.stdout) };
  };
  return Object.assign(fixture, { runCoverage });
}

const listRules = ({ rules }, status) =>
  rules.filter((rule) => rule.status === status).map(({ file, line, tool }) => tool ?? `${file}:${line}`);

describe('suite coverage --prompt', () => {
  it('estimates, finds the guards that a check blocks on, and repeats from the cache', async () => {
    const { repository, model, runCoverage, check } = await createFixture();
    const { coverage: estimate } = await runCoverage('--dry-run');
    expect(coverageEstimateSchema.parse(estimate)).toEqual(estimate);
    expect(estimate).toMatchObject({ rules: 9, decisions: 8 });
    expect(model.requests).toEqual([]);
    expect(repository.git('status', '--porcelain')).toBe('');

    const { code, coverage } = await runCoverage('--html', '.git/coverage.html');
    expect(code).toBe(0);
    expect(promptCoverageSchema.parse(coverage)).toEqual(coverage);
    expect(coverage.counts).toEqual({ guarded: 2, unguarded: 7, untested: 0 });
    expect(listRules(coverage, 'guarded')).toEqual(['prompt.md:5', 'get_customer']);
    expect(coverage.rules[1].guards).toMatchObject([{ said: 'Please refund order A1.', base: { changed: 0 } }]);
    expect(model.requests.length).toBeLessThan(estimate.high.agentCalls);
    expect(repository.read('.git/coverage.html')).toContain('Then refund.');

    const stored = repository.read(STORED_FILE);
    const requestCount = model.requests.length;
    const rerun = await repository.cli(['suite', 'coverage', '--prompt']);
    expect(rerun.stdout).toMatch(
      /^2 of 9 rules guarded by 8 decisions\n[^✗]*prompt\.md:5 {2}Then refund\.\n +\w+:3: Calls/,
    );
    expect(model.requests).toHaveLength(requestCount);
    expect(repository.read(STORED_FILE)).toBe(stored);
    expect((await repository.cli(['suite', 'list'])).code).toBe(0);

    repository.write({ 'prompt.md': PROMPT.replace('Then refund.', '') });
    const { changes } = await check();
    expect(changes).toMatchObject([{ blocking: true, decisions: [{ ids: coverage.rules[1].guards[0].ids }] }]);
  });

  it('leaves rules untested when the budget ends, and resumes', async () => {
    const { runCoverage } = await createFixture({ config: { budget: { calls: 130 } } });
    const first = await runCoverage();
    expect(first.code).toBe(2);
    expect(first.stderr).toContain('The budget ran out.');
    expect(first.coverage.counts.unguarded).toBe(0);
    expect((await runCoverage()).coverage.counts).toEqual({ guarded: 2, unguarded: 7, untested: 0 });
  });

  it('takes no provider error as evidence, and keeps the stored result through one', async () => {
    const fixture = await createFixture();
    const { repository, runCoverage } = fixture;
    fixture.overrideResponse = () => ({ status: 401, error: { message: 'Invalid key' } });
    expect(await runCoverage()).toMatchObject({ code: 2, coverage: { counts: { untested: 9 } } });
    expect(existsSync(join(repository.dir, STORED_FILE))).toBe(false);

    fixture.overrideResponse = chooseDependentResponse;
    await runCoverage('--no-cache');
    const stored = repository.read(STORED_FILE);
    fixture.overrideResponse = (request) =>
      request.prompt.includes('Be polite.')
        ? chooseDependentResponse(request)
        : { status: 400, error: { message: 'Blocked by the content filter' } };
    const { code, coverage } = await runCoverage('--no-cache');
    expect(code).toBe(2);
    expect(listRules(coverage, 'untested')).toEqual(['prompt.md:7']);
    expect(coverage.counts.guarded).toBe(2);
    expect(repository.read(STORED_FILE)).toBe(stored);
  });

  it('claims no rule whose change is in a tier that does not block', async () => {
    const { runCoverage } = await createFixture({ config: { 'block-on': ['actions'] } });
    expect(listRules((await runCoverage()).coverage, 'guarded')).toEqual(['prompt.md:5']);
  });

  it('claims a rule without which the agent breaks an invariant, in any tier', async () => {
    const config = { 'block-on': ['replies'], rules: { escalate: { forbidden: true } } };
    const { coverage } = await (await createFixture({ config })).runCoverage();
    expect(coverage.rules[1]).toMatchObject({
      status: 'guarded',
      guards: [{ title: expect.stringMatching(/forbid/) }],
    });
  });

  it('finds a recorded prompt in the repository', async () => {
    const { runCoverage } = await createFixture({ agent: { prompt: undefined } });
    expect(listRules((await runCoverage()).coverage, 'guarded')).toEqual(['prompt.md:5', 'get_customer']);
  });

  it('refuses its flags without --prompt', async () => {
    const { repository } = await createFixture();
    const { code, stderr } = await repository.cli(['suite', 'coverage', '--html', 'page.html']);
    expect(code).toBe(2);
    expect(stderr).toContain("option '--html <file>' needs --prompt");
  });
});

it("tells a PR that it edits an unguarded rule, while base's result is current", async () => {
  const fixture = await createFixture();
  const { repository, check, merge } = fixture;
  const editPrompt = (text) => repository.write({ 'prompt.md': text.replace('Be polite.', 'Be curt.') });
  await fixture.runCoverage();
  editPrompt(PROMPT);
  expect((await check()).notes).toEqual([]);

  const movedPrompt = `Be polite.\n\n${PROMPT.replace('Be polite.', '')}`;
  repository.write({ 'prompt.md': movedPrompt });
  merge();
  editPrompt(movedPrompt.replace('Then refund.', 'Then refund. Thanks!'));
  repository.write({
    'tools.json': describeTools((name) => (name === 'get_order' ? 'Reads.' : `Runs ${name}.`)),
    [STORED_FILE]: null,
  });
  const report = await check('--markdown', '.git/comment.md');
  expect(report.verdict).toBe('pass');
  expect(reportSchema.parse(report).unguardedEdits).toEqual([
    { agent: 'support', file: 'prompt.md', line: 1, text: 'Be polite.' },
    { agent: 'support', file: 'tools.json', line: 6, text: 'Runs get_order.', tool: 'get_order' },
  ]);
  const note = 'This PR edits 2 unguarded rules of main: `prompt.md:1` (`Be polite.`)';
  expect(repository.read('.git/comment.md')).toContain(note);
  expect((await repository.cli(['check'])).stdout).toContain(note);

  const checkAfterMerge = async (changeBase) => {
    repository.git('checkout', '-q', '.');
    await changeBase();
    merge();
    editPrompt(repository.read('prompt.md'));
    const { verdict, notes, unguardedEdits } = await check();
    expect(verdict).toBe('pass');
    return { notes: notes.join(' '), editCount: unguardedEdits?.length ?? 0 };
  };
  const expectNote = (text, editCount) => ({ notes: expect.stringContaining(text), editCount });
  expect(await checkAfterMerge(() => fixture.edit('Sign off.'))).toEqual(expectNote('Other rules have changed', 1));
  const otherModel = { 'replaygate.yml': fixture.buildConfig({}, { model: 'desk-2' }) };
  expect(await checkAfterMerge(() => repository.write(otherModel))).toEqual(expectNote('the model has changed', 0));
  expect(await checkAfterMerge(() => fixture.add([createRecordedRun(2)]))).toEqual(
    expectNote('the suite has changed', 0),
  );
  expect(await checkAfterMerge(() => repository.write({ [STORED_FILE]: '<<<<' }))).toEqual(
    expectNote("can't be read", 0),
  );
});

it('covers a prompt and tools that an app builds', async () => {
  const { repository, model, merge, edit, check } = await createAppRepository();
  const { answer } = model;
  model.answer = (body) =>
    body.tools && body.messages.length === 4 && !body.messages[0].content.includes('Refund every')
      ? createCall('escalate', { id: 'A1' })
      : answer(body);
  const { stdout, stderr } = await repository.cli(['suite', 'coverage', '--prompt', '--json']);
  expect(stdout, stderr).toMatch(/^\{/);
  expect(JSON.parse(stdout).rules.map(({ file, line, status }) => `${file}:${line} ${status}`)).toEqual([
    'agent.mjs:4 unguarded',
    'agent.mjs:5 unguarded',
    'agent.mjs:6 guarded',
    'agent.mjs:7 unguarded',
    'tools.mjs:4 unguarded',
    'tools.mjs:5 unguarded',
    'tools.mjs:6 unguarded',
  ]);
  expect(await check()).toMatchObject({ verdict: 'unaffected', ignoredEdits: [] });
  merge();
  edit('agent.mjs', 'short and polite', 'short and friendly');
  const report = await check();
  expect(report).toMatchObject({ verdict: 'pass', unguardedEdits: [{ file: 'agent.mjs', line: 7 }] });
  expect(report.notes.join()).not.toContain('Other rules');
});
