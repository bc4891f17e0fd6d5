import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Simulation } from '../../src/verdict/simulate.ts';
import type { Draw, PlanOutcome } from '../../src/verdict/types.ts';
import { exitWithUsageError } from '../flags.ts';

/** The interface of the plan at commit 04ff4be, as far as the simulator needs it. */
type ReleasedPlan = (
  points: { baseKnown: boolean }[],
) => Generator<
  (Pick<Draw, 'arm' | 'phase'> & { point: number; number: number; against: Draw['reference'] })[],
  Pick<PlanOutcome, 'findings' | 'sweep'>,
  ({ matches: boolean; group?: string; novel: boolean } | undefined)[]
>;

function adaptReleasedPlan(createPlan: ReleasedPlan): Simulation['createPlan'] {
  return function* (cases) {
    const plan = createPlan(cases.map(({ isBaseKnown }) => ({ baseKnown: isBaseKnown })));
    let iteration = plan.next([]);
    while (!iteration.done) {
      const results = yield iteration.value.map(({ point, arm, phase, number, against }) => ({
        caseIndex: point,
        arm,
        phase,
        drawIndex: number,
        reference: against,
      }));
      iteration = plan.next(
        results.map(
          (result) => result && { matches: result.isMatch, group: result.group, novel: result.screenIndex === 0 },
        ),
      );
    }
    return { ...iteration.value, caseVerdicts: [], defectFindings: [] };
  };
}

/** Returns the sampling plan of the checkout in `directory`, or exits with code 2 if it has none. */
export async function loadOtherPlan(directory: string): Promise<Simulation['createPlan']> {
  const path = resolve(directory, 'src/verdict/plan.ts');
  if (!existsSync(path))
    exitWithUsageError(`--checkout "${directory}" has no src/verdict/plan.ts. Expected a checkout of this repository.`);
  const planModule = await import(pathToFileURL(path).href);
  return planModule.createSamplingPlan ?? adaptReleasedPlan(planModule.plan);
}
