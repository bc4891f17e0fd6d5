import { posix } from 'node:path';
import type { Settings } from '../config/settings.ts';
import { formatCode, formatCodeList } from '../diff/differences.ts';
import { openWorkingTree } from '../git/file-source.ts';
import { listGitPaths } from '../git/run-git.ts';
import type { GatedSuite } from '../replay/build-cases.ts';
import {
  openSuiteLayer,
  parseSuitePath,
  readSuite,
  type Suite,
  type SuiteFileKind,
  type SuiteLayer,
} from '../trace/suite-reader.ts';
import { stringifyCanonicalJson } from '../util/json.ts';
import { computeHash, formatCount } from '../util/text.ts';
import type { ConfigPair } from './load-configs.ts';
import type { GateOptions } from './options.ts';
import { findPendingAcceptances } from './unversioned.ts';

export interface PullRequestSuite extends GatedSuite {
  /** The ids of base's traces that the PR deletes. They still gate. */
  deletedTraces?: Set<string>;
}

/** Base's suite, with the additions that a PR may make to it. */
export interface GatedSuiteHandle {
  traceCount: number;
  /** The ids of base's acceptances. */
  mergedIds: Set<string>;
  /** The acceptances that the PR adds. */
  accepted: { id: string; title: string }[];
  /** Descriptions of the PR's edits to the suite and settings, which take effect only after the merge. */
  ignoredEdits: string[];
  /** Reads the traces, which an unaffected PR does not need. */
  readSuite(): PullRequestSuite;
}

type Revisions = Pick<GateOptions, 'base' | 'candidate'>;

/** The settings that are read from base only. */
const GATING_SETTINGS: (keyof Settings)[] = [
  'rules',
  'judge',
  'block-on',
  'min-protected',
  'budget',
  'prices',
  'watch',
  'app',
];
const FILE_KIND_LABELS: Record<SuiteFileKind, string> = {
  trace: 'trace',
  shared: 'shared prompt or tool file',
  accepted: 'acceptance',
  references: 'reference file',
  labels: 'label file',
};

function listFileNames(paths: string[], kind: SuiteFileKind): string[] {
  return paths.flatMap((path) => {
    const file = parseSuitePath(path);
    return file?.kind === kind ? file.name : [];
  });
}

/** Returns one sentence for each kind of file in `paths`, such as "Deletes 2 traces: …". */
function describeFileEdits(verb: string, paths: string[]): string[] {
  return Object.entries(FILE_KIND_LABELS).flatMap(([kind, noun]) => {
    const names = listFileNames(paths, kind as SuiteFileKind);
    return names.length > 0 ? `${verb} ${formatCount(names.length, noun)}: ${formatCodeList(names)}` : [];
  });
}

/** Returns the paths that both layers have, with different content. */
function findEditedPaths(
  { base, candidate }: Revisions,
  before: SuiteLayer,
  after: SuiteLayer,
  changedFiles: string[],
): string[] {
  const [from, to] = [base.locate(before.directory), candidate.locate(after.directory)];
  if (from.root === to.root && from.path === to.path) {
    const isUnchanged = from.path !== '.' && !changedFiles.some((file) => file.startsWith(from.path));
    if (isUnchanged && from.root === base.root) return [];
    const commits = [from.commit, to.commit].flatMap((commit) => commit ?? []);
    const args = ['diff', '-z', '--name-only', '--no-renames', '--diff-filter=MT', ...commits, '--', from.path];
    return listGitPaths(from.root, args).map((path) => posix.relative(from.path, path));
  }
  const afterPaths = new Set(after.paths);
  const paths = before.paths.filter((path) => afterPaths.has(path));
  const hashFiles = ({ files, directory }: SuiteLayer): string[] =>
    Array.from(files.readAll(paths.map((path) => posix.join(directory, path))), ({ text }) =>
      computeHash(text.replaceAll('\r\n', '\n')),
    );
  const [beforeHashes, afterHashes] = [hashFiles(before), hashFiles(after)];
  return paths.filter((_, index) => beforeHashes[index] !== afterHashes[index]);
}

/** Returns the suite's files that are in the checkout but in no commit, such as those synced from a bucket. */
function findUnversionedLayer({ base, candidate }: Revisions, before: SuiteLayer, after: SuiteLayer): SuiteLayer {
  const layer = { files: openWorkingTree(base.root), directory: before.directory, paths: [] };
  if (!candidate.commit && excludeLayerPaths(after.paths, before).length === 0) return layer;
  const { root, path } = layer.files.locate(before.directory);
  // Where the working tree is the candidate, an untracked file that git does not ignore is the PR's.
  const flags = candidate.commit ? [] : ['--ignored', '--exclude-standard'];
  const paths = listGitPaths(root, ['ls-files', '-z', '--others', ...flags, '--', path])
    .map((file) => posix.relative(path, file))
    .filter(parseSuitePath);
  return { ...layer, paths: excludeLayerPaths(paths, before, ...(candidate.commit ? [after] : [])) };
}

function excludeLayerPaths(paths: string[], ...layers: SuiteLayer[]): string[] {
  const excluded = new Set(layers.flatMap((layer) => layer.paths));
  return paths.filter((path) => !excluded.has(path));
}

/** Returns base's suite with the PR's new traces. The PR cannot change what base's traces expect. */
function mergeSuites(base: Suite, candidateSuite: Suite): PullRequestSuite {
  const baseIds = new Set(base.traces.map(({ id }) => id));
  const added = candidateSuite.traces.filter(({ id }) => !baseIds.has(id));
  const [references, labels] = [new Map(base.references), new Map(base.labels)];
  for (const [id, reference] of candidateSuite.references) if (!baseIds.has(id)) references.set(id, reference);
  for (const [id, label] of candidateSuite.labels) {
    const before = labels.get(id);
    if (!baseIds.has(id)) labels.set(id, label);
    // A failed run gates nothing but its expectations, so a new one only adds to what is tested.
    else if (before?.failure) labels.set(id, { ...before, expect: { ...label.expect, ...before.expect } });
  }
  return {
    traces: [...base.traces, ...added],
    acceptances: base.acceptances,
    references,
    labels,
    newTraces: new Set(added.map(({ id }) => id)),
    deletedTraces: baseIds.difference(new Set(candidateSuite.traces.map(({ id }) => id))),
  };
}

/** Lists and validates the suite's files on both revisions. Base's traces are read only on demand. */
export async function openGatedSuite(
  options: Revisions,
  configs: ConfigPair,
  changedFiles: string[],
): Promise<GatedSuiteHandle> {
  const { base, candidate = base } = configs;
  const before = openSuiteLayer(options.base, base.suiteDir);
  const candidateLayer = openSuiteLayer(options.candidate, candidate.suiteDir);
  const unversioned = findUnversionedLayer(options, before, candidateLayer);
  const after = { ...candidateLayer, paths: excludeLayerPaths(candidateLayer.paths, unversioned) };
  let baseSuite: Suite | undefined;
  const readBaseSuite = (): Suite => {
    baseSuite ??= readSuite(before, unversioned);
    return baseSuite;
  };

  const [added, deleted] = [excludeLayerPaths(after.paths, before), excludeLayerPaths(before.paths, after)];
  const edited = findEditedPaths(options, before, after, changedFiles).filter(parseSuitePath);
  // Read even if nothing is affected: a damaged file that got merged would stop every later PR.
  const candidateSuite = added.length + deleted.length + edited.length > 0 ? readSuite(after, unversioned) : undefined;
  const addedIds = new Set(listFileNames(added, 'accepted'));
  const pending = await findPendingAcceptances(options.base, configs, unversioned, readBaseSuite);
  const newAcceptances = [...(candidateSuite?.acceptances ?? []).filter(({ id }) => addedIds.has(id)), ...pending];
  const isMerged = (id: string): boolean => !pending.some((each) => each.id === id);
  const baseTraceIds = new Set(listFileNames(before.paths, 'trace'));
  const annotations = added.filter(
    (path) => parseSuitePath(path)?.kind !== 'accepted' && baseTraceIds.has(parseSuitePath(path)?.name ?? ''),
  );
  const changedSettings = GATING_SETTINGS.filter(
    (key) => stringifyCanonicalJson(base.settings[key]) !== stringifyCanonicalJson(candidate.settings[key]),
  );
  return {
    traceCount: listFileNames([...before.paths, ...added, ...unversioned.paths], 'trace').length,
    mergedIds: new Set(listFileNames([...before.paths, ...unversioned.paths], 'accepted').filter(isMerged)),
    accepted: newAcceptances.map(({ id, title }) => ({ id, title })),
    ignoredEdits: [
      ...describeFileEdits('Deletes', deleted),
      ...describeFileEdits('Edits', edited),
      ...describeFileEdits('Adds', annotations),
      ...changedSettings.map((key) => `Changes ${formatCode(key)} in the config`),
    ],
    readSuite() {
      const suite = candidateSuite ? mergeSuites(readBaseSuite(), candidateSuite) : readBaseSuite();
      return { ...suite, acceptances: suite.acceptances.filter(({ id }) => isMerged(id)), newAcceptances };
    },
  };
}
