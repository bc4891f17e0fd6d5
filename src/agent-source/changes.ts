import { computeHash } from '../util/text.ts';
import { collectAgentSource } from './collect.ts';
import { createFileFilter, type FileFilter } from './file-filter.ts';
import { listAgentStrings, listLiterals, type SourceLiteral } from './literals.ts';
import { SignatureMatcher } from './matcher.ts';
import { createTextSearch, ReferenceGraph } from './reference-graph.ts';
import { findUnreplayedEdit } from './replay-coverage.ts';
import { listFiles, readAllTexts, readTexts } from './revision-files.ts';
import { listBoundReferences, readSignature } from './signature.ts';
import { hasUnreplayedFile, isUsedByAgent, listMovedSubmodules, type MovedSubmodule } from './submodules.ts';
import {
  type Definition,
  digestTokens,
  getTokenTexts,
  normalizeTokens,
  type ParsedModule,
} from './syntax/definition.ts';
import { getLanguage, ModuleParser } from './syntax/parse.ts';
import type { AnalyzedArm, DefinitionPair, SourceArm } from './types.ts';

/** Lines are counted from 1, and `endLine` is inclusive. */
export interface LineRange {
  startLine: number;
  endLine: number;
}

/** A definition of the agent's source that differs between base and candidate. */
export interface SourceChange {
  file: string;
  /** `name`, `Class.method`, a top-level statement in parentheses, or empty where the unit is the file. */
  name: string;
  /** The definition's statements on each arm; empty on an arm that lacks it. */
  baseRanges: LineRange[];
  candidateRanges: LineRange[];
  /** The first edit that is not replayed: a line of the candidate, or of base if the definition is deleted. */
  line: number;
  /** Depends on the definition's two syntax trees and on nothing else. */
  digest: string;
  /** The config's references carry the whole edit into the replayed requests. */
  isReplayed: boolean;
  /** The definition's literals on each arm. */
  baseLiterals: SourceLiteral[];
  candidateLiterals: SourceLiteral[];
  /** If the candidate's definition constructs an agent, the strings that its prompt may consist of. */
  agentStrings?: string[];
}

function getLineNumber(text: string, offset: number): number {
  return text.slice(0, offset).split('\n').length;
}

export function getLineRanges(graph: ReferenceGraph, definition: Definition | undefined): LineRange[] {
  const text = graph.getModule(definition?.file)?.text ?? '';
  return (definition?.spans ?? []).map(({ start, end }) => ({
    startLine: getLineNumber(text, start),
    endLine: getLineNumber(text, start + text.slice(start, end).trimEnd().length),
  }));
}

function pairChangedDefinitions(before?: ParsedModule, after?: ParsedModule): DefinitionPair[] {
  const names = new Set([before, after].flatMap((module) => [...(module?.definitions.keys() ?? [])]));
  const digest = (definition?: Definition): string | undefined => definition && digestTokens(definition.tokens, true);
  return [...names]
    .map((name) => ({ before: before?.definitions.get(name), after: after?.definitions.get(name) }))
    .filter((pair) => digest(pair.before) !== digest(pair.after))
    .filter((pair) => (pair.before && pair.after) || (pair.before ?? pair.after)?.kind !== 'import');
}

function getFirstDifference({ before, after }: DefinitionPair): number {
  const [oldTokens = [], newTokens = []] = [before, after].map((each) =>
    each?.tokens.filter(({ kind }) => kind !== 'structure'),
  );
  const [oldTexts = [], newTexts = []] = [oldTokens, newTokens].map((tokens) => normalizeTokens(tokens, true));
  const index = newTexts.findIndex((text, each) => text !== oldTexts[each]);
  const token = index < 0 ? newTokens.at(-1) : newTokens[index];
  if (!before || !token) return (after ?? before)?.spans[0]?.start ?? 0;
  if (token.kind !== 'string' || !token.text.includes('\n')) return token.start;
  let length = 0;
  while (length < token.text.length && token.text[length] === oldTokens[index]?.text[length]) length++;
  return Math.min(token.start + length + (after?.kind === 'file' ? 0 : 1), token.end);
}

/** Builds both arms' graphs from one read of the unchanged files. */
async function createGraphs(
  arms: SourceArm[],
  changedTexts: Map<string, string>[],
  allChangedFiles: string[],
  languages: Set<string | undefined>,
  filter: FileFilter,
  parser: ModuleParser,
): Promise<ReferenceGraph[]> {
  const revision = (arms[0] as SourceArm).files;
  const unchangedFiles = listFiles(revision);
  for (const file of allChangedFiles) unchangedFiles.delete(file);
  // Source refers to source of its own language only, and to data files of any kind.
  const isSearched = (file: string): boolean => {
    const language = getLanguage(file);
    return language !== undefined && (languages.has(language) || languages.has(undefined));
  };
  const searchedFiles = [...unchangedFiles.keys()].filter((file) => isSearched(file) && filter.isEligible(file));
  const unchangedTexts = await readAllTexts(revision, searchedFiles, unchangedFiles);
  if (languages.has(undefined)) await parser.loadParsers(searchedFiles);
  const searchUnchanged = createTextSearch(unchangedTexts);
  return arms.map(({ files }, index) => {
    const changed = [...(changedTexts[index] ?? [])];
    const sourceTexts = new Map(unchangedTexts);
    for (const [file, text] of changed) if (isSearched(file)) sourceTexts.set(file, text);
    const tree = {
      files: new Set([...unchangedFiles.keys(), ...changed.map(([file]) => file)]),
      sourceTexts,
      searchTexts: (pattern: RegExp) => [
        ...searchUnchanged(pattern),
        ...changed.flatMap(([file, text]) => (isSearched(file) && pattern.test(text) ? file : [])),
      ],
      readTexts: (paths: string[]) => readTexts(files, paths),
      isEligible: (file: string) => filter.isEligible(file) && (!getLanguage(file) || isSearched(file)),
    };
    return new ReferenceGraph(tree, parser);
  });
}

/** A definition that only moved to another file, or an import that follows it there. */
function isMove({ before, after }: DefinitionPair, pairs: DefinitionPair[], [base, candidate]: AnalyzedArm[]): boolean {
  const resolve = (definition: Definition | undefined, arm?: AnalyzedArm): Definition | undefined =>
    definition && arm?.graph.resolveReference(definition.file, { path: [definition.name] }).at(-1);
  const isSame = (a?: Definition, b?: Definition): boolean =>
    a !== undefined &&
    b !== undefined &&
    a.kind !== 'file' &&
    a.name === b.name &&
    a.file !== b.file &&
    digestTokens(a.tokens, true) === digestTokens(b.tokens, true);
  const isMoved = (from?: Definition, to?: Definition): boolean =>
    isSame(from, to) &&
    pairs.some((pair) => pair.before === from) &&
    pairs.some((pair) => pair.after === to) &&
    base?.source.definitions.has(from as Definition) === true &&
    candidate?.source.definitions.has(to as Definition) === true;
  if (before && after) return isMoved(resolve(before, base), resolve(after, candidate));
  return pairs.some((pair) => isMoved(before ?? pair.before, after ?? pair.after));
}

/** What is compared on each arm; undefined for a pair outside the agent's source. */
function getDigests(
  { before, after }: DefinitionPair,
  [base, candidate]: AnalyzedArm[],
): (string | undefined)[] | undefined {
  const versions = [
    { definition: before, arm: base },
    { definition: after, arm: candidate },
  ];
  if (versions.some(({ definition, arm }) => definition && arm?.source.definitions.has(definition))) {
    const isTool = versions.some(
      ({ definition, arm }) =>
        definition &&
        (arm?.source.tools.has(definition) ||
          getTokenTexts(definition, 'global', 'property').some((name) => /tool(_plain)?$/i.test(name))),
    );
    return versions.map(({ definition }) => definition && digestTokens(definition.tokens, isTool));
  }
  const callArguments = versions.map(({ definition, arm }) => definition && arm?.source.callArguments.get(definition));
  return callArguments.every(Boolean) ? callArguments.map((tokens) => digestTokens(tokens ?? [])) : undefined;
}

/** A submodule is one unit: its files are not compared by definition. */
function describeSubmoduleChange({ path, baseCommit, candidateCommit }: MovedSubmodule): SourceChange {
  const ranges = [{ startLine: 1, endLine: 1 }];
  const digest = computeHash(baseCommit, candidateCommit);
  return {
    file: path,
    name: '',
    baseRanges: ranges,
    candidateRanges: ranges,
    line: 1,
    digest,
    isReplayed: false,
    baseLiterals: [],
    candidateLiterals: [],
  };
}

/**
 * The definitions of the agent's source, on either arm, that the candidate changes. `changedFiles` come from
 * `selectChangedFiles`. The rest of the repository is read only if one of them has a changed definition.
 */
export async function findSourceChanges(
  base: SourceArm,
  candidate: SourceArm,
  changedFiles: string[],
): Promise<SourceChange[]> {
  const arms = [base, candidate];
  const filter = createFileFilter(base.project, candidate.project);
  const changedTexts = arms.map(({ files }) => readTexts(files, changedFiles));
  const parser = new ModuleParser();
  await parser.loadParsers(changedFiles);
  const pairs = changedFiles.flatMap((file) => {
    const [before, after] = changedTexts.map((texts) =>
      texts.has(file) ? parser.parseModule(file, texts.get(file) ?? '') : undefined,
    );
    return pairChangedDefinitions(before, after);
  });
  const submodules = listMovedSubmodules(base, candidate, changedFiles).filter((submodule) =>
    hasUnreplayedFile(submodule, base, filter),
  );
  if (pairs.length + submodules.length === 0) return [];
  const matcher = new SignatureMatcher(readSignature(arms));
  const getDefinition = ({ before, after }: DefinitionPair): Definition => (after ?? before) as Definition;

  const editedFiles = [...new Set(pairs.map((pair) => getDefinition(pair).file))];
  const graphs = await createGraphs(
    arms,
    changedTexts,
    changedFiles,
    new Set([...editedFiles, ...submodules.map(({ path }) => path)].map(getLanguage)),
    filter,
    parser,
  );
  const analyzed = arms.map((arm, index): AnalyzedArm => {
    const graph = graphs[index] as ReferenceGraph;
    const source = collectAgentSource(graph, {
      matcher,
      boundReferences: listBoundReferences(arm.project),
      boundTexts: arm.project.sources,
      // A new data file that holds the recorded prompt, such as a trace export, is a copy unless code refers to it.
      changedFiles: arm === base ? editedFiles : editedFiles.filter(getLanguage),
      includedFiles: [...graph.tree.files].filter(filter.isIncluded),
    });
    return { ...arm, graph, source };
  });
  const [analyzedBase, analyzedCandidate] = analyzed as [AnalyzedArm, AnalyzedArm];
  const changes: SourceChange[] = [];
  for (const pair of pairs) {
    const [oldDigest, newDigest] = getDigests(pair, analyzed) ?? [];
    if (oldDigest === newDigest || isMove(pair, pairs, analyzed)) continue;
    const { file, name } = getDefinition(pair);
    const unreplayed = await findUnreplayedEdit(pair, analyzedBase, analyzedCandidate);
    const text = (pair.after ? analyzedCandidate : analyzedBase).graph.getModule(file)?.text ?? '';
    changes.push({
      file,
      name,
      baseRanges: getLineRanges(analyzedBase.graph, pair.before),
      candidateRanges: getLineRanges(analyzedCandidate.graph, pair.after),
      line: getLineNumber(text, unreplayed?.offset ?? getFirstDifference(pair)),
      digest: computeHash(oldDigest ?? '', newDigest ?? ''),
      isReplayed: unreplayed === undefined,
      agentStrings: listAgentStrings(analyzedCandidate, pair.after),
      baseLiterals: listLiterals(analyzedBase.graph, pair.before, pair.after !== undefined),
      candidateLiterals: listLiterals(analyzedCandidate.graph, pair.after, pair.before !== undefined),
    });
  }
  const sourceTexts = [...new Set([...analyzedBase.source.definitions].map(({ file }) => file))].map(
    (file) => analyzedBase.graph.getModule(file)?.text ?? '',
  );
  const usedSubmodules = submodules.filter((each) => isUsedByAgent(each, matcher.getSearchTerms(), sourceTexts));
  return [...changes, ...usedSubmodules.map(describeSubmoduleChange)];
}
