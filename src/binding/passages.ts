import { CODE_FILE, DATA_FILE } from '../config/file-references.ts';
import { splitFrontMatter } from '../util/yaml.ts';
import { isAuxiliaryFile, type ReferenceTarget, type RepositoryIndex } from './repository-index.ts';

/** Text in the repository that a `file://` reference can point to. */
export interface Passage extends ReferenceTarget {
  text: string;
  /** Cached once the passage is a candidate for a recorded text, to save memory in a large repository. */
  features?: string[];
}

/** The number of a passage's lines that its features are extracted from. */
const MAX_SAMPLED_LINES = 24;
const MAX_LINE_LENGTH = 120;
/** The number of a passage's features in the index. A text with half of the passage has one of them. */
const MAX_INDEXED_FEATURES = 12;
/** A shorter line could equal a run's own value by chance. */
const MIN_LINE_BYTES = 12;
/** A feature that more passages share does not distinguish them. */
const MAX_PASSAGES_PER_FEATURE = 50;
const PLACEHOLDER = /\$?\{[^{}\n]{0,200}\}|\ufdd0\d+\ufdd1/;

/** Returns the sequences of three words in `text`, which are unaffected by escapes and indentation. */
export function extractTrigrams(text: string): Set<string> {
  const words = text.replace(/\\[nt]/g, ' ').match(/[\p{L}\d]{1,12}/gu) ?? [];
  return new Set(words.slice(2).map((word, index) => `${words[index]} ${words[index + 1]} ${word}`));
}

function listSignificantLines(text: string): string[] {
  return text
    .split('\n')
    .map((line) => line.trim())
    .filter((line) => Buffer.byteLength(line) >= MIN_LINE_BYTES && /[^\w./:@-]/.test(line));
}

function sampleEvenly(items: string[], limit: number): string[] {
  const stride = Math.ceil(items.length / limit);
  return items.filter((_, index) => index % stride === 0);
}

function extractFeatures(text: string): string[] {
  const features = sampleEvenly(listSignificantLines(text), MAX_SAMPLED_LINES).flatMap((line) => {
    const pieces = line.slice(0, MAX_LINE_LENGTH).split(PLACEHOLDER);
    const phrases = pieces.flatMap((piece) => [...extractTrigrams(piece)]);
    return phrases.length > 0 || pieces.length > 1 ? phrases : [line];
  });
  return [...new Set(features)];
}

export const isProseFile = (file: string): boolean => !CODE_FILE.test(file) && !DATA_FILE.test(file);

/** Finds the repository's passages in a recorded text, even with filled placeholders or later edits. */
export class PassageIndex {
  private readonly passagesByFeature = new Map<string, Passage[]>();

  /** Indexes every prose file of `repository`, and the string keys and constants of `keyedFiles`. */
  static async open(repository: RepositoryIndex, keyedFiles: string[]): Promise<PassageIndex> {
    const passages = new PassageIndex();
    for (const [file, text] of repository.texts)
      if (isProseFile(file)) passages.addPassage({ file }, splitFrontMatter(text, file).body);
    for (const file of keyedFiles.filter((path) => !isProseFile(path))) {
      for (const { key, value } of await repository.listEntries(file))
        if (typeof value === 'string') passages.addPassage({ file, key }, value);
    }
    return passages;
  }

  addPassage(target: ReferenceTarget, text: string): void {
    const passage = { ...target, text };
    for (const feature of sampleEvenly(extractFeatures(text), MAX_INDEXED_FEATURES)) {
      const passages = this.passagesByFeature.get(feature) ?? [];
      if (passages.length < MAX_PASSAGES_PER_FEATURE) passages.push(passage);
      this.passagesByFeature.set(feature, passages);
    }
  }

  /**
   * Returns the passages of which `text` contains at least half, in order of occurrence. Of several copies, it returns
   * the most likely one.
   */
  findPassages(text: string): Passage[] {
    const features = new Set(listSignificantLines(text).flatMap((line) => [line, ...extractTrigrams(line)]));
    const order = new Map(Array.from(features, (feature, index) => [feature, index]));
    const candidates = new Set([...features].flatMap((feature) => this.passagesByFeature.get(feature) ?? []));
    const matches = Array.from(candidates, (passage) => {
      passage.features ??= extractFeatures(passage.text);
      const matchedFeatures = passage.features.filter((feature) => features.has(feature));
      return { passage, found: matchedFeatures, share: matchedFeatures.length / passage.features.length };
    })
      .filter(({ share }) => share >= 0.5)
      .sort((a, b) => Number(isAuxiliaryFile(a.passage)) - Number(isAuxiliaryFile(b.passage)) || b.share - a.share);
    const claimed = new Set<string>();
    const shared = new Set<string>();
    const distinct = matches.filter(({ found: matchedFeatures }) => {
      if (matchedFeatures.every((feature) => claimed.has(feature))) return false;
      for (const feature of matchedFeatures) (claimed.has(feature) ? shared : claimed).add(feature);
      return true;
    });
    // A feature that two passages share locates neither.
    const getStartIndex = (matchedFeatures: string[]) => {
      const uniqueFeatures = matchedFeatures.filter((feature) => !shared.has(feature));
      return Math.min(
        ...(uniqueFeatures.length > 0 ? uniqueFeatures : matchedFeatures).map((feature) => order.get(feature) ?? 0),
      );
    };
    return distinct.sort((a, b) => getStartIndex(a.found) - getStartIndex(b.found)).map(({ passage }) => passage);
  }
}
