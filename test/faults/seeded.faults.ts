import { markdownTable } from 'markdown-table';
import { afterAll, it } from 'vitest';
import { FIRST_SEED } from './fixture.ts';
import { runScenario, SCENARIOS } from './play.ts';

const fixturesByScenario = new Map(Object.keys(SCENARIOS).map((name) => [name, []]));
let nextSeed = FIRST_SEED;

for (const [name, scenario] of Object.entries(SCENARIOS)) {
  for (let runIndex = 0; runIndex < scenario.runCount; runIndex++) {
    const seed = nextSeed++;
    it.concurrent(`${name}, seed ${seed}`, async (context) => {
      fixturesByScenario.get(name).push(await runScenario(scenario, seed, context));
    });
  }
}

afterAll(() => {
  const rows = [...fixturesByScenario].map(([name, fixtures]) => {
    const outcomes = fixtures.flatMap((fixture) => fixture.outcomes);
    const undecidedCount = outcomes.filter(({ verdict }) => verdict === 'undecided').length;
    const faultCount = fixtures.reduce((sum, fixture) => sum + fixture.faultCount, 0);
    const slowest = outcomes.length > 0 ? `${Math.ceil(Math.max(...outcomes.map(({ seconds }) => seconds)))} s` : '';
    return [name, fixtures.length, faultCount, outcomes.length - undecidedCount, undecidedCount, slowest].map(String);
  });
  const header = ['Fault', 'Runs', 'Failed requests', 'True verdicts', 'Undecided', 'Slowest check'];
  const table = markdownTable([header, ...rows.filter(([, runCount]) => runCount !== '0')], { alignDelimiters: false });
  process.stdout.write(`${table}\n`);
});
