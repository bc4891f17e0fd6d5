import type { RequestPair } from '../app/types.ts';
import type { AgentPair } from '../replay/build-cases.ts';
import { truncateText } from '../util/text.ts';
import type { ConfigVariant } from './change-detector.ts';
import type { EditVariants } from './find-causes.ts';
import type { Hunk } from './hunks.ts';
import { type InputDifference, listInputDifferences, mergeRequests } from './input-differences.ts';
import {
  type ChangedWords,
  getChangedWords,
  type LineEdit,
  measureWordOverlap,
  toSourceLocation,
} from './line-edits.ts';

/** The fraction of a difference's words that a line must change, or of the line's words that the difference must. */
const MIN_WORD_OVERLAP = 0.5;

/** Returns the edited line whose changed words best match `words`. */
function findMatchingEdit(words: ChangedWords, edits: (LineEdit & ChangedWords)[]): LineEdit | undefined {
  let [bestEdit, bestScore] = [undefined as LineEdit | undefined, 0];
  for (const edit of edits) {
    const [recall, precision] = [measureWordOverlap(words, edit), measureWordOverlap(edit, words)];
    if (Math.max(recall, precision) >= MIN_WORD_OVERLAP && recall * precision > bestScore)
      [bestEdit, bestScore] = [edit, recall * precision];
  }
  return bestEdit;
}

function describeDifference({ part, before, after }: InputDifference): string {
  if (part !== 'prompt') return part;
  return `prompt: ${after === undefined ? '-' : '+'} ${truncateText((after ?? before ?? '').trim(), 120)}`;
}

/** Returns `difference` as a hunk, whose `file` is empty if no edited line has its text. */
function buildHunk(difference: InputDifference, edits: (LineEdit & ChangedWords)[]): Hunk {
  const words = getChangedWords(difference);
  // Code may share no word with its effect, as `int` and "integer" do, but a PR's only edited line is the cause.
  const edit = edits.length === 1 ? edits[0] : findMatchingEdit(words, edits);
  const location = edit ? toSourceLocation(edit) : { file: '', line: 0 };
  return { ...location, wordCount: words.added.size + words.removed.size, input: describeDifference(difference) };
}

/** Builds the requests that result from applying subsets of the differences between the app's two arms to base. */
export class InputVariants implements EditVariants {
  readonly hunks: Hunk[];
  readonly isExhausted = false;
  private readonly pairs: Map<string, RequestPair>;
  private readonly hunksByKey: Map<string, Hunk>;

  /** `pairs` are by decision id. `lineEdits` are searched for the text of each difference. */
  constructor(pairs: Map<string, RequestPair>, lineEdits: LineEdit[]) {
    const edits = lineEdits.map((edit) => ({ ...edit, ...getChangedWords(edit) }));
    const differences = listInputDifferences(pairs.values());
    this.pairs = pairs;
    this.hunksByKey = new Map(differences.map((difference) => [difference.key, buildHunk(difference, edits)]));
    this.hunks = [...this.hunksByKey.values()];
  }

  async buildVariant(hunks: Hunk[]): Promise<ConfigVariant> {
    const applied = new Set<Hunk | undefined>(hunks);
    return ({ base, candidate }: AgentPair) => {
      if (hunks.length === 0 || hunks.length === this.hunks.length) return hunks.length === 0 ? base : candidate;
      // With two endpoints, a variant could send one arm's model to the other's.
      if (JSON.stringify(base.endpoint) !== JSON.stringify(candidate.endpoint)) return undefined;
      return {
        ...base,
        getCapturedRequest: (decisionId) => {
          const pair = this.pairs.get(decisionId);
          return pair && mergeRequests(pair, ({ key }) => applied.has(this.hunksByKey.get(key)));
        },
      };
    };
  }
}
