import * as handlebars from '@handlebars/parser';
import { checkNesting, createStepCounter } from './limits.ts';

/** The generated parser, which the package exports without types. */
interface GeneratedParser {
  terminals_: Record<number, string>;
  lexer: { setInput(text: string, state: object): void; lex(): number | string; done: boolean };
}

const { parser } = handlebars as unknown as { parser: GeneratedParser };
const OPENING_TOKENS = new Set(['OPEN_BLOCK', 'OPEN_INVERSE', 'OPEN_PARTIAL_BLOCK', 'OPEN_SEXPR']);

/** The parser copies its stack on each reduction, which is quadratic in the depth, so the tokens are checked first. */
export function checkHandlebarsNesting(text: string): void {
  const lexer: GeneratedParser['lexer'] = Object.create(parser.lexer);
  lexer.setInput(text, {});
  const countStep = createStepCounter();
  // The depth outside each open block or subexpression. `{{else if}}` adds a level that ends with its block.
  const outerDepths: number[] = [];
  let depth = 0;
  while (!lexer.done) {
    const token = parser.terminals_[Number(lexer.lex())] ?? '';
    if (token.startsWith('OPEN')) countStep();
    if (OPENING_TOKENS.has(token)) outerDepths.push(depth++);
    else if (token === 'OPEN_INVERSE_CHAIN') depth++;
    else if (token === 'OPEN_ENDBLOCK' || token === 'CLOSE_SEXPR') depth = outerDepths.pop() ?? 0;
    checkNesting(depth);
  }
}
