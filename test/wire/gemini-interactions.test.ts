import { expect, test } from 'vitest';
import { readExchange } from '../../src/wire/exchange.ts';

const model = 'gemini-3-flash';
const readInteraction = (request, response) =>
  readExchange({ url: '/v1beta/interactions', status: 200, request: JSON.stringify({ model, ...request }), response });
const toStream = (events) => events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join('');

const EVENTS = [
  { event_type: 'interaction.created', interaction: { id: 'second', model, status: 'in_progress' } },
  { event_type: 'step.start', index: 0, step: { type: 'thought' } },
  { event_type: 'step.delta', index: 0, delta: { type: 'thought_signature', signature: 's' } },
  { event_type: 'step.start', index: 1, step: { type: 'model_output' } },
  { event_type: 'step.delta', index: 1, delta: { type: 'text', text: 'One ' } },
  { event_type: 'step.delta', index: 1, delta: { type: 'text', text: 'moment.' } },
  { event_type: 'step.start', index: 2, step: { type: 'function_call', id: 'c', name: 'refund', arguments: {} } },
  { event_type: 'step.delta', index: 2, delta: { type: 'arguments_delta', arguments: '{"id":' } },
  { event_type: 'step.delta', index: 2, delta: { type: 'arguments_delta', arguments: '"A1"}' } },
  { event_type: 'interaction.completed', interaction: { id: 'second', status: 'requires_action' } },
];

test('a streamed interaction is read with its history and its settings', () => {
  const schema = { type: 'object' };
  const request = {
    system_instruction: 'Refund.',
    tools: [{ type: 'google_search' }, { type: 'function', name: 'refund', parameters: schema }],
    generation_config: {
      top_p: 0.5,
      thinking_level: 'low',
      tool_choice: { allowed_tools: { mode: 'any', tools: ['refund'] } },
    },
    response_format: { type: 'text', mime_type: 'application/json', schema },
    input: [
      { type: 'user_input', content: [{ type: 'image', mime_type: 'image/png', data: 'AAAA' }] },
      { type: 'google_search_call', id: 'g' },
      { type: 'function_call', id: 'b', name: 'get_order', arguments: { id: 'A1' } },
      { type: 'function_result', call_id: 'b', result: [{ type: 'text', text: 'lost' }], is_error: true },
    ],
  };
  const { call } = readInteraction(request, toStream(EVENTS));
  expect(call.setup).toEqual({
    model,
    dialect: 'gemini',
    system: 'Refund.',
    tools: [{ name: 'refund', parameters: schema }],
    toolChoice: { name: 'refund' },
    responseFormat: { schema },
    params: { topP: 0.5, thinkingConfig: { thinkingLevel: 'low' } },
  });
  expect(call).toMatchObject({
    id: 'second',
    input: [
      { role: 'user', content: [{ type: 'file', mediaType: 'image/png', data: 'AAAA' }] },
      { role: 'assistant', calls: [{ id: 'b', name: 'get_order', arguments: '{"id":"A1"}' }] },
      { role: 'tool', id: 'b', content: 'lost', isError: true },
    ],
    output: { text: 'One moment.', calls: [{ name: 'refund', arguments: '{"id":"A1"}' }] },
  });
});

test.each([
  ['an incomplete stream', { input: 'Hi' }, toStream(EVENTS.slice(0, -1)), /stream/],
  ['a background interaction', { input: 'Hi' }, '{"id":"a","status":"in_progress"}', /no decision/],
  ['a hosted agent', { input: 'Hi', agent: 'research' }, '{}', /agent that Google runs/],
])('%s is skipped', (_name, request, response, reason) => {
  expect(readInteraction(request, response).skipped).toMatch(reason);
});
