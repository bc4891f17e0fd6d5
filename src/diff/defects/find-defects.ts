import type { Decision } from '../../trace/types.ts';
import { formatCode } from '../differences.ts';
import { type CallDefect, validateNewCalls } from '../validate-calls.ts';
import { findBrokenInvariants } from './invariants.ts';
import { DEFECT_KINDS, type Defect, type DefectContext, type DefectCounts, getDefectKey } from './types.ts';
import { findUngroundedValues } from './ungrounded-values.ts';

function describeInvalidCall({ tool, kind, keyword, path }: CallDefect): Defect {
  const defect = { kind: 'invalid-call', tool, rule: kind } as const;
  const name = formatCode(tool);
  if (kind === 'unknown-tool')
    return {
      ...defect,
      title: `Calls ${name}, which is not among its tools`,
      detail: `The request has no tool ${name}.`,
    };
  if (kind === 'malformed-arguments')
    return { ...defect, title: `Calls ${name} with malformed arguments`, detail: 'The arguments are not valid JSON.' };
  return {
    ...defect,
    rule: path ? `${kind}: ${path}` : kind,
    title: `Calls ${name} with arguments that its schema rejects`,
    path: path || undefined,
    detail: `${path ? formatCode(path) : 'The call'} fails the schema's ${formatCode(keyword ?? '')} check.`,
  };
}

/**
 * Returns the distinct defects of one sample, most severe first. `steps` is its decision or, for a detour, each of its
 * decisions with the responses. It does no I/O, apart from loading the schema validator.
 */
export async function findDefects(steps: Decision[], context: DefectContext): Promise<Defect[]> {
  const calls = steps.flatMap((step) => step.calls);
  if (calls.length === 0) return [];
  const { tools, getExpected = () => ({ calls: [], tools }) } = context;
  const invalidCalls = await validateNewCalls(calls, tools, getExpected);
  const defects = [
    ...findBrokenInvariants(steps, context),
    ...findUngroundedValues(steps, context),
    ...invalidCalls.map(describeInvalidCall),
  ];
  return Array.from(Map.groupBy(defects, getDefectKey).values(), ([first]) => first as Defect);
}

/** Counts samples by the kinds of their defects. `defectsBySample` has one result of `findDefects` for each sample. */
export function countDefects(defectsBySample: Defect[][]): DefectCounts {
  const defectiveSamples = defectsBySample.filter((defects) => defects.length > 0);
  const countsByKind = DEFECT_KINDS.map((kind) => [
    kind,
    defectiveSamples.filter((defects) => defects.some((defect) => defect.kind === kind)).length,
  ]);
  return { samples: defectsBySample.length, any: defectiveSamples.length, ...Object.fromEntries(countsByKind) };
}
