import type { Json } from '../util/json.ts';
import type { Literal } from './literals.ts';

/**
 * The subset of Python and JavaScript that prompts are written in. Other code is `other`, with only its source text.
 */
export type CodeExpression = { source: string } & (
  | { kind: 'value'; value: Json | Literal }
  | { kind: 'name'; name: string }
  /** An f-string, a template literal, or adjacent string literals. */
  | { kind: 'text'; parts: CodeExpression[] }
  | { kind: 'list'; items: CodeExpression[] }
  /** An entry without a key is spread. */
  | { kind: 'object'; entries: [string | undefined, CodeExpression][] }
  | { kind: 'member'; owner: CodeExpression; key: string }
  | { kind: 'call'; callee: CodeExpression; args: CodeExpression[]; named: [string, CodeExpression][] }
  | { kind: 'operator'; op: string; args: CodeExpression[] }
  | { kind: 'choice'; test: CodeExpression; body: CodeExpression; otherwise: CodeExpression }
  | { kind: 'function'; parameters: string[]; body: Statement[] }
  | { kind: 'class'; body: Statement[] }
  | { kind: 'invalid'; getLocation(): string }
  | { kind: 'other' }
);

export type Statement =
  | { kind: 'assign'; name: string; code: CodeExpression }
  /** Changes `variable`, or its member at `path`, in a way that is not evaluated. */
  | { kind: 'mutate'; variable: string; path: string[] }
  | { kind: 'return'; code: CodeExpression }
  | { kind: 'if'; test: CodeExpression; body: Statement[]; otherwise: Statement[] }
  /** Its body runs an unknown number of times. */
  | { kind: 'loop'; source: string; body: Statement[] }
  /**
   * `paths` are the module's candidate files. Without `exported`, `name` is the module itself; `*` imports all its
   * names.
   */
  | { kind: 'import'; name: string; paths: string[]; exported?: string; submodule?: string[] };

export type SourceParser = (text: string, file: string) => Statement[];

export function createValueExpression(value: Json): CodeExpression {
  return { kind: 'value', value, source: String(value) };
}

/** Returns the statement `name += code`. */
export function createAppendStatement(name: string, code: CodeExpression): Statement {
  const args: CodeExpression[] = [{ kind: 'name', name, source: name }, code];
  return { kind: 'assign', name, code: { kind: 'operator', op: '+', args, source: `${name} + ${code.source}` } };
}

/** Returns `statements` and those nested in their conditions and loops. */
export function flattenStatements(statements: Statement[]): Statement[] {
  return statements.flatMap((statement) => [
    statement,
    ...('body' in statement ? flattenStatements(statement.body) : []),
    ...('otherwise' in statement ? flattenStatements(statement.otherwise) : []),
  ]);
}

export function listAssignedNames(statements: Statement[]): Set<string> {
  return new Set(flattenStatements(statements).flatMap((statement) => ('name' in statement ? statement.name : [])));
}

export const hasReturn = (statement: Statement) => flattenStatements([statement]).some(({ kind }) => kind === 'return');

/** Returns the words in the string literals of `source`, outside their placeholders. */
export function listQuotedWords(source: string): string[] {
  const strings = source.replace(/\{[^{}]*\}/g, '').match(/"[^"]*"|'[^']*'|`[^`]*`/g) ?? [];
  return strings.flatMap((text) => (text.includes(' ') && text.match(/\p{L}{2,}/gu)) || []);
}
