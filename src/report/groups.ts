import { computeHash } from '../util/text.ts';
import { formatCause, listLocations } from './causes.ts';
import type { Change, ChangeGroup } from './types.ts';

/** A replacement of the agents' model, as a cause of changes. */
export interface ModelCause {
  /** Names both models: "The model swap from `a` to `b`". */
  title: string;
  /** A hash of both arms' requests, in all affected decisions. */
  requestsKey: string;
  /** Returns whether the model and its parameters are all that differs in the requests of `change`. */
  isOnlyEdit(change: Change): boolean;
}

/** `key` is hashed into the group's id, so it must not depend on samples. */
type GroupCause = Pick<ChangeGroup, 'kind' | 'title'> & { key: string };

function resolveGroupCause(change: Change, modelCause: ModelCause | undefined): GroupCause {
  const { cause, causedBy, inputCause } = change;
  if (modelCause && (causedBy === 'model' || modelCause.isOnlyEdit(change)))
    return { kind: 'model', title: modelCause.title, key: modelCause.title };
  if (cause) {
    const locations = listLocations(cause).map(({ file, line, deleted }) => [file, line, deleted?.line].join(':'));
    return { kind: 'edit', title: `The edit at ${formatCause(cause)}`, key: locations.sort().join() };
  }
  if (inputCause) {
    const differences = inputCause.differences.map((text) => `\`${text.replaceAll('`', "'")}\``).join(' with ');
    return { kind: 'input', title: `In the model's input, ${differences}`, key: differences };
  }
  return { kind: 'unknown', title: 'Cause not isolated', key: '' };
}

/**
 * Groups the sampled changes by cause, in the order of each group's first change. A change without samples, such as an
 * untested edit, is in no group, so accepting a group never covers it.
 */
export function groupChanges(changes: Change[], modelCause?: ModelCause): ChangeGroup[] {
  const groups = new Map<string, ChangeGroup>();
  for (const change of changes.filter(({ candidate }) => candidate)) {
    const { key, ...cause } = resolveGroupCause(change, modelCause);
    // `g` is no hexadecimal digit, so a group id is never the prefix of a change id.
    const id = `g${computeHash(cause.kind, key).slice(0, 5)}`;
    if (!groups.get(id)?.changes.push(change.id)) groups.set(id, { id, ...cause, changes: [change.id] });
  }
  return [...groups.values()];
}
