import { isBrokenInvariant } from '../diff/defects/types.ts';
import { formatCode } from '../diff/differences.ts';
import { formatCount, formatInteger } from '../util/text.ts';
import { describeCause, formatFixAdvice } from './causes.ts';
import { listRegressions } from './finalize-report.ts';
import { buildOutline, describeUntestedDecisions, needsAcceptance, type ReportOutline } from './outline.ts';
import type { Change, Report, SampleCount, StyleShift } from './types.ts';

// The messages that all report formats share. They put names between backticks, and may contain untrusted text.

/** Returns how to accept `selector`, which is change ids or `all`: "comment `/replaygate accept 3f9a`". */
export type AcceptHint = (selector: string) => string;

export const formatCliAcceptHint: AcceptHint = (selector) =>
  `run \`replaygate accept ${selector === 'all' ? '--all' : selector}\` and commit the result`;

export const VERDICT_ICONS: Record<Report['verdict'], string> = {
  pass: '✅',
  unaffected: '✅',
  regression: '❌',
  undecided: '⚠️',
};

function lowerFirstLetter(title: string): string {
  return title.charAt(0).toLowerCase() + title.slice(1);
}

export function formatHeadline(report: Report): string {
  const { verdict, changes, counts, shard } = report;
  const [worst, ...others] = listRegressions(changes);
  if (verdict === 'regression' && worst) {
    const total = counts.affected > 0 ? ` in ${formatCount(counts.affected, 'decision')}` : '';
    const defectCount = [worst, ...others].filter(({ defect }) => defect).length;
    // The outline lists the defects right below the headline.
    if (defectCount > 0 && buildOutline(report)) {
      const otherCount = others.length + 1 - defectCount;
      return `${formatCount(defectCount, 'defect')}${otherCount > 0 ? ` and ${formatCount(otherCount, 'other regression')}` : ''}${total}`;
    }
    return `${formatCount(others.length + 1, 'regression')}${total}${others.length > 0 ? '. The worst' : ''}: ${lowerFirstLetter(worst.title)}${worst.traces > 1 ? `, in ${formatInteger(worst.traces)} traces` : ''}`;
  }
  if (shard) return `Shard ${shard.index}/${shard.of} ${shard.complete ? 'is screened' : 'did not finish'}`;
  if (verdict === 'undecided') {
    const blockingChange = report.problems.length === 0 && changes.find(({ blocking }) => blocking);
    if (!blockingChange) return 'Could not decide';
    return `Could not decide: ${lowerFirstLetter(blockingChange.title)}${blockingChange.status === 'unsettled' ? ' (neither confirmed nor cleared)' : ''}`;
  }
  if (verdict === 'unaffected') {
    if (hasSamples(report)) return 'No decision that gates is affected';
    if (report.partial) return 'No chosen decision is affected';
    // An accepted edit that no replay covers may well affect them.
    return report.accepted.length > 0 ? 'No recorded decision was replayed' : 'No recorded decision is affected';
  }
  return [
    `No regression in ${formatCount(counts.affected - counts.uncompared, report.partial ? 'chosen decision' : 'decision')}`,
    ...(counts.accepted > 0 ? [`${formatInteger(counts.accepted)} accepted as changed`] : []),
    ...(counts.uncompared > 0 ? [`${formatInteger(counts.uncompared)} more not compared`] : []),
  ].join(', ');
}

function hasSamples({ spent }: Report): boolean {
  return spent.agentCalls + spent.cached > 0;
}

const MAX_ADVISED_IDS = 3;

/** Returns the selector for `changes`, which are acceptable. `all` is advised only if it covers no defect. */
function formatSelector(changes: Change[], outline: ReportOutline | undefined, hasDefects: boolean): string {
  const items = outline
    ? [
        ...outline.groups.filter((group) => group.changes.some(needsAcceptance)),
        ...outline.ungrouped.filter(needsAcceptance),
      ]
    : changes;
  if (items.length <= MAX_ADVISED_IDS) return items.map(({ id }) => id).join(' ');
  return hasDefects ? [...new Set(changes.map(({ tier }) => tier))].join(' ') : 'all';
}

/** Returns the advice on the blocking changes of a regression or an undecided run. */
function formatBlockingAdvice(report: Report, formatAcceptHint: AcceptHint): string {
  const { verdict, changes } = report;
  const outline = buildOutline(report);
  const { defects = [], others = [] } = Object.groupBy(changes.filter(needsAcceptance), ({ defect }) =>
    defect ? 'defects' : 'others',
  );
  const selector = formatSelector(
    others,
    outline,
    changes.some(({ defect }) => defect),
  );
  const fixOnlyNotes = changes
    .filter(({ blocking, acceptable }) => blocking && !acceptable)
    .map(({ id }) => ` ${formatCode(id)} can't be accepted, only fixed.`)
    .join('');
  if (defects.length > 0) {
    const [first] = defects as [Change];
    const fixAdvice =
      verdict === 'regression' ? formatDefectFixAdvice(report, defects) : 'This is neither a pass nor a regression';
    const defectAdvice =
      defects.length === 1
        ? `If the defect is intended, ${formatAcceptHint(first.id)}.`
        : 'To keep a defect, accept it by its own id.';
    return `${fixAdvice}. ${defectAdvice}${selector && ` To accept the other changes, ${formatAcceptHint(selector)}.`}${fixOnlyNotes}`;
  }
  if (verdict === 'regression')
    return `${formatFixAdvice(listRegressions(changes))}${selector && `, or if this is intended, ${formatAcceptHint(selector)}`}.${fixOnlyNotes}`;
  return `This is neither a pass nor a regression.${fixOnlyNotes || ` To merge as it is, ${formatAcceptHint(selector)}.`}`;
}

/** The line that names a new model is no help in fixing that model's defects, so the advice omits it. */
function formatDefectFixAdvice({ impact, changes, groups = [] }: Report, defects: Change[]): string {
  const editedIds = new Set(groups.flatMap((group) => (group.kind === 'edit' ? group.changes : [])));
  return impact && !defects.some(({ id }) => editedIds.has(id))
    ? `Fix the ${defects.length > 1 ? 'defects' : 'defect'}`
    : formatFixAdvice(listRegressions(changes));
}

function formatUnaffectedAdvice(report: Report): string {
  if (hasSamples(report))
    return `Only failed runs were replayed, and they gate once ${report.base.name} meets their expectations.`;
  if (report.partial) return 'Nothing was replayed: the requests of the chosen decisions stay the same.';
  return `Nothing was replayed${report.accepted.length > 0 ? '. What this PR accepts is listed below' : ': the requests of these traces stay the same'}.`;
}

function formatPassAdvice({ changes, counts, accepted, fixes, partial, noControl, base }: Report): string {
  const sentences = [
    ...(partial ? ['This is not the verdict on the whole suite.'] : []),
    ...(counts.uncompared > 0
      ? [
          `The free text of ${formatCount(counts.uncompared, 'decision')} differs, and no judge compared it: read it in the HTML report.`,
        ]
      : []),
  ];
  if (sentences.length === 0) {
    const isSame = !noControl && changes.length + accepted.length + fixes.length === 0;
    const scope = counts.protected < counts.affected ? 'In the protected decisions, the' : 'The';
    sentences.push(`Nothing to do.${isSame ? ` ${scope} agent decides as it does on ${base.name}.` : ''}`);
  }
  if (changes.length > 0)
    sentences.push(`${formatCount(changes.length, 'change')} below ${changes.length === 1 ? 'does' : 'do'} not block.`);
  return sentences.join(' ');
}

/** Returns what the PR's author should do next. */
export function formatAdvice(report: Report, formatAcceptHint: AcceptHint): string {
  if (report.verdict === 'regression') return formatBlockingAdvice(report, formatAcceptHint);
  if (report.problems[0]) return report.problems[0];
  if (report.shard) return 'The verdict comes from `replaygate merge`, once every shard is done.';
  if (report.verdict === 'undecided') return formatBlockingAdvice(report, formatAcceptHint);
  return report.verdict === 'unaffected' ? formatUnaffectedAdvice(report) : formatPassAdvice(report);
}

/** Returns how to accept `changes`, which `selector` names, and what would then be untested. */
export function formatGroupAdvice(selector: string, changes: Change[], formatAcceptHint: AcceptHint): string {
  return [`To accept these changes, ${formatAcceptHint(selector)}.`, ...describeUntestedDecisions(changes)].join(' ');
}

/** Returns the problems that `formatAdvice` does not include. */
export function listOtherProblems(report: Report): string[] {
  return report.problems.slice(report.verdict === 'regression' ? 0 : 1);
}

export function formatRatio(count: SampleCount | undefined): string {
  return count ? `${formatInteger(count.changed)}/${formatInteger(count.draws)}` : '–';
}

type ArmCounts = Partial<Record<'base' | 'candidate', SampleCount>>;

/** Returns whether `novel` separates the arms better than `changed`, as it does where base varies too. */
export function isSeparatedByNovelCount({ base, candidate }: ArmCounts): boolean {
  if (base?.novel === undefined || candidate?.novel === undefined || base.draws === 0) return false;
  return candidate.novel - base.novel > candidate.changed - base.changed;
}

export function formatNovelRatio({ novel = 0, draws }: SampleCount): string {
  return formatRatio({ changed: novel, draws });
}

/** Returns how often each arm shows the change: by its new decision if that separates the arms better. */
export function formatChangeRates(counts: ArmCounts): string[] {
  const isNovel = isSeparatedByNovelCount(counts);
  return [counts.base, counts.candidate].map((count) =>
    count && isNovel ? formatNovelRatio(count) : formatRatio(count),
  );
}

/** Returns both arms' sample counts, with labels. */
export function describeCounts(counts: ArmCounts & Pick<Change, 'defect'>, baseName: string): string | undefined {
  const { base, candidate, defect } = counts;
  if (!candidate) return undefined;
  const differs = `samples ${defect ? 'with this defect' : 'that differ'}: ${baseName} ${formatRatio(base)}, this PR ${formatRatio(candidate)}`;
  if (!base || !isSeparatedByNovelCount(counts)) return differs;
  return `${differs}; that make the new decision: ${baseName} ${formatNovelRatio(base)}, this PR ${formatNovelRatio(candidate)}`;
}

export function formatChangeStatus({ status, blocking }: Change): string {
  if (status === 'confirmed') return blocking ? 'confirmed' : 'confirmed, not blocking';
  return { unsettled: 'could not be settled', untested: 'untested', suspected: 'suspected, not blocking' }[status];
}

export const UNANSWERED_CALL_NOTE = 'The trace has no response for this call at this step, so the replay stops there.';
export const RULE_SUGGESTION =
  'To always allow this difference, add this rule to the config. It takes effect once merged:';

/** Returns the sentences shown below a change's title and examples. */
export function listChangeRemarks({
  defect,
  detail,
  cause,
  causedBy,
  inputCause,
  needsStandIn,
  decisions,
  id,
}: Change): string[] {
  return [
    defect?.detail,
    isBrokenInvariant({ defect }) &&
      `This breaks an invariant in the config, so it is accepted only by its id, ${formatCode(id)}.`,
    detail,
    ...describeCause({ cause, causedBy, inputCause }),
    decisions.some(({ unanswered }) => unanswered) && UNANSWERED_CALL_NOTE,
    needsStandIn &&
      `Once accepted, the ${formatCount(needsStandIn.decisions, 'decision')} after this new step would no longer be tested. To keep them, ` +
        `give it a response: \`replaygate accept ${id} ${needsStandIn.tools.map((tool) => `--stand-in ${tool.replace(/[^\w.-]/g, '?')}=FILE`).join(' ')}\`.`,
  ].filter((item) => typeof item === 'string');
}

function formatPercentChange(name: string, factor = 1): string[] {
  const percent = Math.round((factor - 1) * 100);
  return percent === 0 ? [] : [`${name} ${percent > 0 ? '+' : '−'}${Math.abs(percent)}%`];
}

export function formatStyleShift({ reworded, replies, lengthRatio }: StyleShift): string {
  const percent = Math.round(Math.abs(lengthRatio - 1) * 100);
  const length = percent < 5 ? 'about as long' : `${percent}% ${lengthRatio < 1 ? 'shorter' : 'longer'}`;
  return `${formatInteger(reworded)} of ${formatCount(replies, 'reply', 'replies')} reworded with the same meaning, and ${length}`;
}

/** Returns whether `note` is one of those that `describeShifts` writes. */
export function isShiftNote(note: string): boolean {
  return /^(Possible shift, |Not listed: .* smaller shift)/.test(note);
}

/** Returns facts about the run that do not affect the verdict. */
export function listNotes(report: Report): string[] {
  const { base, noControl, fixes, accepted, ignoredEdits, notes, maskedValues = [] } = report;
  return [
    ...(noControl
      ? [
          `No control: the provider no longer serves ${base.name}'s model or parameters, so this PR was compared with the recordings alone, and some changes may be noise.`,
        ]
      : []),
    ...fixes.map(
      ({ id, title, ...counts }) =>
        `Fixes the failed run ${formatCode(id)}. ${title} (missed: ${base.name} ${formatRatio(counts.base)}, this PR ${formatRatio(counts.candidate)}).`,
    ),
    ...accepted.map(({ id, title }) => `Accepted in this PR (${formatCode(id)}): ${title}`),
    ...ignoredEdits.map((edit) => `${edit}. This counts only after the merge.`),
    ...(maskedValues.length > 0
      ? [`Ignored, because they differ between two runs of ${base.name}: ${maskedValues.map(formatCode).join(', ')}.`]
      : []),
    ...notes,
  ];
}

export function formatUsd(usd: number | null): string {
  if (usd === null) return 'cost unknown';
  return usd > 0 && usd < 0.005 ? 'under $0.01' : `$${usd.toFixed(2)}`;
}

const formatIfNonZero = (count: number, label: string): string[] =>
  count > 0 ? [`${formatInteger(count)} ${label}`] : [];

/** Returns a run's calls, billed tokens and cost. */
export function formatSpending({ agentCalls, judgeCalls, cached, usage, usd }: Report['spent']): string[] {
  const tokenCount = usage.input + usage.output;
  const cacheNote = usage.cacheRead > 0 ? ` (${formatInteger(usage.cacheRead)} at the prompt cache's price)` : '';
  return [
    formatCount(agentCalls, 'agent call'),
    ...(judgeCalls > 0 ? [formatCount(judgeCalls, 'judge call')] : []),
    ...formatIfNonZero(cached, 'from the cache'),
    ...formatIfNonZero(tokenCount, `tokens billed${cacheNote}`),
    formatUsd(usd),
  ];
}

const GLOSSARY =
  'A trace is a recorded run of the agent, and a decision is one of its tool calls or replies. Protected means that a change there would be detected.';

/** Returns the footer's lines: the decision counts, the cost, and the terms that they use. */
export function formatTotals({ counts, spent, seconds, base, footprint, impact, shard }: Report): string[] {
  if (counts.affected + spent.agentCalls + spent.cached === 0) return [];
  const shifts = [
    ...formatPercentChange('input tokens', footprint?.inputTokens),
    ...formatPercentChange('output tokens', footprint?.outputTokens),
    // A model swap's table has its own measurement.
    ...(impact ? [] : formatPercentChange('latency', footprint?.latency)),
  ].join(', ');
  const affected = formatCount(counts.affected, 'affected decision');
  const share = shard
    ? `${formatInteger(shard.screened)} of ${affected} screened in this shard`
    : `${formatInteger(counts.protected)} of ${affected} protected (${Math.floor((100 * counts.protected) / counts.affected)}%)`;
  return [
    [
      ...(counts.affected > 0 ? [share] : []),
      ...formatIfNonZero(counts.unchanged, 'unchanged'),
      ...formatIfNonZero(counts.changed, 'changed'),
      ...formatIfNonZero(counts.uncompared, 'not compared'),
      ...formatIfNonZero(counts.varying, `${counts.varying === 1 ? 'varies' : 'vary'} on ${base.name} too`),
      ...formatIfNonZero(counts.left, `that ${base.name} no longer makes as recorded`),
      ...formatIfNonZero(counts.unsampled, 'not sampled'),
    ],
    [
      ...formatSpending(spent),
      `${seconds < 10 ? seconds.toFixed(1) : formatInteger(seconds)} s`,
      ...(shifts ? [`the agent's ${shifts} compared with ${base.name}`] : []),
    ],
    counts.affected > 0 ? [GLOSSARY] : [],
  ].flatMap((parts) => parts.join(' · ') || []);
}
