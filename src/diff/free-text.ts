/** Scripts that write sentences without spaces between words. */
const UNSPACED_SCRIPT = new RegExp(
  `[${'Hani Hira Kana Bopo Yiii Thai Laoo Khmr Mymr Tibt Java Bali Bugi Lana Tale Talu Tavt'.replace(/(\w+) ?/g, '\\p{sc=$1}')}\u1361]`,
  'u',
);
/** ICU has no dictionary for some of these scripts, and returns a whole phrase as one segment. */
const WORD_CHUNK = /.{1,8}/gu;
/** Segmentation is slow, and this many characters are enough to classify or pair a text. */
const MAX_SEGMENTED_LENGTH = 1000;

let segmenter: Intl.Segmenter | undefined;

export function collapseWhitespace(text: string): string {
  return text.trim().replace(/\s+/g, ' ');
}

/** Splits the start of `text` at white space and, in scripts without spaces, at word boundaries. */
export function splitWords(text: string): string[] {
  return collapseWhitespace(text)
    .slice(0, MAX_SEGMENTED_LENGTH)
    .split(' ')
    .flatMap((token) => {
      if (!UNSPACED_SCRIPT.test(token)) return token;
      segmenter ??= new Intl.Segmenter('en', { granularity: 'word' });
      return [...segmenter.segment(token)].flatMap(({ segment, isWordLike }) => {
        if (!isWordLike) return [];
        return UNSPACED_SCRIPT.test(segment) ? (segment.match(WORD_CHUNK) ?? []) : segment;
      });
    });
}

export function collectWords(text: string): Set<string> {
  return new Set(splitWords(text.toLowerCase().replace(/[\p{P}\p{S}]/gu, ' ')));
}

const CODE_PATTERNS = [
  // An indented line that is not a Markdown list item.
  /\n[ \t]+(?![-*+•] |\d+[.)] )\S/,
  // A YAML or Python block header, or two YAML entries.
  /^[a-z_][\w.-]*:[ \t]*\n|^(- )?[a-z_][\w.-]*: .*\n(- )?[a-z_][\w.-]*:\s/m,
  // An SQL statement.
  /^[ \t]*(SELECT|INSERT|UPDATE|DELETE|CREATE|ALTER|DROP|WITH|MERGE)\s/m,
  /^(select\s[^.?!]{1,200}\sfrom|insert into|delete from|update \S+ set|(create|alter|drop) table)\s/i,
  // Operators, a call, a statement terminator, a shebang or a tab separator.
  /[{}]|\w ?[!=:+]?= ?[\w"'[(]|&&|\w\((?!e?s\))|;$|^#!|\S\t/m,
];
const CODE_FENCE = /^[ \t]*(?:```|~~~).*\n([\s\S]*?)^[ \t]*(?:```|~~~)/gm;
const SENTENCE_END = /\p{Sentence_Terminal}(\s|$)|[。！？]/u;

export const removeCodeBlocks = (text: string): string => text.replace(CODE_FENCE, '```');

export const isCode = (text: string): boolean => CODE_PATTERNS.some((pattern) => pattern.test(text));

type Equivalence = 'same' | 'different' | 'needs-judge';

const removeWhitespace = (text: string): string => text.replace(/\s+/g, '');
const trimBlankLines = (text: string): string =>
  text
    .replaceAll('\r\n', '\n')
    .replace(/^\s*\n/, '')
    .trimEnd();

function compareCode(expected: string, actual: string): Equivalence {
  if (expected === actual) return 'same';
  return removeWhitespace(expected) === removeWhitespace(actual) ? 'different' : 'needs-judge';
}

function compareUnfenced(expected: string, actual: string): Equivalence {
  if (expected === actual) return 'same';
  if (removeWhitespace(expected) !== removeWhitespace(actual)) return 'needs-judge';
  if (isCode(expected) || isCode(actual)) return 'different';
  if (collapseWhitespace(expected) !== collapseWhitespace(actual)) return 'needs-judge';
  // Outside sentences, a line break may separate commands or records.
  const splitLines = (text: string): string => text.split('\n').map(collapseWhitespace).filter(Boolean).join('\n');
  return SENTENCE_END.test(expected) || splitLines(expected) === splitLines(actual) ? 'same' : 'needs-judge';
}

/** White space is insignificant in prose, and significant in code, SQL and YAML, where a judge would overlook it. */
export function compareFreeText(expectedText: string, actualText: string): Equivalence {
  const [expected, actual] = [trimBlankLines(expectedText), trimBlankLines(actualText)];
  const listBlocks = (text: string): string[] =>
    Array.from(text.matchAll(CODE_FENCE), ([, block = '']) => trimBlankLines(block));
  const [expectedBlocks, actualBlocks] = [listBlocks(expected), listBlocks(actual)];
  if (expectedBlocks.length !== actualBlocks.length) return compareCode(expected, actual);
  const results = [
    ...expectedBlocks.map((block, index) => compareCode(block, actualBlocks[index] as string)),
    compareUnfenced(removeCodeBlocks(expected), removeCodeBlocks(actual)),
  ];
  return results.find((result) => result === 'different') ?? results.find((result) => result !== 'same') ?? 'same';
}
