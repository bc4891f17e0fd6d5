import { isScalar, LineCounter, parseDocument, visit } from 'yaml';
import { getErrorMessage, UserError } from './errors.ts';
import { isDeeperThan, isObject, type Json, type JsonObject, MAX_JSON_DEPTH } from './json.ts';
import { checkYamlDepth } from './validate.ts';

/** Parses `text`, which starts at `firstLine` of `file`. Throws a `UserError` with the line of a syntax error. */
export function parseYaml(text: string, file: string, firstLine = 1): Json {
  checkYamlDepth({ file, text }, firstLine);
  const lineCounter = new LineCounter();
  let offset = 0;
  try {
    const document = parseDocument(text, {
      lineCounter,
      merge: true,
      uniqueKeys: false,
      prettyErrors: false,
      logLevel: 'error',
    });
    const [error] = document.errors;
    offset = error?.pos[0] ?? 0;
    if (error) throw error;
    // The parser's own check for duplicate keys is quadratic.
    visit(document, {
      Map(_, { items }) {
        const seenKeys = new Set<unknown>();
        for (const key of items.map((item) => item.key).filter(isScalar)) {
          offset = key.range?.[0] ?? 0;
          if (seenKeys.has(key.value)) throw new Error('Map keys must be unique');
          seenKeys.add(key.value);
        }
      },
    });
    offset = 0;
    const value: Json = document.toJS();
    if (isDeeperThan(value, MAX_JSON_DEPTH)) throw new Error(`it is nested more than ${MAX_JSON_DEPTH} deep`);
    return value;
  } catch (error) {
    throw new UserError(
      `${file}:${firstLine + Math.max(lineCounter.linePos(offset).line, 1) - 1}`,
      `invalid YAML (${getErrorMessage(error)})`,
      'Indent with spaces (no tabs or no-break spaces), and put quotes around text that holds ": " or starts with "{".',
    );
  }
}

export interface FrontMatter {
  /** Parses the header on demand, so that `body` is usable even if the header is not valid YAML. */
  parseHeader(): JsonObject;
  body: string;
  bodyLine: number;
}

/** Splits `text` into its front matter, if any, and its body. In a `.prompt` file, comment lines may come first. */
export function splitFrontMatter(text: string, file: string): FrontMatter {
  const lines = text.split('\n');
  const isDelimiter = (line = '') => line.trimEnd() === '---';
  const start = lines.findIndex((line) => line.trim() && !(file.endsWith('.prompt') && line.startsWith('#')));
  const end = isDelimiter(lines[start]) ? lines.findIndex((line, index) => index > start && isDelimiter(line)) : -1;
  const headerLines = lines.slice(start + 1, Math.max(end, 0));
  // A prompt may open with a section between two horizontal rules.
  const firstEntry = headerLines.find((line) => line.trim() && !line.startsWith('#'));
  if (end < 0 || (firstEntry && !/^\s*["']?[\w$.-]+["']?:(\s|$)/.test(firstEntry)))
    return { parseHeader: () => ({}), body: text, bodyLine: 1 };
  return {
    parseHeader() {
      const header = parseYaml(headerLines.join('\n'), file, start + 2);
      return isObject(header) ? header : {};
    },
    body: lines.slice(end + 1).join('\n'),
    bodyLine: end + 2,
  };
}
