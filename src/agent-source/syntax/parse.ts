import { posix } from 'node:path';
import { UserError } from '../../util/errors.ts';
import { ParsedModule, type Token } from './definition.ts';

const OTHER_LANGUAGE = /\.(go|rs|java|kt|scala|cs|fs|rb|php|swift|dart|exs?|clj|lua|r|jl|c|cc|cpp|h|hpp)$/i;
const HASH_COMMENT_LANGUAGE = /\.(py|rb|exs?|r|jl)$/i;
/** A larger file is generated code or data, and is compared as a whole. */
export const MAX_PARSED_LENGTH = 2 ** 20;

/** `python`, `javascript`, or the extension of another programming language. Undefined for a data file. */
export function getLanguage(file: string): string | undefined {
  if (file.endsWith('.py')) return 'python';
  if (/\.[cm]?[jt]sx?$/.test(file)) return 'javascript';
  return OTHER_LANGUAGE.test(file) ? posix.extname(file) : undefined;
}

const STRING = /"""[\s\S]*?"""|`[^`]*`|"(?:[^"\\]|\\.)*"|'(?:[^'\\\n]|\\.)*'/.source;
const SLASH_LEXER = new RegExp(
  `(^[ \\t]*//(?!go:).*|(?<=[;,{})] +)//.*)|(${STRING})|([\\p{L}_][\\p{L}\\d_]*)|\\S`,
  'gmu',
);
const HASH_LEXER = new RegExp(`(^[ \\t]*# .*)|(${STRING})|([\\p{L}_][\\p{L}\\d_]*)|\\S`, 'gmu');

/** The file as one definition. Code loses its white space and line comments; a data file is one string. */
function parseWholeFile(file: string, text: string): ParsedModule {
  const module = new ParsedModule(file, text);
  const { tokens } = module.addSpan('', 'file', 0, text.length);
  if (!getLanguage(file) || text.length > MAX_PARSED_LENGTH)
    tokens.push({ kind: 'string', text, start: 0, end: text.length });
  else {
    for (const match of text.matchAll(HASH_COMMENT_LANGUAGE.test(file) ? HASH_LEXER : SLASH_LEXER)) {
      const [lexeme, comment, quoted, word] = match;
      const kind: Token['kind'] = quoted ? 'string' : word ? 'property' : 'symbol';
      const span = { start: match.index, end: match.index + lexeme.length };
      if (!comment) tokens.push({ kind, text: quoted?.slice(1, -1) ?? lexeme, ...span });
    }
  }
  return module;
}

/** Parses each version of a file once, for both arms. */
export class ModuleParser {
  private readonly parsers = new Map<string | undefined, (file: string, text: string) => ParsedModule>();
  private readonly modules = new Map<string, ParsedModule[]>();

  /** Loads the parsers for `files`. It must precede `parseModule` for a file of their languages. */
  async loadParsers(files: string[]): Promise<void> {
    const languages = new Set(files.map(getLanguage));
    if (languages.has('python')) this.parsers.set('python', (await import('./python.ts')).parsePythonModule);
    if (languages.has('javascript'))
      this.parsers.set('javascript', (await import('./javascript.ts')).parseJavaScriptModule);
  }

  parseModule(file: string, text: string): ParsedModule {
    const versions = this.modules.get(file) ?? [];
    const module = versions.find((version) => version.text === text) ?? this.parseUncached(file, text);
    if (!versions.includes(module)) this.modules.set(file, [...versions, module]);
    return module;
  }

  private parseUncached(file: string, text: string): ParsedModule {
    const parse = text.length <= MAX_PARSED_LENGTH ? this.parsers.get(getLanguage(file)) : undefined;
    try {
      return (parse ?? parseWholeFile)(file, text);
    } catch (error) {
      // Invalid syntax, or nesting that overflows the stack.
      if (error instanceof UserError || error instanceof RangeError) return parseWholeFile(file, text);
      throw error;
    }
  }
}
