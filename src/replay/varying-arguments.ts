import type { Difference } from '../diff/differences.ts';
import type { ToolPolicyResolver } from '../diff/tool-policy.ts';
import { stringifyCanonicalJson } from '../util/json.ts';

/** An argument of a tool, or a field of a structured reply, by its dotted path. */
export interface ArgumentPath {
  tool: string;
  path: string;
}

/** An argument varies if this many samples of base have different values for it, none of them the expected one. */
const DISTINCT_VALUE_COUNT = 4;
/** Samples that make another call say nothing about an argument, so a few more may be needed. */
const MAX_SAMPLE_COUNT = 6;

/** Returns the values that `difference` has for an argument, or undefined if it does not concern that argument. */
function getValueKey(difference: Difference | undefined, { tool, path }: ArgumentPath): string | undefined {
  const values = difference?.values;
  const mismatches = values?.tool === tool ? values.mismatches.filter((mismatch) => mismatch.path === path) : [];
  return mismatches.length > 0 ? stringifyCanonicalJson(mismatches.map(({ actual }) => [actual])) : undefined;
}

/**
 * Returns the arguments in `candidateDifferences` on which base never agrees with itself, such as a timestamp. One that
 * takes a few values on base is not among them, nor one on which the candidate repeats a value: a PR can make either
 * wrong. `sampleBase` returns the difference of base's sample at an index, and is called only as often as needed.
 */
export async function findVaryingArguments(
  candidateDifferences: (Difference | undefined)[],
  sampleBase: (sampleIndex: number) => Promise<Difference | undefined>,
): Promise<ArgumentPath[]> {
  const values = candidateDifferences.find((difference) => difference?.values)?.values;
  if (!values) return [];
  const { tool } = values;
  const hasDistinctValues = (differences: (Difference | undefined)[], path: string): boolean => {
    const keys = differences.flatMap((difference) => getValueKey(difference, { tool, path }) ?? []);
    return new Set(keys).size === keys.length;
  };
  let paths = [...new Set(values.mismatches.map(({ path }) => path))].filter(
    (path) => path !== '' && hasDistinctValues(candidateDifferences, path),
  );
  const baseDifferences: Difference[] = [];
  for (let sampleIndex = 0; paths.length > 0 && sampleIndex < MAX_SAMPLE_COUNT; sampleIndex++) {
    const difference = await sampleBase(sampleIndex);
    if (!difference) return [];
    if (difference.values?.tool !== tool) continue;
    baseDifferences.push(difference);
    paths = paths.filter((path) => getValueKey(difference, { tool, path }) && hasDistinctValues(baseDifferences, path));
    if (baseDifferences.length === DISTINCT_VALUE_COUNT) return paths.map((path) => ({ tool, path }));
  }
  return [];
}

/** Returns `policy` with the rule `ignore` for each of `ignoredArguments`. */
export function ignoreArguments(policy: ToolPolicyResolver, ignoredArguments: ArgumentPath[]): ToolPolicyResolver {
  return (tool) => {
    const toolPolicy = policy(tool);
    const isIgnored = (path: string): boolean =>
      ignoredArguments.some((each) => each.tool === tool && each.path === path);
    return { ...toolPolicy, getRule: (path) => (isIgnored(path) ? 'ignore' : toolPolicy.getRule(path)) };
  };
}
