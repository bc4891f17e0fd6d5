import { computeHash } from '../../util/text.ts';

/** One element of a syntax tree in pre-order. Comments, formatting and TypeScript's types have none. */
export interface Token {
  /** `structure` opens or closes a node; `property` is a member, key or keyword argument; `global` is a free name. */
  kind: 'structure' | 'symbol' | 'string' | 'property' | 'global' | 'local';
  text: string;
  /** Offsets in the file's text. */
  start: number;
  end: number;
  /** For `local`: the identity of the scope that declares it. */
  scope?: object;
  /** Part of a Python signature or annotation, which reaches the model only if the function is a tool. */
  signature?: 'parameter' | 'annotation';
}

export interface Reference {
  /** A free name and the members accessed on it. */
  path: string[];
  /** The specifier of `require()` or `import()`, where `path` starts from that module. */
  module?: string;
  offset: number;
}

export interface CallSite {
  /** The callee's names, such as `client.chat.completions.create`. */
  callee: string;
  /** Offsets of the call, and of its arguments. */
  start: number;
  argumentsStart: number;
  end: number;
}

export interface ImportTarget {
  module: string;
  /** Absent for the whole module. */
  exportedName?: string;
}

/** The unit of comparison: a top-level declaration with the statements that mutate it, a method, or a whole file. */
export interface Definition {
  file: string;
  /** Unique in the file. A method is `Class.method`; a whole file is the empty string. */
  name: string;
  kind: 'variable' | 'function' | 'class' | 'method' | 'import' | 'statement' | 'file';
  /** Offsets of each statement that is part of it. */
  spans: { start: number; end: number }[];
  tokens: Token[];
  references: Reference[];
  calls: CallSite[];
  target?: ImportTarget;
  /** It contains JSX. */
  isUserInterface?: boolean;
}

export class ParsedModule {
  readonly file: string;
  readonly text: string;
  readonly definitions = new Map<string, Definition>();
  /** Specifiers of `export * from` and `from … import *`. */
  readonly wildcardImports: string[] = [];

  constructor(file: string, text: string) {
    this.file = file;
    this.text = text;
  }

  /** Adds the span to the definition `name`, which is created if the module has none. */
  addSpan(name: string, kind: Definition['kind'], start: number, end: number): Definition {
    const definition = this.definitions.get(name) ?? {
      ...{ file: this.file, name, kind },
      ...{ spans: [], tokens: [], references: [], calls: [] },
    };
    this.definitions.set(name, definition);
    definition.spans.push({ start, end });
    return definition;
  }

  addImport(name: string, target: ImportTarget, start: number, end: number): void {
    const known = this.definitions.get(name)?.target;
    if (known?.module === target.module && known.exportedName === target.exportedName) return;
    const definition = this.addSpan(name, 'import', start, end);
    definition.target ??= target;
    definition.tokens.push({ kind: 'symbol', text: `${target.module}#${target.exportedName ?? ''}`, start, end });
    const path = target.exportedName ? [target.exportedName] : [];
    if (definition.target !== target) definition.references.push({ module: target.module, path, offset: start });
  }

  /** Adds a top-level statement that declares nothing. One that mutates a variable is part of that variable. */
  addStatement(calleeOrTarget: string, start: number, end: number): Definition {
    const [rootName = '', ...members] = calleeOrTarget.split('.');
    const isMutation = this.definitions.get(rootName)?.kind === 'variable' && !isRouteMethod(members.at(-1));
    if (isMutation) return this.addSpan(rootName, 'variable', start, end);
    const route = /^[\w.]+\(\s*["'`](\/[^"'`\n]*)/.exec(this.text.slice(start, end))?.[1];
    return this.addSpan(`(${[calleeOrTarget || 'top level', route].join(' ').trim()})`, 'statement', start, end);
  }
}

/** A web framework's registrations are independent of each other, although they all mutate one object. */
function isRouteMethod(name = ''): boolean {
  return /^(get|post|put|patch|delete|all|use|listen|route|on|mount|include_router|add_middleware)$/.test(name);
}

/** Replaces each local name by the index of its first occurrence. */
export function normalizeTokens(tokens: Token[], includeSignature = false): string[] {
  const indexes = new Map<object | undefined, Map<string, number>>();
  let localCount = 0;
  return tokens.flatMap(({ kind, text, scope, signature }) => {
    if (signature === 'annotation' && !includeSignature) return [];
    if (kind !== 'local' || (signature && includeSignature)) return `${kind}:${text}`;
    const names = indexes.get(scope) ?? new Map<string, number>();
    indexes.set(scope, names);
    if (!names.has(text)) names.set(text, localCount++);
    return `local:${names.get(text)}`;
  });
}

export function digestTokens(tokens: Token[], includeSignature = false): string {
  return computeHash(JSON.stringify(normalizeTokens(tokens, includeSignature)));
}

export function getTokenTexts({ tokens }: Definition, ...kinds: Token['kind'][]): string[] {
  return tokens.filter(({ kind }) => kinds.includes(kind)).map(({ text }) => text);
}

/** `Class.method` gives `method`. */
export function getShortName({ name, kind }: Definition): string {
  return kind === 'method' ? name.slice(name.indexOf('.') + 1) : name;
}
