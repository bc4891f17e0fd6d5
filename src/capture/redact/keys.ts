import { isObject, type Json, type JsonObject, MAX_JSON_DEPTH, tryParseJson } from '../../util/json.ts';
import { classifyKey, isPreservedKey, normalizeKey, PERSON_NOUNS } from './key-names.ts';
import type { SensitiveValue } from './sensitive-value.ts';
import { parsePrintedRows, parseQueryResult, parseRowArrays, parseTextTables } from './tables.ts';
import { decodeEscapes, UNSPACED } from './tokens.ts';

/** A value under these keys is sensitive only if it has a digit, because the keys have other meanings too. */
const DIGIT_REQUIRED_KEY = /(?:authorization|pin|zip|^pass|^pw)s?$/i;
/** A number under a plural key, such as `cookies`, is a count. */
const PLURAL_KEY = /(?:[^s]s|sses)$/i;
const FIELD_NAME_KEY = /^(?:field|name|key|label|id|selector|element|header|parameter|variable)(?:_?name)?$/i;
const FIELD_VALUE_KEY = /^(?:(?:new|old|field)_?)?(?:value|val|text)$/i;
/** These keys name a person only beside other personal data. */
const GENERIC_NAME_KEY = /^(?:(?:display_?)?name|nombre|nome?|naam|имя|名前|名|이름)$/i;
/** Beside a value of these kinds, a plain `name` is taken to be a person's. */
const PERSONAL_KIND = /^(?:email|phone|birth|identity|address|name)$/;
const PERSON_KEY = new RegExp(`(?:^|_)(?:${PERSON_NOUNS}|people|profile|address|billing|shipping|ship_to|bill_to)s?$`);

/**
 * In a personal object, these keys give a category or a coarse location. Decisions depend on them, so they are kept.
 */
const DESCRIPTIVE_KEY =
  /(?:^|_)(?:type|kind|id|status|label|title|city|state|province|region|country|year|at)(?:_code)?$/;
const SCHEMA_TYPE = /^(?:string|object|integer|number|array|boolean)$/;

/**
 * Matches `"key": "value"`, `key='value'`, `Key: value`, `<key>value` or `key is value`. The match starts at the
 * separator, which is much rarer than a word, and captures a quoted or unquoted value.
 */
const KEY_VALUE_PAIR =
  /(?:[:=]|>(?<=<\w{1,40}>)| (?:is|ist|lautet|es|est) | on (?<=born on ))[ \t]{0,8}(?=(?:"([^"\n]{1,2000})"|'([^'\n]{1,2000})'|([^\s"'<{[][^\n"'<|;]{0,199})))/g;
const KEY_BEFORE = /\p{L}[\p{L}\w.-]*(?: \p{L}+){0,2}(?=["'*]{0,2} ?$)/u;

const CLAUSE = /^(?:[^,.}\]]|\.(?=\w))+/;

/** The format that an unquoted value of each kind must have. It excludes code such as `password: str`. */
const UNQUOTED_VALUE_PATTERNS: Record<SensitiveValue['kind'], RegExp> = {
  secret:
    /^(?=[^\s(]*\d|[A-Za-z]{16}|[A-Z][a-z]+[A-Z](?<!SecretS)[a-z]+[A-Z!]|\w+[!@#%^&*]\w)[^\s(,]{3,}(?<![.)}\]])(?![^\s(]*\()/,
  name: /^(?:\p{Lu}\p{Ll}[\p{L}-]*(?: \p{Lu}[\p{L}-]+){0,3}(?![\w([])|\p{Lo}{2,4}(?!\p{L}))/u,
  email: /^\S+@[\w.-]+/,
  phone: /^[+(\d][\d ().-]{5,20}\d/,
  card: /^\d[\d -]{10,21}\d/,
  birth: /^(?:\d{4}[-/.]\d\d?[-/.]\d\d?|[\w ,./-]{3,20}?\b\d{4})\b/,
  address: /^\d+(?:-\d+)?(?: \p{Lu}\p{L}*){0,4}/u,
  identity: /^(?=[A-Z]{0,4}\d)[A-Z\d]+(?:[ -][A-Z\d]{2,}){0,8}\b/,
  key: CLAUSE,
  pattern: CLAUSE,
  kept: CLAUSE,
};

interface KeyContext {
  key: string;
  kind?: SensitiveValue['kind'];
  depth: number;
}

function isPlausible({ kind, key }: Omit<KeyContext, 'depth'>, value: string): boolean {
  // A repository has a `full_name` too, and a shell a `PWD`.
  if (kind === 'name') return !value.includes('/');
  if (kind === 'secret' && /pwd$/i.test(key)) return !/^(?:\/|\w:\\)/.test(value);
  if (kind === 'secret' && /cookies?$/i.test(key)) return /=|^(?=.*\d)\S{8,}$/.test(value.slice(0, 200));
  if (kind === 'secret' && /^(?:pass|pw)$/i.test(key) && /\s|^\d+$/.test(value)) return false;
  return kind === 'key' || kind === 'kept' || !DIGIT_REQUIRED_KEY.test(key) || /[\d=]|^Bearer /.test(value);
}

/** Finds the values that their keys mark as personal. */
export class KeyFinder {
  private readonly kindsByKey = new Map<string, SensitiveValue['kind'] | undefined>();
  private readonly configuredKeys: [key: string, kind: SensitiveValue['kind']][];

  constructor(keys: string[], keep: string[]) {
    this.configuredKeys = [
      ...keep.map((key): [string, 'kept'] => [normalizeKey(key), 'kept']),
      ...keys.map((key): [string, 'key'] => [normalizeKey(key), 'key']),
    ];
  }

  /**
   * Appends the sensitive values in `raw` to `findings`. `raw` is JSON, possibly nested in strings, or text with pairs.
   */
  collectValues(raw: string, findings: SensitiveValue[], context: KeyContext = { key: '', depth: 0 }): void {
    const value = /^\s*[{["]/.test(raw) && context.depth < MAX_JSON_DEPTH ? tryParseJson(raw) : undefined;
    if (value !== undefined) this.walkValue(value, findings, { ...context, depth: context.depth + 1 });
    else if (context.kind && isPlausible(context, raw)) {
      findings.push({ kind: context.kind, value: decodeEscapes(raw).text, key: context.key });
    } else if (raw.length > 5) {
      const { text } = decodeEscapes(raw);
      this.collectPairs(text, findings);
      const rows = context.depth < MAX_JSON_DEPTH ? parsePrintedRows(text) : undefined;
      if (rows) this.walkValue(rows, findings, { ...context, depth: context.depth + 1 });
      // `decodeEscapes` turns an escaped tab into a line break, so tables are parsed from `raw`.
      this.walkRecords(parseTextTables(raw, this.isSensitive), findings, context);
    }
  }

  private walkValue(value: Json, findings: SensitiveValue[], context: KeyContext): void {
    if (typeof value === 'string') this.collectValues(value, findings, context);
    else if (Array.isArray(value)) {
      for (const item of value) this.walkValue(item, findings, context);
      this.walkRecords(parseRowArrays(value, this.isSensitive), findings, context);
    } else if (isObject(value)) this.walkObject(value, findings, context);
    else if (context.kind && value !== null && typeof value !== 'boolean') {
      // The integer part is added too, because the text may format the decimals differently: 12.50 for 12.5.
      for (const spelling of new Set([String(value), String(value).replace(/\..*/, '')])) {
        findings.push({ kind: context.kind, value: spelling, key: context.key });
      }
    }
  }

  private readonly isSensitive = (key: string): boolean => this.getKeyKind(key) !== undefined;

  /** Visits only the scalar cells of `records`: the caller has already visited nested values. */
  private walkRecords(records: JsonObject[], findings: SensitiveValue[], parent: KeyContext): void {
    for (const record of records) {
      const cells = Object.entries(record).filter(
        ([key, cell]) =>
          typeof cell !== 'object' &&
          (this.isSensitive(key) || GENERIC_NAME_KEY.test(key)) &&
          !/^\s*[{["]/.test(String(cell)),
      );
      if (cells.length > 0) this.walkObject(Object.fromEntries(cells), findings, parent);
    }
  }

  /** Returns the sensitive key that an object such as `{field: "password", value: "..."}` names. */
  private findFieldName(object: JsonObject): string | undefined {
    return Object.entries(object)
      .flatMap(([key, name]) => (FIELD_NAME_KEY.test(key) && typeof name === 'string' ? name.slice(-80) : []))
      .map((name) => name.replace(/^\W+|[\]"':* ]+$|.*=["']?/g, '').replace(/[ _-](?:field|input)$/i, ''))
      .find(this.isSensitive);
  }

  private walkObject(object: JsonObject, findings: SensitiveValue[], parent: KeyContext): void {
    const isSchema = typeof object.type === 'string' && SCHEMA_TYPE.test(object.type);
    const isProduct = /(?:cookie|pin)s?$/i.test(parent.key) && Object.keys(object).some(isPreservedKey);
    const names: string[] = [];
    let isPerson: boolean | undefined;
    const fieldName = Object.keys(object).some((key) => FIELD_VALUE_KEY.test(key)) && this.findFieldName(object);
    this.walkRecords(parseQueryResult(object), findings, parent);
    for (const [ownKey, member] of Object.entries(object)) {
      const key = fieldName && FIELD_VALUE_KEY.test(ownKey) ? fieldName : ownKey;
      // A product such as `{name: "Safety pin", value: 12}` is not a form field.
      if (key !== ownKey && key.includes(' ') && typeof member === 'number') continue;
      let kind = parent.kind === 'kept' ? parent.kind : this.getKeyKind(key);
      if (kind !== 'key' && PLURAL_KEY.test(key) && typeof member !== 'object' && /^\d{1,5}$/.test(String(member)))
        continue;
      if (!kind && !fieldName && GENERIC_NAME_KEY.test(key)) {
        isPerson ??= this.isPerson(object, parent.key);
        if (isPerson) kind = 'name';
      }
      if (!kind && parent.key === 'name' && /^(?:first|last|given|family)$/.test(key)) kind = 'name';
      if (
        !kind &&
        parent.kind &&
        !isSchema &&
        !isProduct &&
        (parent.kind === 'key' || !(DESCRIPTIVE_KEY.test(normalizeKey(key)) || isPreservedKey(key)))
      ) {
        kind = parent.kind;
      }
      if (kind === 'name' && typeof member === 'string') names.push(decodeEscapes(member).text);
      this.walkValue(member, findings, { key, kind, depth: parent.depth + 1 });
    }
    // "Will" is a word, but "Will Smith" and "will_smith" are the person.
    if (names.length < 2) return;
    findings.push({ kind: 'name', value: `${names[0]} ${names.at(-1)}` });
    if (UNSPACED.test(names[0] ?? '')) findings.push({ kind: 'name', value: `${names.at(-1)} ${names[0]}` });
  }

  /** Whether `object`, the value of `key`, describes a person. Products and files have a `name` too. */
  private isPerson(object: JsonObject, key: string): boolean {
    return (
      PERSON_KEY.test(normalizeKey(key)) ||
      Object.keys(object).some((siblingKey) => PERSONAL_KIND.test(this.getKeyKind(siblingKey) ?? ''))
    );
  }

  private collectPairs(text: string, findings: SensitiveValue[]): void {
    const names: SensitiveValue[] = [];
    let isAboutPerson = false;
    for (const { index, 0: separator, 1: doubleQuoted, 2: singleQuoted, 3: unquoted = '' } of text.matchAll(
      KEY_VALUE_PAIR,
    )) {
      const key = KEY_BEFORE.exec(text.slice(Math.max(0, index - 40), index))?.[0] ?? '';
      const keyKind = this.getKeyKind(key);
      const kind = keyKind ?? (/(?:^|\b(?:my|his|her) )name$/i.test(key) ? 'name' : undefined);
      if (!kind) continue;
      const valuePattern =
        separator === '>'
          ? /.+/
          : separator === '=' && /^[A-Z_]+$/.test(key)
            ? /^[^\s$]\S*/
            : UNQUOTED_VALUE_PATTERNS[kind];
      const value = doubleQuoted ?? singleQuoted ?? valuePattern.exec(unquoted.replace(/&\w+=.*/, ''))?.[0];
      if (!value || !isPlausible({ kind, key }, value)) continue;
      (keyKind || separator.startsWith(' is ') ? findings : names).push({ kind, value, key });
      isAboutPerson ||= kind !== 'name' && PERSONAL_KIND.test(kind);
    }
    if (isAboutPerson) for (const name of names) findings.push(name);
  }

  private getKeyKind(key: string): SensitiveValue['kind'] | undefined {
    if (this.kindsByKey.has(key)) return this.kindsByKey.get(key);
    if (this.kindsByKey.size >= 20_000) this.kindsByKey.clear();
    const words = normalizeKey(key.slice(-80));
    const kind =
      this.configuredKeys.find(([configuredKey]) => `_${words}`.endsWith(`_${configuredKey}`))?.[1] ??
      classifyKey(words);
    // The key is copied, because a sliced string would retain its whole source text.
    if (key.length <= 80) this.kindsByKey.set(Buffer.from(key).toString(), kind);
    return kind;
  }
}
