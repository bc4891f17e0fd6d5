import type { SyntaxNode } from '@lezer/common';
import { parser } from '@lezer/python';
import { parsePythonNumber } from './literals.ts';
import { listPythonModulePaths } from './module-paths.ts';
import { createMutation, extractSideEffects } from './mutations.ts';
import { checkPythonNesting } from './python-nesting.ts';
import { type CodeExpression, createAppendStatement, createValueExpression, type Statement } from './syntax.ts';

const ESCAPES = new Map(
  Object.entries({
    '\n': '',
    '\\': '\\',
    "'": "'",
    '"': '"',
    a: '\x07',
    b: '\b',
    f: '\f',
    n: '\n',
    r: '\r',
    t: '\t',
    v: '\v',
  }),
);

export function decodeEscapes(text: string): string {
  return text.replace(
    /\\(?:(x[\da-f]{2}|u[\da-f]{4}|U00[\da-f]{6})|([0-7]{1,3})|(.))/gis,
    (match, hex, octal, other) =>
      other
        ? (ESCAPES.get(other) ?? match)
        : String.fromCodePoint(hex ? Number.parseInt(hex.slice(1), 16) : Number.parseInt(octal, 8)),
  );
}

export function getChildren(node: SyntaxNode): SyntaxNode[] {
  const children = [];
  for (let child = node.firstChild; child; child = child.nextSibling)
    if (child.name !== 'Comment') children.push(child);
  return children;
}

/** Returns the children of `node` split at commas, without the enclosing brackets. */
function splitItems(node: SyntaxNode): SyntaxNode[][] {
  const items: SyntaxNode[][] = [[]];
  for (const child of getChildren(node)) {
    if (child.name === ',') items.push([]);
    else if (!'()[]{}'.includes(child.name)) items.at(-1)?.push(child);
  }
  return items.filter((item) => item.length > 0);
}

class PythonConverter {
  private readonly text: string;
  private readonly file: string;
  /** The start offsets of the statements that contain a syntax error. */
  private readonly invalidOffsets: Set<number>;

  constructor(text: string, file: string, invalidOffsets: Set<number>) {
    this.text = text;
    this.file = file;
    this.invalidOffsets = invalidOffsets;
  }

  private getSource(node: SyntaxNode | null | undefined): string {
    return node ? this.text.slice(node.from, node.to) : '';
  }

  convertStatements(body: SyntaxNode | null | undefined): Statement[] {
    return body ? getChildren(body).flatMap((node) => this.convertStatement(node)) : [];
  }

  private convertStatement(node: SyntaxNode): Statement[] {
    const children = getChildren(node);
    const [first, second] = children;
    const name = this.getSource(node.getChild('VariableName'));
    const source = this.getSource(node);
    const getLocation = () => `${this.file}:${this.text.slice(0, node.from).split('\n').length}`;
    const convertLastChild = (): CodeExpression =>
      this.invalidOffsets.has(node.from)
        ? { kind: 'invalid', getLocation, source }
        : this.convertExpression(children.at(-1));
    const convertBody = () => this.convertStatements(node.getChild('Body'));
    switch (node.name) {
      case 'AssignStatement': {
        const target = this.getSource(first).replace(/^self\./, '');
        const operatorIndex = children.findLastIndex((child) => child.name === 'AssignOp');
        if (operatorIndex < 0) return [];
        const targets = children.slice(0, operatorIndex);
        if (node.getChild(',')) return this.getMutations(targets);
        const otherTargets = first?.name === 'VariableName' ? targets.slice(1) : targets;
        return [...this.getMutations(otherTargets), { kind: 'assign', name: target, code: convertLastChild() }];
      }
      case 'UpdateStatement': {
        const target = this.getSource(first).replace(/^self\./, '');
        if (this.getSource(second) === '+=' && !/[.[]/.test(target))
          return [createAppendStatement(target, convertLastChild())];
        return this.getMutations(children.slice(0, 1));
      }
      case 'DeleteStatement':
        return this.getMutations(children);
      case 'ExpressionStatement':
        return extractSideEffects(this.convertExpression(first));
      case 'ReturnStatement':
        return [{ kind: 'return', code: node.getChild(',') ? { kind: 'other', source } : convertLastChild() }];
      case 'IfStatement':
        return this.convertBranches(children);
      case 'ForStatement':
      case 'WhileStatement':
      case 'TryStatement':
      case 'MatchStatement': {
        const targets =
          node.name === 'ForStatement'
            ? children.slice(
                0,
                children.findIndex((child) => child.name === 'in'),
              )
            : [];
        const bodies = node.getChildren('Body').flatMap((part) => this.convertStatements(part));
        return [{ kind: 'loop', source, body: [...this.getMutations(targets), ...bodies] }];
      }
      case 'WithStatement':
        return convertBody();
      case 'DecoratedStatement':
      case 'StatementGroup':
        return this.convertStatements(node);
      case 'ClassDefinition':
        return [{ kind: 'assign', name, code: { kind: 'class', body: convertBody(), source: name } }];
      case 'FunctionDefinition': {
        const items = splitItems(node.getChild('ParamList') ?? node);
        const parameters = items.map((item) => this.getSource(item.find((part) => part.name === 'VariableName')));
        return [{ kind: 'assign', name, code: { kind: 'function', parameters, body: convertBody(), source: name } }];
      }
      case 'ImportStatement':
        return this.convertImports(children.map((child) => this.getSource(child)).join(' '));
      default:
        return [];
    }
  }

  private getMutations(targets: SyntaxNode[]): Statement[] {
    return targets.flatMap((target) =>
      /^(Tuple|Array)Expression$/.test(target.name)
        ? this.getMutations(getChildren(target))
        : createMutation(this.convertExpression(target)),
    );
  }

  private convertBranches([keyword, test, body, ...rest]: SyntaxNode[]): Statement[] {
    if (!keyword) return [];
    if (keyword.name === 'else') return this.convertStatements(test);
    return [
      {
        kind: 'if',
        test: this.convertExpression(test),
        body: this.convertStatements(body),
        otherwise: this.convertBranches(rest),
      },
    ];
  }

  private convertImports(source: string): Statement[] {
    const [from = '', names = ''] = ` ${source}`.split(' import ');
    const module = from.replace(/^ from| /g, '');
    return names.split(',').map((entry) => {
      const [exported = '', name = exported] = entry.split(' as ').map((word) => word.replace(/[ ()]/g, ''));
      return {
        kind: 'import',
        name,
        paths: listPythonModulePaths(this.file, module || exported),
        exported: module ? exported : undefined,
        submodule: module ? listPythonModulePaths(this.file, `${module.replace(/\w$/, '$&.')}${exported}`) : undefined,
      };
    });
  }

  private convertString(node: SyntaxNode): CodeExpression {
    const source = this.getSource(node);
    const [opening = '', prefix = '', quote = ''] = /^(\w*)("""|'''|"|')/.exec(source) ?? [];
    const convertLiteral = (from: number, to: number) => {
      const raw = this.text.slice(from, to);
      const text = node.name === 'FormatString' ? raw.replace(/([{}])\1/g, '$1') : raw;
      return createValueExpression(/r/i.test(prefix) ? text : decodeEscapes(text));
    };
    const parts: CodeExpression[] = [];
    let offset = node.from + opening.length;
    for (const field of node.getChildren('FormatReplacement')) {
      const [, value, ...rest] = getChildren(field);
      const formatted: CodeExpression = { kind: 'other', source: this.getSource(field).slice(1, -1) };
      parts.push(convertLiteral(offset, field.from), rest.length === 1 ? this.convertExpression(value) : formatted);
      offset = field.to;
    }
    return { kind: 'text', parts: [...parts, convertLiteral(offset, node.to - quote.length)], source };
  }

  /** Converts a list element or an argument. `VALUE for NAME in LIST` becomes a `map` call on `LIST`. */
  private convertElement(nodes: SyntaxNode[]): CodeExpression {
    const [value, keyword, name, , list] = nodes;
    const source = this.text.slice(value?.from, nodes.at(-1)?.to);
    if (nodes.length === 1) return this.convertExpression(value);
    if (nodes.length !== 5 || keyword?.name !== 'for') return { kind: 'other', source };
    const body: Statement[] = [{ kind: 'return', code: this.convertExpression(value) }];
    const callee: CodeExpression = { kind: 'member', owner: this.convertExpression(list), key: 'map', source };
    return {
      kind: 'call',
      callee,
      args: [{ kind: 'function', parameters: [this.getSource(name)], body, source }],
      named: [],
      source,
    };
  }

  private convertExpression(node: SyntaxNode | undefined): CodeExpression {
    const source = this.getSource(node);
    const other: CodeExpression = { kind: 'other', source };
    if (!node) return other;
    const children = getChildren(node);
    const [first, second, third] = children;
    switch (node.name) {
      case 'String':
      case 'FormatString':
        return this.convertString(node);
      case 'ContinuedString':
        return { kind: 'text', parts: children.map((child) => this.convertString(child)), source };
      case 'Number': {
        const value = parsePythonNumber(source);
        return value === undefined ? other : { kind: 'value', value, source };
      }
      case 'Boolean':
      case 'None':
        return { kind: 'value', value: source === 'None' ? null : source === 'True', source };
      case 'VariableName':
        return { kind: 'name', name: source, source };
      case 'ParenthesizedExpression':
        return this.convertExpression(second);
      case 'ArrayComprehensionExpression':
        return this.convertElement(children.slice(1, -1));
      case 'ArrayExpression':
      case 'TupleExpression':
        return { kind: 'list', items: splitItems(node).map((item) => this.convertElement(item)), source };
      case 'DictionaryExpression': {
        const entries = splitItems(node).map(([key, value, last]): [string | undefined, CodeExpression] =>
          last
            ? [
                key?.name === 'String' ? this.getSource(key).slice(1, -1) : this.getSource(key),
                this.convertExpression(last),
              ]
            : [undefined, this.convertExpression(value)],
        );
        return { kind: 'object', entries, source };
      }
      case 'MemberExpression': {
        const key = /^(?:\[["']?([\w -]+)["']?\]|\.\s*(\w+))$/.exec(this.text.slice(second?.from, node.to));
        return key
          ? { kind: 'member', owner: this.convertExpression(first), key: key[1] ?? String(key[2]), source }
          : other;
      }
      case 'CallExpression': {
        const items = splitItems(second ?? node);
        const named = items.filter((item) => item[1]?.name === 'AssignOp');
        const args = items.filter((item) => item[1]?.name !== 'AssignOp').map((item) => this.convertElement(item));
        const pairs = named.map(([key, , value]): [string, CodeExpression] => [
          this.getSource(key),
          this.convertExpression(value),
        ]);
        return { kind: 'call', callee: this.convertExpression(first), args, named: pairs, source };
      }
      case 'UnaryExpression':
        return { kind: 'operator', op: this.getSource(first), args: [this.convertExpression(second)], source };
      case 'BinaryExpression':
        if (children.length > 3) return other;
        return {
          kind: 'operator',
          op: this.getSource(second),
          args: [this.convertExpression(first), this.convertExpression(third)],
          source,
        };
      case 'ConditionalExpression':
        return {
          kind: 'choice',
          test: this.convertExpression(third),
          body: this.convertExpression(first),
          otherwise: this.convertExpression(children[4]),
          source,
        };
      default:
        return other;
    }
  }
}

export function parsePython(text: string, file: string): Statement[] {
  checkPythonNesting(text);
  // The grammar rejects a float such as `4.`. The replacement keeps the offsets, and values are read from `text`.
  const tree = parser.parse(text.replace(/(?<![\w.])(\d+)\.(?![\w.])/g, (_, digits) => `${digits}0`));
  // The parser rejects some valid Python, so an error is reported only if the prompt depends on its statement.
  const invalidOffsets = new Set<number>();
  tree.iterate({
    enter({ type, node }) {
      if (!type.isError) return;
      let statement: SyntaxNode | null = node;
      while (statement && !statement.name.endsWith('Statement')) statement = statement.parent;
      if (statement) invalidOffsets.add(statement.from);
    },
  });
  return new PythonConverter(text, file, invalidOffsets).convertStatements(tree.topNode);
}
