import type { ReferenceGraph } from './reference-graph.ts';
import { type Definition, getTokenTexts } from './syntax/definition.ts';
import type { AnalyzedArm } from './types.ts';

/** A string or a number in a definition. */
export interface SourceLiteral {
  text: string;
  /** It looks meant for the model, so executing its line does not test an edit to it: only a request that has it does. */
  isModelInput: boolean;
}

const DATA_FILE = /\.(md|mdx|txt|j2|jinja2?|hbs|mustache|prompty?|json|ya?ml|toml)$/i;
const PROSE = /(\S+\s+){7}\S/;
/** The source text between a Python signature and its docstring. */
const DOCSTRING_PREFIX = /:[^\S\n]*(#.*)?\n\s*[ru]?("""|''')?$/i;
const MAX_PREFIX_LENGTH = 200;

/** Returns the literals of `definition`. `isOnBothArms` is false for a definition that the PR adds or removes. */
export function listLiterals(
  graph: ReferenceGraph,
  definition: Definition | undefined,
  isOnBothArms: boolean,
): SourceLiteral[] {
  if (!definition) return [];
  const { file, kind, tokens } = definition;
  const source = graph.getModule(file)?.text ?? '';
  if (kind === 'file') return [{ text: source, isModelInput: DATA_FILE.test(file) }];
  const isDocstring = (start: number): boolean =>
    file.endsWith('.py') && DOCSTRING_PREFIX.test(source.slice(Math.max(0, start - MAX_PREFIX_LENGTH), start));
  // A name that the file repeats, such as that of a graph's node, is a key that a refactor may rename.
  const isKey = (text: string): boolean =>
    /^[a-z_]+$/i.test(text) && (source.match(new RegExp(`["'\`]${text}["'\`]`, 'g'))?.length ?? 0) > 1;
  return tokens
    .filter((token) => token.kind === 'string' || (token.kind === 'symbol' && /^(NumericLiteral )?\d/.test(token.text)))
    .map(({ text, start }) => ({
      text: text.replace(/^NumericLiteral /, ''),
      isModelInput:
        (kind === 'variable' && isOnBothArms && !isKey(text)) ||
        (PROSE.test(text.trim().slice(0, 1000)) && !isDocstring(start)),
    }));
}

function isAgentConstructor({ calls }: Definition): boolean {
  return calls.some(({ callee }) => /(^|\.)(([A-Z]\w*)?Agent|create\w*[aA]gent)$/.test(callee));
}

/** If `definition` constructs an agent, returns the strings that its prompt may consist of. */
export function listAgentStrings({ graph, source }: AnalyzedArm, definition: Definition | undefined): string[] {
  if (!definition || !isAgentConstructor(definition)) return [];
  const reached = new Set([definition]);
  for (const each of reached) {
    for (const dependency of graph.getDependencies(each))
      if (!source.tools.has(dependency) && !isAgentConstructor(dependency)) reached.add(dependency);
  }
  return [...reached].flatMap((each) => getTokenTexts(each, 'string'));
}
