import { computeHash } from '../../util/text.ts';

/** Caches `compute` by the hash of its arguments. A `Map` hashes a long string by its length alone. */
export function memoizeByText<Texts extends string[], Result>(
  compute: (...texts: Texts) => Result,
): (...texts: Texts) => Result {
  const results = new Map<string, Result>();
  return (...texts) => {
    const key = computeHash(...texts);
    if (!results.has(key)) results.set(key, compute(...texts));
    return results.get(key) as Result;
  };
}
