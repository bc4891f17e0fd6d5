import type { Definitions } from '../../static-eval/identifiers.ts';
import { TemplateCompiler } from '../../template/compiler.ts';
import { runWithinLimits } from '../../template/limits.ts';
import { listVariables, MarkTable, rewriteNodes, type TemplateNode, walkNodes } from '../../template/nodes.ts';
import { detectStyles, type TemplateLanguage, type TemplateStyle } from '../../template/styles.ts';
import type { Json } from '../../util/json.ts';
import { CODE_FILE, type ReferenceResolver } from '../file-references.ts';
import type { PromptPart } from './prompt-reader.ts';
import { findStrippedTexts, type StrippedText } from './stripped-text.ts';

/** A prompt compiled under one template style. */
export interface Template {
  nodes: TemplateNode[];
  variables: Set<string>;
  /** The maximum number of messages after the system prompt, counting each loop once. */
  maxTurnCount: number;
  /**
   * The node index of the last message, if it is a user message with a variable. Such a message may wrap every user
   * turn.
   */
  lastTurnIndex?: number;
}

export interface Prompt {
  /** The templates by style name, the most likely first. */
  templates: Map<string, Template>;
  /** `vars:` that come from files. They are part of the prompt, and the same for every trace. */
  constants: Map<string, Json>;
  /** Returns the `file:line` of the first placeholder or tag that contains the variable `name`. */
  locateVariable(name: string): string | undefined;
  strippedTexts: StrippedText[];
  /** The identifiers declared in the prompt's code. Empty for a prompt that is not in code. */
  getDefinitions(): Definitions;
}

export function buildTemplate(nodes: TemplateNode[]): Template {
  let turns = 0;
  walkNodes(nodes, (node) => {
    if (node.kind === 'role' && node.role !== 'system') turns++;
  });
  const last = nodes.findLastIndex(({ kind }) => kind === 'role');
  const role = nodes[last];
  const isWrapper = role?.kind === 'role' && role.role === 'user' && listVariables(nodes.slice(last)).size > 0;
  return { nodes, variables: listVariables(nodes), maxTurnCount: turns, lastTurnIndex: isWrapper ? last : undefined };
}

/** Trims each message, and joins leading system messages with a blank line, as traces do. */
function normalizeMessages(nodes: TemplateNode[]): TemplateNode[] {
  const isMessageBoundary = (node?: TemplateNode) => !node || node.kind === 'role';
  const trimmed = nodes.map((node, index): TemplateNode => {
    if (node.kind !== 'text') return node;
    const text = isMessageBoundary(nodes[index - 1]) ? node.text.trimStart() : node.text;
    return { ...node, text: isMessageBoundary(nodes[index + 1]) ? text.trimEnd() : text };
  });
  const nonEmptyNodes = rewriteNodes(trimmed, (node) => [node]).filter(
    (node, index, all) => node.kind !== 'role' || all[index + 1]?.kind !== 'role',
  );
  const firstTurn = nonEmptyNodes.findIndex((node) => node.kind === 'role' && node.role !== 'system');
  const isJoined = (node: TemplateNode, index: number) =>
    node.kind === 'role' && index > 0 && (firstTurn < 0 || index < firstTurn);
  return rewriteNodes(
    nonEmptyNodes.map((node, index): TemplateNode => (isJoined(node, index) ? { kind: 'text', text: '\n\n' } : node)),
    (node) => [node],
  );
}

/** Compiles `parts` in `style`. `texts` replace their placeholders literally or, if `isNested`, as templates. */
function compileTemplate(
  parts: PromptPart[],
  style: TemplateStyle,
  compiler: TemplateCompiler,
  texts: Map<string, string>,
  isNested: boolean,
): Template {
  const nodes = parts.flatMap((part, index): TemplateNode[] => {
    const role = part.role ?? (index === 0 ? 'system' : undefined);
    return [...(role ? [{ kind: 'role', role } as const] : []), ...style(part, compiler)];
  });
  // Marks share nodes, so a few lines can expand to a huge tree. `walkNodes` rejects one before it is copied.
  walkNodes(nodes, () => {});
  const filled = rewriteNodes(nodes, (node) => {
    const text = node.kind === 'print' ? texts.get(node.value.key) : undefined;
    if (text === undefined) return [node];
    return isNested ? style({ file: parts[0]?.file ?? '', text }, compiler) : [{ kind: 'text', text }];
  });
  return buildTemplate(normalizeMessages(filled));
}

export async function compilePrompt(
  parts: PromptPart[],
  language: TemplateLanguage | undefined,
  constants: Map<string, Json>,
  references: ReferenceResolver,
): Promise<Prompt> {
  const fullText = parts.map(({ text }) => text).join('\n');
  const isInterpolated = parts.some(({ file, text }) => CODE_FILE.test(file) && MarkTable.containsMark(text));
  const declared = language ?? parts.find((part) => part.language)?.language;
  const styles = await detectStyles(fullText, declared, isInterpolated);
  const [mostLikelyStyle = ''] = styles.keys();
  const strippedTexts = findStrippedTexts(parts, mostLikelyStyle, declared);
  const texts = [...constants].flatMap(([name, value]) => (typeof value === 'string' ? [[name, value] as const] : []));
  // Only a recorded prompt shows whether the application strips front matter or a file's final newline.
  const partVariants = new Map([['', parts]]);
  if (parts.some(({ textWithFrontMatter }) => textWithFrontMatter))
    partVariants.set(
      ' whole',
      parts.map((part) => ({ ...part, text: part.textWithFrontMatter ?? part.text })),
    );
  const constantVariants = new Map([['', new Map(texts)]]);
  if (texts.length > 0) constantVariants.set(' newline', new Map(texts.map(([name, text]) => [name, `${text}\n`])));
  const hasBraces = texts.some(([, text]) => text.includes('{'));
  const templates = new Map<string, Template>();
  const partials = new Set<string>();
  const readPartial = (file: string) => {
    partials.add(file);
    return references.read(file);
  };
  runWithinLimits(parts[0]?.file ?? 'prompt', () => {
    for (const [partsSuffix, body] of partVariants) {
      for (const [constantsSuffix, constantTexts] of constantVariants) {
        for (const [name, style] of styles) {
          const compileVariant = (isNested: boolean) =>
            compileTemplate(body, style, new TemplateCompiler(references.marks, readPartial), constantTexts, isNested);
          templates.set(name + partsSuffix + constantsSuffix, compileVariant(false));
          // Jinja and Handlebars have includes for this, and would refuse a file's stray braces.
          if (hasBraces && name.includes('{'))
            templates.set(`${name}${partsSuffix}${constantsSuffix} nested`, compileVariant(true));
        }
      }
    }
  });
  const placeOf = (name: string) =>
    locatePlaceholder(name, [...parts.map(({ file }) => file), ...partials], references);
  const isInCode = parts.some(({ file }) => CODE_FILE.test(file));
  const getDefinitions = isInCode ? await references.createDefinitionsGetter() : () => new Map();
  return { templates, constants, locateVariable: placeOf, strippedTexts, getDefinitions };
}

function locatePlaceholder(name: string, files: string[], { read }: ReferenceResolver): string | undefined {
  const hasPlaceholder = (line: string) =>
    line.match(/\{[^{}]+/g)?.some((tag) => tag.split(/[^\p{L}\d_$]+/u).includes(name));
  for (const file of new Set(files)) {
    const line = (read(file) ?? '').split('\n').findIndex(hasPlaceholder);
    if (line >= 0) return `${file}:${line + 1}`;
  }
  return undefined;
}

/** Returns the prompt's literal texts, without variable values. */
export function listPromptTexts({ templates }: Prompt): string[] {
  const texts = new Set<string>();
  for (const { nodes } of templates.values())
    walkNodes(nodes, (node) => node.kind === 'text' && node.text.trim() && texts.add(node.text));
  return [...texts];
}

/** Returns a value that is equal for prompts that render identically. */
export function getPromptStructure({ templates, constants }: Prompt): unknown {
  // An expression's `key` already encodes its `args`.
  const serializeNodes = (nodes: TemplateNode[]) =>
    JSON.stringify(nodes, (key, value) => (key === 'args' ? undefined : value));
  return [[...templates].map(([name, { nodes }]) => [name, serializeNodes(nodes)]), [...constants]];
}
