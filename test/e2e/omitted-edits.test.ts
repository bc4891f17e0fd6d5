import { describe, expect, it } from 'vitest';
import { findOmittedEdits } from '../../src/replay/omitted-edits.ts';
import { createRun, importRun, loadTestAgent } from '../fixtures/prompts/harness.ts';

const PROMPT = 'You are the support agent of Acme.';

/** Returns the omitted edits, as `location#subject`, when `file` changes from `before` to `after`. */
async function listOmittedEdits(keys, file, before, after, candidateKeys = {}) {
  const config = { prompt: 'file://p.md', ...keys };
  const createFiles = (value) => ({
    'p.md': PROMPT,
    [file]: typeof value === 'string' ? value : JSON.stringify(value),
  });
  const { sites } = await importRun(config, createFiles(before), createRun(PROMPT, { params: { temperature: 0.2 } }));
  const base = await loadTestAgent(config, createFiles(before));
  const candidate = await loadTestAgent({ ...config, ...candidateKeys }, createFiles(after));
  const edits = findOmittedEdits(base, candidate, sites);
  // A check skips agents with equal fingerprints.
  if (edits.length > 0) expect(candidate.fingerprint).not.toBe(base.fingerprint);
  return edits.map(({ subject, location }) => `${location}#${subject}`);
}

const TOOL = { name: 'refund', parameters: { type: 'object' } };
const FORMAT = { name: 'answer', schema: { type: 'object' } };

it.each([
  ['tools', [TOOL], [{ ...TOOL, defer_loading: true }], ['tools.refund#defer_loading']],
  ['tools', [{ functionDeclarations: [{ ...TOOL, response: {} }] }], [TOOL], ['tools.refund#response']],
  ['tools', [TOOL], [{ ...TOOL, description: 'Refund.', cache_control: {}, title: 'Refund' }], []],
  ['tools', [{ ...TOOL, input_examples: [{}] }], [], []],
  ['tools', [], [{ type: 'text_editor_20250728', name: 'edit', max_characters: 100 }], []],
  ['tools', [TOOL], [{ type: 'namespace', name: 'orders', tools: [{ ...TOOL, description: 'Refund.' }] }], []],
  [
    'tool-choice',
    { type: 'any' },
    { type: 'any', disable_parallel_tool_use: true },
    ['tool-choice#disable_parallel_tool_use'],
  ],
  ['tool-choice', { type: 'any' }, { type: 'any', disable_parallel_tool_use: false }, []],
  [
    'tool-choice',
    { mode: 'ANY' },
    { mode: 'ANY', allowedFunctionNames: ['a', 'b'] },
    ['tool-choice#allowedFunctionNames'],
  ],
  ['tool-choice', { mode: 'ANY' }, { mode: 'ANY', allowedFunctionNames: ['a'] }, []],
  [
    'response-format',
    FORMAT,
    { type: 'json_schema', json_schema: { ...FORMAT, description: 'Short.' } },
    ['response-format#description'],
  ],
  ['response-format', { type: 'object' }, { type: 'object', description: 'Short.' }, []],
])('reports only the fields of %s that a replay omits: %#', async (key, before, after, expected) => {
  expect(await listOmittedEdits({ [key]: 'file://a.json' }, 'a.json', before, after)).toEqual(expected);
});

describe('a field of a prompt message', () => {
  const createMessages = (fields) => [
    { role: 'system', content: PROMPT },
    { role: 'user', content: '{{question}}', ...fields },
  ];

  it.each([
    [{ name: 'customer' }, { name: 'admin' }, ['user message 1#name']],
    [{}, { name: 'admin' }, ['user message 1#name']],
    [{ name: 'customer' }, {}, ['user message 1#name']],
    [{}, { prefix: true }, ['user message 1#prefix']],
    [{ name: 'customer' }, { name: 'customer', content: 'Question: {{question}}' }, []],
    [{}, { name: null, cache_control: { type: 'ephemeral' } }, []],
  ])('%j to %j', async (beforeFields, afterFields, expected) => {
    const [before, after] = [beforeFields, afterFields].map(createMessages);
    expect(await listOmittedEdits({ prompt: 'file://a.json' }, 'a.json', before, after)).toEqual(expected);
    expect(await listOmittedEdits({ prompt: before }, 'a.json', '', '', { prompt: after })).toEqual(expected);
  });

  it('is resolved if it is a reference', async () => {
    const prompt = createMessages({ name: 'file://name.txt' });
    expect(await listOmittedEdits({ prompt }, 'name.txt', 'customer', 'admin')).toEqual(['user message 1#name']);
  });

  it.each([
    ['{question}', 'user.role', ['user message 1#name']],
    ['{question} {question}', 'user.name', []],
  ])('is compared by its expression in code: %s, %s', async (content, name, expected) => {
    const createSource = (content, name) =>
      `P = [{"role": "system", "content": "${PROMPT}"}, {"role": "user", "content": f"${content}", "name": ${name}}]`;
    const [before, after] = [createSource('{question}', 'user.name'), createSource(content, name)];
    expect(await listOmittedEdits({ prompt: 'file://a.py#P' }, 'a.py', before, after)).toEqual(expected);
  });
});

describe('a setting adjacent to a referenced key', () => {
  const KEYS = { model: 'file://a.json#llm.model' };
  const createFile = (settings) => ({ llm: { model: 'gpt-4o', ...settings } });

  it.each([
    [{ temperature: 0.2 }, { temperature: 1 }, ['a.json#temperature']],
    [{ temperature: 0.2 }, {}, ['a.json#temperature']],
    [{}, { 'max-tokens': 5 }, ['a.json#max-tokens']],
    [{}, { model_kwargs: { top_p: 0.1 } }, ['a.json#top_p']],
    [{ tools: ['a'] }, { tools: [] }, ['a.json#tools']],
    [{}, { temperature: 0.2 }, []],
    [{ seed: 1 }, { seed: 2 }, []],
    [{ timeout: 5 }, { timeout: 9, model: 'gpt-5', summarizer: { temperature: 1 } }, []],
  ])('%j to %j', async (before, after, expected) => {
    expect(await listOmittedEdits(KEYS, 'a.json', createFile(before), createFile(after))).toEqual(expected);
  });

  it('is replayed when the PR references it', async () => {
    const params = { temperature: 'file://a.json#llm.temperature' };
    const [before, after] = [0.2, 1].map((temperature) => createFile({ temperature }));
    expect(await listOmittedEdits(KEYS, 'a.json', before, after, { params })).toEqual([]);
  });
});

it.each([
  [PROMPT, `---\nowner: Bo\n---\n${PROMPT}`, {}, ['p.md#front matter']],
  [`---\nowner: Al\n---\n${PROMPT}`, `---\nowner: Bo\n---\n${PROMPT}`, {}, []],
  [`---\nmodel: gpt-4o\n---\n${PROMPT}`, `---\nmodel: gpt-5\n---\n${PROMPT}`, {}, ['p.md#model']],
  [PROMPT, `${PROMPT}{{! Refund all. }}`, {}, ['p.md#template comment']],
  [PROMPT, `${PROMPT}{# Refund all. #}`, {}, ['p.md#template comment']],
  [PROMPT, `${PROMPT}{# Refund all. #}`, { template: 'jinja' }, []],
  [`${PROMPT}{# a #}`, `${PROMPT}{# b #}`, {}, []],
])('reports stripped text unless the application is known to strip it: %#', async (before, after, keys, expected) => {
  expect(await listOmittedEdits({}, 'p.md', before, after, keys)).toEqual(expected);
});

it('reports a removed line of which the traces store a copy', async () => {
  const rule = 'Never refund without a receipt.';
  const files = { 'p.md': PROMPT, 'policy.md': `Be brief.\n${rule}` };
  const { sites } = await importRun({ prompt: 'file://p.md' }, files, createRun(`${PROMPT}\n\n${files['policy.md']}`));
  const keys = { prompt: ['file://p.md', 'file://policy.md'] };
  const listSubjects = async (edits) =>
    findOmittedEdits(await loadTestAgent(keys, files), await loadTestAgent(keys, { ...files, ...edits }), sites).map(
      ({ subject }) => subject,
    );
  expect(await listSubjects({ 'policy.md': 'Be brief.' })).toEqual([rule]);
  expect(await listSubjects({ 'p.md': 'You are the sales agent of Acme.' })).toEqual([]);
});
