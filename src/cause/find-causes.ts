import pLimit from 'p-limit';
import type { ReplayFinding, ReplayResult } from '../replay/replay-result.ts';
import type { ReplaySession } from '../replay/replay-session.ts';
import type { CauseAttribution, SourceLocation } from '../report/types.ts';
import type { SweepFinding } from '../verdict/types.ts';
import { ChangeDetector, type ConfigVariant, type DetectionResult } from './change-detector.ts';
import { hasModelChange, replaceModel } from './config-variants.ts';
import type { Hunk } from './hunks.ts';

/** This many changes get a full search, one after another, so that each can try the causes found before it. */
const FULL_SEARCH_COUNT = 5;
/** The samples for each further change. Verifying a known cause takes about 6, and ruling one out about 3. */
const SHORT_SEARCH_SAMPLE_COUNT = 18;
const MAX_ATTRIBUTED_CHANGE_COUNT = 200;
/** The maximum number of hunk groups that are reported as one joint cause. */
const MAX_JOINT_GROUP_COUNT = 3;
const MAX_ADJACENT_LINE_DISTANCE = 3;

/** An edit as hunks, and the agents that result from applying a subset of them to base. */
export interface EditVariants {
  hunks: Hunk[];
  /** A variant without agents may not have been tried. */
  isExhausted: boolean;
  buildVariant(hunks: Hunk[]): Promise<ConfigVariant>;
}

/** Consecutive hunks that cannot be applied separately. Most groups have one hunk. */
type HunkGroup = Hunk[];

/** Returns the hunk that changes the most words. On a tie, a line that the PR has wins over a deleted one. */
function findLargestHunk(group: HunkGroup): Hunk {
  return group.reduce((largest, hunk) =>
    hunk.wordCount > largest.wordCount || (hunk.wordCount === largest.wordCount && largest.deleted) ? hunk : largest,
  );
}

/** Yields the integers strictly between `low` and `high`, from the middle outward. */
function* iterateFromMiddle(low: number, high: number): Generator<number> {
  const middle = (low + high) >> 1;
  for (let step = 0; step < high - low - 1; step++) yield middle + (step % 2 ? (step + 1) / 2 : -step / 2);
}

function isDistant(previous: SourceLocation, next: SourceLocation): boolean {
  return previous.file !== next.file || Math.abs(next.line - previous.line) > MAX_ADJACENT_LINE_DISTANCE;
}

/** Searches the hunks of an edit for the cause of one change. */
class CauseSearch {
  /** The evidence for the result is inconclusive. */
  isWeak = false;
  private readonly detector: ChangeDetector;
  private readonly variants: EditVariants;

  constructor(detector: ChangeDetector, variants: EditVariants) {
    this.detector = detector;
    this.variants = variants;
  }

  /**
   * Returns the hunk groups that together cause the change. `knownCauses`, the causes of other changes, are tried
   * first: one line often causes several changes, and verifying it is cheaper than a search.
   */
  async findCause(knownCauses: HunkGroup[][]): Promise<HunkGroup[] | undefined> {
    const { detector, variants } = this;
    // If the hunks do not cover the whole edit, as with a `command:`, the cause may be outside them.
    const isEditCovered =
      detector.matchesArm(await variants.buildVariant([]), 'base') &&
      detector.matchesArm(await variants.buildVariant(variants.hunks), 'candidate');
    if (!isEditCovered) return undefined;
    for (const groups of knownCauses) {
      const applied = groups.length === 1 ? await this.testHunks(groups.flat()) : undefined;
      const reverted =
        applied?.hasChange && applied.isConclusive && (await this.testHunks(this.listOtherHunks(groups)));
      if (reverted && !reverted.hasChange && reverted.isConclusive) return groups;
    }
    const groups = await this.findSufficientGroups();
    // The report advises fixing these lines, so reverting them should remove the change.
    if (await this.hasChange(this.listOtherHunks(groups))) this.isWeak = true;
    // If distant hunks load only together, any of them may be the cause.
    this.isWeak ||= groups.some((group) => group.some((hunk, index) => isDistant(group[index - 1] ?? hunk, hunk)));
    this.isWeak ||= variants.isExhausted && groups.some((group) => group.length > 1);
    return groups;
  }

  /** Returns hunk groups that reproduce the change when they alone are applied to base. */
  private async findSufficientGroups(): Promise<HunkGroup[]> {
    const groups: HunkGroup[] = [];
    let remainingHunks = this.variants.hunks;
    while (groups.length < MAX_JOINT_GROUP_COUNT) {
      const [low, high] = await this.bisectHunks(groups.flat(), remainingHunks);
      groups.push(remainingHunks.slice(low, high));
      remainingHunks = remainingHunks.slice(0, low);
      if (remainingHunks.length === 0 || (await this.hasChange(groups.flat())) !== false) return groups;
    }
    this.isWeak = true;
    return groups;
  }

  /** Returns the index range of `hunks` at which the change first appears when they follow `appliedHunks` in order. */
  private async bisectHunks(appliedHunks: Hunk[], hunks: Hunk[]): Promise<[low: number, high: number]> {
    let [low, high] = [0, hunks.length];
    for (let hasNarrowed = true; hasNarrowed;) {
      hasNarrowed = false;
      for (const splitIndex of iterateFromMiddle(low, high)) {
        const hasChange = await this.hasChange([...appliedHunks, ...hunks.slice(0, splitIndex)]);
        if (hasChange === undefined) continue;
        [low, high] = hasChange ? [low, splitIndex] : [splitIndex, high];
        hasNarrowed = true;
        break;
      }
    }
    return [low, high];
  }

  private listOtherHunks(groups: HunkGroup[]): Hunk[] {
    const excludedHunks = new Set(groups.flat());
    return this.variants.hunks.filter((hunk) => !excludedHunks.has(hunk));
  }

  private async testHunks(hunks: Hunk[]): Promise<DetectionResult | undefined> {
    return this.detector.detectChange(await this.variants.buildVariant(hunks));
  }

  /** Returns whether `hunks` reproduce the change, or undefined if they are untestable. Sets `isWeak` if inconclusive. */
  private async hasChange(hunks: Hunk[]): Promise<boolean | undefined> {
    const result = await this.testHunks(hunks);
    if (result?.isConclusive === false) this.isWeak = true;
    return result?.hasChange;
  }
}

/** Tests the new prompt on the old model and the old prompt on the new model, if the PR changes both. */
async function attributeToPromptOrModel(detector: ChangeDetector): Promise<CauseAttribution['causedBy']> {
  const promptVariant: ConfigVariant = ({ base, candidate }) => replaceModel(base, candidate);
  const modelVariant: ConfigVariant = ({ base, candidate }) => replaceModel(candidate, base);
  if (detector.agentPairs.some(({ candidate }) => candidate.getCapturedRequest)) return undefined;
  if (!detector.agentPairs.some(hasModelChange) || detector.matchesArm(modelVariant, 'candidate')) return undefined;
  const promptResult = await detector.detectChange(promptVariant);
  const modelResult = await detector.detectChange(modelVariant);
  if (!promptResult?.isConclusive || !modelResult?.isConclusive) return undefined;
  if (promptResult.hasChange === modelResult.hasChange) return promptResult.hasChange ? 'either' : 'both';
  return promptResult.hasChange ? 'prompt' : 'model';
}

function buildCause(groups: HunkGroup[], isWeak: boolean): CauseAttribution['cause'] {
  const [first, ...together] = groups
    .map(findLargestHunk)
    .filter(({ file }) => file)
    .map(({ file, line, deleted }): SourceLocation => ({ file, line, ...(deleted && { deleted }) }));
  return first && { ...first, ...(together.length > 0 && { together }), ...(isWeak && { weak: true }) };
}

/**
 * Returns an attribution for each of the first `MAX_ATTRIBUTED_CHANGE_COUNT` `findings`, which are confirmed and
 * ordered most severe first. The verdict does not depend on causes, so an error only leaves an attribution empty.
 */
export async function findCauses(
  findings: (ReplayFinding | SweepFinding)[],
  replay: ReplayResult,
  getVariants: (finding: ReplayFinding | SweepFinding) => EditVariants,
  session: ReplaySession,
): Promise<CauseAttribution[]> {
  const knownCauses = new Set<HunkGroup[]>();
  async function attributeFinding(
    finding: ReplayFinding | SweepFinding,
    isFullSearch: boolean,
  ): Promise<CauseAttribution> {
    const detector =
      'members' in finding
        ? ChangeDetector.fromFinding(finding, session)
        : ChangeDetector.fromSweep(finding, replay, session);
    if (replay.isBaseRetired) detector.limitSamples(0);
    if (!isFullSearch) detector.limitSamples(SHORT_SEARCH_SAMPLE_COUNT);
    const causedBy = await attributeToPromptOrModel(detector).catch(() => undefined);
    const variants = getVariants(finding);
    const search = new CauseSearch(detector, variants);
    const applicableCauses = [...knownCauses].filter((known) =>
      known.flat().every((hunk) => variants.hunks.includes(hunk)),
    );
    const groups = await search.findCause(applicableCauses).catch(() => undefined);
    if (groups && isFullSearch && !search.isWeak) knownCauses.add(groups);
    const differences = groups?.flatMap((group) => findLargestHunk(group).input ?? []) ?? [];
    return {
      cause: groups && buildCause(groups, search.isWeak),
      causedBy,
      ...(differences.length > 0 && { inputCause: { differences, weak: search.isWeak } }),
    };
  }

  const attributions: CauseAttribution[] = [];
  for (const finding of findings.slice(0, FULL_SEARCH_COUNT)) attributions.push(await attributeFinding(finding, true));
  const otherFindings = findings.slice(FULL_SEARCH_COUNT, MAX_ATTRIBUTED_CHANGE_COUNT);
  const otherAttributions = await pLimit(session.sampler.concurrency).map(otherFindings, (finding) =>
    attributeFinding(finding, false),
  );
  return [...attributions, ...otherAttributions];
}
