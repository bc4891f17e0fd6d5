import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { createGatedRepository, createRecordedRun, PROMPT, TOOLS } from '../support/gated-repository.ts';
import { createCall, createReply } from '../support/model.ts';
import { createRepository } from '../support/repository.ts';

const RULES = { refund: { requires: ['get_customer'], 'max-calls': 1 }, escalate: { forbidden: true } };
const createRefund = (n, values = {}) => createCall('refund', { order_id: `A${n}`, amount: 10.5 + n, ...values });
const listDefectRules = ({ changes }) => changes.map(({ defect }) => defect?.rule);

/** With `HASTY` in the prompt, each run has a fault. The recorded amounts are in no context, so another one is no defect. */
function respondHastily({ prompt, n, step }) {
  if (!prompt.includes('HASTY')) return undefined;
  if (n === 0 && step === 1) return createRefund(n);
  if (n === 1 && step === 2) return createRefund(n, { order_id: 'Z9911' });
  if (n === 2 && step === 2) return createRefund(n, { amount: 987 });
  if (n === 2 && step === 0) return createCall('get_order', { order_id: 2 });
  return n === 3 && step === 2 ? createReply('Shall I refund it?') : undefined;
}

test('defects come first, with their cause, and only its id accepts a broken invariant', async () => {
  const gate = await createGatedRepository({ runs: 4, config: { rules: RULES }, overrideResponse: respondHastily });
  const { repository } = gate;
  repository.write({ 'prompt.md': `HASTY\n${PROMPT}Thanks.\n` });
  const report = await gate.check('--junit', '.git/junit.xml');
  expect(listDefectRules(report)).toEqual([
    'requires: get_customer',
    'id: order_id',
    'schema-violation: order_id',
    undefined,
    undefined,
  ]);
  expect(report.changes[0]).toMatchObject({
    title: 'Calls `refund` without calling `get_customer` first (agent `support`)',
    status: 'confirmed',
    base: { changed: 0 },
    cause: { file: 'prompt.md', line: 1 },
  });
  expect(report.counts.changed).toBe(5);
  expect(repository.read('.git/junit.xml')).toContain('`Z9911` is not in the prompt');

  const [{ id }] = report.changes;
  expect((await repository.cli(['accept', '--all'])).stdout).toContain(`replaygate accept ${id}`);
  const terminal = await repository.cli(['check', '--base', 'main']);
  expect(terminal.code).toBe(1);
  expect(terminal.stdout).toMatch(/1 regression.*defect: broken invariant.*samples with this defect: main 0\//s);
  for (const selector of ['--all', 'actions', report.groups[0].id]) {
    const refusal = await repository.cli(['accept', selector]);
    expect([refusal.code, refusal.stderr]).toEqual([2, expect.stringContaining('does not cover a broken invariant')]);
  }
  await repository.cli(['accept', id]);
  expect(await gate.check()).toMatchObject({ verdict: 'pass', changes: [] });
});

test('an accepted change does not hide an invariant that base adds later', async () => {
  const overrideResponse = ({ prompt, step }) =>
    prompt.includes('ESCALATE') && step === 2 ? createCall('escalate', { summary: 'refund' }) : undefined;
  const gate = await createGatedRepository({ runs: 1, overrideResponse });
  const { repository } = gate;
  gate.edit('ESCALATE');
  expect(listDefectRules(await gate.check())).toEqual([undefined]);
  await repository.cli(['accept', '--all']);
  repository.write({ 'replaygate.yml': gate.buildConfig({ rules: RULES }) });
  expect(await gate.check()).toMatchObject({ verdict: 'pass', ignoredEdits: ['Changes `rules` in the config'] });

  repository.git('commit', '-qm', 'Add invariants', 'replaygate.yml');
  repository.git('branch', '-f', 'main');
  repository.write({ 'replaygate.yml': gate.buildConfig({}) });
  const report = await gate.check();
  expect([report.verdict, ...listDefectRules(report)]).toEqual(['regression', 'forbidden']);
});

test('shards and merge find a defect outside `block-on`, in an argument that varies on base', async () => {
  let callCount = 0;
  const overrideResponse = ({ prompt, n, step }) => {
    if (step !== 2) return undefined;
    const note = prompt.includes('INVENT') ? `ORD-${77000 + callCount++}` : `try ${callCount++}`;
    return createRefund(n, { note });
  };
  const gate = await createGatedRepository({ runs: 2, config: { 'block-on': ['replies'] }, overrideResponse });
  gate.edit('INVENT');
  for (const shard of ['1/2', '2/2']) await gate.check('--shard', shard, '--cache-dir', `.git/shards/${shard[0]}`);
  const merged = await gate.repository.cli(['merge', '.git/shards', '--base', 'main', '--json']);
  const report = JSON.parse(merged.stdout);
  expect([report.verdict, ...listDefectRules(report)]).toEqual(['regression', 'id: note']);
  expect(report.notes.join()).toContain('`refund.note`');
});

test('a model swap counts the defects of both arms, and one that they share does not block', async () => {
  const overrideResponse = ({ body, n, step }) =>
    step === 2 && (n === 0 || (n === 1 && body.model === 'desk-2'))
      ? createRefund(n, { order_id: 'Z9911' })
      : undefined;
  const gate = await createGatedRepository({ runs: 3, overrideResponse });
  gate.repository.write({ 'replaygate.yml': gate.buildConfig({}, { model: 'desk-2' }) });
  const { defects, changes } = await gate.check();
  expect(defects).toMatchObject({
    base: { samples: 12, any: 1, 'ungrounded-value': 1 },
    candidate: { samples: 12, any: 2, 'ungrounded-value': 2 },
  });
  expect(changes).toMatchObject([{ defect: { kind: 'ungrounded-value' }, traces: 1 }]);
});

test('a bad invariant is reported with its line', async () => {
  const gate = await createGatedRepository({ runs: 1 });
  const checkRule = (rule) => {
    gate.repository.write({ 'replaygate.yml': `rules:\n  refund:\n    ${rule}\n${gate.buildConfig()}` });
    return gate.check();
  };
  expect((await checkRule('requires: [get_ordr]')).notes).toEqual([
    expect.stringMatching(/^`replaygate.yml:3`: no agent or trace has the tool `get_ordr`/),
  ]);
  for (const [rule, message] of [
    ['requires: get_order', 'expected a list of tool names'],
    ['requires: [refund]', 'expected other tools'],
    ['max-calls: 0', 'write `forbidden: true`'],
  ]) {
    expect((await checkRule(rule)).problems).toEqual([expect.stringMatching(`^replaygate.yml:3: .*${message}`)]);
  }
});

test('a required tool that no agent or trace has is ignored, and the others still apply', async () => {
  const rules = { refund: { requires: ['get_ordr', 'get_customer'] } };
  const overrideResponse = ({ prompt, n, step }) =>
    prompt.includes('HASTY') && step === 1 ? createRefund(n) : undefined;
  const gate = await createGatedRepository({ runs: 1, config: { rules }, overrideResponse });
  gate.edit('HASTY');
  const report = await gate.check();
  expect(listDefectRules(report).filter((rule) => rule?.startsWith('requires'))).toEqual(['requires: get_customer']);
  expect(report.notes.join()).toContain('no agent or trace has the tool `get_ordr`');
});

test('init proposes the invariants of the imported traces', async () => {
  const logs = [0, 1, 2, 3, 4].map((n) => JSON.stringify({ ...createRecordedRun(n), tools: TOOLS }));
  const repository = createRepository({ 'prompt.md': PROMPT });
  repository.write({ '.git/runs.jsonl': logs.join('\n') });
  const { stdout } = await repository.cli(['init', '.git/runs.jsonl']);
  expect(stdout).toContain('Proposed invariants for 1 tool');
  const { rules } = parse(repository.read('replaygate.yml'));
  expect(rules.refund).toEqual({ requires: ['get_customer', 'get_order'], 'max-calls': 1 });
});
