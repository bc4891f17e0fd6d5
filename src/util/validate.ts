import { isMap, isNode, isScalar, Lexer, LineCounter, Parser, parseDocument } from 'yaml';
import type * as z from 'zod';
import { UserError } from './errors.ts';
import { MAX_JSON_DEPTH } from './json.ts';

/** A YAML or JSON file, kept so that an error can name its line. */
export interface SourceText {
  file: string;
  text: string;
}

/** One schema for each field of `T`, optional fields included. */
export type SchemaShape<T> = { [Key in keyof Required<T>]: z.ZodType<T[Key]> };

/**
 * Throws if `text` is nested past `MAX_JSON_DEPTH`. It runs before parsing, which needs a kilobyte for each open
 * bracket. Texts under 16 KB are not checked.
 */
export function checkYamlDepth({ file, text }: SourceText, firstLine = 1): void {
  if (text.length < 2 ** 14) return;
  let line = firstLine;
  const parser = new Parser(() => line++);
  for (const lexeme of new Lexer().lex(text)) {
    Array.from(parser.next(lexeme));
    // The stack also holds the document and the value being read.
    if (parser.stack.length > MAX_JSON_DEPTH + 2) {
      throw new UserError(
        `${file}:${line}`,
        `YAML is nested more than ${MAX_JSON_DEPTH} deep`,
        'Flatten or remove it.',
      );
    }
  }
}

/** Locating an entry takes seconds and hundreds of megabytes for each megabyte of small values. */
const MAX_LOCATABLE_LENGTH = 2 ** 19;

/** Returns `file:line` of the entry at `path` or of its nearest ancestor. Returns only `file` for a large file. */
export function locateEntry({ file, text }: SourceText, path: readonly PropertyKey[]): string {
  if (text.length > MAX_LOCATABLE_LENGTH) return file;
  const lineCounter = new LineCounter();
  // The parser's check for duplicate keys is quadratic.
  const document = parseDocument(text, { lineCounter, uniqueKeys: false });
  for (let length = path.length; length > 0; length--) {
    const parent = document.getIn(path.slice(0, length - 1), true);
    const node = isMap(parent)
      ? parent.items.find(({ key }) => isScalar(key) && String(key.value) === String(path[length - 1]))?.key
      : document.getIn(path.slice(0, length), true);
    if (isNode(node) && node.range) return `${file}:${lineCounter.linePos(node.range[0]).line}`;
  }
  return `${file}:1`;
}

/**
 * Validates `value`, which is at `valuePath` in `source`. Throws a `UserError` with the first issue's line and `fix`.
 */
export function validateValue<T>(
  schema: z.ZodType<T>,
  value: unknown,
  source: SourceText,
  fix: string,
  valuePath: PropertyKey[] = [],
  formatInput?: (input: unknown, key?: PropertyKey) => string,
): T {
  // A large file may have millions of issues, and collecting them all would take gigabytes.
  const options = { reportInput: true, abortEarly: source.text.length > MAX_LOCATABLE_LENGTH };
  const result = schema.safeParse(value, options);
  if (result.success) return result.data;
  // A misspelled key is also reported as a missing key; the misspelling is the cause.
  const { issues } = result.error;
  const issue = (issues.find(({ code }) => code === 'unrecognized_keys') ?? issues[0]) as z.core.$ZodIssue;
  const path = [...valuePath, ...issue.path, ...(issue.code === 'unrecognized_keys' ? issue.keys.slice(0, 1) : [])];
  const name = path.length > 0 ? `"${path.join('.')}"` : 'the file';
  let problem = `${name} ${describeIssue(issue)}`;
  // Only a caller that passes `formatInput` gets the rejected value: a trace or a report may contain private text.
  if (formatInput && issue.code !== 'unrecognized_keys' && issue.input !== undefined)
    problem = `${problem.replace(/, received \w+\)$/, ')')}; received ${formatInput(issue.input, path.at(-1))}`;
  throw new UserError(locateEntry(source, path), problem, fix);
}

function describeIssue(issue: z.core.$ZodIssue): string {
  if (issue.code === 'unrecognized_keys') return 'is not a known key';
  if (issue.input === undefined) return 'is missing';
  if (issue.code === 'invalid_value') return `must be ${issue.values.join(', ').replace(/, (?!.*, )/, ' or ')}`;
  return `is not valid (${issue.message.replace(/^Invalid input: /, '')})`;
}
