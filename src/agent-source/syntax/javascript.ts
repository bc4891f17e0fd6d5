import type * as t from '@babel/types';
import { parseProgram } from '../../static-eval/javascript.ts';
import { type Definition, ParsedModule, type Token } from './definition.ts';
import { type ArithmeticNode, evaluateInteger } from './integer-arithmetic.ts';

const IGNORED_FIELDS = new Set([
  ...['type', 'start', 'end', 'loc', 'range', 'extra', 'leadingComments', 'trailingComments', 'innerComments'],
  ...['typeAnnotation', 'returnType', 'typeParameters', 'typeArguments', 'superTypeParameters', 'implements'],
  ...['accessibility', 'readonly', 'definite', 'override', 'abstract', 'optional', 'shorthand', 'expression'],
]);
const TYPE_WRAPPER = /^TS(As|Satisfies|NonNull|Instantiation)Expression$|^TSTypeAssertion$/;
const TYPE_DECLARATION = /^TS(Interface|TypeAlias)Declaration$|^TSDeclare|^TSIndexSignature$|^EmptyStatement$/;

const isNode = (value: unknown): value is t.Node => typeof (value as t.Node | null)?.type === 'string';
const getSpan = (node: t.Node): [number, number] => [node.start ?? 0, node.end ?? 0];
const unwrapTypes = (node: t.Node): t.Node =>
  TYPE_WRAPPER.test(node.type) ? unwrapTypes((node as t.TSAsExpression).expression) : node;

function getKeyName(key: t.Node): string {
  if (key.type === 'PrivateName') return `#${key.id.name}`;
  return key.type === 'Identifier' ? key.name : 'value' in key ? String(key.value) : '';
}

/** The names that a pattern or a declaration binds. */
function getBoundNames(node: t.Node | null | undefined): string[] {
  switch (node?.type) {
    case 'Identifier':
      return [node.name];
    case 'ObjectPattern':
      return node.properties.flatMap((each) => getBoundNames(each.type === 'RestElement' ? each : each.value));
    case 'ArrayPattern':
      return node.elements.flatMap(getBoundNames);
    case 'AssignmentPattern':
      return getBoundNames(node.left);
    case 'RestElement':
      return getBoundNames(node.argument);
    case 'VariableDeclaration':
      return node.declarations.flatMap(({ id }) => getBoundNames(id));
    case 'FunctionDeclaration':
    case 'ClassDeclaration':
      return getBoundNames(node.id);
    default:
      return [];
  }
}

function getScopeNames(node: t.Node): string[] {
  if ('params' in node) return (node.params as t.Node[]).flatMap(getBoundNames);
  if (node.type === 'BlockStatement') return node.body.flatMap(getBoundNames);
  if (node.type === 'CatchClause') return getBoundNames(node.param);
  const head =
    node.type === 'ForStatement' ? node.init : /^For(In|Of)/.test(node.type) && (node as t.ForOfStatement).left;
  return head && head.type === 'VariableDeclaration' ? getBoundNames(head) : [];
}

/** `a.b().c` gives `a`, `b`, `c`. */
function getNamePath(wrapped: t.Node): string[] {
  const node = unwrapTypes(wrapped);
  if (node.type === 'Identifier') return [node.name];
  if ('object' in node && 'property' in node)
    return [...getNamePath(node.object), ...('computed' in node && node.computed ? [] : [getKeyName(node.property)])];
  if (node.type === 'AssignmentExpression') return getNamePath(node.left);
  return 'callee' in node ? getNamePath(node.callee) : [''];
}

function getRequiredModule(node: t.Node | null | undefined): string | undefined {
  if (node?.type !== 'CallExpression' || node.arguments[0]?.type !== 'StringLiteral') return undefined;
  return node.callee.type === 'Import' || getKeyName(node.callee) === 'require' ? node.arguments[0].value : undefined;
}

function readArithmeticNode(wrapped: t.Node): ArithmeticNode<t.Node> {
  const node = unwrapTypes(wrapped);
  if (node.type === 'NumericLiteral') return node.value;
  return node.type === 'BinaryExpression' ? node : undefined;
}

function appendTokens(definition: Definition, root: t.Node): void {
  const scopes: Set<string>[] = [];
  const emit = (kind: Token['kind'], text: string, node: t.Node, scope?: object): void => {
    definition.tokens.push({ kind, text, start: node.start ?? 0, end: node.end ?? 0, scope });
  };
  /** `members` are the names accessed on the node's value. */
  function visit(wrapped: t.Node, members: string[] = []): void {
    const node = unwrapTypes(wrapped);
    const [start, end] = getSpan(node);
    if (TYPE_DECLARATION.test(node.type)) return;
    const integer = evaluateInteger(node, readArithmeticNode);
    if (integer !== undefined) emit('symbol', `NumericLiteral ${integer}`, node);
    else if (node.type === 'Identifier') {
      const scope = scopes.findLast((names) => names.has(node.name));
      if (!scope) definition.references.push({ path: [node.name, ...members], offset: start });
      emit(scope ? 'local' : 'global', node.name, node, scope);
    } else if (node.type === 'StringLiteral' || node.type === 'DirectiveLiteral') emit('string', node.value, node);
    else if (node.type === 'TemplateElement') emit('string', node.value.cooked ?? node.value.raw, node);
    else if (node.type === 'TemplateLiteral' && node.expressions.length === 0)
      emit('string', node.quasis[0]?.value.cooked ?? node.quasis[0]?.value.raw ?? '', node);
    else if (node.type === 'BlockStatement' && node.body.length === 1 && node.body[0]?.type.endsWith('Statement'))
      visit(node.body[0]);
    else visitFields(node, members, start, end);
  }
  function visitFields(node: t.Node, members: string[], start: number, end: number): void {
    if (node.type.startsWith('JSX')) definition.isUserInterface = true;
    if ('callee' in node) {
      const module = getRequiredModule(node);
      if (module) definition.references.push({ module, path: members, offset: start });
      const callee = getNamePath(node.callee).join('.');
      definition.calls.push({ callee, start, argumentsStart: node.callee.end ?? start, end });
    }
    const fields = node as unknown as Record<string, unknown>;
    const isLeaf = node.type.endsWith('Literal') && node.type !== 'TemplateLiteral';
    emit(isLeaf ? 'symbol' : 'structure', isLeaf ? `${node.type} ${fields.value}` : node.type, node);
    scopes.push(new Set(getScopeNames(node)));
    // Sorted by offset, since the parser's field order differs between equivalent forms such as `x => y` and `(x) => y`.
    const children: [string, t.Node][] = [];
    for (const field of Object.keys(fields).sort()) {
      const value = fields[field];
      if (IGNORED_FIELDS.has(field) && !(field === 'expression' && isNode(value))) continue;
      if (field === 'kind' && node.type === 'VariableDeclaration') continue;
      for (const [index, item] of (Array.isArray(value) ? value : [value]).entries()) {
        if (isNode(item)) children.push([field, item]);
        else if (item || Array.isArray(value)) emit('structure', `${field}=${item ?? index}`, node);
      }
    }
    for (const [field, child] of children.sort(([, a], [, b]) => (a.start ?? 0) - (b.start ?? 0))) {
      const isName = field === 'key' || field === 'property' || (field === 'id' && node.type === 'TSEnumMember');
      emit('structure', field, child);
      if (field === 'right' && typeof fields.operator === 'string') {
        const offset = (fields.left as t.Node).end ?? start;
        definition.tokens.push({ kind: 'symbol', text: fields.operator, start: offset, end: offset });
      }
      if (isName && !fields.computed) emit('property', getKeyName(child), child);
      else if (field === 'object' && !fields.computed && isNode(fields.property))
        visit(child, [getKeyName(fields.property), ...members]);
      else visit(child);
    }
    scopes.pop();
    emit('structure', 'end', node);
  }
  visit(root);
}

function addClass(module: ParsedModule, name: string, node: t.Class): void {
  const isMethod = (member: t.Node): member is t.ClassMethod | t.ClassProperty =>
    member.type === 'ClassProperty'
      ? member.value?.type === 'ArrowFunctionExpression'
      : /^Class(Private)?Method$/.test(member.type) && (member as t.ClassMethod).kind !== 'constructor';
  const header = { ...node, id: null, body: { ...node.body, body: node.body.body.filter((each) => !isMethod(each)) } };
  appendTokens(module.addSpan(name, 'class', ...getSpan(node)), header);
  for (const member of node.body.body) {
    if (!isMethod(member)) continue;
    appendTokens(module.addSpan(`${name}.${getKeyName(member.key)}`, 'method', ...getSpan(member)), member);
  }
}

function addValue(module: ParsedModule, name: string, wrapped: t.Node, statement: t.Node): void {
  const value = unwrapTypes(wrapped);
  if (value.type === 'ClassDeclaration' || value.type === 'ClassExpression') addClass(module, name, value);
  else if (value.type !== 'Identifier' || value.name !== name) {
    const isFunction = value.type.includes('Function');
    const definition = module.addSpan(name, isFunction ? 'function' : 'variable', ...getSpan(statement));
    appendTokens(definition, isFunction ? ({ ...value, id: null } as t.Node) : value);
  }
}

function addVariable(module: ParsedModule, node: t.VariableDeclarator, statement: t.Node): void {
  const required = getRequiredModule(node.init);
  if (node.id.type === 'Identifier') {
    if (required) module.addImport(node.id.name, { module: required }, ...getSpan(statement));
    else if (node.init) addValue(module, node.id.name, node.init, statement);
    else module.addSpan(node.id.name, 'variable', ...getSpan(statement));
  } else if (required && node.id.type === 'ObjectPattern') {
    for (const property of node.id.properties) {
      if (property.type !== 'ObjectProperty') continue;
      const target = { module: required, exportedName: getKeyName(property.key) };
      for (const name of getBoundNames(property.value)) module.addImport(name, target, ...getSpan(statement));
    }
  } else {
    for (const name of getBoundNames(node.id))
      appendTokens(module.addSpan(name, 'variable', ...getSpan(statement)), node);
  }
}

function addExpression(module: ParsedModule, node: t.ExpressionStatement): void {
  const { expression } = node;
  const path = getNamePath(expression).join('.');
  const exported = /^(?:module\.)?exports(?:\.([\w$]+))?$/.exec(path);
  if (!exported || expression.type !== 'AssignmentExpression')
    appendTokens(module.addStatement(path, ...getSpan(node)), node);
  else if (exported[1] || expression.right.type !== 'ObjectExpression')
    addValue(module, exported[1] ?? 'default', expression.right, node);
  else {
    for (const each of expression.right.properties) {
      const name = each.type === 'SpreadElement' ? 'default' : getKeyName(each.key);
      addValue(module, name, each.type === 'ObjectProperty' ? each.value : each, each);
    }
  }
}

function addSpecifiers(module: ParsedModule, node: t.ImportDeclaration | t.ExportNamedDeclaration): void {
  for (const specifier of node.specifiers) {
    if (specifier.type === 'ImportSpecifier' && specifier.importKind === 'type') continue;
    const name = getKeyName('exported' in specifier ? specifier.exported : specifier.local);
    const original =
      specifier.type === 'ImportSpecifier'
        ? specifier.imported
        : specifier.type === 'ExportSpecifier' && specifier.local;
    const exportedName = original ? getKeyName(original) : specifier.type.includes('Default') ? 'default' : undefined;
    if (node.source) module.addImport(name, { module: node.source.value, exportedName }, ...getSpan(specifier));
    else if (original) addValue(module, name, original, specifier);
  }
}

function addTopLevel(module: ParsedModule, node: t.Node, statement = node): void {
  const isTypeOnly = ('importKind' in node && node.importKind === 'type') || ('declare' in node && node.declare);
  if (isTypeOnly || TYPE_DECLARATION.test(node.type) || ('exportKind' in node && node.exportKind === 'type')) return;
  switch (node.type) {
    case 'ImportDeclaration':
    case 'ExportNamedDeclaration':
      addSpecifiers(module, node);
      if ('declaration' in node && node.declaration) addTopLevel(module, node.declaration, node);
      break;
    case 'ExportAllDeclaration':
      module.wildcardImports.push(node.source.value);
      break;
    case 'ExportDefaultDeclaration': {
      const id = 'id' in node.declaration && node.declaration.id;
      if (id) addTopLevel(module, node.declaration, node);
      addValue(module, 'default', id || node.declaration, node);
      break;
    }
    case 'VariableDeclaration':
      for (const each of node.declarations) addVariable(module, each, node.declarations.length > 1 ? each : statement);
      break;
    case 'ExpressionStatement':
      addExpression(module, node);
      break;
    default:
      if ('id' in node && node.id) addValue(module, getKeyName(node.id), node, statement);
      else appendTokens(module.addStatement('', ...getSpan(node)), node);
  }
}

export function parseJavaScriptModule(file: string, text: string): ParsedModule {
  const module = new ParsedModule(file, text);
  for (const node of parseProgram(text, file).body) addTopLevel(module, node);
  return module;
}
