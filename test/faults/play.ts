import { createFaultFixture } from './fixture.ts';
import { MACHINE_FAULTS } from './machine.ts';
import { PROVIDER_FAULTS } from './providers.ts';

/**
 * Scenarios by name: `{runCount, run(fixture)}`. `isMostlyIdle` marks those that mostly wait for the provider,
 * `isHarmful` those that need a regression, and `mountDisk` those that need their own file system.
 */
export const SCENARIOS = { ...PROVIDER_FAULTS, ...MACHINE_FAULTS };

/** Runs `scenario` once with `seed`. Returns the fixture, which holds the run's counts. */
export async function runScenario(scenario, seed, { skip }) {
  const disk = scenario.mountDisk?.();
  if (scenario.mountDisk && !disk) skip('mounting a small disk requires root on Linux');
  const fixture = await createFaultFixture(scenario.isHarmful ? 2 * seed + 1 : seed, {
    isMostlyIdle: scenario.isMostlyIdle,
    directory: disk?.directory,
  });
  try {
    await scenario.run(fixture);
    fixture.readSuite();
    return fixture;
  } finally {
    fixture.close();
    disk?.remove();
  }
}
