import type { ReplayCase } from '../replay/build-cases.ts';
import { describeExpectation } from '../replay/follow-detour.ts';
import type { ReplayResult } from '../replay/replay-result.ts';
import type { ReplaySession } from '../replay/replay-session.ts';
import type { FixedFailure } from '../report/types.ts';
import type { Label } from '../trace/annotations.ts';
import { getDecisionId } from '../trace/types.ts';
import type { Arm } from '../verdict/types.ts';

const SAMPLES_PER_ARM = 6;

/** Samples `arm` `SAMPLES_PER_ARM` times, and counts the samples that fail the case's expectation. */
async function countFailingSamples(
  replayCase: ReplayCase,
  arm: Arm,
  session: ReplaySession,
): Promise<FixedFailure['base']> {
  const indexes = Array.from({ length: SAMPLES_PER_ARM }, (_, index) => index);
  const samples = await session.mapConcurrently('sample', indexes, (index) =>
    session.sampleAndCompare({
      replayCase,
      agent: replayCase.arms[arm],
      drawName: `${arm}/fix/${index}`,
      variation: index + 1,
    }),
  );
  return { changed: samples.filter((sample) => sample?.difference).length, draws: samples.filter(Boolean).length };
}

/** Returns the failed runs that the PR fixes. A fix that the screen suggests is verified with new samples. */
export async function findFixes(
  replay: ReplayResult,
  labels: Map<string, Label>,
  session: ReplaySession,
): Promise<FixedFailure[]> {
  const fixes: FixedFailure[] = [];
  for (const { replayCase, expected, base, candidate } of replay.cases) {
    if (expected.kind === 'decision' || !base?.difference || !candidate || candidate.difference) continue;
    const [before, after] = await Promise.all([
      countFailingSamples(replayCase, 'base', session),
      countFailingSamples(replayCase, 'candidate', session),
    ]);
    if (after.draws < SAMPLES_PER_ARM || after.changed > 1 || before.changed < SAMPLES_PER_ARM / 2) continue;
    const [recordedCall] = replayCase.recordedCalls;
    const { note, link } = labels.get(recordedCall.trace.id)?.failure ?? {};
    const title = `${note ? `${note}: now` : 'Now'} ${describeExpectation(expected)}`;
    fixes.push({ id: getDecisionId(recordedCall), title, link, base: before, candidate: after });
  }
  return fixes;
}
