import { type Json, type JsonObject, MAX_JSON_DEPTH, tryParseJson } from '../util/json.ts';

const ESCAPES: Record<string, string> = { n: '\n', r: '\r', t: '\t' };
const CONSTANTS = new Map<string, Json>([
  ['None', null],
  ['True', true],
  ['False', false],
]);

function decodeEscape(_match: string, hex?: string, character = ''): string {
  return hex ? String.fromCodePoint(Number.parseInt(hex.slice(1), 16)) : (ESCAPES[character] ?? character);
}

/** Parses the output of `repr()`. It is not Python source: it has `<object>` values and pydantic's `a=1 b=2`. */
class ReprParser {
  private readonly text: string;
  private offset = 0;

  constructor(text: string) {
    this.text = text;
  }

  parseDocument(): Json {
    const value = /^\w+=/.test(this.text) ? this.parseFields(/$/y, 0) : this.parseValue(0);
    this.expectToken(/$/y);
    return value;
  }

  private matchToken(pattern: RegExp): string | undefined {
    while (/\s/.test(this.text[this.offset] ?? '')) this.offset++;
    pattern.lastIndex = this.offset;
    const token = pattern.exec(this.text)?.[0];
    this.offset += token?.length ?? 0;
    return token;
  }

  private expectToken(pattern: RegExp): string {
    const token = this.matchToken(pattern);
    if (token === undefined) throw new SyntaxError(`expected ${pattern} at offset ${this.offset}`);
    return token;
  }

  private parseSequence<T>(terminator: RegExp, parseElement: () => T): T[] {
    const elements: T[] = [];
    while (this.matchToken(terminator) === undefined) {
      elements.push(parseElement());
      this.matchToken(/,/y);
    }
    return elements;
  }

  private parseFields(terminator: RegExp, depth: number): JsonObject {
    const parseField = () => [this.matchToken(/\w+=/y)?.slice(0, -1) ?? '', this.parseValue(depth + 1)];
    return Object.fromEntries(this.parseSequence(terminator, parseField));
  }

  private parseString(quote: string): string {
    const start = this.offset;
    for (; this.text[this.offset] !== quote; this.offset += this.text[this.offset] === '\\' ? 2 : 1) {
      if (this.offset >= this.text.length) throw new SyntaxError(`unterminated string at offset ${start}`);
    }
    const body = this.text.slice(start, this.offset++);
    return body.replace(/\\(?:(x[\da-f]{2}|u[\da-f]{4}|U00(?:0[\da-f]|10)[\da-f]{4})|(.))/gs, decodeEscape);
  }

  private parseValue(depth: number): Json {
    if (depth > MAX_JSON_DEPTH) throw new SyntaxError(`nesting exceeds ${MAX_JSON_DEPTH} levels`);
    const token = this.expectToken(/['"[({]|<[^<>]*>|[A-Za-z_][\w.]*\(?|-?\d[\d.e+-]*/y);
    const parseChild = () => this.parseValue(depth + 1);
    if (token === "'" || token === '"') return this.parseString(token);
    if (token === '[' || token === '(') return this.parseSequence(/[\])]/y, parseChild);
    if (token === '{') {
      const parseEntry = () => {
        const key = parseChild();
        this.expectToken(/:/y);
        return [typeof key === 'object' ? '' : key, parseChild()];
      };
      return Object.fromEntries(this.parseSequence(/\}/y, parseEntry));
    }
    // An enum member is `<Role.USER: 'user'>`. Other objects in angle brackets have no value.
    if (token.startsWith('<')) return /: '([^']*)'>$/.exec(token)?.[1] ?? null;
    if (token.endsWith('(')) {
      const fields = this.parseFields(/\)/y, depth);
      // The class name is the only role that a LangChain message has.
      return /Message(Chunk)?\($/.test(token) && !fields.role ? { type: token.slice(0, -1), ...fields } : fields;
    }
    const value = CONSTANTS.has(token) ? CONSTANTS.get(token) : tryParseJson(token);
    if (value === undefined) throw new SyntaxError(`unknown literal before offset ${this.offset}`);
    return value;
  }
}

/** Returns the value of a Python repr, with class instances as objects; undefined if `text` is not a complete repr. */
export function parsePythonRepr(text: string): Json | undefined {
  try {
    return new ReprParser(text).parseDocument();
  } catch (error) {
    if (error instanceof SyntaxError) return undefined;
    throw error;
  }
}

/** Whether `text` starts like the repr of an SDK's message or response. A reply such as `Point(x=1)` does not. */
export function isSdkRepr(text: string): boolean {
  const prefix = text.slice(0, 300);
  return (
    /^\[{0,2}(Response[A-Z]\w+|\w*(Message|Completion|Response|Generation|LLMResult|ToolCall|Block)(Chunk)?)\((id|role|content|parts|text|type|arguments|summary|action|citations|generations|message|choices|candidates)=/.test(
      prefix,
    ) ||
    /^role=(['<])/.test(prefix) ||
    (/^(content|id)=['"[]/.test(prefix) && / (additional_kwargs|choices|role)=/.test(text))
  );
}
