import { readTexts } from '../../agent-source/revision-files.ts';
import { hasLockfileChange } from '../../app/run-app.ts';
import { type LineEdit, listLineEdits, type TextVersions } from '../../cause/line-edits.ts';
import { computeHash } from '../../util/text.ts';
import type { GateOptions } from '../options.ts';

/** A changed file. `before` is absent if the PR adds it, and `after` if the PR deletes it. */
export interface FileEdit extends TextVersions {
  file: string;
  isLockfile: boolean;
  /** Empty for a lockfile or a binary file. */
  lineEdits: LineEdit[];
  /** A hash of the path and both texts. */
  digest: string;
}

export function readFileEdits(
  files: string[],
  { base, candidate }: Pick<GateOptions, 'base' | 'candidate'>,
): FileEdit[] {
  const [baseTexts, candidateTexts] = [readTexts(base, files), readTexts(candidate, files)];
  return files.toSorted().map((file) => {
    const [before, after] = [baseTexts.get(file), candidateTexts.get(file)];
    const isLockfile = hasLockfileChange([file]);
    const isDiffed = !isLockfile && !before?.includes('\0') && !after?.includes('\0');
    const lineEdits = isDiffed ? listLineEdits(file, before, after) : [];
    return { file, before, after, isLockfile, lineEdits, digest: computeHash(file, before ?? '', after ?? '') };
  });
}
