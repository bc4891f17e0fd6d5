import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { createChatMessages, PROMPT, toJsonl, tool } from '../fixtures/import/runs.ts';
import { createCall } from '../support/model.ts';
import { startLangfuse, startLangSmith } from '../support/platforms/index.ts';
import { createRepository, createTempDirectory, startProgram } from '../support/repository.ts';

const CONFIG = 'agents:\n  desk:\n    provider: openai\n    model: m\n    prompt: file://prompt.md\n';
const createProject = (files = {}) => createRepository({ 'replaygate.yml': CONFIG, 'prompt.md': PROMPT, ...files });
const createRuns = (count) =>
  Array.from({ length: count }, (_, index) => ({ messages: createChatMessages(`Where is ${index}?`), tools: [tool] }));
const listTraces = async (repository) => JSON.parse((await repository.cli(['suite', 'list', '--json'])).stdout).traces;

it('imports a varied sample, with or without a config', async () => {
  const runs = createRuns(60);
  runs[41].messages[2] = createCall('refund_order', { id: 41 });
  await using server = await startLangfuse(runs);
  const args = ['import', '--from', 'langfuse', '--since', '2d', '--count', '2'];
  const dryRun = await startProgram('cli.js', [...args, '--dry-run', '--json'], {
    cwd: createTempDirectory(),
    env: server.env,
  }).done;
  expect(
    JSON.parse(dryRun.stdout)
      .traces.flatMap(({ toolCalls }) => toolCalls)
      .sort(),
  ).toEqual(['get_order', 'refund_order']);

  const repository = createProject();
  const { stdout } = await repository.cli([...args, '--tag', 'production'], { env: server.env });
  expect(stdout).toContain('Imported 2 new traces of the 60 read');
  expect(await listTraces(repository)).toContainEqual(
    expect.objectContaining({ opening: 'Where is 41?', tags: ['production'] }),
  );
  expect(
    (await repository.cli(['suite', 'pick', '--from', 'langfuse', '--count', '3'], { env: server.env })).stdout,
  ).toContain('Added 3 of 58 new runs');
});

it('leaves the suite as it was if a later page fails', async () => {
  await using server = await startLangSmith(createRuns(9), 6);
  server.faults.push(null, null, { status: 400 });
  const repository = createProject();
  expect((await repository.cli(['import', '--from', 'langsmith', '--count', 'all'], { env: server.env })).code).toBe(2);
  expect(await listTraces(repository)).toEqual([]);
});

it("refreshes stale traces with the example workflow's commands", async () => {
  const staleMessages = createChatMessages('Old?').with(0, {
    role: 'system',
    content: 'You help with orders. Be slow.',
  });
  const repository = createProject({
    'prompt.md': staleMessages[0].content,
    'old.jsonl': toJsonl([{ model: 'm', messages: staleMessages, tools: [tool] }]),
  });
  await repository.cli(['import', 'old.jsonl']);
  repository.commit({ 'prompt.md': PROMPT });
  await using server = await startLangfuse(createRuns(8));
  const workflow = readFileSync(new URL('../../examples/workflows/refresh.yml', import.meta.url), 'utf8');
  const outputs = [];
  for (const [, args] of workflow.matchAll(/^ +replaygate (.+)$/gm))
    outputs.push((await repository.cli(args.split(' '), { env: server.env })).stdout);
  expect(outputs).toEqual([
    expect.stringContaining('Swapped 1 of 1'),
    expect.stringContaining('Added 5 of 7'),
    expect.any(String),
  ]);
  expect((await listTraces(repository)).map(({ stale }) => Boolean(stale))).toEqual(Array(6).fill(false));
});

it.each([
  [[], 'no input is given'],
  [['prompt.md', '--since', '7d'], 'Add --from'],
  [['prompt.md', '--from', 'phoenix'], 'either files or --from'],
])('rejects the arguments %j', async (args, message) => {
  expect(await createProject().cli(['import', ...args])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(message),
  });
});
