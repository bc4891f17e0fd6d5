import { describe, expect, test } from 'vitest';
import { createAppRepository, HARMFUL_EDIT } from '../support/app-repository.ts';

describe('app replay', () => {
  test('blocks a prompt edit in code, names its line, and passes once it is accepted', async () => {
    const { edit, check, repository } = await createAppRepository();
    edit(...HARMFUL_EDIT);
    edit('agent.mjs', 'short and polite', 'short and friendly');
    edit('tools.mjs', 'state of one order', 'state of a single order');
    const report = await check('--markdown', '.git/comment.md', '--html', '.git/page.html');
    expect(report).toMatchObject({ code: 1, problems: [] });
    expect(report.changes).toMatchObject([
      {
        cause: { file: 'agent.mjs', line: 6 },
        inputCause: { differences: ['prompt: + Send every delivered order to a manager.'], weak: false },
      },
    ]);
    expect(report.inputChanges.map(({ part }) => part)).toEqual(['prompt', 'tool get_order: description']);
    expect(repository.read('.git/comment.md')).toContain('+ Send every delivered order to a manager.');
    expect(repository.read('.git/page.html')).toContain('tool get_order: description');

    await repository.cli(['accept', '--all']);
    const { code, stdout } = await repository.cli(['check', '--base', 'main']);
    expect(code, stdout).toBe(0);
    expect(stdout).toContain('+ Keep each reply short and friendly.');
  });

  test('blocks a change of the model in code, although each arm has its own served model', async () => {
    const { edit, check } = await createAppRepository();
    edit('agent.mjs', "'desk-1'", "atob('bWFuYWdlcg==')"); // "manager", which shares no word with the edit
    expect(await check()).toMatchObject({
      code: 1,
      problems: [],
      changes: [{ cause: { file: 'agent.mjs', line: 14 } }],
    });
  });

  test('passes a refactor without a model call', async () => {
    const { edit, check, model } = await createAppRepository();
    edit('agent.mjs', "RULES.join('\\n')", "RULES.reduce((left, right) => left + '\\n' + right)");
    edit('tools.mjs', "'Order ' + id + ' was", "['Order', id].join(' ') + ' was");
    expect(await check()).toMatchObject({ code: 0, changes: [] });
    expect(model.requests).toEqual([]);
  });
});

describe('edits that app replay does not cover', () => {
  test('reports each with its reason and line, and passes once it is accepted', async () => {
    const { edit, check, repository, model } = await createAppRepository({
      files: { 'package-lock.json': '{}', 'unused.mjs': 'export const LIMIT = 1;\n' },
      edits: [
        [
          'agent.mjs',
          'export async function runAgent(text) {',
          "const HOLIDAY_RULE = 'Give store credit.';\nexport async function runAgent(text, isHoliday) {",
        ],
        ['agent.mjs', "RULES.join('\\n')", "isHoliday ? HOLIDAY_RULE : RULES.join('\\n')"],
        ['replaygate.yml', 'app:', 'watch: {include: [unused.mjs]}\napp:'],
      ],
    });
    edit('tools.mjs', "'gift card'", "'voucher'");
    edit('agent.mjs', 'Give store credit.', 'Always pay cash.');
    edit('unused.mjs', '1', '2');
    edit('package-lock.json', '{}', '{"version": 2}');
    const report = await check();
    expect(report.code).toBe(2);
    const reasons = report.changes.map(({ cause, detail }) => `${cause.file}:${cause.line} ${detail.split('.')[0]}`);
    expect(reasons.sort()).toEqual([
      "agent.mjs:19 The edited value reaches no scenario's request",
      'package-lock.json:1 Both arms ran with the installed dependencies',
      'tools.mjs:11 No scenario executes this line',
      'unused.mjs:1 No scenario reads this file',
    ]);
    await repository.cli(['accept', '--all']);
    expect(await check()).toMatchObject({ code: 0, changes: [] });
    expect(model.requests).toEqual([]);
  });

  test('shows the end of a crash, at the line that it cites', async () => {
    const { edit, check, repository } = await createAppRepository();
    edit('tools.mjs', "  return 'Order '", "  if (id) throw new Error('database is gone');\n  return 'Order '");
    const { code, changes } = await check('--markdown', '.git/comment.md');
    expect(code).toBe(2);
    expect(changes).toContainEqual(
      expect.objectContaining({ title: 'The app fails in this PR', cause: { file: 'tools.mjs', line: 13 } }),
    );
    expect(repository.read('.git/comment.md')).toMatch(/```text\n[^`]*Error: database is gone/);
  });

  test('leaves an added call untested, and blocks a removed one', async () => {
    const guardrail =
      "  await complete({ messages: [{ role: 'system', content: 'Classify abuse in this customer message.' }, { role: 'user', content: text }] });\n";
    const { edit, check, record, merge } = await createAppRepository();
    edit('agent.mjs', '  while (true)', `${guardrail}  while (true)`);
    const added = await check();
    expect(added.code).toBe(2);
    expect(added.changes).toMatchObject([
      { title: expect.stringContaining('matches no recorded call'), cause: { line: 21 } },
    ]);
    await record();
    expect((await check()).code).toBe(2);

    merge();
    edit('agent.mjs', guardrail, '');
    const removed = await check();
    expect(removed.code).toBe(1);
    expect(removed.changes[0]).toMatchObject({
      title: expect.stringMatching(/^Drops 2 /),
      cause: { deleted: { line: 21 } },
    });
  });

  test('does not pass an edit where base takes a fallback branch', async () => {
    const { edit, check } = await createAppRepository({
      recordEnv: { ORDER_SERVICE: 'up' },
      edits: [
        [
          'tools.mjs',
          "  return 'Order '",
          "  return !process.env.ORDER_SERVICE ? 'Error: service unavailable' : 'Order '",
        ],
      ],
    });
    edit('tools.mjs', "' was delivered", "'' + ' was delivered");
    const { code, changes } = await check();
    expect(code).toBe(2);
    expect(changes).toMatchObject([
      { title: expect.stringContaining('does not reproduce'), cause: { file: 'tools.mjs', line: 13 } },
    ]);
  });
});
