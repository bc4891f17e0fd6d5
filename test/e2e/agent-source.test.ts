import { describe, expect, it } from 'vitest';
import { listChangedFiles } from '../../src/agent-source/revision-files.ts';
import { loadProject } from '../../src/config/load-project.ts';
import { describeSourceChange, findUnreplayedSourceChanges } from '../../src/gate/find-untested-edits.ts';
import { openRevision, openWorkingTree } from '../../src/git/file-source.ts';
import { encodeTrace } from '../../src/trace/codec.ts';
import { createGatedRepository } from '../support/gated-repository.ts';
import { createFakeGitHub } from '../support/github/fake-github.ts';
import { createRepository } from '../support/repository.ts';

const PROMPT = 'You book tables for a small restaurant. Seat at most 8 guests.';
const SETUP = {
  system: PROMPT,
  model: 'host-1',
  tools: [{ name: 'book_table', description: 'Book a table for the guests.', parameters: {} }],
};

/** Returns a function that applies `[path, search, replacement]` edits to main, and gives the untested changes. */
function createChecker(files, agentKeys = {}, settings = {}) {
  const conversations = [[{ role: 'assistant', text: 'Hello.', calls: [], by: { setup: SETUP } }]];
  const trace = encodeTrace(
    { captured: { from: 'log', at: '2026-01-01T00:00:00Z' }, metadata: {}, conversations },
    'a',
  );
  const repository = createRepository({
    'replaygate.yml': { agents: { host: { provider: 'openai', ...agentKeys } }, ...settings },
    ...Object.fromEntries([...trace].map(([path, text]) => [`baseline-traces/${path}`, text])),
    ...files,
  });
  const baseFiles = openRevision(repository.dir, repository.commit());
  return async (...edits) => {
    repository.git('reset', '-q', '--hard', baseFiles.commit);
    for (const [path, search, replacement] of edits) {
      if (search !== '') expect(repository.read(path)).toMatch(search);
      repository.write({ [path]: search === '' ? replacement : repository.read(path).replace(search, replacement) });
    }
    const candidateFiles = settings.watch
      ? openWorkingTree(repository.dir)
      : openRevision(repository.dir, repository.commit());
    const [base, candidate] = await Promise.all(
      [baseFiles, candidateFiles].map((each) => loadProject(each, 'replaygate.yml')),
    );
    const changes = await findUnreplayedSourceChanges(
      { base, candidate },
      { base: baseFiles, candidate: candidateFiles },
      await listChangedFiles(baseFiles, candidateFiles),
    );
    const findings = changes.map((change) => describeSourceChange(change));
    return findings.map(({ cause }) => `${cause.file}:${cause.line}`);
  };
}

describe('a Python agent', () => {
  const check = createChecker(
    {
      'src/app/__init__.py': '',
      'src/app/limits.py': 'GUESTS = 8\nPAGE_SIZE = 20\n',
      'src/app/tools.py':
        'def book_table(guests: int):\n    """Book a table for the guests."""\n    return open("menu.json").read()\n',
      'src/app/agent.py': [
        'from app import limits',
        'from .tools import book_table',
        'agent = Agent(instructions=f"You book tables for a small restaurant. Seat at most {limits.GUESTS} guests.", tools=[book_table])',
        'agent.handoffs.append(billing)',
        'class Service:',
        '    def answer(self, text, turns):',
        '        return Runner.run(agent, self.trim(text), max_turns=turns)',
        '    def trim(self, text):',
        '        return text[:500]',
        '    def get_health(self):',
        '        return "up"',
      ].join('\n'),
      'src/app/main.py':
        'from app.agent import Service\ndef main():\n    print("Welcome")\n    Service().answer(input(), 12)\n',
      'menu.json': '{\n  "soup": 4\n}\n',
      'prices.py': 'PRICES = {"host-1": 3}\n',
      'README.md': `Our prompt: ${PROMPT}\n`,
      'tests/test_agent.py': 'from app.tools import book_table\ndef test_booking():\n    book_table(2)\n',
    },
    { prompt: 'file://src/app/agent.py#agent.instructions' },
  );

  it.each([
    ['a tool docstring', 'src/app/tools.py', 'Book a table', 'Refuse a table', 2],
    ['a tool annotation', 'src/app/tools.py', ': int', ': str', 1],
    ['a tool parameter name', 'src/app/tools.py', '(guests', '(people', 1],
    ['a data file', 'menu.json', '4', '5', 2],
    ['a hand-off', 'src/app/agent.py', 'billing', 'sales', 4],
    ['a method that the request uses', 'src/app/agent.py', '500', '5', 9],
    ["a caller's argument", 'src/app/main.py', '12', '1', 4],
    ['a parameter beside a replayed edit', 'src/app/agent.py', 'guests.",', 'people.", temperature=2,', 3],
  ])('reports %s', async (_, path, search, replacement, line) => {
    expect(await check([path, search, replacement])).toEqual([`${path}:${line}`]);
  });

  it.each([
    ['a replayed prompt edit', 'src/app/agent.py', 'small', 'large'],
    ['a replayed constant', 'src/app/limits.py', '8', '9'],
    ['an unrelated constant', 'src/app/limits.py', '20', '30'],
    ['an unrelated method', 'src/app/agent.py', '"up"', '"ok"'],
    ["a caller's other statements", 'src/app/main.py', 'Welcome', 'Hello'],
    ['a reformatted data file', 'menu.json', '\n  ', ''],
    ['a table of model names', 'prices.py', '3', '4'],
    ['a README that quotes the prompt', 'README.md', 'Our', 'The'],
    ['a new trace export', 'runs.json', '', JSON.stringify([SETUP])],
    ['a test', 'tests/test_agent.py', '2', '3'],
  ])('passes %s', async (_, ...edit) => {
    expect(await check(edit)).toEqual([]);
  });
});

describe('a TypeScript agent', () => {
  const files = {
    'lib/prompt.ts': `export default '${PROMPT}';\n`,
    'lib/index.ts': "export * from './schema.js';\nexport { default as system } from './prompt';\n",
    'lib/schema.ts': 'export const guests = z.number();\nexport const pageSize = 20;\n',
    'app/route.ts':
      "import { guests, system } from '@/lib';\nexport const POST = () => streamText({ system, topP: 1, tools: { book: tool(guests) } });\n",
    'app/card.tsx': "export const Card = ({ name }) => name === 'book_table' && <b>Booked</b>;\n",
    'deploy/agent.env': 'TEMPERATURE=0\n',
  };
  const check = createChecker(files);

  it('follows aliases, barrels and default exports', async () => {
    expect(await check(['lib/schema.ts', 'number', 'string'], ['app/route.ts', 'topP: 1', 'topP: 0'])).toEqual([
      'app/route.ts:2',
      'lib/schema.ts:1',
    ]);
  });

  it('passes UI code, an unused export and a moved definition', async () => {
    expect(await check(['app/card.tsx', 'Booked', 'Done'], ['lib/schema.ts', '20', '30'])).toEqual([]);
    const moved = ['lib/guests.ts', '', 'export const guests = z.number();\n'];
    expect(await check(moved, ['lib/schema.ts', /.*/, "export { guests } from './guests';"])).toEqual([]);
  });

  it('follows no reference from a guard', async () => {
    const checkGuarded = createChecker({
      'limits.ts':
        'export const checkRate = () => 10;\nexport const quota = 20;\nexport const addContext = () => 30;\n',
      'agent.ts': `import { addContext, checkRate, quota } from './limits';
        export async function answer(messages, count) {
          await checkRate();
          if (count > quota) { throw new Error('quota'); }
          addContext(messages);
          return generateText({ system: '${PROMPT}', messages });
        }`,
    });
    expect(await checkGuarded(['limits.ts', /0/g, '1'])).toEqual(['limits.ts:3']);
  });

  it('takes `watch` from base', async () => {
    const checkWatched = createChecker(files, {}, { watch: { include: ['deploy/*.env'], exclude: ['lib/schema.ts'] } });
    const edits = [
      ['deploy/agent.env', '0', '2'],
      ['lib/schema.ts', 'number', 'string'],
      ['replaygate.yml', 'deploy/', 'other/'],
    ];
    expect(await checkWatched(...edits)).toEqual(['deploy/agent.env:1']);
  });
});

it('watches a README that the agent sends', async () => {
  const check = createChecker({
    'README.md': `${PROMPT}\n`,
    'agent.py': 'agent = Agent(instructions=open("README.md").read())\n',
  });
  expect(await check(['README.md', '8', '9'])).toEqual(['README.md:1']);
});

it('compares whole files in a language without a parser', async () => {
  const check = createChecker({
    'agent/agent.go': `package agent\nfunc Run() { send("${PROMPT}", temperature) }\n`,
    'agent/settings.go': 'package agent\nconst temperature = 0\n',
    'billing/rates.go': 'package billing\nconst rate = 0\n',
  });
  expect(await check(['agent/settings.go', '0', '1'], ['billing/rates.go', '0', '1'])).toEqual(['agent/settings.go:2']);
});

it('accepts one edit by id, across unrelated commits, and lists the source in `suite coverage`', async () => {
  const createSource = (temperature) =>
    `def run(client):\n    return client.chat.completions.create(system=open("prompt.md").read(), temperature=${temperature})\n`;
  const { repository } = await createGatedRepository({ runs: 1, files: { 'agent.py': createSource(0) } });
  const runCheck = () => repository.cli(['check', '--json']);
  repository.commit({ 'agent.py': createSource(1) });
  const { code, stdout } = await runCheck();
  const [change] = JSON.parse(stdout).changes;
  expect([code, change]).toMatchObject([2, { status: 'untested', cause: { file: 'agent.py', line: 2 } }]);
  await repository.cli(['accept', change.id]);
  repository.commit({ 'agent.py': `PAGE_SIZE = 5\n${createSource(1)}` });
  expect((await runCheck()).code).toBe(0);
  repository.commit({ 'agent.py': createSource(2) });
  expect((await runCheck()).code).toBe(2);

  const [agent] = JSON.parse((await repository.cli(['suite', 'coverage', '--json'])).stdout).agents;
  expect(agent.source.map(({ file, status }) => `${file} ${status}`)).toEqual([
    'agent.py watched',
    'prompt.md replayed',
    'tools.json replayed',
  ]);
});

it("reports an untested edit in the Action's shallow checkout", async () => {
  const createSource = (description) => `@tool\ndef get_order(order_id):\n    """${description}"""\n`;
  const fakeGitHub = await createFakeGitHub({ runs: 1, files: { 'tools.py': createSource('Gets an order.') } });
  fakeGitHub.fixture.repository.write({ 'tools.py': createSource('Cancels an order.') });
  const result = await fakeGitHub.check(fakeGitHub.push());
  expect(result.clone.git('rev-parse', '--is-shallow-repository')).toBe('true');
  expect(result, result.log).toMatchObject({ code: 2, verdict: 'undecided', calls: 0 });
  expect(fakeGitHub.comments[0].body).toContain('tools.py:3');
});
