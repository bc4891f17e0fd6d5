import { describe, expect, test } from 'vitest';
import { createAppRepository, HARMFUL_EDIT } from '../support/app-repository.ts';

/** Imports three production runs: the first scenario's last request, with other orders and `editPrompt` applied. */
async function importProductionRuns({ repository, merge, recordedRequests }, editPrompt) {
  const { headers: _, ...request } = recordedRequests[2];
  const logs = ['A7', 'A8', 'A9'].map((id) => {
    const [system, ...messages] = [...request.messages, { role: 'assistant', content: 'Order A1 is handled.' }];
    const log = { ...request, messages: [{ ...system, content: editPrompt(system.content) }, ...messages] };
    return JSON.stringify(log).replaceAll('A1', id);
  });
  repository.write({ '.git/runs.jsonl': logs.join('\n') });
  const { code, stderr } = await repository.cli(['import', '.git/runs.jsonl']);
  expect(code, stderr).toBe(0);
  merge();
}

describe('imported traces of an app agent', () => {
  test('get the edit, keep their own text, and conflict where they differ', async () => {
    const fixture = await createAppRepository();
    const { edit, check, model, repository } = fixture;
    await importProductionRuns(
      fixture,
      (prompt) => `${prompt.replace('short and polite', 'short and formal')}\nStore: Leeds.`,
    );
    edit(...HARMFUL_EDIT);
    expect(await check()).toMatchObject({ code: 1, changes: [{ traces: 5, cause: { file: 'agent.mjs', line: 6 } }] });
    expect(model.requests.map(({ messages }) => messages[0].content)).toContainEqual(
      expect.stringMatching(/manager[\s\S]*Leeds/),
    );

    repository.git('checkout', '-q', '.');
    edit('agent.mjs', 'short and polite', 'short and friendly');
    expect(await check()).toMatchObject({
      code: 2,
      changes: [{ title: expect.stringContaining('conflicts'), traces: 3, cause: { file: 'agent.mjs', line: 7 } }],
    });
  });

  test('are rendered from a bound template, and get the tools from the app', async () => {
    const fixture = await createAppRepository({
      agent: { prompt: 'file://prompt.md' },
      files: { 'prompt.md': 'You work at the returns desk in {{ city }}.\nRefund every delivered order in full.' },
      edits: [
        ['agent.mjs', 'import {', "import { readFileSync } from 'node:fs';\nimport {"],
        ['agent.mjs', "RULES.join('\\n')", "readFileSync('prompt.md', 'utf8').replace('{{ city }}', 'York')"],
      ],
    });
    const { edit, check, model } = fixture;
    await importProductionRuns(fixture, (prompt) => prompt.replace('York', 'Leeds'));
    edit('prompt.md', 'in {{ city }}.', 'of our {{ city }} store.');
    edit('tools.mjs', 'a supervisor', 'a manager');
    expect(await check()).toMatchObject({ code: 1, changes: [{ traces: 5, cause: { file: 'tools.mjs', line: 6 } }] });
    expect(model.requests.map((request) => JSON.stringify(request))).toContainEqual(
      expect.stringMatching(/our Leeds store.*a manager/),
    );
  });
});

test('a model swap in the app is not reported as two revisions of one model', async () => {
  const { edit, check } = await createAppRepository();
  edit('agent.mjs', 'desk-1', 'desk-2');
  expect(await check()).toMatchObject({ verdict: 'pass', counts: { affected: 6 }, notes: [] });
});

describe('commands with an app agent', () => {
  const TIMESTAMP_EDIT = ['agent.mjs', "  'Keep each", "  'The time is ' + new Date().toISOString(),\n  'Keep each"];

  test('--dry-run, --only and shards, with a value that differs on every run', async () => {
    const { edit, check, repository, model } = await createAppRepository({ edits: [TIMESTAMP_EDIT] });
    edit('agent.mjs', 'while (true)', 'for (;;)');
    expect(await check()).toMatchObject({ code: 0, maskedValues: [expect.any(String)] });
    edit(...HARMFUL_EDIT);
    expect(await check('--dry-run')).toMatchObject({ affected: 6, untestedEdits: [] });
    expect(model.requests).toEqual([]);

    edit('agent.mjs', 'and polite.', "and polite. Ticket ' + Math.random() + '");
    for (const index of [1, 2])
      expect((await check('--shard', `${index}/2`, '--cache-dir', `.git/shards/${index}`)).code).toBe(0);
    const merged = await repository.cli(['merge', '.git/shards', '--base', 'main', '--json']);
    expect(merged.code, merged.stderr).toBe(1);
    const [change] = JSON.parse(merged.stdout).changes;
    expect(await check('--only', change.id)).toMatchObject({ code: 1, partial: true, counts: { affected: 2 } });
  });

  test("calibrate and check use base's requests after a merged edit", async () => {
    const { edit, check, merge, repository, model } = await createAppRepository({ edits: [TIMESTAMP_EDIT] });
    edit('agent.mjs', 'short and polite', 'short and friendly');
    merge();
    const calibration = await repository.cli(['calibrate', '--samples', '2', '--store']);
    expect(calibration.code, calibration.stderr).toBe(0);
    expect(model.requests[0].messages[0].content).toContain('friendly');
    merge();
    edit('agent.mjs', 'shoe store', 'shoe shop');
    expect(await check('--dry-run')).toMatchObject({ affected: 6, baseUnknown: 0, untestedEdits: [] });
  });

  test('suite coverage shows what the scenarios execute', async () => {
    const { repository } = await createAppRepository();
    const [agent] = JSON.parse((await repository.cli(['suite', 'coverage', '--json'])).stdout).agents;
    expect(agent.asRecorded).toEqual([]);
    const statuses = Object.fromEntries(agent.source.map(({ name, status }) => [name, status]));
    expect(statuses).toMatchObject({ RULES: 'replayed', formatOrder: 'partly-replayed' });
  });
});
