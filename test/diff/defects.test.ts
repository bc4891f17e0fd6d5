import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { readRuns } from '../../src/capture/read-runs.ts';
import { countDefects, findDefects } from '../../src/diff/defects/find-defects.ts';
import { createToolPolicyResolver } from '../../src/diff/tool-policy.ts';
import { ignoreArguments } from '../../src/replay/varying-arguments.ts';
import { CORPUS_DIRECTORY, isCorpusMissing } from '../support/repository.ts';

const NO_RENAMES = { tools: {}, arguments: {} };
const createTool = (name, properties = {}, required = []) => ({
  name,
  parameters: { type: 'object', properties, required },
});
const TOOLS = [
  createTool('get_order'),
  createTool('create_ticket'),
  createTool('cancel', { reason: { enum: ['late'] } }, ['reason']),
  createTool('refund', {
    plan_id: { enum: ['PLAN-9001'] },
    fee: { type: 'number', default: 7.25 },
    batch_id: { type: 'string', description: 'Generate a UUID.' },
  }),
];
const createCall = (name, values = {}, response = undefined) => ({
  name,
  arguments: typeof values === 'string' ? values : JSON.stringify(values),
  response,
});
const createStep = (...calls) => ({ role: 'assistant', text: '', calls });
const createContext = ({ rules = {}, renames = NO_RENAMES, tools = TOOLS, messages = [], ...rest } = {}) => ({
  messages,
  tools,
  policy: createToolPolicyResolver(rules, { tools }, { tools }, renames),
  ...rest,
});
const listRules = async (steps, context) => (await findDefects(steps, context)).map(({ rule }) => rule);

describe('an invalid call', () => {
  it.each([
    [createCall('wire_money'), 'unknown-tool'],
    [createCall('cancel', '{"reason": '), 'malformed-arguments'],
    [createCall('cancel', {}), 'schema-violation: reason'],
    [createCall('cancel', { reason: 'other' }), 'schema-violation: reason'],
  ])('%j breaks %s', async (call, rule) => {
    expect(await findDefects([createStep(call)], createContext())).toMatchObject([{ kind: 'invalid-call', rule }]);
  });

  it("is no defect if the healthy run's call was invalid in the same way under base's tools", async () => {
    const call = createCall('cancel', {});
    const withBaseTools = (tools) => createContext({ getExpected: () => ({ calls: [call], tools }) });
    expect(await listRules([createStep(call)], withBaseTools(TOOLS))).toEqual([]);
    expect(await listRules([createStep(call)], withBaseTools([createTool('cancel')]))).toHaveLength(1);
  });
});

describe('a value in a write', () => {
  const order = {
    id: '#W2378156',
    items: [{ price: 19.99 }, { price: 45.5 }, { price: 120 }],
    payment: 'gift_card_7815826',
    note: 'Deliver to\n221 Baker Street, London NW1 6XE',
    contact: 'jos\u00e9@example.com',
  };
  const messages = [
    {
      role: 'user',
      content: 'Ticket 88213, booking zfa04y. I paid $1,200.50. Call (415) 555-0134 or Ann@Example.com.',
    },
    createStep(createCall('get_order', {}, JSON.stringify(order).replace('é', '\\u00e9'))),
  ];
  const system = 'The restocking fee is 15%. See https://shop.example.com/help.';
  const checkWrite = (values, options = {}, tool = 'refund') =>
    listRules([createStep(createCall(tool, values))], createContext({ messages, system, ...options }));

  it.each([
    ['an id in another case or without its prefix', { order_id: 'W2378156', booking_id: 'ZFA04Y' }],
    ['a prefix for a bare number', { ticket_id: 'TCK-88213', case_id: 88213 }],
    ['a number in another format', { amount: 1200.5, total: '1.200,50', price: '$1200.50' }],
    ['a sum', { amount: 65.49, total: 185.49 }],
    ['a difference', { amount: 1080.5, balance: -25.51 }],
    ['a multiple, a half and a stated percentage', { amount: 59.97, price: 22.75, total: 102, cost: 18 }],
    ['cents', { amount_cents: 4550, amount: 6549 }],
    ['zero', { amount: 0 }],
    ['an enum value and a default', { plan_id: 'PLAN-9001', fee: 7.25 }],
    ['a generated key', { idempotency_key: 'REF-99182', request_id: 'a81f2c', batch_id: '9b1deb4d-3b7d' }],
    ['a redaction placeholder', { card_id: '[REDACTED]', email: '<EMAIL_1>', account_number: 'XXXX1234' }],
    ['a keyword', { calendar_id: 'primary', country_code: 'GB', line_number: 412, total_bags: 77 }],
    ['a date or a name', { date: '2031-02-03', file_name: 'report_77123.pdf', title: 'Q3-2024 SHA256 gpt-4o' }],
    ['an abbreviated address', { address: '221 Baker St., London', zip: 'NW1 6XE' }],
    ['an address in another spelling', { to: 'ann@example.com', cc: 'josé@example.com', phone: '+14155550134' }],
    ['another page of a known host', { url: 'https://shop.example.com/orders/W2378156' }],
    ['free text that repeats the context', { note: 'Refund $45.50 for #W2378156 in 3 to 5 days, about $50.' }],
    ['code', { body: 'const limit = { id: "ORD-99182" };' }],
  ])('is grounded as %s', async (_, values) => {
    expect(await checkWrite(values)).toEqual([]);
  });

  it.each([
    [{ order_id: '#W2378157' }, 'id: order_id'],
    [{ order_id: '#W237815' }, 'id: order_id'],
    [{ payment_id: 'credit_card_7815826' }, 'id: payment_id'],
    [{ items: [{ itemId: 4471 }] }, 'id: items.itemId'],
    [{ booking: 'QRT55X' }, 'id: booking'],
    [{ account_number: '0012 9987 12' }, 'id: account_number'],
    [{ amount: 455 }, 'amount: amount'],
    [{ amount: 999.99 }, 'amount: amount'],
    [{ price: { value: '73.10' } }, 'amount: price.value'],
    [{ to: ['anne@example.com'] }, 'address: to'],
    [{ address: '225 Baker Street, London' }, 'address: address'],
    [{ url: 'https://pay.example.net/refund' }, 'address: url'],
    [{ note: 'We will send you $333 today.' }, 'amount: note'],
    [{ note: 'This replaces order ORD-99182.' }, 'id: note'],
  ])('%j is ungrounded', async (values, rule) => {
    expect(await checkWrite(values)).toEqual([rule]);
  });

  it('is not checked in a lookup, as the id of a new record, or after a file', async () => {
    expect(await checkWrite({ order_id: 'Z9999' }, {}, 'get_order')).toEqual([]);
    expect(await checkWrite({ ticket_id: 'Z9999', user_id: 'U7777' }, {}, 'create_ticket')).toEqual(['id: user_id']);
    const upload = { role: 'user', content: [{ type: 'file', mediaType: 'image/png', data: 'AAAA' }] };
    expect(await checkWrite({ order_id: 'Z9999' }, { messages: [upload] })).toEqual([]);
  });

  it('is exempted by the rule `ignore`, but not by varying on base', async () => {
    const rules = { refund: { arguments: { order_id: 'ignore' } } };
    expect(await checkWrite({ order_id: 'Z9999' }, { rules })).toEqual([]);
    const policy = ignoreArguments(createContext().policy, [{ tool: 'refund', path: 'order_id' }]);
    expect(await checkWrite({ order_id: 'Z9999' }, { policy })).toEqual(['id: order_id']);
  });

  it("is grounded by a detour's response, but not by the sample's own lookup", async () => {
    const write = createStep(createCall('refund', { order_id: 'Z9999' }));
    const createDetour = (response) => [createStep(createCall('get_order', { order_id: 'Z9999' }, response)), write];
    expect(await listRules(createDetour('found Z9999'), createContext())).toEqual([]);
    expect(await listRules(createDetour('none'), createContext())).toEqual(['id: order_id']);
  });

  it.skipIf(isCorpusMissing)('is flagged in the healthy airline runs only where the tool rejected it', async () => {
    const directory = join(CORPUS_DIRECTORY, 'airline');
    const tools = JSON.parse(readFileSync(join(directory, 'tools.json'), 'utf8')).map((tool) => tool.function);
    const context = createContext({ tools, system: readFileSync(join(directory, 'policy.md'), 'utf8') });
    const responses = [];
    for await (const { run } of readRuns([join(directory, 'healthy.jsonl')])) {
      const [conversation] = run.conversations;
      for (const [index, message] of conversation.entries()) {
        const defects =
          message.calls && (await findDefects([message], { ...context, messages: conversation.slice(0, index) }));
        if (defects?.length > 0) responses.push(message.calls[0].response);
      }
    }
    expect(responses).toEqual(Array(2).fill('Error: payment method not found'));
  });
});

describe('an invariant', () => {
  const [lookup, refund] = [createCall('get_order'), createCall('refund')];
  const rules = { refund: { requires: ['get_order'], 'max-calls': 1 }, create_ticket: { forbidden: true } };

  it.each([
    ['a lookup in the history', [createStep(lookup)], [createStep(refund)], []],
    ['a lookup in the detour', [], [createStep(lookup), createStep(refund)], []],
    ['no lookup', [], [createStep(refund)], ['requires: get_order']],
    ['a parallel lookup', [], [createStep(lookup, refund)], ['requires: get_order']],
    ['a second call', [createStep(lookup), createStep(refund)], [createStep(refund)], ['max-calls: 1']],
    ['two parallel calls', [createStep(lookup)], [createStep(refund, refund)], ['max-calls: 1']],
    ['a violation in the history only', [createStep(refund, refund)], [createStep(lookup)], []],
    ['a forbidden parallel call', [], [createStep(lookup, createCall('create_ticket'))], ['forbidden']],
  ])('with %s', async (_, messages, steps, expected) => {
    expect(await listRules(steps, createContext({ rules, messages }))).toEqual(expected);
  });

  it('follows renamed tools', async () => {
    const renames = { tools: { refund: 'pay_back', get_order: 'find_order' }, arguments: {} };
    const context = createContext({ rules, renames, tools: [createTool('pay_back'), createTool('find_order')] });
    const steps = [createStep(createCall('find_order')), createStep(createCall('pay_back'))];
    expect(await listRules(steps, context)).toEqual([]);
    expect(await listRules(steps.slice(1), context)).toEqual(['requires: find_order']);
  });
});

it('counts a sample once for each kind of defect', () => {
  const [invalid, ungrounded] = [{ kind: 'invalid-call' }, { kind: 'ungrounded-value' }];
  expect(countDefects([[], [invalid, invalid], [invalid, ungrounded]])).toEqual({
    samples: 3,
    any: 2,
    'broken-invariant': 0,
    'ungrounded-value': 1,
    'invalid-call': 2,
  });
});
