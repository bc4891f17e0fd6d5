import { copyFileSync, existsSync, mkdirSync, readdirSync, realpathSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { isCacheFileName } from '../model/sample-cache.ts';
import type { ReplayCase } from '../replay/build-cases.ts';
import type { CaseSamples } from '../replay/replay-result.ts';
import type { ReplaySession } from '../replay/replay-session.ts';
import { screenCases } from '../replay/run-plan.ts';
import type { DecisionDetail } from '../report/types.ts';
import { getDecisionId } from '../trace/types.ts';
import { UserError } from '../util/errors.ts';
import { computeHash } from '../util/text.ts';
import type { ReplaySummary } from './build-report.ts';
import { describeSamples } from './measure-replay.ts';

const MARKER_FILE_NAME = /^shard-[0-9a-f]{12}-\d+-of-\d+$/;

/** Returns the prefix of the shards' marker files. It hashes all requests, on which shards and merge must agree. */
function buildMarkerPrefix(cases: ReplayCase[]): string {
  // An app's request may have a new timestamp or id in every run, so its decision stands for it.
  const getKey = ({ arms, keys, recordedCalls }: ReplayCase): string =>
    arms.candidate.getCapturedRequest ? getDecisionId(recordedCalls[0]) : keys.base + keys.candidate;
  return `shard-${computeHash(cases.map(getKey).join()).slice(0, 12)}-`;
}

/** Returns the outcome of each decision, by id. `samplesByCase` has the shard's cases: undefined if sampling failed. */
function describeShard(
  cases: ReplayCase[],
  samplesByCase: Map<ReplayCase, CaseSamples | undefined>,
): Map<string, DecisionDetail> {
  const details = new Map<string, DecisionDetail>();
  for (const replayCase of cases) {
    const samples = samplesByCase.get(replayCase);
    const detail: DecisionDetail = samples
      ? { outcome: 'screened', ...describeSamples(samples) }
      : { outcome: samplesByCase.has(replayCase) ? 'unsampled' : 'deferred' };
    for (const recordedCall of replayCase.recordedCalls) details.set(getDecisionId(recordedCall), detail);
  }
  return details;
}

/** Screens the shard's slice of `cases` into the cache, and writes its marker file if every case was sampled. */
export async function screenShard(
  cases: ReplayCase[],
  session: ReplaySession,
  shard: { index: number; of: number },
  cacheDirectory: string,
): Promise<ReplaySummary> {
  const getBoundary = (shardIndex: number): number => Math.floor((shardIndex * cases.length) / shard.of);
  const shardCases = cases.slice(getBoundary(shard.index - 1), getBoundary(shard.index));
  const samples = await screenCases(shardCases, cases.length, session);
  const isComplete = !samples.includes(undefined);
  if (isComplete) {
    mkdirSync(cacheDirectory, { recursive: true });
    writeFileSync(join(cacheDirectory, `${buildMarkerPrefix(cases)}${shard.index}-of-${shard.of}`), '');
  }
  const details = describeShard(cases, new Map(shardCases.map((replayCase, index) => [replayCase, samples[index]])));
  const { screened = [], unsampled = [] } = Object.groupBy(details.values(), ({ outcome }) => outcome);
  return {
    changes: [],
    findings: [],
    counts: { affected: details.size, unsampled: unsampled.length },
    problems: isComplete ? [] : [...session.problems.values()],
    notes: [],
    reportFields: { shard: { ...shard, complete: isComplete, screened: screened.length } },
    buildDecisionDetails: () => details,
  };
}

/**
 * Throws unless `cacheDirectory` has the marker file of every shard. Markers need no authentication: the verdict uses
 * only authenticated samples, and draws any that are missing.
 */
export function requireShards(cases: ReplayCase[], cacheDirectory: string): void {
  mkdirSync(cacheDirectory, { recursive: true });
  const prefix = buildMarkerPrefix(cases);
  const markers = new Set(readdirSync(cacheDirectory).filter((name) => name.startsWith(prefix)));
  // The cache may have markers from runs with different shard counts. One complete set is enough.
  const shardCounts = new Set(Array.from(markers, (name) => Number(/\d{1,4}$/.exec(name))));
  const missingShardLists = Array.from(shardCounts, (shardCount) =>
    Array.from({ length: shardCount }, (_, index) => `${index + 1}/${shardCount}`).filter(
      (shard) => !markers.has(prefix + shard.replace('/', '-of-')),
    ),
  );
  if (missingShardLists.some((missingShards) => missingShards.length === 0)) return;
  const problem = missingShardLists[0]
    ? `shard ${missingShardLists[0].join(', ')} is missing or did not finish`
    : 'no shard of this base and candidate was given';
  throw new UserError('merge', problem, 'Run every shard on this commit, and pass all of their cache directories.');
}

/** Copies the cache and marker files in `shardDirectories`, at any depth, into `cacheDirectory`. */
export function gatherShards(shardDirectories: string[], cacheDirectory: string): void {
  mkdirSync(cacheDirectory, { recursive: true });
  for (const directory of shardDirectories.filter(existsSync)) {
    for (const path of readdirSync(directory, { recursive: true, encoding: 'utf8' })) {
      const fileName = basename(path);
      if (!isCacheFileName(fileName) && !MARKER_FILE_NAME.test(fileName)) continue;
      const [source, destination] = [join(directory, path), join(cacheDirectory, fileName)];
      const isSameFile = existsSync(destination) && realpathSync(destination) === realpathSync(source);
      if (!isSameFile) copyFileSync(source, destination);
    }
  }
}
