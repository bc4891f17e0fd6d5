import { posix } from 'node:path';
import { type AST, parse } from '@handlebars/parser';
import type { TemplateCompiler, TemplateSource } from './compiler.ts';
import { createLiteral, createMemberAccess, createOperation, createVariable, type Expression } from './expression.ts';
import { checkHandlebarsNesting } from './handlebars-nesting.ts';
import { checkNesting } from './limits.ts';
import { parseRole, type TemplateNode } from './nodes.ts';

interface HandlebarsContext {
  source: TemplateSource;
  /** The values of `this`, `..` and `../..`, innermost first. A deeper path refers to the template's variables. */
  owners: Expression[];
  /** Block parameters, a partial's arguments and `@key`. */
  names: Map<string, Expression>;
  depth: number;
}

type HelperCall = Pick<AST.MustacheStatement, 'path' | 'params' | 'hash'>;

const LOOP_DATA = new Map(Object.entries({ index: 'index0', first: 'first', last: 'last' }));
const HELPERS = new Map(Object.entries({ eq: '==', ifEquals: '==', unlessEquals: '==', lookup: 'get', add: '+' }));

function compilePath(
  { parts, data, depth, original }: AST.PathExpression,
  { owners, names }: HandlebarsContext,
): Expression {
  const [head = 'this', ...rest] = parts.map(String);
  const accessMembers = (owner: Expression, keys: string[]) =>
    keys.reduce(
      (inner, key) => (key === 'length' ? createOperation('length', inner) : createMemberAccess(inner, key)),
      owner,
    );
  if (data && head === 'root') return accessMembers(createVariable(rest[0] ?? 'this'), rest.slice(1));
  const loopData = data && LOOP_DATA.get(head);
  if (loopData) return createMemberAccess(createVariable('loop'), loopData);
  const boundExpression = depth === 0 && !/^(this|\.)\b/.test(original) && names.get(data ? `@${head}` : head);
  if (boundExpression || data) return accessMembers(boundExpression || createVariable(`@${head}`), rest);
  const owner = owners[depth];
  return owner ? accessMembers(owner, parts.map(String)) : accessMembers(createVariable(head), rest);
}

function compileExpression(syntax: AST.Expression, context: HandlebarsContext): Expression {
  if (syntax.type === 'PathExpression') return compilePath(syntax as AST.PathExpression, context);
  if (syntax.type === 'SubExpression') return compileCall(syntax as AST.SubExpression, context);
  return createLiteral((syntax as AST.StringLiteral).value ?? null);
}

function getCalleeName({ path }: Pick<HelperCall, 'path'>): string {
  return String((path as AST.PathExpression).original);
}

function compileCall(syntax: HelperCall, context: HandlebarsContext): Expression {
  const args = [
    ...syntax.params.map((param) => compileExpression(param, context)),
    ...(syntax.hash?.pairs ?? []).map(({ key, value }) =>
      createOperation(`${key}=`, compileExpression(value, context)),
    ),
  ];
  if (args.length === 0) return compileExpression(syntax.path, context);
  return createOperation(HELPERS.get(getCalleeName(syntax)) ?? `helper ${getCalleeName(syntax)}`, ...args);
}

function compileBlock(
  syntax: AST.BlockStatement,
  context: HandlebarsContext,
  compiler: TemplateCompiler,
): TemplateNode[] {
  const name = getCalleeName(syntax);
  const otherwise = compileProgram(syntax.inverse, context, compiler);
  const subject = syntax.params[0]
    ? compileExpression(syntax.params[0], context)
    : compileExpression(syntax.path, context);
  const compileBody = (owner: Expression, key?: Expression) => {
    const [first, second] = syntax.program?.blockParams ?? [];
    const names = new Map(context.names);
    if (first) names.set(first, owner);
    if (second) names.set(second, key ?? createMemberAccess(createVariable('loop'), 'index0'));
    if (key) names.set('@key', key);
    return compileProgram(syntax.program, { ...context, owners: [owner, ...context.owners], names }, compiler);
  };
  if (name === 'each') {
    const [key, item] = [`key ${context.depth}`, `item ${context.depth}`];
    if (!context.source.text.includes('@key') || !JSON.stringify(syntax.program).includes('"@key"')) {
      return [{ kind: 'loop', names: [item], list: subject, body: compileBody(createVariable(item)), otherwise }];
    }
    const body = compileBody(createVariable(item), createVariable(key));
    return [{ kind: 'loop', names: [key, item], list: createOperation('items', subject), body, otherwise }];
  }
  if (name === 'with' && subject.key !== 'this')
    return [{ kind: 'if', test: subject, body: compileBody(subject), otherwise }];
  const body = compileProgram(syntax.program, context, compiler);
  if (name === 'with') return body;
  // Mustache's `{{#name}}` is a condition or a loop, depending on a value that a trace does not show.
  if (syntax.params.length === 0 && syntax.program) throw new SyntaxError(`write {{#if ${name}}} or {{#each ${name}}}`);
  if (syntax.params.length > 0 && !/^(if|unless)(Equals)?$/.test(name)) {
    throw new SyntaxError(`the block helper "${name}" is code, which is never run`);
  }
  const test = name.endsWith('Equals') ? compileCall(syntax, context) : subject;
  return [{ kind: 'if', test: name.startsWith('unless') ? createOperation('not', test) : test, body, otherwise }];
}

function compilePartial(
  syntax: AST.PartialStatement,
  context: HandlebarsContext,
  compiler: TemplateCompiler,
): TemplateNode[] {
  const name = getCalleeName({ path: syntax.name });
  const extension = posix.extname(context.source.file);
  const underscoredName = posix.join(posix.dirname(name), `_${posix.basename(name)}`);
  const paths = [underscoredName, name, `partials/${name}`].flatMap((stem) => [stem + extension, `${stem}.hbs`, stem]);
  const partial = compiler.findPartial(paths, context.source);
  const source = { ...partial, text: partial.text.replace(/^(?=.)/gm, syntax.indent ?? '') };
  const pairs = (syntax.hash?.pairs ?? []).map(({ key, value }) => [key, compileExpression(value, context)] as const);
  const owners = [...syntax.params.map((param) => compileExpression(param, context)), ...context.owners];
  return compileFile({ source, owners, names: new Map([...context.names, ...pairs]), depth: context.depth }, compiler);
}

function compileMustache(
  syntax: AST.MustacheStatement,
  context: HandlebarsContext,
  compiler: TemplateCompiler,
): TemplateNode[] {
  const name = getCalleeName(syntax);
  const role = name === 'role' && parseRole((syntax.params[0] as AST.StringLiteral | undefined)?.value);
  if (role) return [{ kind: 'role', role }];
  // In Dotprompt these mark where the conversation, a file or a section goes, and print nothing.
  const isMarker = context.source.file.endsWith('.prompt') && ['history', 'media', 'section'].includes(name);
  return isMarker ? [] : compiler.compileOutput(compileCall(syntax, context));
}

function compileProgram(
  syntax: AST.Program | undefined,
  outer: HandlebarsContext,
  compiler: TemplateCompiler,
): TemplateNode[] {
  const context = { ...outer, depth: outer.depth + 1 };
  checkNesting(context.depth);
  return (syntax?.body ?? []).flatMap((statement): TemplateNode[] => {
    compiler.countStep();
    switch (statement.type) {
      case 'CommentStatement':
        return [];
      case 'ContentStatement':
        return compiler.marks.expand((statement as AST.ContentStatement).value);
      case 'MustacheStatement':
        return compileMustache(statement as AST.MustacheStatement, context, compiler);
      case 'BlockStatement':
        return compileBlock(statement as AST.BlockStatement, context, compiler);
      case 'PartialStatement':
        return compilePartial(statement as AST.PartialStatement, context, compiler);
      default:
        throw new SyntaxError('decorators and partial blocks are not supported');
    }
  });
}

function compileFile(context: HandlebarsContext, compiler: TemplateCompiler): TemplateNode[] {
  return compiler.compileSource(context.source, 'Handlebars', () => {
    checkHandlebarsNesting(context.source.text);
    return compileProgram(parse(context.source.text), context, compiler);
  });
}

export function compileHandlebars(source: TemplateSource, compiler: TemplateCompiler): TemplateNode[] {
  return compileFile({ source, owners: [], names: new Map(), depth: 0 }, compiler);
}
