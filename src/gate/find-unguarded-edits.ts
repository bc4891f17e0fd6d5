import { formatCode } from '../diff/differences.ts';
import { AgentRules } from '../prompt-coverage/agent-rules.ts';
import { locateRules } from '../prompt-coverage/locate-rules.ts';
import {
  COVERAGE_FILE,
  computeCoverageBasis,
  findBasisChange,
  hasSameRules,
  readStoredCoverage,
  type StoredCoverage,
} from '../prompt-coverage/stored-coverage.ts';
import { type AgentPair, type GatedSuite, groupCallsByAgent, listGatingCalls } from '../replay/build-cases.ts';
import { hasSameModel } from '../replay/plan-runner.ts';
import type { Report } from '../report/types.ts';
import type { RecordedCall } from '../trace/types.ts';
import { catchUserError, ignoreUserError, UserError } from '../util/errors.ts';
import { formatCount } from '../util/text.ts';
import type { StageResults } from './build-report.ts';
import type { GateOptions } from './options.ts';

/** A rule of base that the PR changes or removes. */
interface EditedRule {
  /** The rule's key without its suffix. Which of two equal rules a PR edits is unknown, so they count as one. */
  contentKey: string;
  edit: NonNullable<Report['unguardedEdits']>[number];
  isUnguarded: boolean;
  /** What has changed on base since the result was stored, if that makes it stale. */
  basisChange?: string;
  hasOtherRulesChanged: boolean;
}

const MAX_LISTED_EDIT_COUNT = 5;
const COMMAND = '`replaygate suite coverage --prompt`';

const getContentKey = (key: string): string => key.replace(/-\d+$/, '');

function listEditedRules(
  { base, candidate }: AgentPair,
  recordedCalls: RecordedCall[],
  stored: StoredCoverage,
  suite: GatedSuite,
  { configs, affected, app }: StageResults,
): EditedRule[] {
  const storedAgent = new Map(Object.entries(stored.agents)).get(base.name);
  // The results say nothing about another model.
  if (!storedAgent || affected?.cases.some((each) => each.arms.base === base && !hasSameModel(each))) return [];
  const affectedCalls = (affected?.cases ?? []).flatMap((each) =>
    each.arms.base === base ? each.recordedCalls[0] : [],
  );
  const [before, after] = [new AgentRules(base, affectedCalls), new AgentRules(candidate, affectedCalls)];
  const rules = new AgentRules(base, recordedCalls).listRules(new Set(Object.keys(storedAgent.rules)));
  const sources = new Map(configs.base.sources);
  for (const { file, before: text, isLockfile } of app?.fileEdits ?? [])
    if (text && !isLockfile) sources.set(file, text);
  const locations = locateRules(rules, sources, base);
  const basisChange = findBasisChange(storedAgent, computeCoverageBasis(base, recordedCalls, suite, configs.base));
  const keys = rules.map(({ key }) => key);
  const hasOtherRulesChanged = !hasSameRules(storedAgent.rules, keys);
  const keysByContent = Map.groupBy(keys, getContentKey);
  return rules.flatMap(({ key, text, tool }, index) => {
    const location = locations[index];
    if (!location || !before.hasKey(key) || after.hasKey(key)) return [];
    const contentKey = getContentKey(key);
    const isUnguarded = (keysByContent.get(contentKey) ?? []).every(
      (each) => storedAgent.rules[each]?.status === 'unguarded',
    );
    const edit = { agent: base.name, ...location, text, tool };
    return { contentKey, edit, isUnguarded, basisChange, hasOtherRulesChanged };
  });
}

function describeUnguardedEdits(rules: EditedRule[], baseName: string): string {
  const listed = rules.slice(0, MAX_LISTED_EDIT_COUNT).map(({ edit: { file, line, text, tool } }) => {
    const location = formatCode(`${file.length > 56 ? `…${file.slice(-55)}` : file}:${line}`);
    return `${location} (${tool ? `the description of ${formatCode(tool)}` : formatCode(text)})`;
  });
  if (rules.length > listed.length) listed.push(`and ${rules.length - listed.length} more`);
  const pronoun = rules.length === 1 ? 'it' : 'any one of them';
  const caveat = rules.some(({ hasOtherRulesChanged }) => hasOtherRulesChanged)
    ? ` Other rules have changed since ${COMMAND} measured this.`
    : '';
  return `This PR edits ${formatCount(rules.length, 'unguarded rule')} of ${baseName}: ${listed.join(', ')}. No decision recorded there depends on ${pronoun}, so the suite may not notice a wrong edit. Add a trace that does.${caveat}`;
}

/** Returns the PR's edits to rules that base's stored coverage lists as unguarded. They do not affect the verdict. */
export function findUnguardedEdits(
  { base: files, baseName }: Pick<GateOptions, 'base' | 'baseName'>,
  suite: GatedSuite,
  results: StageResults,
): StageResults['coverage'] {
  const { base, changedAgents } = results.configs;
  const stored = catchUserError(() => readStoredCoverage(files, base.suiteDir));
  if (stored instanceof UserError)
    return { notes: [`${formatCode(COVERAGE_FILE)} on ${baseName} can't be read. Run ${COMMAND} to replace it.`] };
  if (!stored) return { notes: [] };
  const baseTraces = suite.traces.filter(({ id }) => !suite.newTraces?.has(id));
  const callsByAgent = groupCallsByAgent(listGatingCalls(suite, baseTraces), base);
  const editedRules = changedAgents.flatMap(
    (arms) =>
      ignoreUserError(() => listEditedRules(arms, callsByAgent.get(arms.base.name) ?? [], stored, suite, results)) ??
      [],
  );
  // Agents may share a rule, and one agent's decision is enough to guard it.
  const unguardedRules = [...Map.groupBy(editedRules, ({ contentKey, edit }) => contentKey + edit.file).values()]
    .filter((group) => group.every(({ isUnguarded }) => isUnguarded))
    .flatMap((group) => group.find(({ basisChange }) => basisChange) ?? group.slice(0, 1));
  const currentRules = unguardedRules.filter(({ basisChange }) => !basisChange);
  const staleReason = unguardedRules.find(({ basisChange }) => basisChange)?.basisChange;
  const notes = currentRules.length > 0 ? [describeUnguardedEdits(currentRules, baseName)] : [];
  if (staleReason)
    notes.push(
      `The prompt coverage on ${baseName} is out of date, because the ${staleReason} has changed. Run ${COMMAND} again.`,
    );
  return { notes, ...(currentRules.length > 0 && { unguardedEdits: currentRules.map(({ edit }) => edit) }) };
}
