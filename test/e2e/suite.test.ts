import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { createChatLog, createGatedRepository, createRecordedRun, PROMPT } from '../support/gated-repository.ts';
import { createCall, createReply } from '../support/model.ts';

const createLog = (opening, tools, prompt) =>
  createChatLog(
    [opening, ...tools.map((tool) => createCall(tool, { order_id: opening })), createReply('Done.')],
    prompt,
  );
const toJsonLines = (logs) => logs.map((log) => JSON.stringify(log)).join('\n');

async function createSuite(options) {
  const fixture = await createGatedRepository(options);
  const { repository } = fixture;
  const cli = (...args) => repository.cli(['suite', ...args]);
  const runSuccessfully = async (...args) => {
    const { code, stdout, stderr } = await cli(...args);
    expect(code, stderr).toBe(0);
    return stdout;
  };
  const runJson = async (...args) => JSON.parse(await runSuccessfully(...args, '--json'));
  /** Returns the trace ids by first user message. */
  const getIds = async () => Object.fromEntries((await runJson('list')).traces.map(({ opening, id }) => [opening, id]));
  const listFiles = (subdirectory) => {
    const directory = join(repository.dir, 'baseline-traces', subdirectory);
    return existsSync(directory) ? readdirSync(directory) : [];
  };
  const writeAcceptance = (id, decisions) => {
    const held = Object.fromEntries(
      decisions.map((decisionId) => [decisionId, { decisions: [{ text: 'No.' }], madeFor: 'x' }]),
    );
    repository.write({
      [`baseline-traces/accepted/${id}.json`]: { format: 1, id, title: 't', at: '2026-01-01', held },
    });
  };
  return { ...fixture, cli, runSuccessfully, runJson, getIds, listFiles, writeAcceptance };
}

describe('inspection', () => {
  test('list filters, and show names the decisions and sanitizes a trace’s text', async () => {
    const suite = await createSuite({
      logs: [createRecordedRun(1), createLog('::error::\u001b[2Jhi ##[group]', ['escalate'])],
    });
    const [{ id }] = (await suite.runJson('list', '--tool', 'refund')).traces;
    const listed = await suite.runSuccessfully('list');
    expect(listed).toMatch(new RegExp(`^${id} +\\S+ +healthy +4 +Please refund order A1\\.$`, 'm'));
    expect(listed).toContain('2 traces with 6 decisions; 0 failures.');

    const shown = await suite.runSuccessfully('show', id.slice(0, 6));
    expect(shown).toContain(`${id}:1 support\n    → get_order {"order_id":"A1"}\n    ← result of get_order`);
    const { conversations } = await suite.runJson('show', `${id}:2`);
    expect(conversations[0].map((message) => message.id)).toEqual([undefined, `${id}:1`, `${id}:2`]);

    const [other] = (await suite.runJson('list', '--tool', 'escalate')).traces;
    const printed =
      listed +
      (await suite.runSuccessfully('show', other.id)) +
      (await suite.runSuccessfully('show', other.id, '--json'));
    expect(printed).not.toMatch(/^\s*::|##\[/m);
    expect(printed).not.toContain('\u001b');
    expect(await suite.cli('show', 'zz')).toMatchObject({ code: 2, stderr: expect.stringContaining('no trace has') });
    expect((await suite.cli('show', `${id}:0`)).stderr).toContain('this names no decision');
  });

  test('coverage counts healthy traces only, and a suite without one is an error', async () => {
    const suite = await createSuite({
      logs: [createLog('a', ['get_order', 'get_order']), createLog('b', ['escalate'])],
    });
    const { a, b } = await suite.getIds();
    await suite.runSuccessfully('fail', b);
    const extra = '  billing:\n    provider: openai-compatible\n    prompt: Bill.\n';
    suite.repository.write({ 'replaygate.yml': suite.repository.read('replaygate.yml') + extra });
    const { agents, uncovered } = await suite.runJson('coverage');
    expect(agents[0].tools[0]).toEqual({ name: 'get_order', traces: 1, calls: 2 });
    expect(uncovered.agents).toEqual(['billing']);
    expect(uncovered.tools.map(({ tool }) => tool)).toEqual([
      'get_customer',
      'get_policy',
      'refund',
      'escalate',
      'think',
    ]);

    expect(await suite.runSuccessfully('fail', a)).toContain('No healthy run is left');
    expect(await suite.cli('coverage')).toMatchObject({ code: 2, stderr: expect.stringContaining('no healthy run') });
  });
});

test('labels: tags, failures and expectations accumulate, and removing them all leaves no file', async () => {
  const suite = await createSuite({ logs: [createLog('a', ['refund']), createLog('b', [])] });
  const { a, b } = await suite.getIds();
  const readLabel = () => JSON.parse(suite.repository.read(`baseline-traces/labels/${a}.json`));
  const getStderr = async (...args) => (await suite.cli(...args)).stderr;

  expect(await getStderr('tag', 'vip', a, 'zz')).toContain('no trace has this id');
  expect(await getStderr('expect', `${a}:1`, '--tool', 'escalate')).toContain(`suite fail ${a}`);
  expect(await getStderr('close', b)).toContain('this trace is healthy');
  expect(suite.listFiles('labels')).toEqual([]);

  await suite.runSuccessfully('tag', 'vip', a);
  await suite.runSuccessfully('fail', a, '--note', 'Refunded twice', '--link', 'https://bugs.test/1');
  await suite.runSuccessfully(
    'expect',
    `${a}:1`,
    '--tool',
    'refund',
    '--arguments',
    '{"id":12345678901234567890}',
    '--not',
  );
  expect(await getStderr('expect', `${a}:1`, '--tool', 'refund', '--arguments', '[]')).toContain('not a JSON object');
  expect(await suite.runSuccessfully('expect', `${a}:2`, '--tool', 'escalat')).toContain('has no tool "escalat"');
  await suite.runSuccessfully('close', a);
  expect(readLabel()).toMatchObject({
    tags: ['vip'],
    failure: { note: 'Refunded twice', link: 'https://bugs.test/1', closed: true },
    expect: { [`${a}:1`]: { tool: 'refund', not: true }, [`${a}:2`]: { tool: 'escalat' } },
  });
  expect(await suite.runSuccessfully('show', a)).toContain(
    'Expected: does not call refund with {"id":12345678901234567890}',
  );
  expect((await suite.runJson('list', '--failures', '--tag', 'vip')).traces).toMatchObject([
    { status: 'closed failure' },
  ]);

  expect(await getStderr('healthy', a)).toContain('has an expectation');
  for (const position of [1, 2]) await suite.runSuccessfully('expect', `${a}:${position}`, '--remove');
  await suite.runSuccessfully('healthy', a);
  await suite.runSuccessfully('tag', 'vip', a, '--remove');
  expect(suite.listFiles('labels')).toEqual([]);
});

test('pick finds the rare runs in a large export, beyond what the suite covers', async () => {
  const suite = await createSuite({ logs: [createLog('have', ['get_order', 'refund'])] });
  const logs = Array.from({ length: 1200 }, (_, index) => createLog(`n${index}`, ['get_order', 'refund']));
  logs[7] = createLog('early', ['escalate']);
  logs[600] = createLog('order', ['refund', 'get_order']);
  logs[1100] = createLog('late', ['get_policy', 'think']);
  suite.repository.write({ 'export.jsonl': toJsonLines(logs) });
  expect(await suite.runSuccessfully('pick', 'export.jsonl', '--count', '3', '--dry-run')).toContain(
    'Would add 3 of 1,200 new runs',
  );
  expect(Object.keys(await suite.getIds())).toEqual(['have']);
  await suite.runSuccessfully('pick', 'export.jsonl', '--count', '3');
  expect(Object.keys(await suite.getIds()).sort()).toEqual(['early', 'have', 'late', 'order']);
});

test('removing a trace deletes the files that only it uses, and nothing else', async () => {
  const suite = await createSuite({ logs: [createLog('a', [], `${PROMPT}Old.`), createLog('b', [])] });
  const { a, b } = await suite.getIds();
  await suite.runSuccessfully('tag', 'vip', a, b);
  suite.writeAcceptance('aa', [`${a}:1`]);
  suite.writeAcceptance('bb', [`${a}:1`, `${b}:1`]);
  suite.writeAcceptance('cc', []);
  suite.repository.write({
    [`baseline-traces/references/${a}.json`]: { format: 1, at: '2026-01-01', held: {} },
    'baseline-traces/shared/README.md': 'Ours.',
  });
  const shared = suite.listFiles('shared');
  expect(await suite.runSuccessfully('remove', a)).toBe('Removed 1 trace, and retired 2 accepted decisions.\n');
  expect(['labels', 'references', 'accepted'].map(suite.listFiles)).toEqual([
    [`${b}.json`],
    [],
    ['bb.json', 'cc.json'],
  ]);
  expect(Object.keys(JSON.parse(suite.repository.read('baseline-traces/accepted/bb.json')).held)).toEqual([`${b}:1`]);
  expect(suite.listFiles('shared')).toHaveLength(shared.length - 1);
  expect(await suite.getIds()).toEqual({ b });
});

test('refresh swaps stale traces for fresh runs of the current config that cover their tools', async () => {
  const old = ['refund', 'escalate', 'think'].map((tool) => createLog(`old ${tool}`, [tool]));
  const suite = await createSuite({ logs: [...old, createLog('old failure', ['refund'])] });
  expect((await suite.runJson('list')).traces.filter(({ stale }) => stale)).toEqual([]);
  suite.edit('Be brief.');
  const currentPrompt = suite.repository.read('prompt.md');
  await suite.add([
    createLog('accepted', ['get_order'], currentPrompt),
    createLog('current', ['get_order'], currentPrompt),
  ]);
  const before = await suite.getIds();
  suite.writeAcceptance('aa', [`${before.accepted}:1`]);
  await suite.runSuccessfully('tag', 'vip', before['old refund']);
  await suite.runSuccessfully('fail', before['old failure']);
  const logs = [
    createLog('new both', ['refund', 'escalate'], currentPrompt),
    createLog('new refund', ['refund'], currentPrompt),
    createLog('new lookup', ['get_order'], currentPrompt),
    createLog('outdated', ['think']),
    createLog('spare', ['get_policy'], currentPrompt),
  ];
  suite.repository.write({ 'export.jsonl': toJsonLines(logs) });

  expect(await suite.runSuccessfully('refresh', 'export.jsonl', '--dry-run')).toContain(
    'Would swap 3 of 4 stale traces',
  );
  expect(await suite.getIds()).toEqual(before);
  const printed = await suite.runSuccessfully('refresh', 'export.jsonl');
  expect(printed).toContain('Swapped 3 of 4 stale traces, and retired 1 accepted decision.');
  expect(printed).toContain("Passed over 1 run not made with today's config.");
  const openings = ['current', 'new both', 'new lookup', 'new refund', 'old failure', 'old think'];
  expect(Object.keys(await suite.getIds()).sort()).toEqual(openings);
  expect((await suite.runJson('list', '--tag', 'vip')).traces).toMatchObject([{ opening: 'new refund', stale: false }]);
  expect(suite.listFiles('accepted')).toEqual([]);
});

test('prune shows first, removes with --yes, and keeps protected traces', async () => {
  const names = ['plain', 'open', 'closed', 'guard', 'pinned', 'recent'];
  const logs = [
    ...names.map((name) => createLog(name, ['refund'])),
    createLog('x1', ['think']),
    createLog('x2', ['think']),
  ];
  const suite = await createSuite({ logs });
  const ids = await suite.getIds();
  for (const [index, name] of [...names.slice(0, -1), 'x1', 'x2'].entries()) {
    const path = `baseline-traces/${ids[name]}.json`;
    suite.repository.write({
      [path]: suite.repository.read(path).replace(/"at": "[^"]+"/, `"at": "2020-01-0${index + 1}T00:00:00Z"`),
    });
  }
  await suite.runSuccessfully('fail', ids.open, ids.closed, ids.guard);
  await suite.runSuccessfully('close', ids.closed, ids.guard);
  await suite.runSuccessfully('expect', `${ids.guard}:1`, '--tool', 'escalate');
  await suite.runSuccessfully('tag', 'gold', ids.pinned);
  expect(await suite.runSuccessfully('prune', '--yes')).toContain('Nothing expires');

  const setRetention = (rule) => suite.repository.write({ 'replaygate.yml': suite.buildConfig({ retention: rule }) });
  setRetention({ 'max-traces': 7 });
  expect((await suite.runJson('prune')).remove).toMatchObject([{ id: ids.plain, reason: 'over 7 traces' }]);
  setRetention({ 'max-age-days': 30, 'keep-tags': ['gold'] });
  const plan = await suite.runSuccessfully('prune');
  expect(plan).toContain('Would remove 3 traces.');
  expect(plan).toMatch(new RegExp(`${ids.x2} .* keep +the last to exercise support/think`));
  expect(await suite.getIds()).toEqual(ids);
  await suite.runSuccessfully('prune', '--yes');
  expect(Object.keys(await suite.getIds()).sort()).toEqual(['guard', 'open', 'pinned', 'recent', 'x2']);
});
