import * as fc from 'fast-check';
import { expect, it } from 'vitest';
import { UserError } from '../../src/util/errors.ts';
import { createRun, importRun } from '../fixtures/prompts/harness.ts';

const numRuns = Number(process.env.PROPERTY_RUNS ?? 150);
const createTextArbitrary = (...pieces) =>
  fc.array(fc.constantFrom(...pieces), { maxLength: 5 }).map((list) => list.join(''));
const name = fc.constantFrom('a', 'b', 'c');
const print = name.map((name) => ({ print: name }));

const SYNTAXES = {
  '{{x}}': { print: (x) => `{{ ${x} }}` },
  '{x}': { print: (x) => `{${x}}` },
  dollar: { print: (x) => `$\u007b${x}}` },
  jinja: {
    print: (x) => `{{ ${x} }}`,
    when: (x, yes, no) => `{% if ${x} %}${yes}{% else %}${no}{% endif %}`,
    each: (x, body) => `{% for item in ${x} %}${body}{% endfor %}`,
    item: '{{ item }}',
  },
  handlebars: {
    print: (x) => `{{${x}}}`,
    when: (x, yes, no) => `{{#if ${x}}}${yes}{{else}}${no}{{/if}}`,
    each: (x, body) => `{{#each ${x}}}${body}{{/each}}`,
    item: '{{this}}',
  },
};

/** Returns the template source for an entry of `SYNTAXES`, or the rendered text for `createValueSyntax`. */
function serializeNodes(nodes, syntax) {
  const serializeNode = (node) => {
    if (typeof node === 'string') return node;
    if (node.print) return syntax.print(node.print);
    if (node.when) return syntax.when(node.when, serializeNodes(node.yes, syntax), serializeNodes(node.no, syntax));
    return syntax.each(node.each, `${node.open}${syntax.item}${node.close}`);
  };
  return nodes.map(serializeNode).join('');
}

const createValueSyntax = (values) => ({
  print: (x) => values[x],
  when: (x, yes, no) => (values[x] ? yes : no),
  each: (x, body) => values[x].map((item) => body.split('\0').join(item)).join(''),
  item: '\0',
});

/**
 * Asserts one of the allowed outcomes and returns it: the correct prompt, a skipped import, or an error that names a
 * variable.
 */
async function checkReplay(language, template, edited, values, metadata = {}) {
  const source = (nodes) => ({ 'p.md': `Start ${serializeNodes(nodes, SYNTAXES[language])} end` });
  const text = (nodes) => `Start ${serializeNodes(nodes, createValueSyntax(values))} end`;
  const trace = await importRun({ prompt: 'file://p.md' }, source(template), createRun(text(template), { metadata }));
  if (trace.skipped) {
    expect(trace.skipped).toMatch(/ambiguous/);
    return 'ambiguous';
  }
  const request = await trace.after(source(edited)).catch((error) => error);
  if (request instanceof Error) {
    expect(request.message).toMatch(/has no value for|does not show/);
    return 'unknown';
  }
  expect(request.system).toBe(text(edited));
  return 'correct';
}

async function countOutcomes(arbitrary, check) {
  const counts = { correct: 0, ambiguous: 0, unknown: 0 };
  const property = fc.asyncProperty(arbitrary, async (example) => {
    counts[await check(example)]++;
  });
  await fc.assert(property, { seed: 4, numRuns });
  if (process.env.PROPERTY_RUNS) console.log(expect.getState().currentTestName, counts);
  return counts;
}

it('never renders an incorrect prompt without branches, even where values are made of the same text as the template', async () => {
  const text = createTextArbitrary('x', 'y', ' ', '\n', ': ', '- ', 'é');
  // Not a variable's own placeholder: that is the same text as a template that was sent unfilled.
  const value = createTextArbitrary('x', 'y', ' ', '\n', ': ', '- ', '{{ z }}', '$&', '😀');
  const template = fc.array(fc.oneof(text, print), { maxLength: 6 });
  const example = fc.tuple(
    fc.constantFrom('{{x}}', '{x}', 'dollar'),
    template,
    template,
    fc.record({ a: value, b: value, c: value }),
  );
  const counts = await countOutcomes(example, ([language, before, after, values]) =>
    checkReplay(language, [{ print: 'a' }, '|', ...before], after, values),
  );
  expect(counts.correct).toBeGreaterThan(numRuns / 4);
  expect(counts.ambiguous).toBeGreaterThan(0);
});

const wording = fc.constantFrom('Be kind. ', ' Never refund.', ', ', '!', ' ', 'Rules:\nNone. ');
const branching = fc.letrec((tie) => ({
  nodes: fc.array(fc.oneof({ maxDepth: 2 }, wording, wording, print, tie('when'), tie('each')), { maxLength: 4 }),
  when: fc.record({ when: fc.constantFrom('p', 'q'), yes: tie('nodes'), no: tie('nodes') }),
  each: fc.record({
    each: fc.constant('list'),
    open: fc.constantFrom('<doc>', '* ', '['),
    close: fc.constantFrom('</doc>', '; ', ']'),
  }),
})).nodes;
const data = fc
  .array(fc.constantFrom('Ann', '42', ' ', ', ', '!', '\n'), { maxLength: 3 })
  .map((list) => `v${list.join('')}v`);
const values = fc.record({
  a: data,
  b: data,
  c: data,
  p: fc.boolean(),
  q: fc.boolean(),
  list: fc.array(data, { maxLength: 3 }),
});
const edits = fc.tuple(fc.constantFrom('jinja', 'handlebars'), branching, branching, values);

it('never renders an incorrect prompt with conditions and loops', async () => {
  const counts = await countOutcomes(edits, ([language, before, added, variables]) =>
    checkReplay(language, before, [...added, ...before.toReversed()], variables),
  );
  expect(counts.correct).toBeGreaterThan(numRuns / 5);
});

it('needs no further value for an edit to the wording', async () => {
  const reword = (nodes) => JSON.parse(JSON.stringify(nodes).replace(/kind|Never|doc|\*/g, 'new'));
  const counts = await countOutcomes(edits, ([language, before, , variables]) =>
    checkReplay(language, before, reword(before), variables),
  );
  expect(counts.unknown).toBe(0);
  expect(counts.correct).toBeGreaterThan(numRuns / 2);
});

it('is never ambiguous where the metadata holds the values', async () => {
  const counts = await countOutcomes(edits, ([language, before, , variables]) =>
    checkReplay(language, before, before.toReversed(), variables, variables),
  );
  expect(counts).toEqual({ correct: numRuns, ambiguous: 0, unknown: 0 });
});

it('returns a result or a UserError for any text', async () => {
  const createTokenArbitrary = (...tokens) =>
    fc
      .array(fc.constantFrom(...tokens, ' ', '\n', 'a', '"', '(', ')', '[', ']', '.', ',', '=', '{', '}'), {
        maxLength: 12,
      })
      .map((list) => list.join(''));
  const tags = createTokenArbitrary(
    '{{',
    '}}',
    '{%',
    '%}',
    '{{ a }}',
    '{% if a %}',
    '{% endif %}',
    '{% for a in b %}',
    '{% endfor %}',
    '{{#each a}}',
    '{{/each}}',
    '{{>',
    '|',
    '---\n',
    'user:\n',
    '\ufdd00\ufdd1',
  );
  const code = createTokenArbitrary(
    '"text"',
    'f"{a}"',
    '`$\u007ba}`',
    '+',
    'P',
    '\nP = ',
    'if',
    'else',
    ':',
    '?',
    '=>',
    'def f():',
    'return',
    '.join',
    '%',
  ).map((text) => `P = ${text}`);
  const file = fc.oneof(
    fc.tuple(fc.constantFrom('p.md', 'p.j2', 'p.hbs', 'p.prompty', 'p.prompt', 'p.yml'), tags),
    fc.tuple(fc.constantFrom('p.py#P', 'p.ts#P'), code),
  );
  const property = fc.asyncProperty(file, createTokenArbitrary('text'), async ([path, text], recorded) => {
    const result = await importRun(
      { prompt: `file://${path}` },
      { [path.split('#')[0]]: text },
      createRun(recorded),
    ).catch((error) => error);
    if (result instanceof Error && !(result instanceof UserError)) throw result;
  });
  await fc.assert(property, { seed: 4, numRuns: numRuns * 3 });
});
