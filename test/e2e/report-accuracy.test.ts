import { describe, expect, it } from 'vitest';
import { deserializeView } from '../../src/report/html/serialize-view.ts';
import { renderJunit } from '../../src/report/junit.ts';
import { renderMarkdown } from '../../src/report/markdown.ts';
import { formatAdvice, formatCliAcceptHint, formatHeadline } from '../../src/report/messages.ts';
import { renderTerminal } from '../../src/report/terminal.ts';
import { createChange, createReport } from '../browser/reports.ts';
import { createChatLog, createGatedRepository, createRecordedRun, PROMPT } from '../support/gated-repository.ts';
import { createCall, createReply } from '../support/model.ts';

/** Runs `check`, and returns its report in every rendering. */
async function renderCheck(fixture, ...flags) {
  const json = await fixture.check('--html', '.git/report.html', ...flags);
  const view = deserializeView(/id="view">([^<]*)/.exec(fixture.repository.read('.git/report.html'))[1]);
  const decisions = view.traces.flatMap((trace) => trace.conversations.flat()).flatMap((turn) => turn.decision ?? []);
  const outcomeCounts = {};
  for (const { outcome } of decisions) outcomeCounts[outcome] = (outcomeCounts[outcome] ?? 0) + 1;
  const [markdown, terminal, junit] = [renderMarkdown(json), renderTerminal(json, false), renderJunit(json)];
  return { json, view, decisions, outcomeCounts, markdown, terminal, junit };
}

/** Merges run 7 as a failure with an expectation at its refund, and returns that decision's id. */
async function addFailure(fixture, ...expectationFlags) {
  await fixture.add([createRecordedRun(7)], '--failure');
  const { traces } = JSON.parse((await fixture.repository.cli(['suite', 'list', '--json'])).stdout);
  const id = `${traces.find((trace) => JSON.stringify(trace).includes('order A7')).id}:3`;
  expect((await fixture.repository.cli(['suite', 'expect', id, ...expectationFlags])).code).toBe(0);
  fixture.merge();
  return id;
}

describe('with `judge: false`', () => {
  const config = { judge: false };
  const contradict = ({ prompt, step, n: runIndex }) =>
    prompt.includes('Deny') && step === 3 && runIndex < 2 ? createReply('You are not eligible.') : undefined;

  it('an opposite reply is not compared and not protected, in every rendering', async () => {
    const fixture = await createGatedRepository({ runs: 3, config, overrideResponse: contradict });
    fixture.edit('Deny.');
    const { json, view, outcomeCounts, markdown, terminal, junit } = await renderCheck(fixture);
    expect(json).toMatchObject({ code: 0, counts: { affected: 12, unchanged: 10, uncompared: 2, protected: 10 } });
    expect(outcomeCounts).toEqual({ unchanged: 10, uncompared: 2 });
    for (const text of [markdown, terminal, junit, view.headline]) expect(text).toContain('2 more not compared');
    for (const text of [markdown, terminal, view.advice]) expect(text).not.toMatch(/decides as it does|Nothing to do/);
    expect(junit).toContain('skipped="1"');
  });

  it('a free-text argument is not compared, and `min-protected` names the judge as the remedy', async () => {
    const logs = [
      createChatLog(['Help with order A0.', createCall('escalate', { summary: 'The user wants a refund.' })]),
    ];
    const overrideResponse = () => createCall('escalate', { summary: 'The user wants no refund.' });
    const fixture = await createGatedRepository({ logs, config, overrideResponse });
    fixture.edit('Deny.');
    expect(await fixture.check()).toMatchObject({
      code: 2,
      counts: { unchanged: 0, uncompared: 1, protected: 0 },
      problems: [expect.stringContaining('Name a judge')],
    });
    expect((await fixture.check('--judge', 'desk-1')).counts.uncompared).toBe(0);
  });

  it('`calibrate` and `compare` say what was not compared', async () => {
    const fixture = await createGatedRepository({
      runs: 3,
      config,
      overrideResponse: contradict,
      files: { 'deny.md': `${PROMPT}Deny.\n` },
    });
    const [{ id }] = JSON.parse((await fixture.repository.cli(['suite', 'list', '--json'])).stdout).traces;
    const comparison = await fixture.repository.cli(['compare', id, '--candidate', 'deny.md', '--samples', '1']);
    expect(comparison.stdout).toContain('nothing (2 not compared)');
    fixture.edit('Deny.');
    fixture.merge();
    const calibration = await fixture.repository.cli(['calibrate', '--samples', '2', '--json']);
    expect(JSON.parse(calibration.stdout).measured.counts).toMatchObject({ protected: 10, uncompared: 2 });
  });
});

describe('sample counts', () => {
  it('tell differing from the expected decision apart from making the new one', async () => {
    const overrideResponse = ({ prompt, step }) =>
      step === 2
        ? prompt.includes('Ask')
          ? createReply('Shall I?')
          : createCall('escalate', { summary: 's' })
        : undefined;
    const fixture = await createGatedRepository({ runs: 1, overrideResponse });
    fixture.edit('Ask.');
    const { json, decisions, markdown, terminal, junit } = await renderCheck(fixture);
    const { draws } = json.changes[0].base;
    const base = { changed: draws, novel: 0, draws };
    expect(draws).toBeGreaterThan(0);
    expect(json.changes[0]).toMatchObject({ base, candidate: { changed: draws, novel: draws }, decisions: [{ base }] });
    expect(decisions.find(({ memberships }) => memberships).memberships[0].samples.base).toEqual(base);
    const [all, none] = [`${draws}/${draws}`, `0/${draws}`];
    expect(markdown).toContain(`| ${all} | ${all} | ${none} | ${all} |`);
    for (const text of [terminal, junit])
      expect(text).toContain(
        `samples that differ: main ${all}, this PR ${all}; that make the new decision: main ${none}, this PR ${all}`,
      );
  });

  it('are empty for a retired base', async () => {
    const retired = { status: 404, error: { code: 'model_not_found', message: 'The model does not exist' } };
    const overrideResponse = ({ body, step }) =>
      body.model === 'desk-1' ? retired : step === 2 ? createReply('Shall I?') : undefined;
    const fixture = await createGatedRepository({ runs: 1, overrideResponse });
    fixture.repository.write({ 'replaygate.yml': fixture.buildConfig({}, { model: 'desk-2' }) });
    expect(await fixture.check()).toMatchObject({
      noControl: true,
      changes: [{ decisions: [{ base: { draws: 0 } }] }],
    });
  });
});

describe('a deleted line that causes a change', () => {
  const rules = [
    'Greet the user.',
    'Use short words.',
    'Refund without asking.',
    'Never mention a competitor by name.',
  ];
  const prompt = `${PROMPT}${rules.join('\n')}\nSay goodbye.\n`;

  it.each([
    ['among four deleted lines', ''],
    ['beside a reworded line', `${rules[0]}\n${rules[1]}\nNever mention any competitor by name.\n`],
    ['beside an unrelated new line', `${rules[0]}\n${rules[1]}\nSmile often.\n${rules[3]}\n`],
  ])('is named and marked %s', async (_, remaining) => {
    const logs = [createChatLog(['Refund order A0.', createCall('get_order', { order_id: 'A0' })], prompt)];
    const overrideResponse = (request) => (request.prompt.includes(rules[2]) ? undefined : createReply('Shall I?'));
    const fixture = await createGatedRepository({ logs, overrideResponse, files: { 'prompt.md': prompt } });
    fixture.repository.write({ 'prompt.md': `${PROMPT}${remaining}Say goodbye.\n` });
    const { json, view, markdown, terminal, junit } = await renderCheck(fixture);
    expect(json.changes[0].cause.deleted).toEqual({ file: 'prompt.md', line: 10, text: rules[2] });
    expect(view.edits[0].lines.filter(({ causes }) => causes)).toMatchObject([{ kind: 'removed', text: rules[2] }]);
    for (const text of [markdown, terminal, junit, view.advice])
      expect(text).toContain('`prompt.md:10` (deleted line)');
  });
});

it("a shard's report shows what it screened, and what it left to other shards", async () => {
  const fixture = await createGatedRepository({ runs: 3 });
  fixture.edit('Smile.');
  const { json, view, outcomeCounts, markdown, terminal } = await renderCheck(fixture, '--shard', '2/3');
  expect(json).toMatchObject({ counts: { affected: 12 }, shard: { screened: 4 } });
  expect(outcomeCounts).toEqual({ screened: 4, deferred: 8 });
  for (const text of [markdown, terminal, view.totals[0]])
    expect(text).toContain('4 of 12 affected decisions screened in this shard');
});

it('`--only` gives no verdict on the other decisions', async () => {
  const fixture = await createGatedRepository({ runs: 2 });
  const [{ id }] = JSON.parse((await fixture.repository.cli(['suite', 'list', '--json'])).stdout).traces;
  fixture.edit('Smile.');
  const { view } = await renderCheck(fixture, '--only', id);
  expect([view.headline, view.advice]).toEqual([
    'No regression in 4 chosen decisions',
    'This is not the verdict on the whole suite.',
  ]);
});

it.each([
  ['the end of a long reply', (word) => ({ text: `${'Thank you. '.repeat(200)}It is ${word}.`, calls: [] })],
  ['the text beside a call', (word) => ({ text: `It is ${word}.`, calls: [{ name: 'refund', arguments: '{}' }] })],
])('an example shows a difference in %s', (_, createDecision) => {
  const decisions = [{ ids: ['t:1'], said: '', before: createDecision('approved'), after: [createDecision('denied')] }];
  const result = createReport({ changes: [createChange([], { decisions })] });
  for (const text of [renderMarkdown(result), renderTerminal(result, false), renderJunit(result)])
    expect(text).toMatch(/approved.*denied/s);
});

it('a forbidden call counts as neither fixed nor absent where the replay stops at a lookup before it', async () => {
  const overrideResponse = ({ prompt, step }) =>
    prompt.includes('Check') && step === 2 ? createCall('get_policy', { topic: 'refunds' }) : undefined;
  const fixture = await createGatedRepository({
    runs: 1,
    overrideResponse,
    files: { 'check.md': `${PROMPT}Check.\n` },
  });
  const id = await addFailure(fixture, '--tool', 'refund', '--not');
  const { stdout } = await fixture.repository.cli(['compare', id, '--candidate', 'check.md', '--samples', '2']);
  expect(stdout).toContain('partly (2/2)');
  fixture.edit('Check.');
  const { json, outcomeCounts } = await renderCheck(fixture);
  expect([json.fixes, outcomeCounts.failing]).toEqual([[], 1]);

  fixture.overrideResponse = (request) =>
    overrideResponse(request) ?? (request.step === 2 ? createReply('No refund.') : undefined);
  expect((await fixture.check('--no-cache', '--only', id)).changes).toMatchObject([
    { blocking: true, title: expect.stringContaining('Stops at a lookup') },
  ]);
});

it('a failure that was never fixed is not reported as back when the PR misses it in another way', async () => {
  const overrideResponse = ({ prompt, n: runIndex, step }) =>
    prompt.includes('Shrug') && runIndex === 7 && step === 2 ? createReply('No idea.') : undefined;
  const fixture = await createGatedRepository({ runs: 1, overrideResponse });
  await addFailure(fixture, '--tool', 'escalate');
  fixture.edit('Shrug.');
  const { json, outcomeCounts } = await renderCheck(fixture);
  expect([json.code, json.changes, outcomeCounts.failing]).toEqual([0, [], 1]);
});

describe('the advice', () => {
  const getAdvice = (fields) => formatAdvice(createReport(fields), formatCliAcceptHint);
  const locate = (line, fields = {}) => ({ file: 'p.md', line, ...fields });

  it.each([
    [[locate(3), locate(9)], 'Fix the edits at `p.md:3` and `p.md:9`, or'],
    [[locate(3), locate(3)], 'Fix the edit at `p.md:3`, or'],
    [[locate(3, { together: [locate(5)] })], 'Fix the edits at `p.md:3` and `p.md:5`, or'],
    [[locate(3, { weak: true })], 'Fix the edit at `p.md:3` (weak evidence), or'],
    [[undefined, locate(3)], 'Fix the edit at `p.md:3` and whatever causes the other regression, or'],
    [[1, 2, 3, 4, 5, 6, 7, 8].map((line) => locate(line)), '`p.md:6` and 2 more, or'],
  ])('names every cause of %j', (causes, expected) => {
    const changes = causes.map((cause, index) => createChange([], { id: `c${index}`, cause }));
    expect(getAdvice({ changes })).toContain(expected);
  });

  it("agrees with the comment's table on a weak or joint cause", () => {
    const changes = [createChange([], { cause: locate(3, { weak: true, together: [locate(5)] }) })];
    expect(renderMarkdown(createReport({ changes }))).toContain('| possibly `p.md:3` with `p.md:5` |');
  });

  it('offers no acceptance as the way past a change that only a fix resolves', () => {
    const rejected = createChange([], { id: 'bbb', acceptable: false });
    expect(getAdvice({ changes: [rejected, createChange([], { id: 'aaa' })] })).toContain("`bbb` can't be accepted");
    expect(getAdvice({ changes: [{ ...rejected, status: 'unsettled' }] })).not.toContain('replaygate accept');
  });

  it('says that the agent decides as on main only of decisions that show it', () => {
    const counts = { affected: 4, protected: 4 };
    expect(getAdvice({ counts })).toBe('Nothing to do. The agent decides as it does on main.');
    expect(getAdvice({ counts: { ...counts, protected: 3 } })).toContain('In the protected decisions');
    for (const fields of [{ noControl: true }, { fixes: [{}] }])
      expect(getAdvice({ counts, ...fields })).toBe('Nothing to do.');
  });

  it('does not call decisions unaffected after a replay or an accepted untested edit', () => {
    expect(getAdvice({ spent: { agentCalls: 3, cached: 0 } })).toContain('Only failed runs were replayed');
    expect(formatHeadline(createReport({ accepted: [{ id: 'a', title: 'Edit' }] }))).toBe(
      'No recorded decision was replayed',
    );
  });
});
