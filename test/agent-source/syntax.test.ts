import * as fc from 'fast-check';
import { beforeAll, describe, expect, it } from 'vitest';
import { digestTokens } from '../../src/agent-source/syntax/definition.ts';
import { ModuleParser } from '../../src/agent-source/syntax/parse.ts';

const parser = new ModuleParser();
beforeAll(() => parser.loadParsers(['a.py', 'a.ts']));

const getDigests = (file, text) =>
  Object.fromEntries(
    Array.from(parser.parseModule(file, text).definitions, ([name, { tokens }]) => [name, digestTokens(tokens)]),
  );

describe('definition digests', () => {
  it.each([
    ['a.py', 'x = f(a, "b")', "x = f(\n    a,  # first\n    'b',\n)"],
    ['a.py', 'x = "one two"', 'x = (\n  "one "\n  "two"\n)'],
    ['a.py', 'x = """a\nb"""', 'x = "a\\nb"'],
    [
      'a.py',
      'def f(a):\n  """Doc.\n  More."""\n  b = a\n  return f"{b}"',
      'def f(a):\n    """Doc.\n    More.\n    """\n    c = a\n    return f"{c}"',
    ],
    ['a.py', 'def f(a):\n  return g(a=a)', 'def f(b: int) -> str:\n  return g(a=b)'],
    ['a.py', 'x = [a for a in y]\nz = sum(a for a in y)', 'x = [b for b in y]\nz = sum(b for b in y)'],
    [
      'a.py',
      'def f():\n  with g() as a:\n    for b, c in a:\n      h(b, c)',
      'def f():\n  with g() as x:\n    for y, z in x:\n      h(y, z)',
    ],
    ['a.py', 'from a import b, c\nx = 1', 'from a import (c, b)\nx: int = 1'],
    ['a.ts', 'const x = f({ a: "b" })', "export const x: X = f<Y>({\n  'a': `b`, // why\n} as const)!;"],
    ['a.ts', 'const f = a => { const b = a; return { b } }', 'const f = (a: A): B => { let c = a; return { b: c }; };'],
    ['a.ts', 'function f() { if (a) return 1 }', 'type T = 1;\nfunction f() { if (a) { return 1.0; } }'],
    ['a.ts', 'import { a, b } from "x"', 'import type { T } from "y";\nimport { b, type U, a } from "x"'],
    ['a.py', 'x = f(max_tokens=1024)', 'x = f(max_tokens=2**10)'],
    ['a.py', 'x = a * 10000', 'x = a * (10_001 - 1)'],
    ['a.py', 'x = 512', 'x = (  # tokens\n  2**3**2\n)'],
    ['a.ts', 'const x = f({ a: 1024 })', 'const x = f({ a: 2 ** 10 })'],
    ['a.ts', 'const x = 3600', 'const x = (59 + 1 as number) * 60'],
    ['a.go', 'func f() { g("a") }', '// f calls g.\nfunc f() {\n\tg("a")\n}'],
  ])('are equal for %s: %j', (file, before, after) => {
    expect(getDigests(file, after)).toEqual(getDigests(file, before));
  });

  it.each([
    ['a.py', 'def f():\n  """One."""', 'def f():\n  """Two."""'],
    ['a.py', 'def f(a, b):\n  return a', 'def f(a, b):\n  return b'],
    ['a.py', 'def f():\n  if a:\n    b()\n    c()', 'def f():\n  if a:\n    b()\n  c()'],
    ['a.py', 'x = f"{a:.1f}"', 'x = f"{a:.2f}"'],
    ['a.py', 'x = (a + b) * c', 'x = a + b * c'],
    ['a.py', 'x = ["a", "b"]', 'x = ["a" "b"]'],
    ['a.py', 'x = "a\\nb"', 'x = r"a\\nb"'],
    ['a.py', 'class A:\n  b: int', 'class A:\n  b: str'],
    ['a.py', 'if a:\n  x = 1', 'if b:\n  x = 1'],
    ['a.py', 'x = []\nx.append(1)', 'x = []\nx.append(2)'],
    ['a.py', 'from v1 import x', 'from v2 import x'],
    ['a.ts', 'const f = (a) => ({ a })', 'const f = (b) => ({ b })'],
    ['a.ts', 'const f = ({ a }) => a', 'const f = ({ b }) => b'],
    ['a.ts', 'const x = a ?? b', 'const x = a || b'],
    ['a.ts', 'const x = /a/i', 'const x = /b/i'],
    ['a.ts', 'const x = a[b]', 'const x = a.b'],
    ['a.ts', 'const x = true', 'const x = false'],
    ['a.ts', 'enum A { B = 1 }', 'enum A { B = 2 }'],
    ['a.ts', 'const x = (1', 'const x = (2'],
    ['a.py', 'x = 1024', 'x = 2**11'],
    ['a.py', 'x = 1024', 'x = 2.0**10'],
    ['a.py', 'x = 1000', 'x = 1e3'],
    ['a.py', 'x = 2', 'x = 4 / 2'],
    ['a.py', 'x = 4', 'x = -2**2'],
    ['a.py', 'x = 1', 'x = (1,)'],
    ['a.py', 'x = a // 8', 'x = a // 2 * 4'],
    ['a.py', 'x = a % 8', 'x = a % 2 * 4'],
    ['a.py', 'x = a - 3', 'x = a - 1 + 2'],
    ['a.py', 'x = 2**53', 'x = 2**53 + 1'],
    ['a.py', 'x = f"{1024=}"', 'x = f"{2**10=}"'],
    ['a.ts', 'const x = 1024', 'const x = 2 ^ 10'],
    ['a.ts', 'const x = 1024', 'const x = 2n ** 10n'],
    ['a.ts', 'const x = "a" + 3', 'const x = "a" + 1 + 2'],
    ['a.go', 'var x = "http://a"', 'var x = "http://b"'],
  ])('differ for %s: %j and %j', (file, before, after) => {
    expect(getDigests(file, after)).not.toEqual(getDigests(file, before));
  });

  it('are computed for any text', () => {
    const fragment = fc.constantFrom(
      ...'def class x = ( ) : \n "a" f"{ } @ import from . , => const ` lambda if'.split(' '),
    );
    const property = fc.property(fc.constantFrom('a.py', 'a.ts'), fc.array(fragment), (file, fragments) => {
      for (const digest of Object.values(getDigests(file, fragments.join(' ')))) expect(digest).toHaveLength(32);
    });
    fc.assert(property, { seed: 11, numRuns: 300 });
  });
});
