import { describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { createBinder } from '../../src/binding/bind-run.ts';
import { loadProject } from '../../src/config/load-project.ts';
import { renameCall } from '../../src/config/renames.ts';
import { listUnsentTools } from '../../src/config/request-settings.ts';
import { openWorkingTree } from '../../src/git/file-source.ts';
import { computeRequestKey } from '../../src/model/request-key.ts';
import { buildRequest } from '../../src/replay/build-request.ts';
import { listRecordedCalls } from '../../src/trace/types.ts';
import {
  buildConfig,
  createMemoryFileSource,
  createRun,
  importRun,
  loadTestAgent,
} from '../fixtures/prompts/harness.ts';
import { createRepository } from '../support/repository.ts';

const POLICY = 'You are the support agent of Acme.\nNever refund without asking.\nBe brief.';
const STATIC_PROMPT = [{ prompt: 'file://p.md' }, { 'p.md': POLICY }];
const createTool = (name, ...args) => ({
  name,
  parameters: { type: 'object', properties: Object.fromEntries(args.map((arg) => [arg, {}])), required: args },
});

async function openBinder(files) {
  const project = await loadProject(files, 'replaygate.yml');
  return { project, binder: await createBinder(project, files) };
}

describe('older versions in git', () => {
  it('binds runs of every version, across a move and from before the config', async () => {
    const repository = createRepository();
    repository.commit({ 'old.md': 'You help {name} with orders at our shop.\nAlways answer in plain words.\n' });
    repository.commit({ 'old.md': 'Always answer in plain words.\nCustomer: {name}\nOffer a coupon.\n' });
    repository.commit({ 'old.md': null, 'p.md': 'Always answer in plain words.\nCustomer: {name}\nOffer a coupon.\n' });
    repository.commit({
      'p.md': 'Always answer in plain words.\nCustomer: {name}\n',
      'replaygate.yml': buildConfig(STATIC_PROMPT[0]),
    });
    const { project, binder } = await openBinder(openWorkingTree(repository.dir));
    expect(binder.configTexts.join('')).toContain('with orders at our shop');
    const recordings = [
      'You help Ann Lee with orders at our shop.\nAlways answer in plain words.',
      // The current template fits this too, with the removed line as part of the name.
      'Always answer in plain words.\nCustomer: Ann Lee\nOffer a coupon.',
      'Always answer in plain words.\nCustomer: Ann Lee',
    ];
    const recordedCalls = recordings.map((system) => listRecordedCalls(binder.bindRun(createRun(system)).run)[0]);
    expect(recordedCalls.map((site) => buildRequest(project.agents.get('desk'), site).system)).toEqual(
      Array(3).fill(recordings[2]),
    );
    expect(recordedCalls.map(({ call }) => call.madeFor !== undefined)).toEqual([false, false, true]);
  });

  it('skips a run that lacks a value for the current prompt, and says how to fix that', async () => {
    const repository = createRepository();
    repository.commit({ 'p.md': 'You help {name}.' });
    repository.commit({ 'p.md': 'Serve {name} on {day}.', 'replaygate.yml': buildConfig(STATIC_PROMPT[0]) });
    const { binder } = await openBinder(openWorkingTree(repository.dir));
    expect(binder.bindRun(createRun('You help Bo.')).skipped).toContain('vars: {day: VALUE}');
  });
});

it.each([
  ['p.md', { 'p.md': 'No nmae here.\r\nServe {nmae} on {day}.' }, 'p.md:2'],
  ['p.md', { 'p.md': '{% include "who.j2" %} on {{ day }}.', 'who.j2': '\n\nServe {{ nmae }}' }, 'who.j2:3'],
])("names a mistyped variable's line, and those that the trace has: %#", async (file, edits, location) => {
  const trace = await importRun(
    { prompt: `file://${file}` },
    { 'p.md': 'Serve {name} on {day}.' },
    createRun('Serve Bo on Monday.'),
  );
  await expect(trace.after(edits)).rejects.toThrow(new RegExp(`\`nmae\` at ${location},.*It has \`name\`, \`day\``));
});

it('lists the tools that no replay sends', () => {
  const mixed = { functionDeclarations: [createTool('b')], googleSearch: {} };
  const tools = ['c', createTool('a'), { type: 'web_search' }, { type: 'custom', custom: { name: 'sql' } }, mixed];
  const unsent = ['{"type":"web_search"}', '{"custom":{"name":"sql"},"type":"custom"}', '{"googleSearch":{}}'];
  expect(listUnsentTools(tools)).toEqual(unsent);
  expect(listUnsentTools({ tools })).toEqual(unsent);
});

describe('a prompt without variables', () => {
  it('replaces an unknown older version, and says what that drops', async () => {
    const trace = await importRun(...STATIC_PROMPT, createRun(POLICY.replace('Be brief.', 'Be chatty.')));
    expect((await trace.after()).system).toBe(POLICY);
    expect(trace.site.call.madeFor).toBeUndefined();
    expect(trace.notes).toEqual([expect.stringContaining('drops lines such as "Be chatty."')]);
  });

  it('keeps what code put around it', async () => {
    const trace = await importRun(...STATIC_PROMPT, createRun(`Date: 3 May\n${POLICY}\n\nCustomer: Bo`));
    expect((await trace.after({ 'p.md': 'New.\n' })).system).toBe('Date: 3 May\nNew.\n\nCustomer: Bo');
  });

  it.each([
    [`${POLICY.replace('brief', 'short')}\nToday is 2026-01-02.`, /values of the run/],
    ['Write a title for this conversation.', /fits no agent/],
  ])('skips %j', async (system, reason) => {
    expect((await importRun(...STATIC_PROMPT, createRun(system))).skipped).toMatch(reason);
  });
});

it('binds each call of a run to its own agent', async () => {
  const agents = {
    desk: { provider: 'openai', prompt: POLICY },
    billing: { provider: 'openai', prompt: 'You bill {{name}}.', tools: [createTool('charge')] },
    refunds: { provider: 'openai', prompt: 'You bill {{name}}.', tools: [createTool('refund')] },
  };
  const { binder } = await openBinder(createMemoryFileSource({ 'replaygate.yml': stringify({ agents }) }));
  const parts = [
    createRun(POLICY, { said: ['a', 'b', 'c', 'd'] }),
    createRun('You bill Bo.', { tools: [createTool('refund')] }),
    createRun(POLICY.replace('support', 'sales')),
  ];
  const { run } = binder.bindRun({ ...parts[0], conversations: parts.flatMap((part) => part.conversations) });
  const bindings = listRecordedCalls(run).map(({ call }) => call.binding);
  expect(bindings.map((binding) => binding?.agent)).toEqual(['desk', 'desk', 'refunds', undefined]);
  expect(bindings[0]).toBe(bindings[1]);
  expect(binder.bindRun(createRun('You bill Bo.')).skipped).toMatch(/"billing" and "refunds" equally/);
});

it.each([
  [{ model: 'gpt-4o' }, { model: 'gpt-4o-2024-08-06' }, true],
  [{ model: 'gpt-4o-2024-05-13' }, { model: 'gpt-4o-2024-08-06' }, false],
  [{ model: 'gpt-4o-mini' }, {}, false],
  [{ params: { temperature: 0 }, tools: [createTool('a')] }, {}, true],
  [{ params: { temperature: 0 } }, { params: { temperature: 1 } }, false],
  [{ tools: [createTool('a', 'x')] }, { tools: [createTool('a')] }, false],
])('%j agrees with the recording %j: %s', async (keys, logged, isMatch) => {
  const trace = await importRun({ ...STATIC_PROMPT[0], ...keys }, STATIC_PROMPT[1], createRun(POLICY, logged));
  expect(trace.site.call.madeFor).toBe(isMatch ? computeRequestKey(await trace.after()) : undefined);
});

describe('requests', () => {
  const calls = [{ name: 'find', arguments: '{"id":12345678901234567890}', response: 'ok' }];
  const messages = ['Hi', { calls }, 'And?', 'Done'];
  const logged = {
    said: messages,
    tools: [createTool('find', 'id'), createTool('gone')],
    params: { top_p: 1 },
    dialect: 'anthropic',
    toolChoice: { name: 'find' },
  };

  it('take what the config leaves out from the recording', async () => {
    const trace = await importRun(...STATIC_PROMPT, createRun(POLICY, logged));
    expect(await trace.after()).toMatchObject({ tools: logged.tools, params: { top_p: 1 }, paramsFrom: 'anthropic' });
    const request = await trace.after(
      {},
      { tools: ['find'], params: {}, 'tool-choice': 'auto', 'response-format': 'json' },
    );
    expect(request).toMatchObject({
      tools: [logged.tools[0]],
      paramsFrom: undefined,
      toolChoice: 'auto',
      responseFormat: {},
    });
  });

  it('apply renames to the history, the recorded tools and the tool choice', async () => {
    const trace = await importRun(...STATIC_PROMPT, createRun(POLICY, logged));
    const renames = { tools: { find: 'look', look: 'get' }, arguments: { find: { id: 'order' } } };
    const request = await trace.after({}, { renames });
    const [call] = request.messages[1].calls;
    expect(call).toEqual({ name: 'get', arguments: '{"order":12345678901234567890}', response: 'ok' });
    expect(request).toMatchObject({
      tools: [createTool('get', 'order'), createTool('gone')],
      toolChoice: { name: 'get' },
    });
    expect(renameCall(call, (await loadTestAgent({ renames })).renames)).toBe(call);
  });

  it('share their messages and tools', async () => {
    const { site } = await importRun(...STATIC_PROMPT, createRun(POLICY, logged));
    const agent = await loadTestAgent({ renames: { tools: { find: 'get' } } });
    const [first, second] = [buildRequest(agent, site), buildRequest(agent, site)];
    expect(second.messages[1]).toBe(first.messages[1]);
    expect(second.tools).toBe(first.tools);
  });

  it('are never sent without the tools that the history calls', async () => {
    const trace = await importRun(...STATIC_PROMPT, createRun(POLICY, { said: messages }));
    expect(trace.notes).toEqual([expect.stringContaining('Add `tools:`')]);
    await expect(trace.after()).rejects.toThrow('Add `tools:`');
  });
});
