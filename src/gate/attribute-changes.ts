import { ConfigVariants } from '../cause/config-variants.ts';
import { type EditVariants, findCauses } from '../cause/find-causes.ts';
import { InputVariants } from '../cause/input-variants.ts';
import type { FileSource } from '../git/file-source.ts';
import type { CaseResult, ReplayFinding, ReplayResult } from '../replay/replay-result.ts';
import type { ReplaySession } from '../replay/replay-session.ts';
import { sortChanges } from '../report/finalize-report.ts';
import type { CauseAttribution, Change } from '../report/types.ts';
import { getDecisionId } from '../trace/types.ts';
import type { SweepFinding } from '../verdict/types.ts';
import type { AppReplay } from './app-replay/replay-app.ts';
import type { ConfigPair } from './load-configs.ts';

/** Returns the edit that caused each confirmed change. `changes` is the result of `buildChanges` for `replay`. */
export async function attributeChanges(
  changes: Change[],
  replay: ReplayResult,
  { base, candidate }: Pick<ConfigPair, 'base' | 'candidate'>,
  candidateFiles: FileSource,
  session: ReplaySession,
  app?: Pick<AppReplay, 'pairs' | 'fileEdits'>,
): Promise<Map<Change, CauseAttribution>> {
  const confirmedChanges = sortChanges(changes).filter(({ status }) => status === 'confirmed');
  if (confirmedChanges.length === 0 || !candidate) return new Map();
  // `changes` has one entry for each finding, then one for the sweep.
  const findings = new Map(changes.map((change, index) => [change, replay.findings[index] ?? replay.sweep]));
  const configVariants = new ConfigVariants(base, candidate, candidateFiles);
  const inputVariants =
    app &&
    new InputVariants(
      app.pairs,
      app.fileEdits.flatMap(({ lineEdits }) => lineEdits),
    );
  const isCaptured = ({ replayCase }: CaseResult): boolean =>
    !!app?.pairs.has(getDecisionId(replayCase.recordedCalls[0]));
  const getVariants = (finding: ReplayFinding | SweepFinding): EditVariants =>
    inputVariants && ('members' in finding ? finding.members : replay.cases).some(isCaptured)
      ? inputVariants
      : configVariants;
  const confirmedFindings = confirmedChanges.flatMap((change) => findings.get(change) ?? []);
  const causes = await findCauses(confirmedFindings, replay, getVariants, session);
  return new Map(causes.map((cause, index) => [confirmedChanges[index] as Change, cause]));
}
