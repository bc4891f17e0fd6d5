import { posix } from 'node:path';
import { DATA_FILE, ReferenceResolver } from '../config/file-references.ts';
import { loadAgent } from '../config/load-agent.ts';
import { parseConfig } from '../config/load-project.ts';
import { overlayFiles } from '../git/file-source.ts';
import { catchUserError, UserError } from '../util/errors.ts';
import { isObject, type Json, stringifyCanonicalJson } from '../util/json.ts';
import { collectDependencies } from './collect.ts';
import { isRequestSetting } from './matcher.ts';
import { listBoundReferences } from './signature.ts';
import { type Definition, normalizeTokens, type Token } from './syntax/definition.ts';
import { getLanguage } from './syntax/parse.ts';
import type { AnalyzedArm, DefinitionPair } from './types.ts';

/** `offset` is absent where the whole edit is unreplayed. */
export interface UnreplayedEdit {
  offset?: number;
}

/** Each edit costs one load of the config. A definition with more edited tokens is reported as untested. */
const MAX_EDITED_TOKENS = 1000;

/** Whether an agent would make other requests if `file` had `text`. A config that fails to load depends on it too. */
async function hasEffectOnRequests({ files, project }: AnalyzedArm, file: string, text: string): Promise<boolean> {
  const edited = overlayFiles(files, new Map([...project.sources, [file, text]]));
  const references = new ReferenceResolver(edited);
  for (const entry of parseConfig({ file: project.path, text: project.sources.get(project.path) ?? '' }).entries) {
    if (entry.keys.command !== undefined) continue;
    const agent = await catchUserError(loadAgent(entry, edited, references, 'never'));
    if (agent instanceof UserError || agent.fingerprint !== project.agents.get(entry.name)?.fingerprint) return true;
  }
  return false;
}

/** A concatenation of string literals and of constants that are such concatenations, which is evaluated exactly. */
function isConstantText(definition: Definition, { graph }: AnalyzedArm): boolean {
  const isText = ({ kind, text, signature }: Token): boolean =>
    signature !== undefined || kind === 'string' || kind === 'global' || kind === 'structure' || /^[+={}]$/.test(text);
  return [...collectDependencies(graph, [definition])].every((each) =>
    each.kind === 'import'
      ? graph.resolveReference(each.file, { path: [each.name] }).at(-1)?.kind === 'variable'
      : each.kind === 'variable' && each.calls.length === 0 && each.tokens.every(isText),
  );
}

/** A constant that the prompt interpolates and a tool also reads is replayed in the prompt alone. */
function hasUnboundUse(definition: Definition, { graph, source }: AnalyzedArm): boolean {
  if (source.bound.has(definition)) return false;
  const evaluated = collectDependencies(graph, source.bound);
  const reached = new Set([...source.definitions].filter((each) => !evaluated.has(each)));
  for (const each of reached) {
    for (const dependency of graph.getDependencies(each)) if (!source.bound.has(dependency)) reached.add(dependency);
  }
  return reached.has(definition);
}

/** Whether a `command:` runs the definition, and its output changed. */
function isPrintedByCommand(definition: Definition, arm: AnalyzedArm, other: AnalyzedArm): boolean {
  const { graph, project } = arm;
  return [...project.agents.values()].some(({ name, command, fingerprint }) => {
    if (!command || fingerprint === other.project.agents.get(name)?.fingerprint) return false;
    const scripts = command
      .split(/[\s"';]+/)
      .flatMap((word) => [word, `${word.replaceAll('.', '/')}.py`])
      .flatMap((path) => graph.getDefinitions(posix.join(posix.dirname(project.path), path)));
    return scripts.length > 0
      ? collectDependencies(graph, scripts).has(definition)
      : definition.kind !== 'import' &&
          !arm.source.tools.has(definition) &&
          !definition.calls.some(({ callee }) => /create$|Agent$/.test(callee));
  });
}

function listChangedKeys(before: Json | undefined, after: Json | undefined, path: string[] = []): string[][] {
  const isContainer = (value: Json | undefined): value is Record<string, Json> =>
    isObject(value) || Array.isArray(value);
  if (!isContainer(before) || !isContainer(after))
    return stringifyCanonicalJson([before]) === stringifyCanonicalJson([after]) ? [] : [path];
  const keys = new Set([...Object.keys(before), ...Object.keys(after)]);
  return [...keys].flatMap((key) => listChangedKeys(before[key], after[key], [...path, key]));
}

async function findUnreplayedData(definition: Definition, arms: AnalyzedArm[]): Promise<UnreplayedEdit | undefined> {
  const { file } = definition;
  const keys = arms
    .flatMap(({ project }) => listBoundReferences(project))
    .filter((each) => each.file === file)
    .map(({ key }) => key);
  const isBound = arms.some(({ project }) => project.sources.has(file));
  if (isBound && (keys.length === 0 || keys.includes(undefined) || !DATA_FILE.test(file))) return undefined;
  if (!DATA_FILE.test(file)) return {};
  const texts = arms.map(({ graph }) => graph.getModule(file)?.text);
  const [before, after] = await Promise.all(
    texts.map((text) =>
      catchUserError(new ReferenceResolver({ read: () => text }).readValue({ file, getLocation: () => file })),
    ),
  );
  if (before instanceof UserError || after instanceof UserError) return isBound ? undefined : {};
  const isReadByCode = arms.some(({ graph, source }) =>
    [...source.definitions].some((each) =>
      [...graph.getDependencies(each)].some((dependency) => dependency.file === file),
    ),
  );
  const unreplayedPath = listChangedKeys(before, after).find(
    (path) =>
      !keys.some((key) =>
        `${path.join('.')}.`.startsWith(`${key?.replace(/\[(\d+)\]/g, '.$1').replace(/^\./, '')}.`),
      ) &&
      (!isBound || isReadByCode || path.some(isRequestSetting)),
  );
  if (!unreplayedPath) return undefined;
  const offset = unreplayedPath.reduce(
    (start, key) => Math.max(start, /^\d+$/.test(key) ? 0 : (texts[1]?.indexOf(key, start) ?? 0)),
    0,
  );
  return { offset: offset || undefined };
}

/** Reverts each edit in turn: one whose reversal leaves every request the same is not carried by the config. */
async function findUnreplayedHunk(
  before: Definition,
  after: Definition,
  base: AnalyzedArm,
  candidate: AnalyzedArm,
): Promise<UnreplayedEdit | undefined> {
  const [oldText = '', newText = ''] = [base, candidate].map(({ graph }) => graph.getModule(after.file)?.text);
  const [oldTokens = [], newTokens = []] = [before, after].map(({ tokens }) => {
    const leaves = tokens.filter(({ kind, signature }) => kind !== 'structure' && signature !== 'annotation');
    return normalizeTokens(leaves).map((normalized, index) => ({ ...(leaves[index] as Token), normalized }));
  });
  const { diffArrays } = await import('diff');
  const parts = diffArrays(oldTokens, newTokens, {
    comparator: (a, b) => a.normalized === b.normalized || (a.kind === b.kind && a.text === b.text),
    maxEditLength: MAX_EDITED_TOKENS,
  });
  if (!parts) return {};
  const getGap = (tokens: Token[], from: number, to: number, { spans }: Definition): [number, number] => [
    tokens[from - 1]?.end ?? tokens[from]?.start ?? spans[0]?.start ?? 0,
    tokens[to]?.start ?? spans.at(-1)?.end ?? 0,
  ];
  let [oldIndex, newIndex, oldStart, newStart] = [0, 0, 0, 0];
  let isAnyReplayed = false;
  for (const { added, removed, count } of [...parts, { added: false, removed: false, count: 0 }]) {
    if (!added && !removed && (oldIndex > oldStart || newIndex > newStart)) {
      const [start, end] = getGap(newTokens, newStart, newIndex, after);
      const reverted =
        newText.slice(0, start) + oldText.slice(...getGap(oldTokens, oldStart, oldIndex, before)) + newText.slice(end);
      if (!(await hasEffectOnRequests(candidate, after.file, reverted)))
        return { offset: newIndex > newStart ? newTokens[newStart]?.start : start };
      isAnyReplayed = true;
    }
    if (!added) oldIndex += count;
    if (!removed) newIndex += count;
    if (!added && !removed) [oldStart, newStart] = [oldIndex, newIndex];
  }
  return isAnyReplayed ? undefined : {};
}

/** The first part of a definition's edit that the config does not carry into the replayed requests. */
export async function findUnreplayedEdit(
  { before, after }: DefinitionPair,
  base: AnalyzedArm,
  candidate: AnalyzedArm,
): Promise<UnreplayedEdit | undefined> {
  const definition = (after ?? before) as Definition;
  const [arm, other] = after ? [candidate, base] : [base, candidate];
  const { file, spans } = definition;
  if (isPrintedByCommand(definition, arm, other)) return undefined;
  if (!getLanguage(file)) return findUnreplayedData(definition, [base, candidate]);
  const isEvaluated = (each: Definition | undefined, arm: AnalyzedArm): boolean =>
    !each || (arm.project.sources.has(file) && collectDependencies(arm.graph, arm.source.bound).has(each));
  if (!isEvaluated(definition, arm) || hasUnboundUse(definition, arm)) return {};
  const isExact = (each: Definition | undefined, arm: AnalyzedArm): boolean =>
    !each ||
    [...arm.source.bound].some((root) => isConstantText(root, arm) && collectDependencies(arm.graph, [root]).has(each));
  if (isExact(before, base) && isExact(after, candidate)) return undefined;

  const getText = (arm: AnalyzedArm): string => arm.graph.getModule(file)?.text ?? '';
  const original = (after && before?.spans.map(({ start, end }) => getText(base).slice(start, end)).join('\n')) ?? '';
  const reverted = spans.reduceRight(
    (text, { start, end }, index) => text.slice(0, start) + (index === 0 ? original : '') + text.slice(end),
    getText(arm),
  );
  if (!(await hasEffectOnRequests(arm, file, reverted))) return {};
  return before && after && after.kind !== 'import' ? findUnreplayedHunk(before, after, base, candidate) : undefined;
}

/** Whether every edit to a definition that the config reads would be replayed. */
export function isReplayedInFull(definition: Definition, arm: AnalyzedArm): boolean {
  if (getLanguage(definition.file)) return isConstantText(definition, arm) && !hasUnboundUse(definition, arm);
  return listBoundReferences(arm.project).some(({ file, key }) => file === definition.file && key === undefined);
}
