import { describe, expect, it } from 'vitest';
import { createRun, importRun, loadTestAgent } from '../fixtures/prompts/harness.ts';

const createPlaceholder = (code) => `$\u007b${code}}`;
const importPrompt = (file, source, recorded) =>
  importRun({ prompt: `file://${file}#P` }, { [file]: source }, createRun(recorded));

/** Imports a run in which `createSource('4')` printed 4, and returns what `createSource(literal)` prints. */
async function printLiteral(file, createSource, literal) {
  const trace = await importPrompt(file, createSource('4'), 'Limit: 4.');
  return (await trace.after({ [file]: createSource(literal) })).system.slice('Limit: '.length, -1);
}

describe('an edited literal', () => {
  it.each([
    ['1.5', '1.5'],
    ['-0.25', '-0.25'],
    ['4.0', '4.0'],
    ['-4.', '-4.0'],
    ['0.', '0.0'],
    ['1e3', '1000.0'],
    ['0.00001', '1e-05'],
    ['1e16', '1e+16'],
    ['0x1E', '30'],
    ['12_345_678_901_234_567_891', '12345678901234567891'],
    ['True', 'True'],
    ['None', 'None'],
  ])('prints as in Python: %s', async (literal, expected) => {
    for (const prompt of [
      'f"Limit: {N}."',
      '"Limit: %s." % N',
      '"Limit: {n}.".format(n=N)',
      '"Limit: " + str(N) + "."',
    ])
      expect(await printLiteral('a.py', (value) => `N = ${value}\nP = ${prompt}`, literal), prompt).toBe(expected);
  });

  it.each([
    ['1.5', '1.5'],
    ['4.0', '4'],
    ['-1e-7', '-1e-7'],
    ['1e21', '1e+21'],
    ['-12345678901234567891n', '-12345678901234567891'],
    ['false', 'false'],
    ['null', 'null'],
  ])('prints as in JavaScript: %s', async (literal, expected) => {
    for (const prompt of [
      `\`Limit: ${createPlaceholder('N')}.\``,
      '"Limit: " + N + "."',
      '"Limit: " + String(N) + "."',
    ])
      expect(await printLiteral('a.ts', (value) => `const N = ${value};\nconst P = ${prompt};`, literal)).toBe(
        expected,
      );
  });

  it('is truncated by %d', async () => {
    expect(await printLiteral('a.py', (value) => `P = "Limit: %d." % ${value}`, '7.9')).toBe('7');
  });

  it('is a number in params', async () => {
    const agent = await loadTestAgent({ params: 'file://a.py#P' }, { 'a.py': 'P = {"temperature": 1.0, "seed": -3}' });
    expect(agent.params).toEqual({ temperature: 1, seed: -3 });
  });
});

it.each([
  ['a.ts', 'const P = "a-a-a".replace("a", "b");', 'b-a-a'],
  ['a.ts', 'const P = "a-a-a".replaceAll("a", "b");', 'b-b-b'],
  ['a.ts', 'const P = ["a", 1.5, null, true].join("-");', 'a-1.5--true'],
  ['a.py', 'P = "a-a-a".replace("a", "b", 2)', 'b-b-a'],
  ['a.py', 'P = "a \\n".strip("\\n") + "b"', 'a b'],
  ['a.py', 'D = {10: "a", 20: "b"}\nP = D[10]', 'a'],
  ['a.py', 'D = {"a": "x", "b": "y"}\nD["b"] = "z"\nP = D["a"]', 'x'],
])('evaluates %s as its language does: %j', async (file, source, expected) => {
  const trace = await importPrompt(file, 'P = "Be kind."', 'Be kind.');
  expect((await trace.after({ [file]: source })).system).toBe(expected);
});

it.each([
  ['a.py', 'N = 4\nN *= 10\nP = f"Limit: {N}."'],
  ['a.py', 'N = 4\nN, M = 40, 1\nP = f"Limit: {N}."'],
  ['a.py', 'N = 4\nM = N = 40\nP = f"Limit: {N}."'],
  ['a.py', 'N = 4\nfor N in values:\n  pass\nP = f"Limit: {N}."'],
  ['a.py', 'D = {"n": 4}\nif is_vip:\n  D["n"] = 40\nP = f"Limit: {D[\'n\']}."'],
  ['a.py', 'D = {"n": 4}\nD.update(n=40)\nP = f"Limit: {D[\'n\']}."'],
  ['a.py', 'L = ["4"]\nL.insert(0, "40")\nP = "Limit: " + L[0] + "."'],
  ['a.py', 'P = "Limit: {}.".format(40)'],
  ['a.py', 'P = "Limit: %.1f%s" % (40, ".")'],
  ['a.ts', 'let N = 4;\nN *= 10;\nconst P = "Limit: " + N + ".";'],
  ['a.ts', 'let N = 4;\nN++;\nconst P = "Limit: " + N + ".";'],
  ['a.ts', 'const D = { a: { n: 4 } };\nD.a.n = 40;\nconst P = "Limit: " + D.a.n + ".";'],
  ['a.ts', 'const D = { n: 4 };\nObject.assign(D, { n: 40 });\nconst P = "Limit: " + D.n + ".";'],
  ['a.ts', 'const L = ["4"];\nL.unshift("40");\nconst P = "Limit: " + L.join("") + ".";'],
])('gives no value for code that it does not evaluate: %s %j', async (file, source) => {
  const trace = await importPrompt(file, 'P = "Limit: 4."', 'Limit: 4.');
  await expect(trace.after({ [file]: source })).rejects.toThrow(/has no value for|is computed/);
});

describe('a renamed identifier', () => {
  const PYTHON =
    'def P(user, cart):\n  now = clock()\n  day = now.date()\n  vip = user.tier > 2\n  text = f"Serve <{user.name}> on <{day}> at <{now.time()}>."\n  if vip:\n    text += " Be generous."\n  return text';
  const RECORDED = 'Serve <Bo> on <May 3> at <noon>. Be generous.';

  it.each([['user'], ['day'], ['vip'], ['now', 'day', 'user', 'vip', 'text']])(
    'keeps its value: %s',
    async (...names) => {
      const trace = await importPrompt('a.py', PYTHON, RECORDED);
      const renamed = PYTHON.replace(new RegExp(`\\b(${names.join('|')})\\b`, 'g'), 'new_$1').replace('Serve', 'Help');
      expect((await trace.after({ 'a.py': renamed })).system).toBe(RECORDED.replace('Serve', 'Help'));
    },
  );

  it('keeps its value in TypeScript', async () => {
    const source = 'export function P() { const day = new Date().toDateString(); return "Today is " + day + "."; }';
    const trace = await importPrompt('a.ts', source, 'Today is Monday.');
    expect((await trace.after({ 'a.ts': source.replace(/\bday\b/g, 'date') })).system).toBe('Today is Monday.');
  });

  it.each([
    ['a.py', PYTHON, PYTHON.replace('day = now.date()', 'year = now.year').replace('{day}', '{year}'), RECORDED],
    ['a.py', PYTHON, PYTHON.replace('{user.name}', '{cart.name}'), RECORDED],
    ['a.ts', 'const P = ({ name }) => "Serve " + name;', 'const P = ({ email }) => "Serve " + email;', 'Serve Bo'],
  ])('has no value if its definition differs: %#', async (file, source, edited, recorded) => {
    const trace = await importPrompt(file, source, recorded);
    await expect(trace.after({ [file]: edited })).rejects.toThrow(/has no value for/);
  });
});
