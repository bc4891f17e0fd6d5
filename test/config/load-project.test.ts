import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, vi } from 'vitest';
import { loadProject } from '../../src/config/load-project.ts';
import { listPromptTexts } from '../../src/config/prompt/compile-prompt.ts';
import { openRevision, openWorkingTree } from '../../src/git/file-source.ts';
import { buildConfig, loadTestAgent, loadTestProject } from '../fixtures/prompts/harness.ts';
import { createRepository } from '../support/repository.ts';

const CHAT_LOG = JSON.stringify({
  model: 'm',
  messages: [
    { role: 'user', content: 'Hi' },
    { role: 'assistant', content: 'Hello' },
  ],
});
const AGENT_CONFIG = 'agents:\n  desk:\n    provider: openai\n';

describe('a malformed config is reported with its file, line and fix', () => {
  it.each([
    [`${AGENT_CONFIG}    promt: Hi\n`, /^replaygate.yml:4: "agents.desk.promt" is not a known key\. docs/],
    [`${AGENT_CONFIG}\tprompt: Hi\n`, /^replaygate.yml:4: invalid YAML .*Indent with spaces/],
    [`${AGENT_CONFIG}    model: a\n    model: b\n`, /^replaygate.yml:5: invalid YAML/],
    [AGENT_CONFIG.replace('openai', 'opnai'), /^replaygate.yml:3: .* must be openai-compatible, /],
    ['', /^replaygate.yml:1: "agents" is missing\. A minimal config is/],
    [`${AGENT_CONFIG}rules: {refund: {max_calls: 1}}\n`, /^replaygate.yml:4: .*max_calls" is not a known key\. docs/],
    [`${AGENT_CONFIG}    prompt: file://gone.md\n`, /^replaygate.yml:4: gone.md does not exist\. Correct the path/],
    [`${AGENT_CONFIG}    prompt: prompts/p.md\n`, /^replaygate.yml:4: .*file:\/\/prompts\/p.md/],
    [
      `${AGENT_CONFIG}    model: file://llm.yml#mode\n`,
      /^replaygate.yml:4: llm.yml has no "mode"\..*Top-level keys: model/,
    ],
    [`${AGENT_CONFIG}    tools: file://bad.json\n`, /^bad.json:2: invalid JSON/],
    [`${AGENT_CONFIG}    tools: [{type: function, function: {}}]\n`, /^replaygate.yml:4: tool 1: a tool has no "name"/],
    [`${AGENT_CONFIG}    renames:\n      tools: {a: b, b: a}\n`, /^replaygate.yml:5: .*tools.a.*cycle/],
    [`traces: ../out\n${AGENT_CONFIG}`, /^replaygate.yml:1: the traces directory "..\/out" is outside/],
  ])('%j', async (text, message) => {
    const repository = createRepository({
      'replaygate.yml': text,
      'llm.yml': 'model: m',
      'bad.json': '[\n{,}]',
      'log.json': CHAT_LOG,
    });
    const { code, stderr } = await repository.cli(['import', 'log.json']);
    expect(stderr).toMatch(message);
    expect(code).toBe(2);
  });
});

it('reads any value from a file, from the working tree and from a commit', async () => {
  const repository = createRepository({
    'app/replaygate.yml': buildConfig({
      model: 'file://../llm.toml#model',
      params: { temperature: 'file://settings.py#HEAT' },
      prompt: 'file://p.j2',
      tools: ['file://tool.yml'],
    }),
    'llm.toml': 'model = "m1"',
    'app/settings.py': 'HEAT = 0.5',
    'app/p.j2': '{% include "part.j2" %}',
    'app/part.j2': 'Hi',
    'app/tool.yml': 'name: a\ninputSchema: {type: object}\nannotations: {readOnlyHint: true}',
  });
  const commit = repository.commit();
  repository.write({ 'llm.toml': 'model = "m2"' });
  const base = await loadProject(openRevision(repository.dir, commit), 'app/replaygate.yml');
  expect(base.agents.get('desk')).toMatchObject({
    model: 'm1',
    params: { temperature: 0.5 },
    tools: [{ annotations: { readOnlyHint: true } }],
  });
  expect(base.suiteDir).toBe('app/baseline-traces');
  expect(base.sources.size).toBe(6);
  expect((await loadProject(openWorkingTree(repository.dir), 'app/replaygate.yml')).agents.get('desk').model).toBe(
    'm2',
  );
  expect(await loadProject(openWorkingTree(repository.dir), 'replaygate.yml')).toBeUndefined();
});

it('has a fingerprint that changes only with what reaches a model', async () => {
  const getFingerprint = async (prompt, texts, keys = {}) =>
    (await loadTestAgent({ prompt, ...keys }, texts)).fingerprint;
  const baseFingerprint = await getFingerprint('file://p.md', { 'p.md': 'Be kind.\nHi {name}.' });
  const equivalentFingerprints = [
    getFingerprint('file://q.md', { 'q.md': 'Be kind.\r\nHi {name}.\r\n' }),
    getFingerprint('file://a.yml#p', { 'a.yml': '# why\np: |\n  Be kind.\n  Hi {name}.\n' }),
    getFingerprint('file://a.py#P', { 'a.py': 'import os\nP = "Be kind.\\nHi {name}."\nprint(1)' }),
    getFingerprint('Be kind.\nHi {name}.', {}, { 'base-url': 'http://127.0.0.1:1/v1' }),
  ];
  expect(await Promise.all(equivalentFingerprints)).toEqual(Array(4).fill(baseFingerprint));
  const edits = [
    { model: 'm' },
    { params: {} },
    { tools: [] },
    { renames: { tools: { a: 'b' } } },
    { vars: { name: 'x' } },
    { 'response-format': 'text' },
    { 'tool-choice': 'none' },
    { template: 'none' },
    { api: 'chat' },
  ];
  const editedFingerprints = await Promise.all(edits.map((keys) => getFingerprint('Be kind.\nHi {name}.', {}, keys)));
  expect(new Set([baseFingerprint, ...editedFingerprints]).size).toBe(edits.length + 1);
});

it.each(['file://../outside.md', 'file://link.md', 'file://.git/config', 'file://.env', 'file://p.j2'])(
  'does not read %s',
  async (prompt) => {
    const outer = createRepository({ 'outside.md': 'private', 'inner/.env': 'private' });
    const texts = {
      'replaygate.yml': buildConfig({ prompt }),
      '.gitignore': '.env',
      'p.j2': '{% include "../outside.md" %}',
    };
    const repository = createRepository(texts, join(outer.dir, 'inner'));
    symlinkSync('../outside.md', join(repository.dir, 'link.md'));
    await expect(loadProject(openWorkingTree(repository.dir), 'replaygate.yml')).rejects.toThrow(
      /outside the repository|git ignores/,
    );
  },
);

describe('command:', () => {
  const createScript = (word) =>
    `console.log(JSON.stringify({ prompt: '${word} {name} ' + process.env.OPENAI_API_KEY, model: 'm' }))`;

  it("runs each revision's own code, without API keys", async () => {
    vi.stubEnv('OPENAI_API_KEY', 'test-value');
    const repository = createRepository({
      'a/replaygate.yml': buildConfig({ command: 'node print.js' }),
      'a/print.js': createScript('Old'),
    });
    const commit = repository.commit();
    repository.write({ 'a/print.js': createScript('New') });
    const base = await loadProject(openRevision(repository.dir, commit), 'a/replaygate.yml');
    const candidate = await loadProject(openWorkingTree(repository.dir), 'a/replaygate.yml', {
      commands: { from: base },
    });
    vi.unstubAllEnvs();
    expect(listPromptTexts(base.agents.get('desk').prompt)).toContain('Old {name} undefined');
    expect(listPromptTexts(candidate.agents.get('desk').prompt)).toContain('New {name} undefined');
    expect(repository.git('status', '--short')).toBe('M a/print.js');
  });

  it("runs neither a fork's command nor an edited command", async () => {
    const repository = createRepository({ 'replaygate.yml': buildConfig({ command: 'echo ran > ran.txt' }) });
    const base = await loadTestProject({ command: 'echo Hello' });
    const loadWithPolicy = (commands) => loadProject(openWorkingTree(repository.dir), 'replaygate.yml', { commands });
    await expect(loadWithPolicy('never')).rejects.toThrow(/^replaygate.yml:4: .*fork/);
    await expect(loadWithPolicy({ from: base })).rejects.toThrow(/new or edited/);
    await expect(loadWithPolicy({ from: undefined })).rejects.toThrow(/new or edited/);
    expect(() => repository.read('ran.txt')).toThrow('ENOENT');
  });

  it.each([
    ['echo broken >&2; exit 3', /the command failed \(broken\)/],
    [`echo '{"prompt": "x", "base-url": "http://127.0.0.1:1"}'`, /"base-url" is not a known key/],
    [`echo Loading; echo '{"prompt": "x"}'`, /Send logs to standard error/],
  ])('explains %s', async (command, message) => {
    await expect(loadTestProject({ command })).rejects.toThrow(message);
  });
});

it.each([
  ['a byte order mark and CRLF', (text) => `\ufeff${text.replaceAll('\n', '\r\n')}`],
  ['CR line ends', (text) => text.replaceAll('\n', '\r')],
  ['a number in quotes', (text) => text.replace('0.5', '"0.5"')],
])('the built CLI reads a config and a Dotprompt file with %s', async (_, encodeFile) => {
  const repository = createRepository({
    'replaygate.yml': encodeFile(`${AGENT_CONFIG}    prompt: file://p.prompt\n    params: {temperature: 0.5}\n`),
    'p.prompt': encodeFile('---\noutput:\n  schema:\n    label: string\n---\n{{greeting}}\n'),
    'log.json': { ...JSON.parse(CHAT_LOG), temperature: 0.5 },
  });
  const { stdout } = await repository.cli(['import', 'log.json', '--json']);
  expect(repository.read(`baseline-traces/${JSON.parse(stdout).traces[0].id}.json`)).toMatch(
    /"greeting": "Hi".*madeFor/s,
  );
});
