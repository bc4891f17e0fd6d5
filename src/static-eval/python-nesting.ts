import { LimitError } from '../template/limits.ts';

/** CPython's own limits, so no file that Python accepts is refused. */
const MAX_BRACKET_DEPTH = 200;
const MAX_INDENT_DEPTH = 100;

/** A comment, a string (terminated or not), a line continuation, a bracket, or the indentation of a line of code. */
const TOKEN =
  /#[^\n]*|("""|''')(?:\\.|[^\\])*?(?:\1|$)|(["'])(?:\\.|[^\\\n])*?(?:\2|(?=\n)|$)|\\\n|[()[\]{}]|\n[ \t]*(?=[^\s#])/gs;

/** The parser's error recovery takes seconds on deeply nested input, so the depth is checked first. */
export function checkPythonNesting(text: string): void {
  const indents: number[] = [];
  let bracketDepth = 0;
  for (const [token] of text.matchAll(TOKEN)) {
    if ('([{'.includes(token)) bracketDepth++;
    else if (')]}'.includes(token)) bracketDepth = Math.max(bracketDepth - 1, 0);
    else if (token.startsWith('\n') && bracketDepth === 0) {
      while ((indents.at(-1) ?? 0) >= token.length) indents.pop();
      indents.push(token.length);
    }
    if (bracketDepth > MAX_BRACKET_DEPTH)
      throw new LimitError(`brackets are nested more than ${MAX_BRACKET_DEPTH} deep`);
    if (indents.length > MAX_INDENT_DEPTH + 1)
      throw new LimitError(`blocks are nested more than ${MAX_INDENT_DEPTH} deep`);
  }
}
