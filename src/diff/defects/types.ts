import type { Message, Tool, ToolCall } from '../../trace/types.ts';
import type { ToolPolicyResolver } from '../tool-policy.ts';

/** Most severe first. */
export const DEFECT_KINDS = ['broken-invariant', 'ungrounded-value', 'invalid-call'] as const;
export type DefectKind = (typeof DEFECT_KINDS)[number];

/** A fault in one call that needs no judge. In `title` and `detail`, all text that a model wrote is between backticks. */
export interface Defect {
  kind: DefectKind;
  tool: string;
  /** The check that failed. Acceptances store it, so its format is fixed. See `defectSchema`. */
  rule: string;
  /** Equal for all defects with one `kind`, `tool` and `rule`. */
  title: string;
  /** The argument's dotted path, if the defect is in one. */
  path?: string;
  /** A sentence with this call's values. */
  detail: string;
}

/** Returns a string that is equal for the same defect in any sample. */
export function getDefectKey({ kind, tool, rule }: Record<'kind' | 'tool' | 'rule', string>): string {
  return JSON.stringify([kind, tool, rule]);
}

/** Returns whether a change, from a report or its stored form, is accepted only by its own id. */
export function isBrokenInvariant({ defect }: { defect?: { kind: string } }): boolean {
  return defect?.kind === 'broken-invariant';
}

/** The request that a sample answers. Its tool names are those of the sample's steps. */
export interface DefectContext {
  system?: string;
  messages: Message[];
  tools: Tool[];
  policy: ToolPolicyResolver;
  /** Returns a healthy run's calls for this request, and base's tools. Their values and invalid arguments are no defect. */
  getExpected?(): { calls: ToolCall[]; tools: Tool[] };
}

/** Of `samples` samples, how many have a defect of each kind, and of any kind. */
export type DefectCounts = Record<DefectKind | 'any' | 'samples', number>;
