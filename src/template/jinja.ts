import { parse, tokenize } from '@huggingface/jinja';
import type { Json } from '../util/json.ts';
import type { TemplateCompiler, TemplateSource } from './compiler.ts';
import { createLiteral, createOperation, createVariable, type Expression } from './expression.ts';
import { checkNesting } from './limits.ts';
import type { TemplateNode } from './nodes.ts';

/** A node of the library's syntax tree, whose types it does not export. Each node type has a subset of these fields. */
type JinjaNode = {
  type: string;
  value: Json;
  operator: { value: string };
  computed: boolean;
  negate: boolean;
} & Record<'body' | 'alternate' | 'defaultBlock' | 'args', JinjaNode[]> & { [field in JinjaChildField]: JinjaNode };
type JinjaChildField =
  | ('test' | 'loopvar' | 'iterable' | 'assignee' | 'name' | 'object' | 'property' | 'callee' | 'left' | 'right')
  | ('operand' | 'filter' | 'lhs' | 'argument' | 'key' | 'condition' | 'trueExpr' | 'falseExpr' | 'start' | 'stop');

export interface JinjaTrimming {
  trim_blocks?: boolean;
  lstrip_blocks?: boolean;
}

const CONSTANTS = new Map<string, Json>(Object.entries({ true: true, false: false, none: null }));
const ALIASES = new Map(Object.entries({ count: 'length', d: 'default' }));
const getValueNode = (syntax: JinjaNode) => syntax.value as unknown as JinjaNode;
const getElementNodes = (syntax: JinjaNode) => syntax.value as unknown as JinjaNode[];

function compileCall(callee: JinjaNode, args: Expression[]): Expression {
  const isMethod = callee.type === 'MemberExpression';
  const name = String((isMethod ? callee.property : callee).value);
  const [key, fallback] = args;
  if (isMethod && name === 'get' && key) {
    const value = createOperation('get', compileExpression(callee.object), key);
    return fallback ? createOperation('default', value, fallback) : value;
  }
  return createOperation(ALIASES.get(name) ?? name, ...(isMethod ? [compileExpression(callee.object)] : []), ...args);
}

function compileExpression(syntax: JinjaNode): Expression {
  switch (syntax.type) {
    case 'StringLiteral':
    case 'IntegerLiteral':
    case 'FloatLiteral':
      return createLiteral(syntax.value);
    case 'Identifier': {
      const constant = CONSTANTS.get(String(syntax.value).toLowerCase());
      return constant === undefined ? createVariable(String(syntax.value)) : createLiteral(constant);
    }
    case 'ArrayLiteral':
    case 'TupleLiteral':
      return createOperation('list', ...getElementNodes(syntax).map(compileExpression));
    case 'ObjectLiteral':
      return createOperation(
        'dict',
        ...[...(syntax.value as unknown as Map<JinjaNode, JinjaNode>)].flat().map(compileExpression),
      );
    case 'MemberExpression': {
      const { object, property, computed } = syntax;
      return createOperation(
        'get',
        compileExpression(object),
        computed ? compileExpression(property) : createLiteral(property.value),
      );
    }
    case 'SliceExpression':
      return createOperation(
        'slice',
        ...Object.values(syntax).flatMap((end) => (end === syntax.type ? [] : compileSliceBound(end))),
      );
    case 'CallExpression':
      return compileCall(syntax.callee, syntax.args.map(compileExpression));
    case 'KeywordArgumentExpression':
      return createOperation(`${syntax.key.value}=`, compileExpression(getValueNode(syntax)));
    case 'FilterExpression': {
      const { filter, operand } = syntax;
      if (filter.value === 'safe') return compileExpression(operand);
      return compileCall(filter.callee ?? filter, [operand, ...(filter.args ?? [])].map(compileExpression));
    }
    case 'TestExpression': {
      const test = createOperation(`is ${syntax.test.value}`, compileExpression(syntax.operand));
      return syntax.negate ? createOperation('not', test) : test;
    }
    case 'UnaryExpression':
      return createOperation(syntax.operator.value, compileExpression(syntax.argument));
    case 'BinaryExpression': {
      const op = syntax.operator.value;
      const positive = op === '!=' ? '==' : op === 'not in' ? 'in' : undefined;
      const result = createOperation(positive ?? op, compileExpression(syntax.left), compileExpression(syntax.right));
      return positive ? createOperation('not', result) : result;
    }
    case 'Ternary':
      return createOperation('choice', ...[syntax.condition, syntax.trueExpr, syntax.falseExpr].map(compileExpression));
    case 'SelectExpression':
      return createOperation(
        'choice',
        compileExpression(syntax.test),
        compileExpression(syntax.lhs),
        createLiteral(''),
      );
    default:
      throw new SyntaxError(`${syntax.type.replace(/Statement$/, '').toLowerCase()} blocks are not supported`);
  }
}

function compileSliceBound(end: unknown): Expression {
  return end ? compileExpression(end as JinjaNode) : createLiteral(null);
}

/** Returns the expression in `{{ code }}`, or undefined if `code` is not valid Jinja. */
export function parseJinjaExpression(code: string): Expression | undefined {
  try {
    const [syntax] = parse(tokenize(`{{ ${code} }}`)).body as JinjaNode[];
    return syntax && compileExpression(syntax);
  } catch {
    return undefined;
  }
}

/**
 * Rewrites the tags that the library lacks (`raw`, `include`, `extends`, `from`, `block`) as `set` and `macro` tags,
 * which trim white space in the same way.
 */
function rewriteUnsupportedTags(text: string, { marks }: TemplateCompiler): string {
  const pieces = text.split(/(\{%-?\s*(?:end)?raw\s*-?%\})/);
  return pieces
    .map((piece, index) => {
      if (index % 2) return piece.replace(/(end)?raw/, 'set __raw = 0');
      if (index % 4)
        return piece.replace(/\{(?=[{%#])|(?<=[%#-])\}/g, (brace) => marks.mark({ kind: 'text', text: brace }));
      return piece
        .replace(/(\{%-?\s*)(include|extends)\s+("[^"\n]*"|'[^'\n]*')(?:\s+with context)?/g, '$1set __$2 = $3')
        .replace(/(\{%-?\s*)from\s+("[^"\n]*"|'[^'\n]*')\s+import[\w\s,]*/g, '$1set __import = $2 ')
        .replace(/(\{%-?\s*)block\s+(\w+)/g, '$1macro __block_$2()')
        .replace(/(\{%-?\s*)endblock(?:\s+\w+)?/g, '$1endmacro');
    })
    .join('');
}

class JinjaCompiler {
  private readonly compiler: TemplateCompiler;
  private readonly trimming: JinjaTrimming;
  private readonly macros = new Map<string, { names: JinjaNode[]; body: TemplateNode[] }>();
  /** Each block's definitions, the most derived first. */
  private readonly blocks = new Map<string, BlockDefinitions>();
  private depth = 0;

  constructor(compiler: TemplateCompiler, trimming: JinjaTrimming) {
    this.compiler = compiler;
    this.trimming = trimming;
  }

  compileFile(source: TemplateSource): TemplateNode[] {
    return this.compiler.compileSource(source, 'Jinja', () => {
      const body = parse(tokenize(rewriteUnsupportedTags(source.text, this.compiler), this.trimming))
        .body as JinjaNode[];
      const parent = body.find((syntax) => syntax.assignee?.value === '__extends');
      if (!parent) return this.compileNodes(body, source, []);
      const blocks = body.filter(isBlock);
      for (const block of blocks) this.blocks.set(getMacroName(block), this.listBlockDefinitions(block, source));
      const prelude = body.filter((syntax) => ['Set', 'Macro'].includes(syntax.type) && !isBlock(syntax));
      return this.compileNodes([...prelude.filter((syntax) => syntax !== parent), parent], source, []);
    });
  }

  private listBlockDefinitions(block: JinjaNode, source: TemplateSource) {
    return [...(this.blocks.get(getMacroName(block)) ?? []), { body: block.body, source }];
  }

  private compileBlock([definition, ...inherited]: BlockDefinitions): TemplateNode[] {
    return definition ? this.compileNodes(definition.body, definition.source, inherited) : [];
  }

  private compileNodes(body: JinjaNode[], source: TemplateSource, inherited: BlockDefinitions): TemplateNode[] {
    checkNesting(++this.depth);
    const nodes = body.flatMap((syntax) => this.compileNode(syntax, source, inherited));
    this.depth--;
    return nodes;
  }

  private compileNode(syntax: JinjaNode, source: TemplateSource, inherited: BlockDefinitions): TemplateNode[] {
    this.compiler.countStep();
    const compileBody = (body: JinjaNode[]) => this.compileNodes(body, source, inherited);
    switch (syntax.type) {
      case 'Comment':
        return [];
      case 'If': {
        const test = compileExpression(syntax.test);
        return [{ kind: 'if', test, body: compileBody(syntax.body), otherwise: compileBody(syntax.alternate) }];
      }
      case 'For': {
        const { loopvar, iterable } = syntax;
        const names = (loopvar.type === 'Identifier' ? [loopvar] : getElementNodes(loopvar)).map(({ value }) =>
          String(value),
        );
        // A filtered list is a separate expression, whose value only a trace can provide.
        const isFiltered = iterable.type === 'SelectExpression';
        const list = isFiltered
          ? createOperation('where', compileExpression(iterable.lhs), compileExpression(iterable.test))
          : compileExpression(iterable);
        return [
          { kind: 'loop', names, list, body: compileBody(syntax.body), otherwise: compileBody(syntax.defaultBlock) },
        ];
      }
      case 'Set':
        return this.compileAssignment(syntax, source);
      case 'Macro':
        if (isBlock(syntax)) return this.compileBlock(this.listBlockDefinitions(syntax, source));
        this.macros.set(getMacroName(syntax), { names: syntax.args, body: compileBody(syntax.body) });
        return [];
      default:
        if (syntax.callee?.value === 'super') return this.compileBlock(inherited);
        return this.compileMacroCall(syntax) ?? this.compiler.compileOutput(compileExpression(syntax));
    }
  }

  private compileAssignment(syntax: JinjaNode, source: TemplateSource): TemplateNode[] {
    if (syntax.assignee.type !== 'Identifier' || !syntax.value)
      throw new SyntaxError('unsupported `set` statement, expected `set NAME = VALUE`');
    const name = String(syntax.assignee.value);
    if (name === '__raw') return [];
    if (!/^__(include|extends|import)$/.test(name))
      return [{ kind: 'set', name, value: compileExpression(getValueNode(syntax)) }];
    const body = this.compileFile(this.compiler.findPartial([String(getValueNode(syntax).value)], source));
    return name === '__import'
      ? []
      : body.some(({ kind }) => kind === 'set')
        ? [{ kind: 'scope', names: [], body }]
        : body;
  }

  private compileMacroCall({ callee, args }: JinjaNode): TemplateNode[] | undefined {
    const macro = callee && this.macros.get(String(callee.value));
    if (!macro) return undefined;
    const names = macro.names.map((parameter, index): [string, Expression] => {
      const name = String((parameter.key ?? parameter).value);
      const named = args.find(({ key }) => key?.value === name);
      const argument = named ? getValueNode(named) : args[index]?.key ? undefined : args[index];
      const value = argument ?? (parameter.key && getValueNode(parameter));
      return [name, value ? compileExpression(value) : createLiteral('')];
    });
    return [{ kind: 'scope', names, body: macro.body }];
  }
}

type BlockDefinitions = { body: JinjaNode[]; source: TemplateSource }[];
const getMacroName = (macro: JinjaNode) => String(macro.name.value);
const isBlock = (syntax: JinjaNode) => syntax.type === 'Macro' && getMacroName(syntax).startsWith('__block_');

export function compileJinja(
  source: TemplateSource,
  compiler: TemplateCompiler,
  trimming: JinjaTrimming,
): TemplateNode[] {
  return new JinjaCompiler(compiler, trimming).compileFile(source);
}
