import type { SyntaxNode } from '@lezer/common';
import { parser } from '@lezer/python';
import { decodeEscapes, getChildren } from '../../static-eval/python.ts';
import { type Definition, ParsedModule, type Token } from './definition.ts';
import { type ArithmeticNode, evaluateInteger } from './integer-arithmetic.ts';

const SCOPE_NODE = /^(FunctionDefinition|LambdaExpression)$|ComprehensionExpression$/;
const STRING_NODE = /^(String|FormatString|ContinuedString)$/;
const TARGET_LIST = /^(Tuple|Array|Parenthesized)Expression$/;
const CONSTRUCTOR = /^__(init|post_init|new)__$/;

class PythonReader {
  private readonly text: string;
  readonly module: ParsedModule;

  constructor(file: string, text: string) {
    this.text = text;
    this.module = new ParsedModule(file, text);
  }

  private getText(node: SyntaxNode | null | undefined): string {
    return node ? this.text.slice(node.from, node.to) : '';
  }

  /** `a.b().c` gives `a`, `b`, `c`. */
  private getNamePath(node: SyntaxNode | null): string[] {
    if (node?.name === 'VariableName') return [this.getText(node)];
    if (node?.name !== 'MemberExpression' && node?.name !== 'CallExpression') return [''];
    return [
      ...this.getNamePath(node.firstChild),
      ...node.getChildren('PropertyName').map((each) => this.getText(each)),
    ];
  }

  /** The names that the node's own children bind: assignment targets, loop variables and `as` names. */
  private getBoundNames(node: SyntaxNode): string[] {
    const children = getChildren(node);
    const getTargets = (target: SyntaxNode): string[] =>
      target.name === 'VariableName'
        ? [this.getText(target)]
        : TARGET_LIST.test(target.name)
          ? getChildren(target).flatMap(getTargets)
          : [];
    if (/^(AssignStatement|NamedExpression)$/.test(node.name)) {
      const operatorIndex = children.findLastIndex(({ name }) => name === 'AssignOp');
      return children.slice(0, Math.max(operatorIndex, 1)).flatMap(getTargets);
    }
    let isLoopTarget = false;
    return children.flatMap((child, index) => {
      if (child.name === 'for' || child.name === 'in') isLoopTarget = child.name === 'for';
      return isLoopTarget || children[index - 1]?.name === 'as' ? getTargets(child) : [];
    });
  }

  private getParameters(node: SyntaxNode): SyntaxNode[] {
    const names = node.getChild('ParamList')?.getChildren('VariableName') ?? [];
    return names.filter(({ prevSibling }) => prevSibling?.name !== 'AssignOp');
  }

  private getScopeNames(scope: SyntaxNode): Set<string> {
    const names = this.getParameters(scope).map((each) => this.getText(each));
    const outerNames = new Set<string>();
    const collect = (node: SyntaxNode): void => {
      if (
        node.name === 'ImportStatement' ||
        (node !== scope && (SCOPE_NODE.test(node.name) || node.name === 'ClassDefinition'))
      )
        return;
      if (node.name === 'ScopeStatement') for (const child of getChildren(node)) outerNames.add(this.getText(child));
      if (!node.firstChild) return;
      for (const name of this.getBoundNames(node)) names.push(name);
      for (const child of getChildren(node)) collect(child);
    };
    collect(scope);
    return new Set(names.filter((name) => !outerNames.has(name)));
  }

  private addImports(node: SyntaxNode): void {
    const words = getChildren(node).map((child) => this.getText(child));
    const [from = '', names = ''] = ` ${words.join(' ')}`.split(' import ');
    const module = from.replace(/^ from| /g, '');
    for (const entry of names.split(',')) {
      const [name = '', alias] = entry.split(' as ').map((word) => word.replace(/[ ()]/g, ''));
      if (name === '*') this.module.wildcardImports.push(module);
      else if (name) {
        const localName = alias ?? name.replace(/\..*/, '');
        const target = module ? { module, exportedName: name } : { module: alias ? name : localName };
        this.module.addImport(localName, target, node.from, node.to);
      }
    }
  }

  private readArithmeticNode(node: SyntaxNode): ArithmeticNode<SyntaxNode> {
    if (node.name === 'Number') {
      const digits = this.getText(node).replaceAll('_', '');
      // `1.0` and `1e3` are floats, which print differently from integers.
      return /^\d+$/.test(digits) ? Number(digits) : undefined;
    }
    if (node.name !== 'BinaryExpression' && node.name !== 'ParenthesizedExpression') return undefined;
    const [left, operator, right, ...rest] = getChildren(node).filter(({ name }) => !/^(Comment|[()])$/.test(name));
    if (!left || rest.length > 0) return undefined;
    if (!operator) return this.readArithmeticNode(left);
    return right && { operator: this.getText(operator), left, right };
  }

  private appendTokens(definition: Definition, root: SyntaxNode): void {
    const scopes: Set<string>[] = [];
    const parameterOffsets = new Set<number>();
    let annotationDepth = 0;
    let formatFieldDepth = 0;
    const emit = (kind: Token['kind'], text: string, start: number, end: number, scope?: object): void => {
      const signature =
        annotationDepth > 0 ? 'annotation' : parameterOffsets.has(start) && scope ? 'parameter' : undefined;
      const last = definition.tokens.at(-1);
      if (kind === 'string' && last?.kind === 'string') Object.assign(last, { text: last.text + text, end });
      else definition.tokens.push({ kind, text, start, end, scope, signature });
    };
    const visitString = (node: SyntaxNode): void => {
      if (node.name === 'ContinuedString') {
        for (const child of getChildren(node)) visitString(child);
        return;
      }
      const [opening = '', prefix = '', quote = ''] = /^(\w*)("""|'''|"|')/.exec(this.getText(node)) ?? [];
      let offset = node.from + opening.length;
      const emitUntil = (end: number): void => {
        const raw = this.text.slice(offset, end);
        const text = node.name === 'FormatString' ? raw.replace(/([{}])\1/g, '$1') : raw;
        const value = /r/i.test(prefix) ? text : decodeEscapes(text);
        const isDocstring = node.parent?.name === 'ExpressionStatement';
        const normalized = isDocstring
          ? value
              .split('\n')
              .map((line) => line.trim())
              .join('\n')
              .trim()
          : value;
        emit(
          'string',
          normalized,
          offset === node.from + opening.length ? node.from : offset,
          end === node.to - quote.length ? node.to : end,
        );
      };
      for (const field of node.getChildren('FormatReplacement')) {
        emitUntil(field.from);
        formatFieldDepth++;
        visit(field);
        formatFieldDepth--;
        offset = field.to;
      }
      emitUntil(node.to - quote.length);
    };
    const visitName = (node: SyntaxNode, members: string[]): void => {
      const name = this.getText(node);
      const isKeyword = node.parent?.name === 'ArgList' && this.getText(node.nextSibling) === '=';
      if (isKeyword || /^(def|class)$/.test(node.prevSibling?.name ?? '')) emit('property', name, node.from, node.to);
      else {
        const scope = scopes.findLast((names) => names.has(name));
        if (!scope) definition.references.push({ path: [name, ...members], offset: node.from });
        emit(scope ? 'local' : 'global', name, node.from, node.to, scope);
      }
    };
    const visitChildren = (node: SyntaxNode, members: string[]): void => {
      const isScope = SCOPE_NODE.test(node.name) || (node.name === 'ArgList' && node.getChild('for') !== null);
      if (isScope) scopes.push(this.getScopeNames(node));
      for (const parameter of this.getParameters(node)) parameterOffsets.add(parameter.from);
      if (node.name === 'CallExpression') {
        const callee = this.getNamePath(node.firstChild).join('.');
        definition.calls.push({
          callee,
          start: node.from,
          argumentsStart: node.lastChild?.from ?? node.to,
          end: node.to,
        });
      }
      const property = node.name === 'MemberExpression' && node.getChild('PropertyName');
      emit('structure', node.name, node.from, node.to);
      let offset = node.from;
      for (let child = node.firstChild; ; child = child.nextSibling) {
        // The tree omits some tokens, such as a format specifier's text.
        const omitted = this.text.slice(offset, child?.from ?? node.to).replace(/[\s\\;]|->/g, '');
        if (omitted) emit('symbol', omitted, offset, child?.from ?? node.to);
        if (!child) break;
        visit(child, property && child.from === node.from ? [this.getText(property), ...members] : []);
        offset = child.to;
      }
      emit('structure', 'end', node.from, node.to);
      if (isScope) scopes.pop();
    };
    const visit = (node: SyntaxNode, members: string[] = []): void => {
      const { name, from, to } = node;
      if (/^(Comment|[();])$/.test(name) || (name === ',' && /^[)\]}]$/.test(this.getText(getNextCode(node))))) return;
      // A field such as `{2**10=}` prints its own source text.
      const integer = formatFieldDepth > 0 ? undefined : evaluateInteger(node, (each) => this.readArithmeticNode(each));
      if (integer !== undefined) emit('symbol', String(integer), from, to);
      else if (name === 'ImportStatement') this.addImports(node);
      else if (STRING_NODE.test(name)) visitString(node);
      else if (name === 'VariableName') visitName(node, members);
      else if (name === 'ParenthesizedExpression') for (const child of getChildren(node)) visit(child, members);
      else if (name === 'TypeDef' && node.parent?.parent?.parent?.name !== 'ClassDefinition') visitAnnotation(node);
      else if (name === 'TypeDef' && node.parent?.name !== 'AssignStatement') visitAnnotation(node);
      else if (node.firstChild) visitChildren(node, members);
      else emit(name === 'PropertyName' ? 'property' : 'symbol', this.getText(node), from, to);
    };
    // A class field's annotation is not one of these: it is the schema of a tool's arguments or of structured output.
    const visitAnnotation = (node: SyntaxNode): void => {
      annotationDepth++;
      visitChildren(node, []);
      annotationDepth--;
    };
    visit(root);
  }

  private addClass(name: string, statement: SyntaxNode, declaration: SyntaxNode): void {
    const header = this.module.addSpan(name, 'class', statement.from, statement.to);
    for (const part of [...statement.getChildren('Decorator'), ...declaration.getChildren('ArgList')])
      this.appendTokens(header, part);
    for (const member of getChildren(declaration.getChild('Body') ?? declaration)) {
      const method = member.name === 'FunctionDefinition' ? member : member.getChild('FunctionDefinition');
      const methodName = this.getText(method?.getChild('VariableName'));
      const isSeparate = method && !CONSTRUCTOR.test(methodName);
      const owner = isSeparate
        ? this.module.addSpan(`${name}.${methodName}`, 'method', member.from, member.to)
        : header;
      this.appendTokens(owner, member);
    }
  }

  /** `guards` are the conditions of the compound statements around `node`, which count for each definition inside. */
  addTopLevel(node: SyntaxNode, guards: SyntaxNode[] = []): void {
    const { module } = this;
    const declaration = node.name === 'DecoratedStatement' ? (node.lastChild ?? node) : node;
    const name = this.getText(declaration.getChild('VariableName'));
    const append = (definition: Definition): void => {
      for (const part of [...guards, node]) this.appendTokens(definition, part);
    };
    const isEntryPoint = /^if\s+__name__\b/.test(this.getText(node));
    if (node.name === 'ImportStatement') this.addImports(node);
    else if (declaration.name === 'ClassDefinition') this.addClass(name, node, declaration);
    else if (declaration.name === 'FunctionDefinition') append(module.addSpan(name, 'function', node.from, node.to));
    else if (/^((If|Try|With|For|While)Statement|StatementGroup)$/.test(node.name) && !isEntryPoint) {
      const head = [...guards];
      for (const bound of this.getBoundNames(node)) {
        const definition = module.addSpan(bound, 'variable', node.from, node.getChild('Body')?.from ?? node.to);
        for (const part of getChildren(node)) if (part.name !== 'Body') this.appendTokens(definition, part);
      }
      for (const child of getChildren(node)) {
        if (node.name === 'StatementGroup') this.addTopLevel(child, guards);
        else if (child.name !== 'Body') head.push(child);
        else for (const statement of getChildren(child)) this.addTopLevel(statement, [...head]);
      }
    } else if (
      !/^[:;]$/.test(node.name) &&
      !(node.name === 'ExpressionStatement' && STRING_NODE.test(node.firstChild?.name ?? ''))
    ) {
      const names = node.name === 'AssignStatement' ? this.getBoundNames(node) : [];
      for (const each of names) if (each !== '__all__') append(module.addSpan(each, 'variable', node.from, node.to));
      const target = isEntryPoint ? '__main__' : this.getNamePath(node.firstChild).join('.');
      if (names.length === 0) append(module.addStatement(target, node.from, node.to));
    }
  }
}

function getNextCode({ nextSibling }: SyntaxNode): SyntaxNode | null {
  return nextSibling?.name === 'Comment' ? getNextCode(nextSibling) : nextSibling;
}

export function parsePythonModule(file: string, text: string): ParsedModule {
  const reader = new PythonReader(file, text);
  for (const node of getChildren(parser.parse(text).topNode)) reader.addTopLevel(node);
  return reader.module;
}
