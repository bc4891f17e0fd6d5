import { expect, it } from 'vitest';
import { findOmittedFields, listUnsentTools } from '../../src/config/request-settings.ts';
import { computeRequestKey } from '../../src/model/request-key.ts';
import { decodeSuiteFile, encodeSuiteFile, toolsFileSchema } from '../../src/trace/schema.ts';
import { readTools } from '../../src/wire/request-settings.ts';
import { getTarget, startProvider } from '../support/providers/index.ts';

/** Reads `definitions`, and passes them through the stored format. */
const importTools = (definitions) =>
  decodeSuiteFile(toolsFileSchema, { file: 'tools.json', text: encodeSuiteFile({ tools: readTools(definitions) }) })
    .tools;

const CLIENT_TOOLS = [
  { type: 'bash_20250124', name: 'bash' },
  { type: 'text_editor_20250728', name: 'str_replace_based_edit_tool', max_characters: 9000 },
  { type: 'computer_20250124', name: 'computer', display_width_px: 1024, display_height_px: 768 },
];
const SERVER_TOOLS = [
  { type: 'web_search_20250305', name: 'web_search' },
  { type: 'code_execution_20250825', name: 'code_execution' },
];
const createFunction = (name) => ({ type: 'function', name, parameters: { type: 'object', properties: {} } });
const NAMESPACE = {
  type: 'namespace',
  name: 'crm',
  description: 'Customers.',
  tools: ['find', 'merge'].map(createFunction),
};

it("sends Anthropic's client tools as recorded, and no server tool", async () => {
  const provider = await startProvider(getTarget('Anthropic'), () => ({
    calls: [{ name: 'bash', args: '{"command":"ls"}' }],
  }));
  const { decision } = await provider.drawSample({ tools: importTools([...SERVER_TOOLS, ...CLIENT_TOOLS]) });
  expect(provider.getLastRequest().body.tools).toMatchObject(CLIENT_TOOLS);
  expect(provider.getLastRequest().headers['anthropic-beta']).toContain('computer-use-2025-01-24');
  expect(decision.calls).toEqual([{ name: 'bash', arguments: '{"command":"ls"}' }]);
});

it('sends a namespace as recorded, and names it in the calls of the history', async () => {
  const provider = await startProvider(getTarget('OpenAI Responses'));
  const definitions = [NAMESPACE, createFunction('escalate')];
  const calls = ['merge', 'escalate'].map((name) => ({ name, arguments: '{}', response: 'ok' }));
  const messages = [
    { role: 'user', content: 'Merge them.' },
    { role: 'assistant', text: '', calls },
  ];
  await provider.drawSample({ tools: importTools(definitions), messages });
  const { tools, input } = provider.getLastRequest().body;
  expect(tools).toMatchObject(definitions);
  expect(input.filter(({ type }) => type === 'function_call').map(({ namespace }) => namespace)).toEqual([
    'crm',
    undefined,
  ]);
});

it.each(['compatible', 'Gemini', 'Bedrock'])('declares both kinds as functions at %s', async (name) => {
  const provider = await startProvider(getTarget(name));
  await provider.drawSample({ tools: importTools([CLIENT_TOOLS[0], NAMESPACE]) });
  expect(provider.getLastRequest().meaning.tools).toMatchObject([
    { name: 'bash', schema: { properties: { command: { type: 'string' } } } },
    { name: 'find' },
    { name: 'merge' },
  ]);
});

it.each([
  [CLIENT_TOOLS[1], { max_characters: 10 }],
  [NAMESPACE, { description: 'Never use these.' }],
])('changes the request key when a provider-specific field changes (%#)', (definition, edit) => {
  const getKey = (tool) =>
    computeRequestKey({ endpoint: {}, model: 'm', messages: [], params: {}, tools: importTools([tool]) });
  expect(getKey({ ...definition, ...edit })).not.toBe(getKey(definition));
});

it('lists as omitted only the parts of a client tool or namespace that are not sent', () => {
  const members = [
    { ...createFunction('find'), defer_loading: true },
    { type: 'custom', name: 'run_sql' },
  ];
  const tools = [CLIENT_TOOLS[1], { ...NAMESPACE, tools: members }];
  const omitted = findOmittedFields({ tools });
  expect(omitted.get('tools.str_replace_based_edit_tool')).toEqual({});
  expect(omitted.get('tools.find')).toEqual({ defer_loading: true });
  expect(listUnsentTools(tools)).toEqual([expect.stringContaining('run_sql')]);
});
