import { expect, it } from 'vitest';
import { loadTestProject } from '../fixtures/prompts/harness.ts';

const nestText = (open, inner, close, depth = 50_000) => open.repeat(depth) + inner + close.repeat(depth);
const loadPrompt = (path, text) => loadTestProject({ prompt: `file://${path}` }, { [path.split('#')[0]]: text });

it.each([
  ['Handlebars blocks', 'a.hbs', () => nestText('{{#if a}}', 'x', '{{/if}}')],
  ['Handlebars inverse blocks', 'a.hbs', () => nestText('{{^a}}', 'x', '{{/a}}')],
  ['Handlebars else chains', 'a.hbs', () => `{{#if a}}${nestText('{{else if b}}', 'x', '')}{{/if}}`],
  ['Handlebars subexpressions', 'a.hbs', () => `{{f ${nestText('(f ', 'x', ')')}}}`],
  ['Jinja blocks', 'a.j2', () => nestText('{% if a %}', 'x', '{% endif %}')],
  ['Jinja parentheses', 'a.j2', () => `{{ ${nestText('(', 'x', ')')} }}`],
  ['Jinja filters', 'a.j2', () => `{{ ${nestText('', 'x', '|trim')} }}`],
  ['Python parentheses', 'a.py#P', () => `P = ${nestText('(', '"x"', ')')}`],
  ['Python lists', 'a.py#P', () => `P = ${nestText('[', '"x"', ']')}`],
  ['Python calls', 'a.py#P', () => `P = ${nestText('f(', '"x"', ')')}`],
  [
    'Python blocks',
    'a.py#P',
    () =>
      `${Array.from({ length: 2000 }, (_, depth) => `${' '.repeat(depth)}if a:\n`).join('')}${' '.repeat(2000)}P = "x"`,
  ],
  ['TypeScript parentheses', 'a.ts#P', () => `const P = ${nestText('(', '"x"', ')')}`],
  ['TypeScript blocks', 'a.ts#P', () => nestText('if (a) {', 'P = "x"', '}')],
  ['TypeScript type arguments', 'a.ts#P', () => `const P = ${nestText('f<', 'T', '>')}("x")`],
  ['TOML arrays', 'a.toml#p', () => `p = ${nestText('[', '1', ']')}`],
  ['TOML keys', 'a.toml#p', () => `${nestText('p.', 'p', '')} = "x"`],
])('rejects deeply nested %s, and names the file', async (_, path, createText) => {
  await expect(loadPrompt(path, createText())).rejects.toThrow(/^a\.\w+(:\d+)?: .*(nested|grows past|steps)/);
});

it('does not count Python brackets in strings and comments', async () => {
  const brackets = '('.repeat(300);
  const text = `# ${brackets}\nA = '\\'${brackets}'\nP = """a "\n${brackets}"""`;
  expect((await loadPrompt('a.py#P', text)).agents.get('desk').prompt.templates.has('none')).toBe(true);
});

it('does not count Handlebars blocks that are sequential, escaped or in a comment', async () => {
  const text = `${'{{#if a}}x{{else if (f b)}}y{{/if}}\\{{#if a}} '.repeat(100)}{{!-- ${'{{#if a}}'.repeat(100)} --}}`;
  expect((await loadPrompt('a.hbs', text)).agents.get('desk').prompt.templates.has('handlebars')).toBe(true);
});
