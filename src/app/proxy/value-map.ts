import { copyLetterCase, foldToken, splitTokens } from '../../capture/redact/tokens.ts';
import { decodeUnicodeEscapes, mapTokenParts } from '../alignment/tokens.ts';

/** A shorter part, such as a day of the month, also occurs by coincidence. */
const MIN_PART_LENGTH = 3;
const MIN_NUMBER_LENGTH = 6;
const MAX_NUMBER_LENGTH = 19;

const extractDigits = (token: string): string => token.replace(/\D/g, '');

/** Maps tokens in one direction. It also maps a known value that has another letter case, grouping or context. */
export class ValueMap {
  private readonly tokens = new Map<string, string>();
  private readonly parts = new Map<string, string>();
  private readonly numbers = new Map<string, string>();

  hasToken(token: string): boolean {
    return this.tokens.has(token);
  }

  addToken(source: string, target: string): void {
    this.tokens.set(source, target);
  }

  /** Adds two tokens of one shape, and each pair of their parts. */
  addTokenWithParts(source: string, target: string): void {
    this.addToken(source, target);
    const targetParts = splitTokens(decodeUnicodeEscapes(target));
    for (const [index, part] of splitTokens(decodeUnicodeEscapes(source)).entries()) {
      const targetPart = targetParts[index] ?? part;
      const minLength = /\d/.test(part) ? MIN_PART_LENGTH + 1 : MIN_PART_LENGTH;
      if (part !== targetPart && part.length >= minLength) this.parts.set(foldToken(part), targetPart.toLowerCase());
    }
    const [sourceDigits, targetDigits] = [extractDigits(source), extractDigits(target)];
    const startIndex = Array.from(sourceDigits).findIndex((digit, index) => digit !== targetDigits[index]);
    if (
      sourceDigits.length === targetDigits.length &&
      startIndex >= 0 &&
      sourceDigits.length - startIndex >= MIN_NUMBER_LENGTH
    )
      this.numbers.set(sourceDigits.slice(startIndex), targetDigits.slice(startIndex));
  }

  /** Maps the digits of `text` by their ending, because a country or area code may be omitted. It keeps their grouping. */
  mapNumber(text: string): string {
    const digits = extractDigits(text);
    for (
      let index = Math.max(0, digits.length - MAX_NUMBER_LENGTH);
      index <= digits.length - MIN_NUMBER_LENGTH;
      index++
    ) {
      const ending = this.numbers.get(digits.slice(index));
      if (!ending) continue;
      const targetDigits = Array.from(digits.slice(0, index) + ending);
      return text.replace(/\d/g, () => targetDigits.shift() ?? '');
    }
    return text;
  }

  mapToken(token: string): string {
    const target = this.tokens.get(token);
    if (target !== undefined) return target;
    if (this.parts.size + this.numbers.size === 0) return token;
    const number = this.mapNumber(token);
    if (number !== token) return number;
    const decoded = decodeUnicodeEscapes(token);
    const mapped = mapTokenParts(decoded, (part) => {
      const targetPart = this.parts.get(foldToken(part));
      return targetPart === undefined ? part : copyLetterCase(part, targetPart);
    });
    return mapped === decoded ? token : mapped;
  }
}
