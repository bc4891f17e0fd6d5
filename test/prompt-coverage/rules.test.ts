import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { loadProject } from '../../src/config/load-project.ts';
import { AgentRules } from '../../src/prompt-coverage/agent-rules.ts';
import { locateRules } from '../../src/prompt-coverage/locate-rules.ts';
import { createRelevanceScorer } from '../../src/prompt-coverage/relevance.ts';
import { TemplateRules } from '../../src/prompt-coverage/template-rules.ts';
import { buildRequest } from '../../src/replay/build-request.ts';
import { listRecordedCalls } from '../../src/trace/types.ts';

function createRecordedCall({ binding = {}, setup = {}, said = 'Hello', calls = [] } = {}) {
  const by = { setup: { model: 'm', ...setup }, binding: { agent: 'desk', ...binding } };
  const messages = [
    { role: 'user', content: said },
    { role: 'assistant', text: '', calls, by },
  ];
  return listRecordedCalls({ id: 't', captured: { at: '2027-01-01' }, metadata: {}, conversations: [messages] })[0];
}

async function loadRules(keys, files, recordedCalls = [createRecordedCall()]) {
  const texts = { 'replaygate.yml': JSON.stringify({ agents: { desk: { provider: 'openai', ...keys } } }), ...files };
  const project = await loadProject({ root: '/', read: (path) => texts[path], preload() {} }, 'replaygate.yml');
  const agent = project.agents.get('desk');
  const owner = new AgentRules(agent, recordedCalls);
  const rules = owner.listRules();
  const locations = locateRules(rules, project.sources, agent);
  return {
    owner,
    rules,
    listing: rules.map(({ text }, index) => `${locations[index].file}:${locations[index].line} ${text}`),
    buildWithout: (...indexes) =>
      buildRequest(
        owner.removeRules(recordedCalls[0], new Set(indexes.map((index) => rules[index].key))),
        recordedCalls[0],
      ),
  };
}

const parseText = (text) => new TemplateRules([{ kind: 'text', text }]);
const listTexts = (text) => parseText(text).entries.map(({ rule }) => rule.text);

describe('splitting', () => {
  it.each([
    ['list items', '- Ask first. Then act.\n  - Be brief\n1. Greet', ['Ask first. Then act.', 'Be brief', 'Greet']],
    ['a wrapped item', '- Ask the customer\n  First.\n- Greet', ['Ask the customer First.', 'Greet']],
    ['sentences', 'Ask first, e.g. by name. Then act!', ['Ask first, e.g. by name.', 'Then act!']],
    [
      'a wrapped paragraph',
      'Before any refund, ask the customer for the\nreason. Be brief.',
      ['Before any refund, ask the customer for the reason.', 'Be brief.'],
    ],
    ['lines without punctuation', 'be brief\nbe kind', ['be brief', 'be kind']],
    ['structure', '# Desk\n---\n<rules>\nBe brief.\n</rules>\n# Never refund.', ['Be brief.', '# Never refund.']],
    ['a fenced block', '```\n{"a": 1}\n\n{"b": 2}\n```\nBe brief.', ['``` {"a": 1} {"b": 2} ```', 'Be brief.']],
    ['Chinese sentences', '请先问候。不要退款。', ['请先问候。', '不要退款。']],
  ])('handles %s', (_, text, expected) => {
    expect(listTexts(text)).toEqual(expected);
  });

  it('keeps a key when its rule is moved, renumbered or rewrapped, and tells equal rules apart', () => {
    const listKeys = (text) => parseText(text).entries.map(({ rule }) => rule.key);
    const [ask, greet] = listKeys('1. Ask first\n2. Greet the user');
    expect(listKeys('1. Greet the\n   user\n2. Ask first\n- Ask first')).toEqual([greet, ask, `${ask}-2`]);
  });

  it('removes exactly the words of the removed rules', () => {
    const pieces = fc.constantFrom(
      '- ',
      '\n',
      '\n\n',
      '  ',
      '. ',
      'Ask ',
      'the user about the order ',
      '```',
      '# ',
      '| ',
    );
    const countWords = (text) => text.match(/[a-z]+/gi)?.length ?? 0;
    const property = fc.property(fc.array(pieces, { maxLength: 30, size: 'max' }), fc.nat(), (parts, mask) => {
      const text = parts.join('');
      const { entries, buildNodes } = parseText(text);
      const removed = entries.map(({ rule }) => rule).filter((_, index) => (mask >> index) & 1);
      const renderText = (rules) => buildNodes(new Set(rules.map(({ key }) => key)))[0]?.text ?? '';
      expect(renderText([])).toBe(text);
      expect(countWords(renderText(removed))).toBe(
        countWords(text) - countWords(removed.map((rule) => rule.text).join(' ')),
      );
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
  });
});

describe('prompt sources', () => {
  it('locates repeated and nested text by its position', async () => {
    const text =
      '---\nname: x\n---\n## A\r\n- Get the id and the reason.\r\n- Be kind.\r\n## B\r\n- Get the id\r\n- Be kind.\r\n';
    const { listing, rules, buildWithout } = await loadRules({ prompt: 'file://p.md' }, { 'p.md': text });
    expect(listing).toEqual([
      'p.md:5 Get the id and the reason.',
      'p.md:6 Be kind.',
      'p.md:8 Get the id',
      'p.md:9 Be kind.',
    ]);
    expect(rules.map(({ section }) => section)).toEqual(['A', 'A', 'B', 'B']);
    expect(buildWithout(1).system).toBe('## A\n- Get the id and the reason.\n## B\n- Get the id\n- Be kind.');
  });

  it('handles Jinja conditions, placeholders and includes', async () => {
    const files = {
      'p.j2':
        'Help {{ name }} today.\n{% if vip %}\nOffer an upgrade.\n{% else %}\nOffer nothing.\n{% endif %}\n{% include "rules.j2" %}',
      'rules.j2': '{# Legal text #}\n- Never say {% if vip %}sorry{% endif %} twice.\n{{ name }}',
    };
    const recordedCall = createRecordedCall({ binding: { values: { name: 'Ann', vip: true } } });
    const { listing, owner, rules, buildWithout } = await loadRules({ prompt: 'file://p.j2' }, files, [recordedCall]);
    expect(listing).toEqual([
      'p.j2:1 Help {{ name }} today.',
      'p.j2:3 Offer an upgrade.',
      'p.j2:5 Offer nothing.',
      'rules.j2:2 Never say sorry twice.',
    ]);
    expect(owner.listKeys(recordedCall)).toEqual([0, 1, 3].map((index) => rules[index].key));
    expect(buildWithout(0, 3).system.split(/\n+/)).toEqual(['Offer an upgrade.', 'Ann']);
  });

  it.each([
    ['a.yml#desk.prompt', 'other: Be brief.\ndesk:\n  prompt: >\n    Ask for the id.\n    Be brief.\n', [4, 5]],
    ['a.json#prompt', '{\n"prompt": "Ask for the id.\\nBe \\u0062rief."}', [2, 2]],
    ['a.py#PROMPT', '# Be brief.\nPROMPT = (\n  "Ask for "\n  f"the id. "\n  "Be brief."\n)\n', [3, 5]],
    [
      'a.ts#PROMPT',
      "const ask = 'Ask for the id.';\nexport const PROMPT = [ask,\n  'Be brief.'].join('\\n');\n",
      [1, 3],
    ],
  ])('handles %s', async (reference, text, [askLine, briefLine]) => {
    const [file] = reference.split('#');
    const { listing, buildWithout } = await loadRules({ prompt: `file://${reference}` }, { [file]: text });
    expect(listing).toEqual([`${file}:${askLine} Ask for the id.`, `${file}:${briefLine} Be brief.`]);
    expect([buildWithout(0).system, buildWithout(1).system]).toEqual(['Be brief.', 'Ask for the id.']);
  });

  it("keeps the run's input in a user template", async () => {
    const prompt = [
      { role: 'system', content: 'Be brief.' },
      { role: 'user', content: 'Classify this ticket: {{ text }}' },
    ];
    const recordedCall = createRecordedCall({ binding: { turns: 1, values: { text: 'Late' } } });
    const { buildWithout } = await loadRules({ prompt }, {}, [recordedCall]);
    expect(buildWithout(0, 1)).toMatchObject({ system: undefined, messages: [{ role: 'user', content: 'Late' }] });
  });

  it('takes the text that recorded prompts share, and recorded tools', async () => {
    const tools = [
      { name: 'refund', description: 'Pays back.', parameters: {} },
      { name: 'think', parameters: {} },
    ];
    const recordedCalls = ['Ann', 'Bob'].map((name) =>
      createRecordedCall({ setup: { system: `The user is ${name}.\nBe brief.`, tools } }),
    );
    const { listing, buildWithout } = await loadRules({}, {}, recordedCalls);
    expect(listing).toEqual(['replaygate.yml:1 Be brief.', 'replaygate.yml:1 Pays back.']);
    expect(buildWithout(0)).toMatchObject({ system: 'The user is Ann.\n', tools });
    expect(buildWithout(1).tools).toEqual([{ name: 'refund', parameters: {} }, tools[1]]);
  });
});

it('ranks decisions by the words that they share with a rule', () => {
  const recordedCalls = [
    createRecordedCall({ said: 'Where is the order?', calls: [{ name: 'get_order', arguments: '{}' }] }),
    createRecordedCall({ said: 'Stop the order.', calls: [{ name: 'cancelOrder', arguments: '{}' }] }),
  ];
  const rules = [{ text: 'Confirm the cancellation.' }, { text: 'Stop here.', tool: 'get_order' }];
  const scoreRelevance = createRelevanceScorer(rules, recordedCalls);
  expect(scoreRelevance(0, 1)).toBeGreaterThan(scoreRelevance(0, 0));
  expect(scoreRelevance(1, 0)).toBeGreaterThan(scoreRelevance(1, 1));
});
