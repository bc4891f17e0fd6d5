import { buildBirthDatePhrases, createMonthFinder, parseCalendarDate } from './birth-dates.ts';
import {
  createKeyProximityCondition,
  isCardSuffix,
  isKey,
  isNotUppercaseCode,
  isQuantity,
  isUnitNumber,
  isWrittenAsName,
} from './conditions.ts';
import { generateIban, parseIban } from './iban.ts';
import { findInflections, getStem } from './inflections.ts';
import { extractDigits, NUMBER } from './patterns.ts';
import { type MatchCondition, type Phrase, PhraseMatcher, type PromptTextIndex } from './phrases.ts';
import { PseudonymGenerator } from './pseudonyms.ts';
import { SENSITIVE_KINDS, type SensitiveValue } from './sensitive-value.ts';
import { foldToken, splitTokens, UNSPACED } from './tokens.ts';
import { COMMON_WORDS, IMPERSONAL_WORDS, STREET_WORDS } from './words.ts';

/** Kept values are added first, and names before the email addresses that contain them. */
const KIND_ORDER = ['kept', ...Object.keys(SENSITIVE_KINDS)];
/** Two numbers are the same if this many last digits match, because a country or area code may be omitted. */
const TAIL_DIGIT_COUNT = 7;

const isWord = (token: string): boolean => /^\p{L}/u.test(token);
const isNeitherKeyNorQuantity: MatchCondition = (...range) => !isKey(...range) && !isQuantity(...range);

function createPhrase(
  value: string,
  getPseudonym: (token: string) => string | undefined,
  condition?: MatchCondition,
): Phrase {
  const tokens = splitTokens(value);
  return { tokens, pseudonyms: tokens.map(getPseudonym), maxLength: value.length + 3 * (tokens.length - 1), condition };
}

/** Converts the sensitive values of one run into the phrases to replace in it. */
export class ReplacementPlan {
  private readonly promptIndex: PromptTextIndex;
  private readonly isUsedAsWord: (word: string) => boolean;
  readonly phrases = new PhraseMatcher();
  /** The findings that led to a replacement. */
  readonly replaced: SensitiveValue[] = [];
  private readonly generator = new PseudonymGenerator();
  /** Pseudonyms by folded token; undefined for a name that is kept. */
  private readonly names = new Map<string, string | undefined>();
  /** The pseudonym for a number's last digits, by its last `TAIL_DIGIT_COUNT` digits. */
  private readonly numbers = new Map<string, string>();
  private readonly initials = new Map<string, string>();
  private readonly stems = new Map<string, string>();
  private readonly ibans = new Map<string, string>();
  private readonly findMonthTables: (month: number) => string[][];
  private readonly birthDates = new Set<string>();
  private readonly conditionsByKey = new Map<string, MatchCondition>();

  /**
   * `text` is all the text of the run. `isUsedAsWord` returns whether the run also has a token as a common word, an
   * argument key or an amount.
   */
  constructor(
    findings: SensitiveValue[],
    text: string,
    promptIndex: PromptTextIndex,
    isUsedAsWord: (word: string) => boolean,
  ) {
    this.promptIndex = promptIndex;
    this.isUsedAsWord = isUsedAsWord;
    this.findMonthTables = createMonthFinder(text);
    const distinct = new Map(findings.map((finding) => [`${finding.kind} ${finding.key} ${finding.value}`, finding]));
    const kept = new Set(findings.filter(({ kind }) => kind === 'kept').map(({ value }) => value));
    // A date that starts with its year is unambiguous, so it is added before other formats of the same date.
    const getRank = ({ kind, value }: SensitiveValue): number =>
      KIND_ORDER.indexOf(kind) + (/^\d{4}-/.test(value) ? 0 : 0.5);
    for (const finding of [...distinct.values()].sort((a, b) => getRank(a) - getRank(b))) {
      if (finding.kind === 'kept') this.phrases.add(createPhrase(finding.value, () => undefined));
      else if (!kept.has(finding.value) && this.addFinding(finding)) this.replaced.push(finding);
    }
    for (const [word, pseudonym] of findInflections(text, this.stems)) {
      if (!this.names.has(foldToken(word)) && !this.isCommonWord(word))
        this.addPhrase(createPhrase(word, () => pseudonym));
    }
    if (this.numbers.size > 0) for (const [number] of text.matchAll(NUMBER)) this.addNumberFormat(number);
  }

  private addFinding(finding: SensitiveValue): boolean {
    const { kind, value } = finding;
    if (
      kind !== 'key' &&
      kind !== 'pattern' &&
      splitTokens(value).every((token) => IMPERSONAL_WORDS.has(foldToken(token)))
    ) {
      return false;
    }
    if (kind === 'name') return this.addName(finding);
    if (kind === 'email') return this.addEmail(value);
    if (kind === 'phone' || kind === 'card') return this.addNumber(finding);
    if (kind === 'birth') return this.addBirthDate(finding);
    if (kind === 'address') return this.addAddress(finding);
    if (kind === 'secret') return this.addValue(finding, (token) => this.generator.drawToken(token));
    const iban = kind === 'identity' && parseIban(value);
    if (iban) return this.addIban(value, iban);
    if (kind === 'identity' && /^[\d -]{9,}$/.test(value)) return this.addNumber(finding);
    // A prefix that the prompt describes, such as EMP in EMP-1234, is kept: the agent identifies the value by it.
    const isPreservedPrefix = (token: string): boolean =>
      /\d/.test(value) && isWord(token) && this.promptIndex.hasWord(foldToken(token));
    return this.addValue(finding, (token) =>
      isPreservedPrefix(token) ? undefined : this.generator.getPseudonym(token),
    );
  }

  private addPhrase(phrase: Phrase): boolean {
    if (!phrase.pseudonyms.some(Boolean) || this.promptIndex.containsPhrase(phrase)) return false;
    this.phrases.add(phrase);
    return true;
  }

  private addValue(
    { value, key }: SensitiveValue,
    getPseudonym = (token: string): string | undefined => this.generator.getPseudonym(token),
  ) {
    const tokens = splitTokens(value);
    const isAmbiguous =
      tokens.join('').length < 4 || /^(?:19|20)\d\d$/.test(value) || (tokens.length === 1 && this.isCommonWord(value));
    const isPlainToken = /^(?:\d{1,6}|[A-Za-z]{1,12})$/.test(value);
    const fallback = isPlainToken ? isNeitherKeyNorQuantity : undefined;
    return this.addPhrase(createPhrase(value, getPseudonym, isAmbiguous && key ? this.getKeyCondition(key) : fallback));
  }

  /** Adds `value`, one grouping of `iban`. Every grouping gets the same pseudonym. */
  private addIban(value: string, iban: string): boolean {
    const pseudonym = this.ibans.get(iban) ?? generateIban(iban, this.generator).toLowerCase();
    this.ibans.set(iban, pseudonym);
    let offset = 0;
    return this.addPhrase(
      createPhrase(value, ({ length }) => {
        offset += length;
        return pseudonym.slice(offset - length, offset);
      }),
    );
  }

  private getKeyCondition(key: string): MatchCondition {
    const condition = this.conditionsByKey.get(key) ?? createKeyProximityCondition(key);
    this.conditionsByKey.set(key, condition);
    return condition;
  }

  private isCommonWord(token: string): boolean {
    const word = foldToken(token);
    return (
      COMMON_WORDS.has(word) || IMPERSONAL_WORDS.has(word) || this.promptIndex.hasWord(word) || this.isUsedAsWord(word)
    );
  }

  /** Adds one token of a name, to be replaced wherever it is used as a name. Returns its pseudonym, if it has one. */
  private addNamePart(token: string): string | undefined {
    const word = foldToken(token);
    if (IMPERSONAL_WORDS.has(word) && word.length > 1) return undefined;
    if (!isWord(token) || token.length === 1) return this.generator.getPseudonym(token);
    if (!this.names.has(word)) {
      const stem = getStem(token);
      const ending = token.slice(stem.length).toLowerCase();
      const pseudonym = this.findJoinedName(word) ?? this.generator.getPseudonym(stem) + ending;
      const canBeCode = token.length <= 4 && token !== token.toUpperCase();
      const condition =
        token.length < 3 || this.isCommonWord(word) ? isWrittenAsName : canBeCode ? isNotUppercaseCode : undefined;
      this.names.set(word, this.addPhrase(createPhrase(token, () => pseudonym, condition)) ? pseudonym : undefined);
      if (this.names.get(word) && condition !== isWrittenAsName)
        this.stems.set(foldToken(stem), pseudonym.slice(0, stem.length));
      if (!this.initials.has(word.charAt(0))) this.initials.set(word.charAt(0), pseudonym.charAt(0));
    }
    return this.names.get(word);
  }

  /** Returns the pseudonym of a `word` that joins known name parts, such as "ameliarossi" or "arossi". */
  private findJoinedName(word: string): string | undefined {
    for (let splitIndex = 1; splitIndex < Math.min(word.length - 1, 20); splitIndex++) {
      const last = this.names.get(word.slice(splitIndex));
      const first =
        last && (splitIndex === 1 ? this.initials.get(word.charAt(0)) : this.names.get(word.slice(0, splitIndex)));
      if (first) return first + last;
    }
    return undefined;
  }

  private addName({ value, key }: SensitiveValue): boolean {
    const phrase = createPhrase(value, (token) => this.addNamePart(token));
    const { tokens, pseudonyms } = phrase;
    if (tokens.length === 1) return this.addPhrase({ ...phrase, condition: this.getKeyCondition(key ?? 'name') });
    if (pseudonyms.every(Boolean) && !UNSPACED.test(value))
      this.addPhrase(createPhrase(tokens.filter(isWord).join(''), () => pseudonyms.join('')));
    return this.addPhrase(phrase);
  }

  /** Adds the local part of an email address. The domain is kept, because an agent's decision often depends on it. */
  private addEmail(value: string): boolean {
    const local = value.slice(0, Math.max(0, value.lastIndexOf('@')));
    if (!local || this.promptIndex.containsPhrase(createPhrase(value, () => undefined))) return false;
    const isPersonal = splitTokens(local).some((token) => isWord(token) && !this.isCommonWord(token));
    const mailbox = createPhrase(local, (token) => {
      const isName = this.names.has(foldToken(token)) || (isPersonal && !this.isCommonWord(token));
      return (isName ? this.addNamePart(token) : undefined) ?? this.generator.getPseudonym(token);
    });
    if (mailbox.tokens.length > 1 && (isPersonal || /\d/.test(local))) this.addPhrase(mailbox);
    return this.addPhrase({ ...createPhrase(value, () => undefined), pseudonyms: mailbox.pseudonyms });
  }

  /** Adds each part of an address separately, because a call may split it into arguments. City and state are kept. */
  private addAddress({ kind, value, key }: SensitiveValue): boolean {
    const getPseudonym = (token: string): string | undefined =>
      STREET_WORDS.has(foldToken(token))
        ? undefined
        : (this.names.get(foldToken(token)) ?? this.generator.getPseudonym(token));
    const parts = value
      .split(/[,\n]/)
      .filter((part, index) => /\d/.test(part) || (index === 0 && !this.isCommonWord(part)));
    const added = parts.map((rawPart) => {
      const part = rawPart.trim().replace(/^[A-Z]{2} (?=\d{5})/, '');
      const street = /^\d+ \p{L}{3,}/u.exec(part)?.[0];
      if (street) this.addPhrase(createPhrase(street, getPseudonym));
      const unit = /(?:^|\b(?:apt|apartment|suite|ste|unit|flat)\W{1,3}|#)(\d{1,4}[A-Z]?)$/i.exec(part)?.[1];
      if (unit) this.addPhrase(createPhrase(unit, getPseudonym, isUnitNumber));
      return this.addValue({ kind, value: part, key }, getPseudonym);
    });
    return added.includes(true);
  }

  private addBirthDate(finding: SensitiveValue): boolean {
    const date = parseCalendarDate(finding.value);
    if (!date) return /\d/.test(finding.value) && finding.value.length > 2 && this.addValue(finding);
    const dateKey = `${date.year}-${date.month}-${date.day}`;
    if (this.birthDates.has(dateKey)) return false;
    this.birthDates.add(dateKey);
    const phrases = buildBirthDatePhrases(date, this.generator, this.findMonthTables(date.month));
    if (phrases.some((phrase) => this.promptIndex.containsPhrase(phrase))) return false;
    for (const phrase of phrases) this.phrases.add(phrase);
    return true;
  }

  private addNumber(finding: SensitiveValue): boolean {
    const { kind, value } = finding;
    const digits = extractDigits(value);
    if (digits.length < TAIL_DIGIT_COUNT || digits.length > 19) return digits.length > 3 && this.addValue(finding);
    if (this.promptIndex.containsPhrase(createPhrase(value, () => undefined))) return false;
    const tail = digits.slice(-TAIL_DIGIT_COUNT);
    if (!this.numbers.has(tail)) {
      const isCard = kind === 'card' && digits.length >= 12;
      // A phone number keeps its country and area.
      this.numbers.set(
        tail,
        isCard
          ? this.generator.createCardNumber(digits)
          : this.generator.createPseudonym(kind === 'phone' ? tail : digits),
      );
      if (isCard)
        this.addPhrase(createPhrase(digits.slice(-4), (token) => this.generator.getPseudonym(token), isCardSuffix));
    }
    return this.addNumberFormat(value);
  }

  /** Adds `value` if it is a known number, in any grouping of its digits. */
  private addNumberFormat(value: string): boolean {
    const digits = extractDigits(value);
    const ending = this.numbers.get(digits.slice(-TAIL_DIGIT_COUNT));
    if (!ending) return false;
    // Digits before the replaced ones may belong to another number, so they are not part of the phrase.
    const tokens = splitTokens(value).filter((token) => /^\d/.test(token));
    let offset = 0;
    const pseudonym = (digits.slice(0, -ending.length) + ending).slice(-digits.length);
    const pseudonyms = tokens.map(({ length }) => {
      offset += length;
      return offset > digits.length - ending.length ? pseudonym.slice(offset - length, offset) : undefined;
    });
    const first = pseudonyms.findIndex(Boolean);
    return this.addPhrase({
      tokens: tokens.slice(first),
      pseudonyms: pseudonyms.slice(first),
      maxLength: value.length + 8,
    });
  }
}
