import { expect, it } from 'vitest';
import { parse } from 'yaml';
import { RepositoryIndex } from '../../src/binding/repository-index.ts';
import { proposeConfig } from '../../src/commands/init/propose-config.ts';
import { openWorkingTree } from '../../src/git/file-source.ts';
import { createRun } from '../fixtures/prompts/harness.ts';
import { createRepository } from '../support/repository.ts';

const PROMPT = 'You are the support agent of Acme. Ask before you refund an order.';
const TOOLS = [{ name: 'refund', parameters: { type: 'object', properties: { id: { type: 'string' } } } }];
const createAgentSource = (header, args) => `${header}\nagent = Agent(instructions=open("p.md").read(), ${args})\n`;

async function proposeAgent(files) {
  const repository = await RepositoryIndex.open(openWorkingTree(createRepository(files).dir), []);
  const runs = [createRun(PROMPT, { tools: TOOLS, params: { temperature: 0.2 } })];
  const { text } = await proposeConfig(repository, runs, 'replaygate.yml', {});
  return Object.values(parse(text).agents)[0];
}

it.each([
  ['in the same file', { 'app.py': createAgentSource('OLD_MODEL = "gpt-4o"\nTEMPERATURE = 0.2', 'model=get_model()') }],
  ['named in a comment', { 'app.py': createAgentSource('# MODEL is obsolete.\nMODEL = "gpt-4o"', '') }],
  [
    'in an imported module',
    { 'app.py': createAgentSource('from conf import URL', 'url=URL'), 'conf.py': 'MODEL = "gpt-4o"\nURL = ""' },
  ],
  [
    'in unrelated code',
    { 'cost.py': `MODEL = "gpt-4o"\nTOOLS = ${JSON.stringify(TOOLS)}\nprint(price(MODEL, TOOLS))` },
  ],
  ['in data files', { 'prices.yml': 'model: gpt-4o\ntemperature: 0.2', 'legacy.json': TOOLS }],
])('does not bind unused values %s', async (_, files) => {
  const agent = await proposeAgent({ 'p.md': PROMPT, 'app.py': createAgentSource('', ''), ...files });
  expect(agent).toEqual({ provider: 'openai', prompt: 'file://p.md' });
});

it.each([
  [
    'conf.py#MODEL',
    {
      'app.py': createAgentSource('from conf import (\n  MODEL as NAME,\n)', 'model=NAME'),
      'conf.py': 'MODEL = "gpt-4o"',
    },
  ],
  [
    'llm.yml#model',
    {
      'app.py': createAgentSource('import conf', '**conf.LLM'),
      'conf.py': 'LLM = load("llm.yml")',
      'llm.yml': 'model: gpt-4o',
    },
  ],
  ['app.py#agent.model', { 'app.py': createAgentSource('OLD_MODEL = "gpt-4o"', 'model="gpt-4o"') }],
])('binds the model that the agent reads: %s', async (reference, files) => {
  const agent = await proposeAgent({ 'a.py': 'MODEL = "gpt-4o"', 'p.md': PROMPT, ...files });
  expect(agent.model).toBe(`file://${reference}`);
});

it('prefers the copy of a prompt that code reads', async () => {
  const agent = await proposeAgent({ 'app.py': `DRAFT = "${PROMPT}"\nPROMPT = "${PROMPT}"\nsend(PROMPT)\n` });
  expect(agent.prompt).toBe('file://app.py#PROMPT');
});
