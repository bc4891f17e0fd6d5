import { parse } from '@babel/parser';
import type * as t from '@babel/types';
import { getErrorMessage, UserError } from '../util/errors.ts';
import { listJavaScriptModulePaths } from './module-paths.ts';
import { createMutation, extractSideEffects } from './mutations.ts';
import { type CodeExpression, createAppendStatement, createValueExpression, type Statement } from './syntax.ts';

const OPERATORS = new Map(Object.entries({ '===': '==', '!==': '!=', '!': 'not', '&&': 'and', '||': 'or' }));

function getKeyName(key: t.Node, computed?: boolean | null): string | undefined {
  if (key.type === 'StringLiteral' || key.type === 'NumericLiteral') return String(key.value);
  return key.type === 'Identifier' && !computed ? key.name : undefined;
}

/** Returns the names that a parameter or a destructuring pattern declares. */
function listDeclaredNames(pattern: t.Node | null): string[] {
  if (pattern?.type === 'Identifier') return [pattern.name];
  if (pattern?.type === 'AssignmentPattern') return listDeclaredNames(pattern.left);
  if (pattern?.type === 'ObjectProperty') return listDeclaredNames(pattern.value);
  if (pattern?.type === 'ArrayPattern') return pattern.elements.flatMap(listDeclaredNames);
  return pattern?.type === 'ObjectPattern' ? pattern.properties.flatMap(listDeclaredNames) : [];
}

function declareUnknownNames(pattern: t.Node): Statement[] {
  return listDeclaredNames(pattern).map((name) => ({ kind: 'assign', name, code: { kind: 'other', source: name } }));
}

class JavaScriptConverter {
  private readonly text: string;
  private readonly file: string;

  constructor(text: string, file: string) {
    this.text = text;
    this.file = file;
  }

  convertStatements(node: t.Node | null | undefined): Statement[] {
    switch (node?.type) {
      case 'Program':
      case 'BlockStatement':
      case 'ClassBody':
        return node.body.flatMap((statement) => this.convertStatements(statement));
      case 'ExportNamedDeclaration':
        return node.source
          ? this.convertImports(node.source.value, node.specifiers)
          : this.convertStatements(node.declaration);
      case 'ExportDefaultDeclaration':
        return [...this.convertStatements(node.declaration), this.createAssignment('default', node.declaration)];
      case 'ExportAllDeclaration':
        return [{ kind: 'import', name: '*', paths: listJavaScriptModulePaths(this.file, node.source.value) }];
      case 'ImportDeclaration':
        return this.convertImports(node.source.value, node.specifiers);
      case 'VariableDeclaration':
        return node.declarations.flatMap(
          ({ id, init }) =>
            this.convertRequire(id, init) ??
            (id.type === 'Identifier' && init ? this.createAssignment(id.name, init) : declareUnknownNames(id)),
        );
      case 'FunctionDeclaration':
      case 'ClassDeclaration':
        return node.id ? [this.createAssignment(node.id.name, node)] : [];
      case 'ClassMethod':
        return [this.createAssignment(getKeyName(node.key) ?? '', node)];
      case 'ClassProperty':
        return node.value ? [this.createAssignment(getKeyName(node.key) ?? '', node.value)] : [];
      case 'ReturnStatement':
        return [{ kind: 'return', code: this.convertExpression(node.argument) }];
      case 'IfStatement': {
        const [body, otherwise] = [this.convertStatements(node.consequent), this.convertStatements(node.alternate)];
        return [{ kind: 'if', test: this.convertExpression(node.test), body, otherwise }];
      }
      case 'ForStatement':
      case 'ForOfStatement':
      case 'ForInStatement':
      case 'WhileStatement':
      case 'DoWhileStatement':
        return this.convertLoop(node, [node.body]);
      case 'TryStatement':
        return this.convertLoop(
          node,
          [node.block, node.handler?.body, node.finalizer].flatMap((block) => block ?? []),
        );
      case 'SwitchStatement':
        return this.convertLoop(
          node,
          node.cases.flatMap(({ consequent }) => consequent),
        );
      case 'ExpressionStatement': {
        const { expression } = node;
        if (
          expression.type === 'UpdateExpression' ||
          (expression.type === 'UnaryExpression' && expression.operator === 'delete')
        )
          return createMutation(this.convertExpression(expression.argument));
        if (expression.type !== 'AssignmentExpression') return extractSideEffects(this.convertExpression(expression));
        const name = this.convertExpression(expression.left).source.replace(/^(module\.exports|exports|this)\./, '');
        if (/Pattern$/.test(expression.left.type)) return declareUnknownNames(expression.left);
        const isMember = name !== 'module.exports' && /[.[]/.test(name);
        if (isMember || !/^\+?=$/.test(expression.operator))
          return createMutation(this.convertExpression(expression.left));
        if (expression.operator === '+=')
          return [createAppendStatement(name, this.convertExpression(expression.right))];
        if (name !== 'module.exports') return [this.createAssignment(name, expression.right)];
        const code = this.convertExpression(expression.right);
        const exports = code.kind === 'object' ? code.entries : [];
        return [['default', code] as const, ...exports].flatMap(([name, code]) =>
          name ? { kind: 'assign', name, code } : [],
        );
      }
      default:
        return [];
    }
  }

  /** Converts `const x = require(...)` and `const { x } = require(...)`. Returns undefined for other declarations. */
  private convertRequire(id: t.Node, init: t.Node | null | undefined): Statement[] | undefined {
    const [module] = init?.type === 'CallExpression' && getKeyName(init.callee) === 'require' ? init.arguments : [];
    if (module?.type !== 'StringLiteral') return undefined;
    const paths = listJavaScriptModulePaths(this.file, module.value);
    if (id.type !== 'ObjectPattern') return listDeclaredNames(id).map((name) => ({ kind: 'import', name, paths }));
    return id.properties.flatMap((entry) =>
      listDeclaredNames(entry).map((name) => ({
        kind: 'import',
        name,
        paths,
        exported: 'key' in entry ? getKeyName(entry.key) : name,
      })),
    );
  }

  private createAssignment(name: string, value: t.Node): Statement {
    return { kind: 'assign', name, code: this.convertExpression(value) };
  }

  private convertLoop(node: t.Node, body: t.Node[]): Statement[] {
    return [
      {
        kind: 'loop',
        source: this.convertExpression(node).source,
        body: body.flatMap((part) => this.convertStatements(part)),
      },
    ];
  }

  private convertImports(module: string, specifiers: t.Node[]): Statement[] {
    const paths = listJavaScriptModulePaths(this.file, module);
    return specifiers.flatMap((entry): Statement[] => {
      if (entry.type === 'ExportSpecifier') {
        return [{ kind: 'import', name: getKeyName(entry.exported) ?? '', paths, exported: getKeyName(entry.local) }];
      }
      if (!('local' in entry) || !entry.local) return [];
      const defaultName = entry.type === 'ImportDefaultSpecifier' ? 'default' : undefined;
      const exported = entry.type === 'ImportSpecifier' ? getKeyName(entry.imported) : defaultName;
      return [{ kind: 'import', name: getKeyName(entry.local) ?? '', paths, exported }];
    });
  }

  private convertTemplate(
    { quasis, expressions }: t.TemplateLiteral,
    source: string,
    form: 'raw' | 'cooked',
  ): CodeExpression {
    const parts = quasis.flatMap(({ value }, index) => [
      createValueExpression(value[form] ?? value.raw),
      ...expressions.slice(index, index + 1).map((expression) => this.convertExpression(expression)),
    ]);
    return { kind: 'text', parts, source };
  }

  private convertExpression(node: t.Node | null | undefined): CodeExpression {
    const source = this.text.slice(node?.start ?? 0, node?.end ?? 0);
    const other: CodeExpression = { kind: 'other', source };
    switch (node?.type) {
      case 'StringLiteral':
      case 'NumericLiteral':
      case 'BooleanLiteral':
        return { kind: 'value', value: node.value, source };
      case 'BigIntLiteral':
        return { kind: 'value', value: BigInt(node.value), source };
      case 'NullLiteral':
        return createValueExpression(null);
      case 'Identifier':
        return { kind: 'name', name: node.name, source };
      case 'TemplateLiteral':
        return this.convertTemplate(node, source, 'cooked');
      case 'TaggedTemplateExpression': {
        const callee = this.convertExpression(node.tag);
        if (callee.source === 'String.raw') return this.convertTemplate(node.quasi, source, 'raw');
        return { kind: 'call', callee, args: [this.convertTemplate(node.quasi, source, 'cooked')], named: [], source };
      }
      case 'TSAsExpression':
      case 'TSSatisfiesExpression':
      case 'TSNonNullExpression':
        return this.convertExpression(node.expression);
      case 'AwaitExpression':
        return this.convertExpression(node.argument);
      case 'ArrayExpression':
        return { kind: 'list', items: node.elements.map((item) => this.convertExpression(item)), source };
      case 'ObjectExpression': {
        const entries = node.properties.map((entry): [string | undefined, CodeExpression] => {
          if (entry.type === 'SpreadElement') return [undefined, this.convertExpression(entry.argument)];
          const key = getKeyName(entry.key, entry.computed);
          return [
            key,
            key === undefined ? other : this.convertExpression(entry.type === 'ObjectProperty' ? entry.value : entry),
          ];
        });
        return { kind: 'object', entries, source };
      }
      case 'MemberExpression':
      case 'OptionalMemberExpression': {
        const key = getKeyName(node.property, node.computed);
        return key === undefined ? other : { kind: 'member', owner: this.convertExpression(node.object), key, source };
      }
      case 'CallExpression':
      case 'NewExpression': {
        const args = node.arguments.map((arg) => this.convertExpression(arg));
        return { kind: 'call', callee: this.convertExpression(node.callee), args, named: [], source };
      }
      case 'UnaryExpression':
      case 'BinaryExpression':
      case 'LogicalExpression': {
        const args = ('argument' in node ? [node.argument] : [node.left, node.right]).map((arg) =>
          this.convertExpression(arg),
        );
        return { kind: 'operator', op: OPERATORS.get(node.operator) ?? node.operator, args, source };
      }
      case 'ConditionalExpression': {
        const [body, otherwise] = [this.convertExpression(node.consequent), this.convertExpression(node.alternate)];
        return { kind: 'choice', test: this.convertExpression(node.test), body, otherwise, source };
      }
      case 'ArrowFunctionExpression':
      case 'FunctionExpression':
      case 'FunctionDeclaration':
      case 'ObjectMethod':
      case 'ClassMethod': {
        const parameters = node.params.map((param) => getKeyName('left' in param ? param.left : param) ?? '');
        const destructured = node.params.filter((_, index) => !parameters[index]).flatMap(declareUnknownNames);
        const body: Statement[] =
          node.body.type === 'BlockStatement'
            ? this.convertStatements(node.body)
            : [{ kind: 'return', code: this.convertExpression(node.body) }];
        return { kind: 'function', parameters, body: [...destructured, ...body], source };
      }
      case 'ClassDeclaration':
        return { kind: 'class', body: this.convertStatements(node.body), source };
      default:
        return other;
    }
  }
}

export function parseProgram(text: string, file: string): t.Program {
  let program: t.Program;
  try {
    const jsx = /\.[cm]?ts$/.test(file) ? [] : (['jsx'] as const);
    ({ program } = parse(text, {
      sourceType: 'unambiguous',
      errorRecovery: true,
      plugins: ['typescript', 'decorators-legacy', ...jsx],
    }));
  } catch (error) {
    if (error instanceof RangeError) throw error;
    const [, problem, line = 1] = /^(.*?)\.? \((\d+):\d+\)$/s.exec(getErrorMessage(error)) ?? [];
    throw new UserError(
      `${file}:${line}`,
      `invalid syntax (${problem ?? getErrorMessage(error)})`,
      'Fix the syntax on this line.',
    );
  }
  return program;
}

export function parseJavaScript(text: string, file: string): Statement[] {
  return new JavaScriptConverter(text, file).convertStatements(parseProgram(text, file));
}
