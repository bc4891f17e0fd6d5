import { passesLuhn } from './luhn.ts';
import { foldToken, UNSPACED } from './tokens.ts';
import { COMMON_WORDS, IMPERSONAL_WORDS } from './words.ts';

/** The alphabets that a pseudonym alternates between, selected by the token's first character. */
const ALPHABETS: [RegExp, string[]][] = [
  [/^\p{Nd}/u, ['123456789']],
  [/^\p{sc=Cyrillic}/u, ['бвгдзклмнпрст', 'аеиоу']],
  [/^\p{sc=Greek}/u, ['βγδζκλμνπρτ', 'αειου']],
];
const LATIN_ALPHABETS = ['bdfjklmnprstvz', 'aeiou'];

/**
 * Generates the pseudonyms of one run. A pseudonym depends only on the order of the requests and on the token's length
 * and script. If it were derived from the value, even by a hash of the whole run, a brute-force search could recover a
 * phone number.
 */
export class PseudonymGenerator {
  private state = 1;
  private readonly pseudonymsByToken = new Map<string, string>();
  private readonly usedPseudonyms = new Set<string>();

  /** Returns a pseudorandom integer from `min` to `max`, inclusive, other than `excluded`. */
  drawInteger(min: number, max: number, excluded?: number): number {
    this.state = (this.state * 48_271) % 2_147_483_647;
    const drawn = min + (this.state % (max - min + 1));
    return drawn === excluded ? this.drawInteger(min, max, excluded) : drawn;
  }

  /** Returns the same pseudonym for every occurrence of `token`, so that a user id still matches the name in it. */
  getPseudonym(token: string): string {
    const folded = foldToken(token);
    const pseudonym = this.pseudonymsByToken.get(folded) ?? this.createPseudonym(token);
    this.pseudonymsByToken.set(folded, pseudonym);
    return pseudonym;
  }

  /** Returns a new pseudonym that is unrelated to other occurrences of `token`. */
  createPseudonym(token: string): string {
    let pseudonym = this.drawToken(token);
    // Attempts are limited, because the pseudonyms of one or two characters can be exhausted.
    for (
      let attemptCount = 0;
      pseudonym === foldToken(token) || (attemptCount < 20 && !this.isAvailable(pseudonym));
      attemptCount++
    ) {
      pseudonym = this.drawToken(token);
    }
    this.usedPseudonyms.add(pseudonym);
    return pseudonym;
  }

  /** Returns a card number with a valid Luhn checksum and the first two of `digits`, which identify the network. */
  createCardNumber(digits: string): string {
    const rest = this.createPseudonym(digits.slice(3, -4)) + this.getPseudonym(digits.slice(-4));
    const candidates = Array.from({ length: 10 }, (_, digit) => `${digits.slice(0, 2)}${digit}${rest}`);
    return candidates.find(passesLuhn) as string;
  }

  private isAvailable(pseudonym: string): boolean {
    return !this.usedPseudonyms.has(pseudonym) && !COMMON_WORDS.has(pseudonym) && !IMPERSONAL_WORDS.has(pseudonym);
  }

  /**
   * Returns a token with the length and script of `token`. It has no zeros, because a JSON number cannot start with
   * one.
   */
  drawToken(token: string): string {
    if (UNSPACED.test(token)) return String.fromCharCode(this.drawInteger(0x4e00, 0x6fff));
    const alphabets = ALPHABETS.find(([pattern]) => pattern.test(token))?.[1] ?? LATIN_ALPHABETS;
    return Array.from(token, (_, index) => {
      const alphabet = alphabets[index % alphabets.length] as string;
      return alphabet[this.drawInteger(0, alphabet.length - 1)];
    }).join('');
  }
}
