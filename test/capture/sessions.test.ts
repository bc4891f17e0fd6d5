import { describe, expect, it } from 'vitest';
import {
  EXPECTED_TRANSCRIPT,
  formatTranscript,
  importContent,
  PROMPT,
  schema,
  toJsonl,
  tool,
} from '../fixtures/import/runs.ts';

/** Imports `content`, and returns the transcript and the settings of each call for every conversation. */
async function importSession(content, name?) {
  const { runs, skips } = await importContent(content, name);
  const conversations = runs.flatMap((run) => run.conversations);
  return {
    skips,
    transcripts: conversations.map(formatTranscript),
    setups: conversations.flat().flatMap(({ by }) => by?.setup ?? []),
  };
}

describe('Claude Code', () => {
  const createEntry = (uuid, parentUuid, type, content, message = {}) => ({
    uuid,
    parentUuid,
    sessionId: 's',
    type,
    message: { role: type, content, ...message },
  });
  const createOutput = (uuid, parentUuid, id, block) =>
    createEntry(uuid, parentUuid, 'assistant', [block], { id, model: 'small' });
  const createUse = (id, order) => ({ type: 'tool_use', id, name: 'get_order', input: { id: order } });
  const createResult = (uuid, parentUuid, id, content) =>
    createEntry(uuid, parentUuid, 'user', [{ type: 'tool_result', tool_use_id: id, content }]);
  const entries = [
    { type: 'file-history-snapshot', snapshot: {} },
    createEntry('a', null, 'user', 'Where is 7?'),
    createOutput('b', 'a', 'm1', { type: 'thinking', thinking: 'Look it up.' }),
    createOutput('c', 'b', 'm1', createUse('t1', 7)),
    createResult('d', 'c', 't1', 'shipped'),
    createOutput('e', 'd', 'm2', { type: 'text', text: 'It has shipped.' }),
  ];

  it('reads a session with its model', async () => {
    expect(await importSession(toJsonl(entries))).toMatchObject({
      skips: [],
      transcripts: [EXPECTED_TRANSCRIPT],
      setups: [{ model: 'small' }, { model: 'small' }],
    });
  });

  it.each([
    ['is interleaved with its results', 'd', 'g'],
    ['forks the tree', 'c', 'd'],
  ])('joins an output that %s', async (_name, callParent, replyParent) => {
    const parallelEntries = [
      ...entries.slice(0, 5),
      createOutput('f', callParent, 'm1', createUse('t2', 8)),
      createResult('g', 'f', 't2', 'lost'),
      createOutput('h', replyParent, 'm2', { type: 'text', text: 'One has shipped.' }),
    ];
    expect((await importSession(toJsonl(parallelEntries))).transcripts).toEqual([
      [
        'user: Where is 7?',
        'model: get_order({"id":7}) -> shipped get_order({"id":8}) -> lost',
        'model: One has shipped.',
      ],
    ]);
  });

  it('counts the shared calls of a rewound conversation once, and ignores API errors', async () => {
    const rewoundEntries = [
      ...entries,
      createEntry('f', 'd', 'user', 'Be brief.'),
      { ...createOutput('g', 'f', 'm3', { type: 'text', text: 'API Error' }), isApiErrorMessage: true },
      createOutput('h', 'g', 'm4', { type: 'text', text: 'Shipped.' }),
    ];
    expect((await importSession(toJsonl(rewoundEntries))).transcripts).toEqual([
      EXPECTED_TRANSCRIPT,
      ['user: Where is 7?', 'history: get_order({"id":7}) -> shipped', 'user: Be brief.', 'model: Shipped.'],
    ]);
  });

  it('reads entries that precede their parent, or are repeated', async () => {
    expect((await importSession(toJsonl([...entries.toReversed(), ...entries]))).transcripts).toEqual([
      EXPECTED_TRANSCRIPT,
    ]);
  });

  it('skips a conversation whose start is missing', async () => {
    expect(await importSession(toJsonl(entries.slice(2)))).toMatchObject({
      transcripts: [],
      skips: [expect.stringContaining('not in the log')],
    });
  });
});

describe('Codex', () => {
  const createLine = (type, payload) => ({ timestamp: '2026-10-05T08:00:00Z', type, payload });
  const createItem = (type, fields) => createLine('response_item', { type, ...fields });
  const createMessage = (role, text) => createItem('message', { role, content: [{ type: 'input_text', text }] });
  const lines = [
    createLine('session_meta', { id: 's', base_instructions: { text: PROMPT } }),
    createLine('turn_context', { model: 'small' }),
    createMessage('user', 'Where is 7?'),
    createItem('function_call', { call_id: '1', name: 'get_order', arguments: '{"id":7}' }),
    createItem('function_call_output', { call_id: '1', output: 'shipped' }),
    createMessage('assistant', 'It has shipped.'),
  ];
  const nextTurn = [createMessage('user', 'Thanks.'), createMessage('assistant', 'Welcome.')];

  it("reads each turn's model, free-form tools and other agents' messages", async () => {
    const { transcripts, setups } = await importSession(
      toJsonl([
        ...lines,
        createLine('turn_context', { model: 'large' }),
        createItem('agent_message', { author: 'child', content: [{ type: 'input_text', text: 'Patch it.' }] }),
        createItem('custom_tool_call', { call_id: '2', name: 'apply_patch', input: '+a' }),
        createItem('custom_tool_call_output', { call_id: '2', output: 'done' }),
      ]),
    );
    expect(transcripts).toEqual([
      [...EXPECTED_TRANSCRIPT, 'user: Patch it.', 'model: apply_patch({"input":"+a"}) -> done'],
    ]);
    expect(setups).toMatchObject(['small', 'small', 'large'].map((model) => ({ model, system: PROMPT })));
  });

  it.each([
    ['a rollback', createLine('event_msg', { type: 'thread_rolled_back', num_turns: 1 }), []],
    [
      'a compaction',
      createLine('compacted', { replacement_history: [createMessage('user', 'Summary.').payload] }),
      ['user: Summary.'],
    ],
  ])('starts a conversation after %s', async (_name, line, history) => {
    expect((await importSession(toJsonl([...lines, line, ...nextTurn]))).transcripts).toEqual([
      EXPECTED_TRANSCRIPT,
      [...history, 'user: Thanks.', 'model: Welcome.'],
    ]);
  });

  it('does not join the history across an invalid line', async () => {
    expect(await importSession(`${toJsonl(lines)}{"timestamp":"20\n${toJsonl(nextTurn)}`)).toMatchObject({
      transcripts: [EXPECTED_TRANSCRIPT],
      skips: [expect.stringContaining('invalid JSON'), expect.stringContaining('not in the log')],
    });
  });

  it('reads the bare items of the first releases', async () => {
    const header = { id: 's', timestamp: '2025-06-01T09:00:00Z', instructions: null };
    const content = toJsonl([header, { record_type: 'state' }, ...lines.slice(2).map(({ payload }) => payload)]);
    expect((await importSession(content)).transcripts).toEqual([EXPECTED_TRANSCRIPT]);
  });
});

describe('Pydantic AI', () => {
  const createRequest = (part, instructions = PROMPT) => ({ kind: 'request', instructions, parts: [part] });
  const createResponse = (...parts) => ({ kind: 'response', model_name: 'small', parts });
  const messages = [
    createRequest({ part_kind: 'user-prompt', content: 'Where is 7?' }),
    createResponse(
      { part_kind: 'thinking', content: 'Hm.' },
      { part_kind: 'tool-call', tool_name: 'get_order', args: { id: 7 } },
    ),
    createRequest({ part_kind: 'tool-return', tool_name: 'get_order', content: 'shipped' }, 'Be brief.'),
    createResponse({ part_kind: 'text', content: 'It has shipped.' }),
  ];

  it.each([
    ['a list', messages],
    ['JSONL', toJsonl(messages)],
    ['a database row', { id: 1, messages: JSON.stringify(messages) }],
  ])("reads each request's instructions from %s", async (_name, content) => {
    expect(await importSession(content)).toMatchObject({
      transcripts: [EXPECTED_TRANSCRIPT],
      setups: [{ system: PROMPT, model: 'small' }, { system: 'Be brief.' }],
    });
  });

  it('reads a retry as the result of its call, and a file as a file', async () => {
    const image = { kind: 'binary', media_type: 'image/png', data: '-_8=' };
    const retry = createRequest({ part_kind: 'retry-prompt', tool_name: 'get_order', content: 'No such id.' });
    const { runs } = await importContent([
      createRequest({ part_kind: 'user-prompt', content: [image] }),
      messages[1],
      retry,
    ]);
    expect(runs[0].conversations[0]).toMatchObject([
      { content: [{ type: 'file', mediaType: 'image/png', data: '+/8=' }] },
      { calls: [{ response: expect.stringMatching(/^No such id\.\n\n/), isError: true }] },
    ]);
  });

  it('names a part that it cannot read', async () => {
    const { skips } = await importContent(messages.with(2, createRequest({ part_kind: 'instruction-delta' })));
    expect(skips).toEqual([expect.stringContaining('"instruction-delta"')]);
  });
});

describe('ADK', () => {
  const createEvent = (author, part, fields = {}) => ({
    invocationId: 'i',
    author,
    content: { parts: [part] },
    ...fields,
  });
  const call = { name: 'get_order', args: { id: 7 } };
  const events = [
    createEvent('user', { text: 'Where is 7?' }),
    createEvent('desk', { functionCall: call }),
    createEvent('desk', { functionResponse: { name: 'get_order', response: 'shipped' } }),
    createEvent('desk', { text: 'It has' }, { partial: true }),
    createEvent('desk', { text: 'It has shipped.' }),
  ];
  const createEvalSet = (intermediate_data) => ({
    eval_cases: [
      { conversation: [{ user_content: events[0].content, final_response: events[4].content, intermediate_data }] },
    ],
  });

  it.each([
    ['a session', { id: 's', events }],
    ['a list of events', events],
    ['an eval set', createEvalSet({ invocation_events: events.slice(1, 3) })],
    ['an eval set that repeats its final response', createEvalSet({ invocation_events: events.slice(1) })],
    [
      'an eval set of ADK 0.x',
      [
        {
          query: 'Where is 7?',
          reference: 'It has shipped.',
          expected_tool_use: [{ tool_name: 'get_order', tool_input: call.args, mock_tool_output: 'shipped' }],
        },
      ],
    ],
  ])('reads %s', async (_name, content) => {
    expect(await importSession(content)).toMatchObject({ skips: [], transcripts: [EXPECTED_TRANSCRIPT] });
  });

  it("gives each agent a conversation without the events of a sibling's branch", async () => {
    const branches = ['a', 'b'].map((name) => createEvent(name, { text: `From ${name}.` }, { branch: `root.${name}` }));
    const { runs } = await importContent({ events: [events[0], events[4], ...branches] });
    expect(runs[0].conversations.map((messages) => messages.map(({ role }) => role).join())).toEqual([
      'user,assistant',
      'user,user,assistant',
      'user,user,assistant',
    ]);
  });

  it.each([
    [createEvalSet({ tool_uses: [call] }), 'response is not in the log'],
    [createEvalSet({ tool_uses: [call, call], tool_responses: [{}, {}] }), 'which were parallel'],
    [{ events: [...events, { ...events[0], content: null, actions: { compaction: {} } }, ...events] }, 'compacted'],
  ])('names what is missing %#', async (content, reason) => {
    expect((await importContent(content)).skips).toEqual([expect.stringContaining(reason)]);
  });
});

describe('ATIF', () => {
  const steps = [
    { source: 'system', message: PROMPT },
    { source: 'user', message: 'Where is 7?' },
    {
      source: 'agent',
      message: '',
      tool_calls: [{ tool_call_id: '1', function_name: 'get_order', arguments: { id: 7 } }],
      observation: { results: [{ content: 'shipped' }] },
    },
    { source: 'agent', message: 'It has shipped.' },
  ];
  const createTrajectory = (list, name = 'desk') => ({
    schema_version: 'ATIF-v1.7',
    agent: { name, model_name: 'small', tool_definitions: [tool] },
    steps: list,
  });

  it('continues from the summary after a compaction', async () => {
    const boundary = {
      source: 'system',
      message: 'Compacted.',
      observation: { results: [{ content: 'Summary.' }] },
      extra: { context_management: { boundary: 'replace' } },
    };
    const { transcripts, setups } = await importSession(createTrajectory([...steps, boundary, steps[3]]));
    expect(transcripts).toEqual([EXPECTED_TRANSCRIPT, ['user: Summary.', 'model: It has shipped.']]);
    expect(setups[2]).toMatchObject({ system: PROMPT, model: 'small', tools: [{ parameters: schema }] });
  });

  it('skips the calls after a summary that is in another file', async () => {
    const boundary = {
      source: 'system',
      message: 'Summarized.',
      observation: { results: [{ subagent_trajectory_ref: [{}] }] },
    };
    expect(await importSession(createTrajectory([...steps, boundary, steps[3]]))).toMatchObject({
      transcripts: [EXPECTED_TRANSCRIPT],
      skips: [expect.stringContaining('compacted')],
    });
  });

  it("keeps copied steps as history, and drops OpenHands' internal events", async () => {
    const list = [
      ...steps.slice(0, 2),
      { source: 'system', message: 'Retrieving.' },
      { ...steps[2], is_copied_context: true },
      steps[3],
    ];
    expect((await importSession(createTrajectory(list, 'openhands'))).transcripts).toEqual([
      EXPECTED_TRANSCRIPT.with(1, 'history: get_order({"id":7}) -> shipped'),
    ]);
  });
});

describe('Inspect', () => {
  const messages = [
    { role: 'system', content: 'attachment://p1' },
    { role: 'user', content: 'Where is 7?' },
    { role: 'assistant', content: '', tool_calls: [{ id: '1', function: 'get_order', arguments: { id: 7 } }] },
    { role: 'tool', tool_call_id: '1', content: '', error: { message: 'shipped' } },
    {
      role: 'assistant',
      content: [
        { type: 'tool_use', name: 'web_search' },
        { type: 'text', text: 'It has shipped.' },
      ],
    },
  ];
  const createEvent = (index) => ({
    event: 'model',
    model: 'openai/small',
    input: [],
    input_refs: [[0, index]],
    tools: [tool.function],
    config: { temperature: 0.5 },
    output: { choices: [{ message: messages[index] }] },
  });
  const createLog = (fields) => ({
    eval: { task: 'orders', model: 'openai/small' },
    samples: [
      {
        id: 1,
        epoch: 1,
        events_data: { messages },
        events: [createEvent(2), createEvent(4), { event: 'span_begin', type: 'scorers' }, createEvent(2)],
        ...fields,
      },
    ],
  });

  it("resolves attachments and pooled messages, and ignores the scorer's calls", async () => {
    const { transcripts, setups } = await importSession(createLog({ attachments: { p1: PROMPT } }));
    expect(transcripts).toEqual([EXPECTED_TRANSCRIPT]);
    expect(setups[0]).toMatchObject({
      system: PROMPT,
      model: 'small',
      params: { temperature: 0.5 },
      tools: [{ name: 'get_order' }],
    });
  });

  it('reads the messages of a sample without events', async () => {
    expect((await importSession(createLog({ events: [], messages: messages.slice(1) }))).transcripts).toEqual([
      EXPECTED_TRANSCRIPT,
    ]);
  });

  it('names a missing attachment, and the conversion of a binary log', async () => {
    expect((await importContent(createLog({}))).skips[0]).toContain('attachment');
    await expect(importContent('PK', 'log.eval')).rejects.toThrow('inspect log convert');
  });
});
