import { foldToken } from './tokens.ts';

const INFLECTED_SCRIPT = /[\p{sc=Cyrillic}\p{sc=Greek}]/u;
const NOMINATIVE_ENDING = /(?<=.{3})(?:[иы]й|ая|[аяйь]|[οηα]ς|[αη])$/u;
/** Case endings of names in English, German, Polish, Czech and Finnish. */
const LATIN_SUFFIX = /^(?:s|a|u|em|owi|ovi|ie|in|n|lle|lla|ego|emu)$/;
const MIN_LATIN_STEM_LENGTH = 5;

/** Returns the part of `name` that stays the same in every grammatical case. */
export function getStem(name: string): string {
  return name.slice(0, NOMINATIVE_ENDING.exec(name.toLowerCase())?.index);
}

/** Returns each inflected form in `text` of a name in `pseudonymsByStem`, with its pseudonym. */
export function findInflections(text: string, pseudonymsByStem: Map<string, string>): Map<string, string> {
  const inflections = new Map<string, string>();
  if (pseudonymsByStem.size === 0) return inflections;
  for (const word of new Set(text.match(/[A-Z][a-zÀ-ſ]{5,30}|[\u0370-\u052f]{4,30}/g))) {
    for (let length = word.length - 1; length >= Math.max(3, word.length - 3); length--) {
      const [pseudonym, suffix] = [
        pseudonymsByStem.get(foldToken(word.slice(0, length))),
        word.slice(length).toLowerCase(),
      ];
      const isInflection = INFLECTED_SCRIPT.test(word)
        ? (length >= 5 || /^\p{Lu}/u.test(word)) && /^[аеиоуыэюяйαηου]/.test(foldToken(suffix))
        : length >= MIN_LATIN_STEM_LENGTH && LATIN_SUFFIX.test(suffix);
      if (pseudonym && isInflection) inflections.set(word, pseudonym + suffix);
    }
  }
  return inflections;
}
