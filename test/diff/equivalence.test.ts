import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { compareDecisions } from '../../src/diff/compare-decisions.ts';
import { createToolPolicyResolver } from '../../src/diff/tool-policy.ts';
import { validateCalls } from '../../src/diff/validate-calls.ts';
import { stripReasoning } from '../../src/trace/reasoning.ts';

const createReply = (text) => ({ text, calls: [] });
const createCalls = (...entries) => ({
  text: '',
  calls: entries.map(([name, values]) => ({ name, arguments: JSON.stringify(values) })),
});
const createTools = (properties, rest = {}) => [{ name: 'save', parameters: { type: 'object', properties, ...rest } }];
const getAnswer = (expected, actual, baseTools = [], candidateTools = baseTools) =>
  compareDecisions(
    expected,
    actual,
    createToolPolicyResolver({}, { tools: baseTools }, { tools: candidateTools }, { tools: {}, arguments: {} }),
  ).kind;
const compareArguments = (expected, actual, ...tools) =>
  getAnswer(createCalls(['save', expected]), createCalls(['save', actual]), ...tools);

describe('white space', () => {
  it.each([
    ['different', 'if ready:\n    start()\n    stop()', 'if ready:\n    start()\nstop()'],
    ['different', '    return total + tax(rate)', 'return total + tax(rate)'],
    ['different', 'all:\n\tmake build', 'all:\n    make build'],
    ['different', "select id from users where name like 'a  b'", "select id from users where name like 'a b'"],
    ['different', 'retries: 3\nregion: eu', 'retries: 3 region: eu'],
    ['different', 'steps:\n- a\n  - b', 'steps:\n- a\n- b'],
    ['different', 'Run it:\n```\nx\n  y\n```', 'Use this instead:\n```\nx\ny\n```'],
    ['needs-judge', 'cd build\nrm cache', 'cd build rm cache'],
    ['same', 'It shipped.  Anything else?', 'It shipped.\n\nAnything else?\n'],
    ['same', 'Your options are:\n- Refund.\n- Credit.', 'Your options are:\n\n  - Refund.\n  - Credit.'],
    ['same', 'if ready:\r\n    start()\r\n', 'if ready:\n    start()'],
    ['same', 'Run it.\n```\nx = 1\n```', 'Run  it.\n\n```\nx = 1\n```'],
  ])('is %s: %j and %j', (answer, expected, actual) => {
    expect(getAnswer(createReply(expected), createReply(actual))).toBe(answer);
    expect(compareArguments({ content: expected }, { content: actual })).toBe(answer);
  });
});

describe('a script without spaces', () => {
  it.each([
    [
      'お客様は商品を期限内に返品しましたが、まだ返金されていません。',
      '商品は期限内に返品されたのに、お客様への返金がまだです。',
    ],
    ['ลูกค้าส่งคืนสินค้าตรงเวลาแต่ยังไม่ได้รับเงินคืนจากร้าน', 'ลูกค้ายังไม่ได้รับเงินคืนแม้ว่าจะส่งคืนสินค้าตรงเวลา'],
    ['ລູກຄ້າສົ່ງສິນຄ້າຄືນແລ້ວແຕ່ຍັງບໍ່ໄດ້ຮັບເງິນຄືນຈາກຮ້ານ', 'ລູກຄ້າຍັງບໍ່ໄດ້ຮັບເງິນຄືນເຖິງວ່າຈະສົ່ງສິນຄ້າຄືນແລ້ວ'],
    ['အော်ဒါကိုအချိန်မီပြန်ပို့ခဲ့သော်လည်းငွေပြန်မရသေးပါဟုပြောသည်', 'ငွေပြန်မရသေးပါသို့သော်အော်ဒါကိုအချိန်မီပြန်ပို့ခဲ့သည်ဟုပြောသည်'],
  ])('reaches the judge as prose, but not as an address: %s', (expected, actual) => {
    expect(compareArguments({ details: expected }, { details: actual })).toBe('needs-judge');
    expect(compareArguments({ address: expected }, { address: actual })).toBe('different');
    expect(getAnswer(createReply(expected), createReply(actual))).toBe('needs-judge');
  });

  it('is exact in a short value or a label', () => {
    expect(compareArguments({ city: '北京市朝阳区' }, { city: '北京市海淀区' })).toBe('different');
    expect(getAnswer(createReply('退款'), createReply('投诉'))).toBe('different');
  });
});

describe('null for an omitted argument', () => {
  const nullable = { type: ['string', 'null'] };
  it.each([
    ['different', createTools({ owner: nullable }), undefined],
    ['same', createTools({ owner: { ...nullable, default: null } }), undefined],
    ['same', createTools({}), createTools({ owner: { ...nullable, default: null } })],
    ['same', createTools({ owner: nullable }), createTools({ owner: nullable }, { required: ['owner'] })],
  ])('is %s under %j and %j', (answer, baseTools, candidateTools) => {
    expect(compareArguments({}, { owner: null }, baseTools, candidateTools)).toBe(answer);
  });
});

describe('two swapped parallel calls', () => {
  it.each([
    ['same', ['refund', { order_id: 'A1', amount: 4 }], ['refund', { order_id: 'A12', amount: 4 }]],
    ['same', ['get_order', { id: 1 }], ['get_invoice', { id: 1 }]],
    ['different', ['set_plan', { user_id: 1, plan: 'a' }], ['set_plan', { user_id: 1, plan: 'b' }]],
    ['different', ['move', { from_id: 'a', to_id: 'b' }], ['move', { from_id: 'b', to_id: 'c' }]],
    ['different', ['mkdir', { path: 'out' }], ['write', { path: 'out/a.txt' }]],
    ['different', ['shell', { command: 'make' }], ['shell', { command: 'make install' }]],
  ])('are %s: %j and %j', (answer, first, second) => {
    expect(getAnswer(createCalls(first, second), createCalls(second, first))).toBe(answer);
  });
});

describe('stripReasoning', () => {
  it.each([
    ['\n<think>a</think>\n\nspam', 'spam'],
    ['It sells pills.</think>spam', 'spam'],
    ['It sells pills. </think> spam', 'spam'],
    ['<think>cut off', ''],
    ['<thinking>a</thinking> spam', 'spam'],
    ['<reasoning>a</reasoning>spam', 'spam'],
    ['[THINK]a[/THINK]spam', 'spam'],
    ['<|channel|>analysis<|message|>a<|end|><|start|>assistant<|channel|>final<|message|>spam', 'spam'],
  ])('removes the reasoning of %j', (text, expected) => {
    expect(stripReasoning(text)).toBe(expected);
  });

  it.each([
    '{"label":"spam","tag":"a</think>b"}',
    'Never send `</think>` to users.',
    'Remove the </think> tag first.',
    'Models write <think>a</think> first.',
    'Use this:\n```\n</think>\n```',
    '<reasoning>The whole answer.</reasoning>',
  ])('keeps %j', (text) => {
    expect(stripReasoning(text)).toBe(text);
  });

  it('makes the comparison independent of the reasoning', () => {
    const reasoning = fc.string().filter((text) => !text.includes('think>'));
    fc.assert(
      fc.property(reasoning, reasoning, (left, right) => {
        const expected = createReply(`<think>${left}</think>spam`);
        expect(getAnswer(expected, createReply(`${right}\n</think>\nspam`))).toBe('same');
        expect(getAnswer(expected, createReply(`${right}\n</think>\nham`))).toBe('different');
      }),
      { seed: 7 },
    );
  });
});

describe('validateCalls', () => {
  const listDefects = async (values, tools) =>
    (await validateCalls(createCalls(['save', values]).calls, tools)).map(({ kind, keyword, path }) =>
      `${keyword ?? kind} ${path}`.trim(),
    );

  it.each([
    [['unknown-tool'], {}, []],
    [['required owner'], {}, createTools({}, { required: ['owner'] })],
    [['false extra'], { extra: 1 }, createTools({}, { additionalProperties: false })],
    [['maximum rows.n'], { rows: [{ n: 9 }] }, createTools({ rows: { items: { properties: { n: { maximum: 5 } } } } })],
    [['enum a'], { a: 'x' }, createTools({ a: { $ref: '#/$defs/A' } }, { $defs: { A: { enum: ['y'] } } })],
    [['pattern a'], { a: 'x' }, createTools({ a: { pattern: '^\\d\\-\\d$' } })],
    [['format a'], { a: 'May 3' }, createTools({ a: { format: 'date' } })],
    [
      ['type b'],
      { a: 'x', b: 'x' },
      createTools({ a: { format: 'custom', pattern: '(?P<n>x)' }, b: { type: 'integer' } }),
    ],
    [[], { a: null, b: 'x' }, createTools({ a: { type: 'string', nullable: true }, b: { type: 'STRING' } })],
    [[], {}, createTools({}, { $ref: '#' })],
    [[], { a: `${'a'.repeat(60)}!` }, createTools({ a: { pattern: '^(a+)+$' } })],
  ])('returns %j for %j', async (expected, values, tools) => {
    expect(await listDefects(values, tools)).toEqual(expected);
  });
});
