import type { FileSource } from '../git/file-source.ts';
import { runGit } from '../git/run-git.ts';
import type { Acceptance } from '../trace/annotations.ts';
import { parseSuitePath, readSuite, type Suite, type SuiteLayer } from '../trace/suite-reader.ts';
import type { ConfigPair } from './load-configs.ts';

/** Returns the unversioned acceptances that count as the PR's. Git does not say whether their edit was merged. */
export async function findPendingAcceptances(
  baseFiles: FileSource,
  { base, changedAgents }: Pick<ConfigPair, 'base' | 'changedAgents'>,
  unversioned: SuiteLayer,
  readBaseSuite: () => Suite,
): Promise<Acceptance[]> {
  const paths = unversioned.paths.filter((path) => parseSuitePath(path)?.kind === 'accepted');
  if (paths.length === 0) return [];
  const baseSeconds = Number(runGit(baseFiles.root, ['log', '-1', '--format=%ct', baseFiles.commit ?? 'HEAD']));
  const { acceptances } = readSuite({ ...unversioned, paths });
  const hasDecisions = ({ held }: Acceptance): boolean => Object.keys(held).length > 0;
  const getSeconds = ({ at }: Acceptance): number => Math.floor(Date.parse(at) / 1000);
  // The id of a finding without decisions is specific to one base and candidate.
  const findings = acceptances.filter((each) => !hasDecisions(each) && getSeconds(each) >= baseSeconds);
  const recent = acceptances.filter((each) => hasDecisions(each) && getSeconds(each) > baseSeconds);
  if (changedAgents.length === 0 || recent.length === 0) return findings;
  // Imported lazily: an unaffected PR builds no request.
  const { findMergedAcceptances } = await import('./merged-acceptances.ts');
  // A fast-forward merge leaves base's commit older than the acceptance.
  const merged = findMergedAcceptances(recent, readBaseSuite().traces, base);
  return [...findings, ...recent.filter((each) => !merged.includes(each))];
}
