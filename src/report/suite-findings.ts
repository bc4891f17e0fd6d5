import { format } from 'node:util';
import { computeHash } from '../util/text.ts';
import type { Change } from './types.ts';

/**
 * What is hashed into the id of each kind of finding, with `%s` for its subjects. Stored acceptances are matched by id, so
 * never reword these. They are not shown to users.
 */
const ID_FORMATS = {
  'app-replay': 'app-replay',
  'bypassed-parts': 'The %s of %s is edited where the config no longer points',
  'new-command': 'Adds or edits a `command:`, which runs only once it is merged',
  'no-trace': 'No trace tests the edit to the agent %s',
  'omitted-edit': 'omitted-edit',
  'removed-agent': 'Removes the agent %s',
  renames: 'Renames %s',
  'source-edit': 'source-edit',
  'suite-wide-drop': 'Makes the expected decision less often, across the suite',
  'ungated-parts': 'Stops gating the %s of %s',
  'unreached-text': 'Edited text in the prompt of %s reaches no trace',
  'unreadable-base': "The config on %s can't be read, so there is nothing to compare with",
  unreplayable: 'unreplayable',
  'unsent-tool': 'Changes a custom or provider-run tool of %s',
};

/** A change that concerns no single decision, and is accepted by its id alone. */
export interface SuiteFinding
  extends Pick<Change, 'status' | 'title' | 'detail' | 'output' | 'cause' | 'base' | 'candidate'> {
  kind: keyof typeof ID_FORMATS;
  /** What distinguishes this finding from others of its kind, such as an agent's name. */
  subjects?: string[];
  traces?: number;
  /** Hashed into the id, so an acceptance lasts while it is unchanged. The default is this base and candidate. */
  scope?: string;
}

export function computeChangeId(...parts: string[]): string {
  return computeHash(...parts).slice(0, 6);
}

/** Rehashes `id` while it matches an acceptance on base, so that a reintroduced change needs a new acceptance file. */
export function resolveUnusedId(id: string, mergedIds: Set<string>): string {
  return mergedIds.has(id) ? resolveUnusedId(computeChangeId(id), mergedIds) : id;
}

/** Returns the finding as a blocking change. `key` identifies this base and candidate. */
export function buildSuiteChange(
  { kind, subjects = [], scope, traces = 0, ...finding }: SuiteFinding,
  key: string,
): Change {
  const id = computeChangeId(format(ID_FORMATS[kind], ...subjects), scope ?? key);
  return { id, ...finding, tier: 'suite', blocking: true, acceptable: true, traces, decisions: [] };
}
