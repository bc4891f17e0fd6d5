import { isDeepStrictEqual } from 'node:util';
import { type Decision, extractDecision } from '../trace/types.ts';

/** Free text rarely repeats, so an unbounded histogram would keep every sample of a large suite in memory. */
const MAX_BUCKET_COUNT = 4;

/** The first distinct samples of one decision, with their frequencies. `sampleCount` includes those in no bucket. */
export interface SampleHistogram {
  sampleCount: number;
  buckets: { steps: Decision[]; count: number }[];
}

export function createHistogram(firstSteps: Decision[]): SampleHistogram {
  return { sampleCount: 1, buckets: [{ steps: firstSteps.map(extractDecision), count: 1 }] };
}

export function addToHistogram(histogram: SampleHistogram, sampleSteps: Decision[]): void {
  const steps = sampleSteps.map(extractDecision);
  histogram.sampleCount++;
  const bucket = histogram.buckets.find((other) => isDeepStrictEqual(other.steps, steps));
  if (bucket) bucket.count++;
  else if (histogram.buckets.length < MAX_BUCKET_COUNT) histogram.buckets.push({ steps, count: 1 });
}
