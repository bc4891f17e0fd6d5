import { it } from 'vitest';
import { runScenario, SCENARIOS } from '../faults/play.ts';

// A handful of the runs of `npm run test:faults`, none of which waits.
it.for([
  ['5% of requests fail', 1],
  ['The quota or the key ends midway', 2],
  ['SIGKILL in a write of `import`', 0],
  ['A full disk in `check`', 5],
  ['A corrupt cache', 10],
  ['A closed pipe', 0],
  ['A crash outside any `try`', 0],
])('%s', async ([name, seed], context) => {
  await runScenario(SCENARIOS[name], seed, context);
});
