import { describe, expect, it } from 'vitest';
import { findUnreachedEdits } from '../../src/replay/unreached-edits.ts';
import { createRun, importRun, loadTestAgent, loadTestProject } from '../fixtures/prompts/harness.ts';

const FILE = { prompt: 'file://p.md' };
const importTemplate = (template, recorded, options?, agent = {}) =>
  importRun({ ...FILE, ...agent }, { 'p.md': template }, createRun(recorded, options));

describe('an edit is applied to a recorded prompt', () => {
  it.each([
    ['{{x}}', 'Hi {{ name }}. Today: {{day}}.', 'Hi Ann Lee. Today: Monday.', '{{day}}, {{name}}!', 'Monday, Ann Lee!'],
    ['{x}', 'Hi {name}. Say {"a": {"b": 1}}', 'Hi Ann. Say {"a": {"b": 1}}', '{name}: {"c": {}}', 'Ann: {"c": {}}'],
    ['escapes', 'Hi {name}.', 'Hi Ann.', '{name}, say {{"a": 1}} or {{name}}', 'Ann, say {"a": 1} or {name}'],
    ['dollars', 'Hi $\u007bname}, pay $5.', 'Hi Ann, pay $5.', 'Bye $\u007bname} {x}', 'Bye Ann {x}'],
    ['a price', 'Hi {name}, pay $\u007bsum}.', 'Hi Ann, pay $5.', '{sum} from {name}', '5 from Ann'],
    ['JSON in {{x}}', '{{a}} says {"k":{"v":1}}', 'Ann says {"k":{"v":1}}', '{"n":{"v":"{{a}}"}}', '{"n":{"v":"Ann"}}'],
    ['unfilled braces', 'Use {id}.', 'Use {id}.', 'Use {order} or {id}.', 'Use {order} or {id}.'],
    ['a new language', 'Hi {name}.', 'Hi Ann.', '{% if name %}Bye {{ name }}.{% endif %}', 'Bye Ann.'],
    ['recorded braces', 'Doc: {{d}}.', 'Doc: {{d}} {% if %}.', '<{{d}}>', '<{{d}} {% if %}>'],
    ['line ends', 'A\r\nB {{x}}\r\n', 'A\nB 1\n', 'C\r\nB {{x}}', 'C\nB 1\n'],
    ['a filter', 'Hi {{ name }}.', 'Hi Ann.', 'Hi {{ name | upper }}.', 'Hi ANN.'],
    ['an unknown filter', 'On {{ d | fmt("x") }}.', 'On 3 May.', "{{ d|fmt('x') }}!", '3 May!'],
    ['odd names', '{{constructor}} and {{__proto__}}', 'a and b', '{{__proto__}}{{constructor}}', 'ba'],
    [
      'a condition',
      'A{% if tier == "gold" %} Offer perks.{% else %} No perks.{% endif %}',
      'A Offer perks.',
      '{% if tier != "gold" %}x{% else %}Tier {{ tier }}{% endif %}',
      'Tier gold',
    ],
    [
      'a loop',
      'Orders:\n{% for o in orders %}- {{ o.id }}: {{ o.state }}\n{% endfor %}Done.',
      'Orders:\n- 1: sent\n- 2: lost\nDone.',
      '{{ orders|length }}: {% for o in orders %}{{ loop.index }}={{ o.state }}{{ ", " if not loop.last }}{% endfor %}',
      '2: 1=sent, 2=lost',
    ],
    [
      'trimmed blocks',
      'A\n  {% for d in docs %}\n<d>{{ d }}</d>\n  {% endfor %}\nZ',
      'A\n<d>x\ny</d>\n<d>z</d>\nZ',
      'A\n  {% for d in docs %}\n[{{ d }}]\n  {% endfor %}\nZ',
      'A\n[x\ny]\n[z]\nZ',
    ],
    [
      'set, raw and macros',
      '{% macro tag(t, end="!") %}<{{ t }}>{{ end }}{% endmacro %}{% set n = user.name %}{{ tag(n) }} {% raw %}{{ x }}{% endraw %}',
      '<Ann>! {{ x }}',
      '{# why #}Hi {{ user["name"] }}',
      'Hi Ann',
    ],
    [
      'Handlebars',
      '{{#if vip}}\nBe lavish.\n{{/if}}\n{{#each items as |item|}}\n* {{name}} ({{item.size}}) for {{../who}}\n{{/each}}\nEnd',
      '* hat (M) for Ann\n* cap (S) for Ann\nEnd',
      '{{#unless vip}}Plain. {{/unless}}{{#each items}}{{@index}}:{{this.name}} {{/each}}{{who}}',
      'Plain. 0:hat 1:cap Ann',
    ],
  ])('%s', async (_, template, recorded, edited, expected) => {
    const trace = await importTemplate(template, recorded);
    expect(trace.skipped).toBeUndefined();
    expect((await trace.after()).system).toBe(recorded);
    expect((await trace.after({ 'p.md': edited })).system).toBe(expected);
  });

  it('follows includes, inheritance and partials', async () => {
    const texts = {
      't/main.j2': '{% extends "base.j2" %}{% block rules %}{{ super() }} {% include "parts/a.j2" %}{% endblock %}',
      't/base.j2': 'Hi {{ name }}. {% block rules %}Be kind.{% endblock rules %}\n',
      't/parts/a.j2': "{%- include 'parts/b.j2' %}\n",
      't/parts/b.j2': 'No refunds.\n',
    };
    const trace = await importRun({ prompt: 'file://t/main.j2' }, texts, createRun('Hi Ann. Be kind. No refunds.'));
    expect((await trace.after({ 't/parts/b.j2': 'Refund {{ name }}.' })).system).toBe('Hi Ann. Be kind. Refund Ann.');
    const partials = { 'p.hbs': 'A {{> tone who=name}}', 'tone.hbs': 'Greet {{who}}.' };
    const other = await importRun({ prompt: 'file://p.hbs' }, partials, createRun('A Greet Bo.'));
    expect((await other.after({ 'tone.hbs': 'Shun {{who}}.' })).system).toBe('A Shun Bo.');
  });
});

describe('unknown and ambiguous values', () => {
  it.each([
    ['Hi {{first}} {{last}}.', 'Hi Mary Ann Lee.', /ambiguous.*first, last/],
    ['Docs:\n{% for d in docs %}{{ d }}\n{% endfor %}End', 'Docs:\na\nb\nEnd', /ambiguous.*docs/],
    ['Docs:\n{% for d in docs %}- {{ d }}\n{% endfor %}End', 'Docs:\n- a\nsee:\n- b\nEnd', /ambiguous/],
    ['Hi {{a}} and {{a}}, welcome.', 'Hi x and y, welcome.', /fits no agent/],
    ['Hi {{a}}.\nBe kind. \nBye.', 'Hi x.\nBe kind.\nBye.', /it lacks "Be kind. " of "desk"/],
  ])('rejects %j', async (template, recorded, reason) => {
    expect((await importTemplate(template, recorded)).skipped).toMatch(reason);
  });

  it('takes values from metadata only where they render back', async () => {
    const metadata = { user: { first: 'Mary Ann', last: 'Lee', tier: 'gold' } };
    const trace = await importTemplate('Hi {{user.first}} {{user.last}}.', 'Hi Mary Ann Lee.', { metadata });
    expect((await trace.after({ 'p.md': '{{user.last}}, {{user.tier}}' })).system).toBe('Lee, gold');
    const stale = await importTemplate('Hi {{name}}.', 'Hi Bo.', { metadata: { name: 'chat-run' } });
    expect((await stale.after({ 'p.md': 'Bye {{name}}' })).system).toBe('Bye Bo');
  });

  it('names the vars entry for a new variable, which can use the trace', async () => {
    const trace = await importTemplate('Hi {{name}}.', 'Hi Bo.', { metadata: { plan: 'pro' } });
    const edit = { 'p.md': '{{who}} {{plan}} {{today}} {{name}}' };
    const vars = { who: '{{ name }}!', today: '{{ captured.date }}', name: 'unused' };
    await expect(trace.after(edit, { vars })).rejects.toThrow('vars: {plan: "{{ metadata.plan }}"}');
    const request = await trace.after(edit, { vars: { ...vars, plan: '{{ metadata.plan }}' } });
    expect(request.system).toBe('Bo! pro 2026-03-04 Bo');
  });

  it.each(['{% if n %}some{% endif %}', '{{ list | length }}', '{{ hidden }}'])('has no value for %s', async (edit) => {
    const trace = await importTemplate('n={{ n }}; {{ list }}{% if x %} Secret {{ hidden }}{% endif %}', "n=0; ['a']");
    await expect(trace.after({ 'p.md': edit })).rejects.toThrow(/has no value for.*vars:/);
  });

  it('keeps every alignment of conditions that printed nothing', async () => {
    const trace = await importTemplate('A{% if a %}{% if b %} Both hold.{% endif %}{% endif %}', 'A');
    expect((await trace.after({ 'p.md': 'B{% if a %}{% if b %} x{% endif %}{% endif %}' })).system).toBe('B');
    await expect(trace.after({ 'p.md': 'B{% if a %} x{% endif %}' })).rejects.toThrow(/depends on `if a`/);
  });

  it('counts an edit to a file that a variable is read from', async () => {
    const agent = { ...FILE, vars: { policy: 'file://policy.md' } };
    const texts = { 'p.md': '<p>{policy}</p> {name}', 'policy.md': 'No refunds.\n' };
    const trace = await importRun(agent, texts, createRun('<p>No refunds.\n</p> Bo'));
    expect((await trace.after({ 'policy.md': 'Refund.' })).system).toBe('<p>Refund.\n</p> Bo');
  });
});

describe('edits that reach no trace', () => {
  const template = 'Hi.\n{% if vip %}\nBe lavish.\n{% endif %}\nBye {{ x }}.';
  it.each([
    [template.replace('Hi.', 'Hello.'), []],
    [template.replace('lavish', 'curt'), ['Be curt.', 'Be lavish.']],
    [template.replace('Be lavish.\n', ''), ['Be lavish.']],
    [template.replace('lavish.', 'lavish.\nHi.'), ['Hi.']],
    [template.replace('Hi.', '{% if vip %}Hi.{% endif %}'), []],
    [template.replace('if vip', 'if not vip'), []],
  ])('%j', async (edited, expected) => {
    const { sites } = await importTemplate(template, 'Hi.\n\nBye 1.');
    const [base, candidate] = await Promise.all(
      [template, edited].map((text) => loadTestAgent(FILE, { 'p.md': text })),
    );
    expect(findUnreachedEdits(base, candidate, sites)).toEqual(expected);
  });

  it('includes a value in vars that every trace overrides', async () => {
    const { sites } = await importTemplate('Hi {{x}}.', 'Hi Bo.');
    const [base, candidate] = await Promise.all(
      ['a', 'b'].map((x) => loadTestAgent({ ...FILE, vars: { x } }, { 'p.md': 'Hi {{x}}.' })),
    );
    expect(findUnreachedEdits(base, candidate, sites)).toEqual(['vars.x']);
  });
});

describe('limits', () => {
  const createChain = (createItem) => Array.from({ length: 40 }, (_, index) => createItem(index));
  it.each([
    ['a partial that includes itself', 'a.j2', { 'a.j2': '{% include "a.j2" %}' }],
    [
      'partials that double',
      '0.j2',
      {
        ...Object.fromEntries(createChain((index) => [`${index}.j2`, `{% include "${index + 1}.j2" %}`.repeat(2)])),
        '40.j2': 'x',
      },
    ],
    [
      'macros that double',
      'a.j2',
      {
        'a.j2': `{% macro m0() %}x{% endmacro %}${createChain((index) => `{% macro m${index + 1}() %}{{ m${index}() }}{{ m${index}() }}{% endmacro %}`).join('')}{{ m40() }}`,
      },
    ],
    ['deep blocks', 'a.j2', { 'a.j2': `${'{% if a %}'.repeat(20000)}${'{% endif %}'.repeat(20000)}` }],
    ['deep Handlebars', 'a.hbs', { 'a.hbs': `${'{{#if a}}'.repeat(500)}${'{{/if}}'.repeat(500)}` }],
    [
      'constants that double',
      'a.py#A40',
      { 'a.py': `A0 = "text"\n${createChain((index) => `A${index + 1} = A${index} + A${index}\n`).join('')}` },
    ],
    [
      'lists that double',
      'a.ts#A40',
      {
        'a.ts': `const A0 = "text";${createChain((index) => `const A${index + 1} = [A${index}, A${index}];`).join('')}`,
      },
    ],
    [
      'choices that double',
      'a.py#A40',
      {
        'a.py': `A0 = "text"\n${createChain((index) => `A${index + 1} = A${index} + "a" if x else A${index}\n`).join('')}`,
      },
    ],
    ['a repeated string', 'a.py#A', { 'a.py': 'A = "text" * 999999999' }],
    [
      'YAML aliases',
      'a.yml#a40',
      {
        'a.yml': `a0: &a0 x\n${createChain((index) => `a${index + 1}: &a${index + 1} [*a${index}, *a${index}]\n`).join('')}`,
      },
    ],
  ])('rejects %s', async (_, path, texts) => {
    await expect(loadTestProject({ prompt: `file://${path}` }, texts)).rejects.toThrow(
      /^[\w.:]+: .*(nested|grows past|steps|alias)/,
    );
  });

  it.each([
    `${'{% for a in [1,2,3,4,5,6,7,8,9] %}'.repeat(12)}${'{% endfor %}'.repeat(12)}`,
    `{% set a = x %}${'{% set a = a ~ a %}'.repeat(60)}{{ a }}`,
    '{% if x %}{{ x * 999999999 }}{% endif %}',
  ])('rejects to render %j', async (edit) => {
    const trace = await importTemplate('Hi {{x}}.', 'Hi Bo.');
    await expect(trace.after({ 'p.md': edit })).rejects.toThrow(/^replaygate.yml:2: .*(grows past|steps)/);
  });

  it('reports ambiguity at the step limit, and aligns a long list', async () => {
    expect((await importTemplate('A {{a}} {{b}} {{c}} {{d}} {{e}} Z', `A ${'w '.repeat(3000)}Z`)).skipped).toMatch(
      /ambiguous/,
    );
    const rows = Array.from({ length: 200 }, (_, index) => `- id${index}: state${index}\n`).join('');
    const trace = await importTemplate('A\n{% for o in os %}- {{o.id}}: {{o.state}}\n{% endfor %}Z', `A\n${rows}Z`);
    expect((await trace.after({ 'p.md': '{{ os[199].state }}' })).system).toBe('state199');
  });

  it('runs no code', async () => {
    const trace = await importTemplate('Hi {{x}}.', 'Hi Bo.');
    const edit = { 'p.md': '{{ x.constructor.constructor("return process.env.PATH")() }}' };
    await expect(trace.after(edit)).rejects.toThrow(/has no value/);
  });
});
