import type { Run } from '../../trace/types.ts';
import { formatCount } from '../../util/text.ts';
import { listArgumentKeys, listArgumentValues } from './arguments.ts';
import { applyEdits, type EditedText, ensureConsistency } from './consistency.ts';
import { isPreservedKey } from './key-names.ts';
import { KeyFinder } from './keys.ts';
import { mapTexts, type TextOrigin } from './map-texts.ts';
import { collectBuiltInMatches, collectPatternMatches, compilePattern } from './patterns.ts';
import { PromptTextIndex } from './phrases.ts';
import { ReplacementPlan } from './replacement-plan.ts';
import { loadSecretFinder } from './secrets.ts';
import { SENSITIVE_KINDS, type SensitiveKind, type SensitiveValue } from './sensitive-value.ts';
import { decodeEscapes, expandToTokens, foldToken, splitTokens } from './tokens.ts';

export interface RedactOptions {
  /** Regular expressions whose matches are replaced. */
  patterns: string[];
  /** JSON keys whose values are replaced. */
  keys: string[];
  /** JSON keys, or values, that are never replaced. */
  keep: string[];
  /** The text of the configured prompts and tools. A value that occurs in it is not replaced anywhere. */
  ownText: string[];
}

export interface Redactor {
  /**
   * Returns a redacted copy of `run`, which must not be bound to an agent yet. The result is deterministic. Throws
   * `InconsistentRedactionError` if a call in the copy would not follow from its conversation.
   */
  redact(run: Run): Run;
  /** Returns lines for the user: the counts of replaced values by kind, and the limitations of redaction. */
  formatSummary(): string[];
}

const LIMITATIONS_NOTE =
  'Redaction cannot find names, addresses or health details that stand only in free text, secrets of an unknown form, ' +
  'or anything in images, audio and PDFs. Read the traces before you commit them; `redact:` takes your own patterns and keys.';

/** A word that is not a name: lowercase in the middle of a sentence, or part of a schema's key. */
const PLAIN_WORD = /(?<= )[a-z]+(?= [a-z])|(?<=["_])[a-z]+(?=\w{0,40}":)/g;

function createPlainWordPredicate(texts: Map<string, TextOrigin>): (word: string) => boolean {
  let words: Set<string> | undefined;
  return (word) => {
    words ??= new Set([...texts].flatMap(([text, origin]) => (origin !== 'data' && text.match(PLAIN_WORD)) || []));
    return words.has(word);
  };
}

/** Returns the words of the argument keys in `run`, and the amounts, counts and order ids in its arguments. */
function collectPreservedTokens(run: Run): { keyWords: Set<string>; preservedValues: Set<string> } {
  const calls = run.conversations.flat().flatMap((message) => (message.role === 'assistant' ? message.calls : []));
  const keys = calls.flatMap((call) => listArgumentKeys(call.arguments)).filter((key) => /^[a-z][A-Za-z_]*$/.test(key));
  const values = calls
    .flatMap((call) => listArgumentValues(call.arguments))
    .filter(({ key, value }) => /^\d{1,6}$/.test(value) && isPreservedKey(key));
  return {
    keyWords: new Set(keys.flatMap((key) => splitTokens(key)).map(foldToken)),
    preservedValues: new Set(values.map(({ value }) => value)),
  };
}

export async function createRedactor({ patterns, keys, keep, ownText }: RedactOptions): Promise<Redactor> {
  const findSecrets = await loadSecretFinder();
  const keyFinder = new KeyFinder(keys, keep);
  const userPatterns = patterns.map(compilePattern);
  const promptIndex = new PromptTextIndex(ownText.map((text) => decodeEscapes(text).text).join('\n\n'));
  const promptTexts = new Set(ownText.map((text) => text.trim()));
  const keptValues = keep.map((value): SensitiveValue => ({ kind: 'kept', value }));
  const countsByKind = new Map<SensitiveKind, number>();
  let redactedRunCount = 0;

  function redact(run: Run): Run {
    const texts = new Map<string, TextOrigin>();
    mapTexts(run, (text, origin) => {
      if (text && !(origin === 'prompt' && promptTexts.has(text.trim()))) texts.set(text, origin);
      return text;
    });
    const decodedTexts = [...texts.keys()].map(decodeEscapes);
    const runText = decodedTexts.map(({ text }) => text).join('\n\0\n');
    const findings = [...keptValues];
    for (const [start, end] of findSecrets(runText))
      findings.push({ kind: 'secret', value: expandToTokens(runText, start, end) });
    collectBuiltInMatches(runText, findings);
    for (const { raw, text } of decodedTexts) {
      if (texts.get(raw) !== 'definition') keyFinder.collectValues(raw, findings);
      for (const pattern of userPatterns) collectPatternMatches(pattern, text, findings);
    }

    const { keyWords, preservedValues } = collectPreservedTokens(run);
    const isUsedAsWord = createPlainWordPredicate(texts);
    const plan = new ReplacementPlan(
      findings,
      runText,
      promptIndex,
      (word) => keyWords.has(word) || preservedValues.has(word) || isUsedAsWord(word),
    );
    if (plan.replaced.length === 0) return run;
    const editedTexts = new Map(
      decodedTexts.map((decoded): [string, EditedText] => {
        const edits = new Map(plan.phrases.findEdits(decoded.text).map((edit) => [edit.start, edit]));
        return [decoded.raw, { ...decoded, edits }];
      }),
    );
    ensureConsistency(run, { texts: editedTexts, promptIndex, preservedValues });
    redactedRunCount++;
    for (const { kind } of new Map(plan.replaced.map((finding) => [finding.value, finding])).values()) {
      countsByKind.set(kind as SensitiveKind, (countsByKind.get(kind as SensitiveKind) ?? 0) + 1);
    }
    const redactedTexts = new Map(Array.from(editedTexts, ([raw, text]) => [raw, applyEdits(text)]));
    return mapTexts(run, (text) => redactedTexts.get(text) ?? text);
  }

  function preview(): string[] {
    const kinds = Object.entries(SENSITIVE_KINDS).flatMap(([kind, [singular, plural]]) => {
      const count = countsByKind.get(kind as SensitiveKind);
      return count ? [formatCount(count, singular, plural)] : [];
    });
    const summary = `Replaced with stand-ins in ${formatCount(redactedRunCount, 'run')}: ${kinds.join(', ')}.`;
    return [redactedRunCount > 0 ? summary : 'Redaction found nothing to replace.', LIMITATIONS_NOTE];
  }

  return { redact, formatSummary: preview };
}
