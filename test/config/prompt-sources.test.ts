import { readFileSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { openWorkingTree } from '../../src/git/file-source.ts';
import { createRun, importRun, loadTestAgent, loadTestProject } from '../fixtures/prompts/harness.ts';
import { CORPUS_DIRECTORY, isCorpusMissing } from '../support/repository.ts';

/** Replaces each `$[x]$` in `text` with a JavaScript template placeholder. */
const expandPlaceholders = (text) => text.replace(/\$\[(.*?)\]\$/g, (_, code) => `$\u007b${code}}`);

describe('a prompt in a data file or in code', () => {
  it.each([
    ['a.md', '---\nname: desk\n---\nBe kind.\n', 'Be kind.'],
    ['a.md', '---\nname: desk\n---\nBe kind.\n', '---\nname: desk\n---\nBe kind.\n'],
    ['a.md', '---\nBe kind.\n---\nMore.', '---\nBe kind.\n---\nMore.'],
    ['a.yml#agents.0.text', 'agents:\n  - text: >\n      Be kind,\n      {{name}}.\n', 'Be kind, Bo.\n'],
    ['a.json#a.b', '{"a.b": "Be kind."}', 'Be kind.'],
    ['a.toml#desk.prompt', '[desk]\nprompt = """\nBe kind.\n"""', 'Be kind.\n'],
    ['a.py#P', 'P: str = ("Be kind,\\t"  # why\n  r"\\n" \'\\u00e9\')', 'Be kind,\t\\né'],
    [
      'a.py#P',
      'from textwrap import dedent\nP = dedent("""\\\n    Be kind.\n      Very.\n""").strip()',
      'Be kind.\n  Very.',
    ],
    ['a.py#P', 'N = "Acme"\nP = f"{N}: Be kind {{ok}} {d:%Y} {u[\'name\']!r}."', "Acme: Be kind {ok} 2026 'Bo'."],
    ['a.py#P', 'P = "Be kind to {name}. {{}}"', 'Be kind to Bo. {}'],
    [
      'a.py#P',
      'R = ["Be kind", "b"]\nP = "\\n".join(f"- {r}" for r in R)\nP += "\\n" + "=" * 3',
      '- Be kind\n- b\n===',
    ],
    ['a.py#P', 'T = "Be kind. {a} {b}"\nP = T.format(a="x", b=now()) + " %s%%" % n', 'Be kind. x 5 7%'],
    [
      'a.py#A.build',
      'class A:\n  def build(self, user):\n    today = now()\n    return f"Be kind to {user.name} on {today}."',
      'Be kind to Bo on 3 May.',
    ],
    [
      'a.py#f',
      'def f(u):\n  p = "Hi."\n  if u.vip:\n    p += f" Be kind to {u.name}."\n  else:\n    p += " Be brief."\n  return p',
      'Hi. Be kind to Bo.',
    ],
    [
      'a.py#f',
      'def f(u):\n  p = ["Hi."]\n  if u:\n    p.append("Be kind.")\n  p.append("Bye.")\n  return "\\n".join(p)',
      'Hi.\nBe kind.\nBye.',
    ],
    ['a.py#f', 'def f(os):\n  p = "Be kind:"\n  for o in os:\n    p += f" {o}"\n  return p + "."', 'Be kind: a b.'],
    ['a.py#agent.instructions', 'agent = Agent(name="a", instructions="Be kind.")', 'Be kind.'],
    [
      'a.ts#P',
      expandPlaceholders('export const P = `Be kind, $[user?.name]$: $[new Date().toISOString()]$ {x}` as const;'),
      'Be kind, Bo: 2026 {x}',
    ],
    [
      'a.ts#f',
      expandPlaceholders('export const f = ({ vip }: U): string => dedent`\n  Hi.\n  $[vip ? "Be kind." : ""]$\n`;'),
      'Hi.\nBe kind.',
    ],
    ['a.js#P.text', 'module.exports = { P: { text: ["Be kind.", "Bye."].join("\\n") + name } };', 'Be kind.\nBye.Bo'],
    ['a.mjs#agent.instructions', 'export const agent = new Agent({ instructions: "Be kind." });', 'Be kind.'],
  ])('%s: %j', async (path, text, recorded) => {
    const [file] = path.split('#');
    const trace = await importRun({ prompt: `file://${path}` }, { [file]: text }, createRun(recorded));
    expect(trace.skipped).toBeUndefined();
    expect(trace.notes).toEqual([]);
    expect((await trace.after({ [file]: text.replace('kind', 'firm') })).system).toBe(recorded.replace('kind', 'firm'));
  });

  it.each([
    ['app/a.py', 'from .rules import RULES\nimport os\nP = f"Hi. {RULES}"', 'app/rules.py', 'RULES = "Be kind."'],
    [
      'app/a.py',
      'from app import rules\nP = f"Hi. {rules.text()}"',
      'app/rules.py',
      'def text():\n  return "Be kind."',
    ],
    [
      'a.js',
      'const { R } = require("./r");\nexports.P = "Hi. " + R',
      'r.js',
      'const R = "Be kind.";\nmodule.exports = { R };',
    ],
    ['a.py', 'from r import *\nP = "Hi. " + R', 'r.py', 'from a import *\nR = "Be kind."'],
    [
      'src/a.ts',
      'import { R as S } from "./lib/r.js";\nexport const P = "Hi. " + S',
      'src/lib/r.ts',
      'export const R = "Be kind."',
    ],
  ])('follows an import in %s', async (file, text, importedFile, rules) => {
    const trace = await importRun(
      { prompt: `file://${file}#P` },
      { [file]: text, [importedFile]: rules },
      createRun('Hi. Be kind.'),
    );
    expect((await trace.after({ [importedFile]: rules.replace('kind', 'firm') })).system).toBe('Hi. Be firm.');
  });

  it.each([
    'RULES = "Be kind."\nP = f"Hi. {shout(RULES)}"',
    'rows = "".join(f"Be kind to {n}" for n in names)\nP = f"Hi. {rows}"',
  ])('rejects an edit to text in code that it cannot evaluate: %j', async (text) => {
    const trace = await importRun({ prompt: 'file://a.py#P' }, { 'a.py': text }, createRun('Hi. BE KIND.'));
    await expect(trace.after({ 'a.py': text.replace('kind', 'firm') })).rejects.toThrow(/text that has changed/);
  });

  it.each([
    ['a.py#P', 'P = open("p.md").read()', /^replaygate.yml:4: "P" in a.py is computed/],
    ['a.py#Q', 'P = "x"', /^replaygate.yml:4: a.py has no "Q".*Top-level keys: P/],
    ['a.py#P', '\nP = "open', /^a.py:2: invalid Python in "P = /],
    ['a.ts#P', '\nconst P = `open', /^a.ts:2: invalid syntax/],
    ['a.toml#p', '\np = ', /^a.toml:2: /],
    ['a.md', 'A\n{% if a %} open', /^a.md: this cannot be read as Jinja.*template: none/],
    ['a.md', 'A\n{{#if a}}\n{{/each}}', /^a.md:2: this cannot be read as Handlebars/],
    ['a.j2', '{% include "b.j2" %}', /^a.j2: the partial "b.j2"/],
  ])('explains %s: %j', async (path, text, message) => {
    await expect(loadTestProject({ prompt: `file://${path}` }, { [path.split('#')[0]]: text })).rejects.toThrow(
      message,
    );
  });
});

describe('a prompt with several messages', () => {
  const createMessages = (example, wrapper) => [
    { role: 'system', content: 'Sort tickets.' },
    ...example,
    { role: 'user', content: wrapper },
  ];
  const example = [
    { role: 'user', content: 'Ticket: help' },
    { role: 'assistant', content: 'other' },
  ];
  const listContents = (request) => request.messages.map((message) => message.content ?? message.text);

  it.each([{ fewShot: 'other' }, 'other'])(
    'replaces few-shot turns, logged as %j, and every wrapped message',
    async (answer) => {
      const said = [
        'Ticket: help',
        answer,
        'Ticket: lost box',
        'shipping',
        'thanks',
        'ok',
        'Ticket: bad bill',
        'billing',
      ];
      const trace = await importRun(
        { prompt: createMessages(example, 'Ticket: {{text}}') },
        {},
        createRun('Sort tickets.', { said }),
      );
      expect(trace.sites.filter(({ call }) => call.binding).map(({ messageIndex }) => messageIndex)).toEqual([3, 5, 7]);
      expect(trace.site.call.madeFor).toBeDefined();
      const request = await trace.after({}, { prompt: createMessages([], '<t>{{text}}</t>') });
      expect(listContents(request)).toEqual(['<t>lost box</t>', 'shipping', 'thanks', 'ok', '<t>bad bill</t>']);
      expect(listContents(await trace.after({}, { prompt: 'Sort.' }))[0]).toBe('Ticket: lost box');
    },
  );

  it('finds the last message after the history, and keeps its files', async () => {
    const image = { type: 'file', mediaType: 'image/png', data: 'AA==' };
    const said = ['hi', { fewShot: 'hello' }, [{ type: 'text', text: 'Ticket: this' }, image], 'ok'];
    const trace = await importRun(
      { prompt: createMessages([], 'Ticket: {{text}}') },
      {},
      createRun('Sort tickets.', { said }),
    );
    const request = await trace.after({}, { prompt: createMessages([], 'T: {{text}}') });
    expect(listContents(request)).toEqual(['hi', 'hello', [{ type: 'text', text: 'T: this' }, image]]);
  });

  it('joins a list of files by blank lines', async () => {
    const texts = { 'a.md': 'Be kind.\n', 'b.md': 'Hi {name}.\n' };
    const trace = await importRun({ prompt: ['file://a.md', 'file://b.md'] }, texts, createRun('Be kind.\n\nHi Bo.'));
    expect((await trace.after({ 'b.md': 'Bye {name}.' })).system).toBe('Be kind.\n\nBye Bo.');
  });

  it('reads Prompty without the environment', async () => {
    const text = expandPlaceholders(
      '---\nmodel:\n  id: $[env:PATH]$\n  options:\n    maxOutputTokens: 9\n    user: $[env:PATH]$\n---\nsystem:\nBe kind.\n\n{% for m in history %}\n{{m.role}}:\n{{m.content}}\n{% endfor %}\nuser:\nQ: {{q}}\n',
    );
    const trace = await importRun(
      { prompt: 'file://a.prompty' },
      { 'a.prompty': text },
      createRun('Be kind.', { said: ['Q: why', 'so'] }),
    );
    const request = await trace.after({ 'a.prompty': text.replace('Q:', 'Ask:') });
    expect(request).toMatchObject({ model: 'gpt-4o', system: 'Be kind.', messages: [{ content: 'Ask: why' }] });
    expect(request.params).toEqual({ max_tokens: 9 });
  });

  it("reads Dotprompt's schema and tool names, and leaves a system prompt from elsewhere", async () => {
    const text = '---\nmodel: openai/gpt-4o\ntools: [a]\noutput:\n  schema:\n    label: string\n---\nLabel {{text}}.';
    const tools = ['a', 'b'].map((name) => ({ name, parameters: { type: 'object' } }));
    const trace = await importRun(
      { prompt: 'file://a.prompt' },
      { 'a.prompt': text },
      createRun('Own.', { said: ['Label it.', 'x'], tools }),
    );
    expect(await trace.after({ 'a.prompt': text.replace('Label {', 'Tag {') })).toMatchObject({
      model: 'gpt-4o',
      system: 'Own.',
      messages: [{ content: 'Tag it.' }],
      tools: [tools[0]],
      responseFormat: { schema: { required: ['label'] } },
    });
  });
});

describe.skipIf(isCorpusMissing)('real prompt files', () => {
  const directory = join(CORPUS_DIRECTORY, 'prompts');
  const paths = isCorpusMissing
    ? []
    : openWorkingTree(realpathSync(directory))
        .list('.')
        .filter((path) => path.includes('.'));
  const texts = Object.fromEntries(paths.map((path) => [path, readFileSync(join(directory, path), 'utf8')]));

  it.each(paths.filter((path) => !/functions|kitchen|^yaml/.test(path)))('loads %s', async (path) => {
    const { prompt } = await loadTestAgent({ prompt: `file://${path}` }, texts);
    expect([...prompt.templates.values()][0].nodes.length).toBeGreaterThan(1);
  });

  it('names the line where a file is not valid in its own format', async () => {
    const projectPromise = loadTestProject({ prompt: 'file://dotprompt/10-kitchen-sink.prompt' }, texts);
    await expect(projectPromise).rejects.toThrow(/kitchen-sink.prompt:33: invalid YAML/);
  });

  it('takes models, parameters, tools and formats from headers', async () => {
    const loadPromptFile = (path) => loadTestAgent({ prompt: `file://${path}` }, texts);
    expect((await loadPromptFile('prompty/researcher.prompty')).tools.map(({ name }) => name)).toContain(
      'find_information',
    );
    expect(await loadPromptFile('prompty/chat-agent.prompty')).toMatchObject({
      model: 'gpt-4o-mini',
      tools: [{ parameters: { required: ['city'] } }],
    });
    expect((await loadPromptFile('github-prompt-yml/ai-detection.prompt.yml')).responseFormat.schema.type).toBe(
      'object',
    );
    expect(await loadPromptFile('github-prompt-yml/sample_prompt.yml')).toMatchObject({
      model: 'gpt-4o',
      params: { max_tokens: 50 },
    });
  });

  it('replays an edit to a partial that changes roles', async () => {
    const run = createRun('You should speak as if you are a poet.', { said: ['Tell me a story about owls.', 'Once'] });
    const trace = await importRun({ prompt: 'file://dotprompt/story.prompt' }, texts, run);
    const request = await trace.after({
      'dotprompt/_style.prompt': texts['dotprompt/_style.prompt'].replace('speak', 'sing'),
    });
    expect(request.system).toBe('You should sing as if you are a poet.');
  });
});
