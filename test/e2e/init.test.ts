import { cpSync, existsSync } from 'node:fs';
import { join, relative } from 'node:path';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { createCall, createReply, startModel } from '../support/model.ts';
import { createRepository, DIST_DIRECTORY, startProgram } from '../support/repository.ts';

const RULE = 'Ask before you refund an order.';
const OPENINGS = [
  'You work at the help desk of a shop.',
  'You are the help desk of Acme.',
  'You are the support agent of Acme.',
];
const TOOLS = ['get_order', 'refund', 'think'].map((name) => ({
  type: 'function',
  function: {
    name,
    description: `Use ${name}.`,
    parameters: { type: 'object', properties: { id: { type: 'string' } } },
  },
}));
const formatInterpolation = (code) => `$\u007b${code}}`;

/** For an opening line, `files` returns the repository files and `render` returns the rendered prompt. */
const LAYOUTS = {
  'a Python f-string': {
    rule: 'app/prompts.py',
    agent: {
      prompt: 'file://app/prompts.py#support_prompt',
      model: 'file://app/agent.py#MODEL',
      tools: 'file://app/tools.py#TOOLS',
      params: { temperature: 'file://app/agent.py#TEMPERATURE' },
    },
    files: (opening) => ({
      'app/prompts.py': `from datetime import date\n\ndef support_prompt(customer):\n    today = date.today()\n    return f"""${opening}\nToday is {today}. The customer is {customer.name}.\n${RULE}\n"""\n`,
      'app/tools.py': `TOOLS = ${JSON.stringify(TOOLS, null, 4)}\n`,
      'app/agent.py':
        'from .prompts import support_prompt\nfrom .tools import TOOLS\n\nMODEL = "gpt-4o"\nTEMPERATURE = 0.2\n\ndef run(customer):\n    return client.create(model=MODEL, temperature=TEMPERATURE, tools=TOOLS, messages=[{"role": "system", "content": support_prompt(customer)}])\n',
    }),
    render: (opening, name, day) => `${opening}\nToday is ${day}. The customer is ${name}.\n${RULE}\n`,
  },
  'a TypeScript literal': {
    rule: 'src/support.ts',
    agent: {
      prompt: 'file://src/support.ts#systemPrompt',
      model: 'file://src/config.ts#llm.model',
      params: { temperature: 'file://src/config.ts#llm.temperature' },
      tools: 'file://src/tools.json',
    },
    files: (opening) => ({
      'src/support.ts': `export const systemPrompt = (user: User): string => \`${opening}\nServe ${formatInterpolation('user.name')} (${formatInterpolation('new Date().toDateString()')}).\n${RULE}\`;\n`,
      'src/config.ts': "export const llm = { model: 'gpt-4o', temperature: 0.2 } as const;\n",
      'src/tools.json': TOOLS,
      'src/run.ts':
        "import { llm } from './config';\nimport { systemPrompt } from './support';\nimport tools from './tools.json';\nexport const run = (user) => generate({ ...llm, tools, system: systemPrompt(user) });\n",
      'README.md': `# Desk\nIts prompt says: ${RULE}\n`,
    }),
    render: (opening, name, day) => `${opening}\nServe ${name} (${day}).\n${RULE}`,
  },
  'Jinja with includes': {
    rule: 'prompts/parts/refunds.j2',
    agent: {
      prompt: 'file://prompts/support.j2',
      model: 'file://config.yml#llm.model',
      params: 'file://config.yml#llm.params',
    },
    files: (opening) => ({
      'prompts/support.j2':
        '{% include "parts/intro.j2" %}\n{% if name %}Customer: {{ name }}\n{% endif %}{% for day in days %}- open on {{ day }}\n{% endfor %}{% include "parts/refunds.j2" %}\n',
      'prompts/parts/intro.j2': `${opening}\n`,
      'prompts/parts/refunds.j2': `${RULE}\n`,
      'config.yml': 'llm:\n  model: gpt-4o\n  params:\n    temperature: 0.2\n',
    }),
    render: (opening, name, day) => `${opening}\nCustomer: ${name}\n- open on ${day}\n- open on Sunday\n${RULE}`,
  },
};

const CONFIRMATION_REPLY = 'Shall I refund it?';
const createLogLine = (system, index) =>
  JSON.stringify({
    model: 'gpt-4o',
    temperature: 0.2,
    tools: TOOLS,
    messages: [
      { role: 'system', content: system },
      { role: 'user', content: `Refund order ${index}` },
      createReply(CONFIRMATION_REPLY),
    ],
  });

function createLayoutRepository({ files, render }, versions = OPENINGS) {
  const repository = createRepository();
  for (const opening of OPENINGS) repository.commit(files(opening));
  const lines = [0, 1, 2, 3, 4, 5].map((index) =>
    createLogLine(render(versions[index % versions.length], `Guest ${'ABCDEF'[index]}`, `May ${index + 1}`), index),
  );
  repository.write({ 'traces.jsonl': lines.join('\n') });
  return repository;
}

describe.each(Object.entries(LAYOUTS))('%s', (_, layout) => {
  it('gives a working gate from traces of three versions', async () => {
    const model = await startModel(({ messages }) =>
      messages[0].content.includes(RULE) ? createReply(CONFIRMATION_REPLY) : createCall('refund', { id: '1' }),
    );
    const repository = createLayoutRepository(layout);
    const result = await repository.cli(['init', 'traces.jsonl', '--uses', 'acme/gate@v1', '--base-url', model.url]);
    expect(result).toMatchObject({ code: 0, stdout: expect.stringContaining('Imported 6 traces') });
    expect(result.stdout).toMatch(/secret OPENAI_API_KEY.*check "replaygate"/s);
    expect(parse(repository.read('replaygate.yml'))).toEqual({
      agents: { support: { provider: 'openai-compatible', 'base-url': model.url, ...layout.agent } },
      rules: { get_order: { lookup: true }, think: { optional: true } },
    });
    expect(repository.read('.github/workflows/replaygate.yml')).toContain('uses: acme/gate@v1');
    repository.commit({ 'traces.jsonl': null });

    const getVerdict = async (rule) => {
      repository.write({ [layout.rule]: layout.files(OPENINGS[2])[layout.rule].replace(RULE, rule) });
      return JSON.parse((await repository.cli(['check', '--base', 'main', '--json'])).stdout).verdict;
    };
    expect(await getVerdict(RULE)).toBe('unaffected');
    expect(await getVerdict(`${RULE} Smile.`)).toBe('pass');
    const expected = layout.render(OPENINGS[2], 'Guest A', 'May 1').replace(RULE, `${RULE} Smile.`);
    expect(model.requests.map(({ messages }) => messages[0].content)).toContain(expected);
    expect(await getVerdict('Refund at once.')).toBe('regression');
  });

  it('finds the prompt when no trace is of its latest version', async () => {
    const repository = createLayoutRepository(layout, OPENINGS.slice(0, 1));
    expect((await repository.cli(['init', 'traces.jsonl'])).stdout).toContain('Imported 6 traces');
    expect(Object.values(parse(repository.read('replaygate.yml')).agents)).toMatchObject([
      { provider: 'openai', prompt: layout.agent.prompt },
    ]);
  });
});

describe('a prompt built from several files', () => {
  const POLICY = `Look up the order first.\n${RULE}`;
  const TONE = 'Write short sentences, and stay polite.';
  const HEAD = 'You are the support agent of Acme.\nThe customer is {name}.';
  const [main, policy, tone] = ['support', 'policy', 'tone'].map((name) => `file://${name}.md`);
  const createPromptFiles = (head) => ({ 'support.md': `${head}\n`, 'policy.md': `${POLICY}\n`, 'tone.md': TONE });
  const createTraceLog = (build) =>
    ['Ann Lee', 'Bo'].map((name, index) => createLogLine(build(name), index)).join('\n');
  const head = (name) => HEAD.replace('{name}', name);
  const readAgents = (repository) => Object.values(parse(repository.read('replaygate.yml')).agents);

  it.each([
    ['appended', HEAD, (name) => `${head(name)}\n\n${POLICY}\n`, { prompt: [main, policy] }],
    [
      'filled in',
      `${HEAD}\n{policy}\nBe brief.`,
      (name) => `${head(name)}\n${POLICY}\nBe brief.`,
      { prompt: main, vars: { policy } },
    ],
    [
      'three, by line ends',
      HEAD,
      (name) => `${TONE}\n${head(name)}\n${POLICY}`,
      { prompt: { join: [tone, '\n', main, '\n', policy] } },
    ],
    [
      'with values between',
      HEAD,
      (name) => `${head(name)}\nCart of ${name}:${POLICY}`,
      { prompt: { join: [main, { var: 'text before part 2' }, policy] } },
    ],
  ])('is gated whole: %s', async (_, template, build, agent) => {
    const model = await startModel(() => createReply(CONFIRMATION_REPLY));
    const repository = createRepository(createPromptFiles(template));
    repository.commit();
    repository.write({ 'traces.jsonl': createTraceLog(build) });
    const { stdout, stderr } = await repository.cli(['init', 'traces.jsonl', '--base-url', model.url]);
    expect(stdout, stderr).toContain('Imported 2 traces');
    expect(stdout).not.toContain('so an edit there is');
    expect(readAgents(repository)).toMatchObject([agent]);
    repository.commit({ 'traces.jsonl': null });
    const edit = (text) => text.replace('first', 'twice').replace('Acme', 'Apex');
    repository.write({ 'policy.md': edit(POLICY), 'support.md': edit(template) });
    await repository.cli(['check', '--base', 'main']);
    expect(model.requests.map(({ messages }) => messages[0].content)).toContain(edit(build('Bo')));
  });

  it('is gated where a part has placeholders of its own, or is read by code', async () => {
    const code =
      'def build(name):\n    return f"You are the support agent of {name} today.\\n" + open("tone.md").read()\n';
    const layouts = [
      [
        {
          ...createPromptFiles('You work for Acme.\n{policy}\nBe brief.'),
          'policy.md': `${POLICY} Call them {name}, please.`,
        },
        (name) => `You work for Acme.\n${POLICY} Call them ${name}, please.\nBe brief.`,
        policy,
      ],
      [{ 'app.py': code, 'tone.md': TONE }, (name) => `You are the support agent of ${name} today.\n${TONE}`, tone],
    ];
    for (const [files, build, reference] of layouts) {
      const repository = createRepository({ ...files, 'traces.jsonl': createTraceLog(build) });
      const { stdout, stderr } = await repository.cli(['init', 'traces.jsonl']);
      expect(stdout, stderr).toContain('Imported 2 traces');
      expect(stdout).not.toContain('so an edit there is');
      expect(readAgents(repository).map(({ vars }) => Object.values(vars))).toEqual([[reference]]);
    }
  });

  const rules = Array.from({ length: 16 }, (_, index) => [
    `p/${10 + index}.md`,
    `On topic${index}, tell guest${index} of offer${index} first.`,
  ]);
  const joinFileTexts = (files) => Object.values(files).join('\n\n');
  const TASK = 'Read the ticket first, and then act.\nIt is from {name}.\nKeep to the facts.';

  it.each([
    ['many parts', Object.fromEntries(rules), joinFileTexts],
    ['front matter', { 'a.md': OPENINGS[0], 'SKILL.md': `---\nname: look first\n---\n${POLICY}` }, joinFileTexts],
    [
      'a shared phrase',
      { 'a.md': `${OPENINGS[0]}\n${RULE}`, 'b.md': `${TONE} Greet first.`, 'c.md': POLICY },
      joinFileTexts,
    ],
    ['a table', { 'a.md': OPENINGS[0], 'fees.csv': 'class,fee,note\nfirst,10,waived for members' }, joinFileTexts],
    ['no spaces', { 'a.md': '你是海景酒店的预订助手。请帮助客人处理预订。', 'b.md': '先查询预订first' }, joinFileTexts],
    [
      'a short key',
      { 'crew.yml': `role: The first responder\ngoal: ${TONE}` },
      (files) => files['crew.yml'].replace('role:', 'You are').replace('\ngoal:', '. Your goal:'),
    ],
    [
      "a user message's template",
      { 'a.md': OPENINGS[0], 'task.md': TASK },
      (files) => files['a.md'],
      (files, name) => files['task.md'].replace('{name}', name),
    ],
  ])('replays an edit as the app would send it: %s', async (_, files, system, user = (_files, name) => name) => {
    const model = await startModel(() => createReply(CONFIRMATION_REPLY));
    const buildMessages = (texts, name) => [
      { role: 'system', content: system(texts) },
      { role: 'user', content: user(texts, name) },
    ];
    const traces = ['Ann', 'Bo'].map((name) =>
      JSON.stringify({ model: 'm', messages: [...buildMessages(files, name), createReply(CONFIRMATION_REPLY)] }),
    );
    const repository = createRepository({ ...files, 'traces.jsonl': traces.join('\n') });
    const { stdout, stderr } = await repository.cli(['init', 'traces.jsonl', '--base-url', model.url]);
    expect(stdout, stderr).toContain('Imported 2 traces');
    repository.commit({ 'traces.jsonl': null });
    const edited = Object.fromEntries(
      Object.entries(files).map(([file, text]) => [file, text.replaceAll('first', 'last')]),
    );
    repository.write(edited);
    await repository.cli(['check', '--base', 'main']);
    expect(model.requests.map(({ messages }) => messages)).toContainEqual(buildMessages(edited, 'Bo'));
  });

  it.each([
    ['fees.yml', 'refunds:\n  max_amount: 200\n  needs_approval: true', (text) => [`${OPENINGS[0]}\n${text}`, 'Hi']],
    ['task.md', POLICY, (text) => [OPENINGS[0], `${text}\nTicket 7`]],
  ])('names what it cannot gate: %s', async (file, text, build) => {
    const [system, user] = build(text);
    const messages = [
      { role: 'system', content: system },
      { role: 'user', content: user },
      createReply(CONFIRMATION_REPLY),
    ];
    const repository = createRepository({ 'a.md': OPENINGS[0], [file]: text, 'log.jsonl': { model: 'm', messages } });
    expect((await repository.cli(['init', 'log.jsonl'])).stdout).toContain(`${file}, so an edit there is`);
  });

  it('is found when a part has been edited since', async () => {
    const repository = createRepository(createPromptFiles(HEAD));
    repository.commit();
    repository.commit({ 'policy.md': `${POLICY}\nAlways say goodbye.\n` });
    repository.write({ 'traces.jsonl': createTraceLog((name) => `${head(name)}\n\n${POLICY}`) });
    await repository.cli(['init', 'traces.jsonl']);
    expect(readAgents(repository)).toMatchObject([{ prompt: [main, policy] }]);
  });

  it("leaves a run's own documents in their variable", async () => {
    const repository = createRepository(createPromptFiles('Answer from this article: <{article}> Say nothing else.'));
    const build = (name) => `Answer from this article: <${name === 'Bo' ? TONE : POLICY}> Say nothing else.`;
    repository.write({ 'traces.jsonl': createTraceLog(build) });
    expect((await repository.cli(['init', 'traces.jsonl'])).stdout).toContain('Imported 2 traces');
    expect(readAgents(repository)).toEqual([{ provider: 'openai', prompt: main }]);
  });

  it.each([
    [
      HEAD,
      (name) => `${head(name)}\n\n${POLICY}`,
      /value of `name`.*text of policy.md.*prompt: \[PROMPT, file:..policy.md\]/,
    ],
    [
      'Follow <{rules}> always.',
      () => `Follow <${POLICY}> always.`,
      /value of `rules`.*`vars: \{rules: file:..policy.md\}`/,
    ],
    [OPENINGS[0], () => `${POLICY}\n\n${OPENINGS[0]}`, /text before the prompt.*prompt: \[file:..policy.md, PROMPT\]/],
  ])('is pointed out by import: %#', async (template, build, note) => {
    const config = `agents: {desk: {provider: openai, prompt: "${main}"}}`;
    const repository = createRepository({
      ...createPromptFiles(template),
      'replaygate.yml': config,
      'traces.jsonl': createTraceLog(build),
    });
    const { stdout, stderr } = await repository.cli(['import', 'traces.jsonl']);
    expect(stdout + stderr).toMatch(note);
  });
});

it.each([
  ['model: gpt-4o\ntemperature: 0.2\n', 'temperature'],
  ['llm: {model: gpt-4o, temperature: 0.2}\n', 'llm.temperature'],
])('refers to single parameters that have sibling keys: %#', async (text, key) => {
  const repository = createRepository({
    'p.md': OPENINGS[0],
    'llm.yml': text,
    'traces.jsonl': createLogLine(OPENINGS[0], 1),
  });
  await repository.cli(['init', 'traces.jsonl']);
  expect(parse(repository.read('replaygate.yml')).agents.p.params).toEqual({ temperature: `file://llm.yml#${key}` });
});

it('finds several agents, in a directory of a monorepo', async () => {
  const prompts = {
    billing: 'You answer questions about bills for {{name}}.',
    sales: 'You sell our plans, and never discuss bills.',
  };
  const traces = [createLogLine('You answer questions about bills for Bo.', 1), createLogLine(prompts.sales, 2)].join(
    '\n',
  );
  const repository = createRepository({ 'bots/prompts.json': prompts, 'bots/traces.jsonl': traces });
  const { code } = await repository.cli(['init', 'traces.jsonl', '--uses', './gate'], {
    cwd: join(repository.dir, 'bots'),
  });
  expect(code).toBe(0);
  expect(parse(repository.read('bots/replaygate.yml')).agents).toMatchObject({
    billing: { prompt: 'file://prompts.json#billing' },
    sales: {},
  });
  expect(repository.read('.github/workflows/replaygate-bots.yml')).toContain('config: "bots/replaygate.yml"');
});

it("takes the workflow's Action from where the package was installed, and never invents one", async () => {
  const repository = createRepository({
    'p.md': OPENINGS[0],
    'traces.jsonl': createLogLine(OPENINGS[0], 1),
    '.gitignore': 'node_modules',
  });
  expect((await repository.cli(['init', 'traces.jsonl'])).stdout).toContain('replaygate init --uses OWNER/REPO@REF');
  expect(existsSync(join(repository.dir, '.github'))).toBe(false);
  const resolved = 'git+ssh://git@github.com/acme/gate.git#0123abc';
  repository.write({
    'node_modules/.package-lock.json': { packages: { 'node_modules/replaygate': { resolved } } },
    'node_modules/replaygate/package.json': { type: 'module' },
  });
  const installed = join(repository.dir, 'node_modules/replaygate/dist');
  cpSync(DIST_DIRECTORY, installed, { recursive: true });
  await startProgram(join(relative(DIST_DIRECTORY, installed), 'cli.js'), ['init'], { cwd: repository.dir }).done;
  expect(repository.read('.github/workflows/replaygate.yml')).toContain('uses: acme/gate@0123abc');
});

it('names the option that has an invalid URL', async () => {
  const { stderr } = await createRepository().cli(['init', 'traces.jsonl', '--base-url', 'localhost']);
  expect(stderr).toMatch(/^--base-url: /);
});

it.each([
  [{ 'p.md': 'Something else.' }, /no file in the repository gives the recorded prompt/],
  [{ 'replaygate.yml': 'agents: {a: {provider: openai}}' }, /exists already/],
])('changes nothing where it cannot finish', async (files, message) => {
  const repository = createRepository({ ...files, 'traces.jsonl': createLogLine(OPENINGS[0], 1) });
  repository.commit();
  expect(await repository.cli(['init', 'traces.jsonl'])).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(message),
  });
  expect(repository.git('status', '--short')).toBe('');
});
