import { expect, it } from 'vitest';
import { createChatLog, createGatedRepository, createRecordedSteps } from '../support/gated-repository.ts';
import { createCall } from '../support/model.ts';

const RUN_COUNT = 5;
const policyCall = createCall('get_policy', { topic: 'refunds' });

/**
 * Returns the agent's decision for `prompt`. "Policy RUN STEP" adds a lookup before a step; "Amount RUN N" sets a
 * refund.
 */
function overrideResponse({ prompt, n: runIndex, step, called }) {
  const lookups = [...prompt.matchAll(/Policy (\d) (\d)/g)].filter(
    ([, run, lookupStep]) => Number(run) === runIndex && Number(lookupStep) <= step,
  );
  if (lookups.some(([, , lookupStep]) => Number(lookupStep) === step) && called.at(-1) !== 'get_policy')
    return policyCall;
  const amount = [...prompt.matchAll(/Amount (\d) (\d+)/g)].findLast(([, run]) => Number(run) === runIndex)?.[2];
  return step === 2 && amount ? createCall('refund', { order_id: `A${runIndex}`, amount: Number(amount) }) : undefined;
}

/** Returns the log that production would write for the run `runIndex` with `prompt`. */
function createCurrentLog(runIndex, prompt) {
  const turns = [];
  const called = [];
  for (let step = 0; step < 4;) {
    const message = overrideResponse({ prompt, n: runIndex, step, called }) ?? createRecordedSteps(runIndex)[step];
    turns.push(message);
    called.push(message.tool_calls?.[0].function.name);
    if (message !== policyCall) step++;
  }
  return createChatLog([`Please refund order A${runIndex}.`, ...turns], prompt);
}

it('sixty PRs in a row: the protected count is correct, min-protected is enforced, and a regression is caught at the end', async () => {
  const fixture = await createGatedRepository({ overrideResponse, runs: RUN_COUNT, config: { 'min-protected': 0.8 } });
  let [decisionCount, unprotectedCount, refreshCount] = [RUN_COUNT * 4, 0, 0];

  async function refreshSuite() {
    fixture.repository.git('checkout', '-q', 'main', '--', 'prompt.md');
    fixture.repository.git('clean', '-fdq', 'baseline-traces');
    const logs = Array.from({ length: RUN_COUNT }, (_, runIndex) =>
      createCurrentLog(runIndex, fixture.repository.read('prompt.md')),
    );
    fixture.repository.write({ '.git/fresh.jsonl': logs.map((log) => JSON.stringify(log)).join('\n') });
    expect((await fixture.repository.cli(['suite', 'refresh', '.git/fresh.jsonl'])).code).toBe(0);
    expect(await fixture.check()).toMatchObject({ code: 0, verdict: 'unaffected' });
    fixture.merge();
    [decisionCount, unprotectedCount] = [
      logs.flatMap(({ messages }) => messages.filter(({ role }) => role === 'assistant')).length,
      0,
    ];
    refreshCount++;
  }

  for (let pr = 1; pr <= 59; pr++) {
    const addsLookup = pr % 8 === 0;
    const changesDecision = addsLookup || pr % 8 === 4;
    const runIndex = (pr >> 3) % RUN_COUNT;
    fixture.edit(
      addsLookup
        ? `Policy ${runIndex} ${pr < 45 ? 3 : 2}`
        : changesDecision
          ? `Amount ${(runIndex + 1) % RUN_COUNT} ${pr}`
          : `Note ${pr}.`,
    );
    let report = await fixture.check();
    if (changesDecision) {
      expect(report, `PR ${pr}`).toMatchObject({ code: 1, changes: [{ traces: 1 }] });
      await fixture.repository.cli(['accept', '--all']);
      report = await fixture.check();
    }
    if (addsLookup) unprotectedCount++;
    expect(report.counts, `PR ${pr}`).toMatchObject({
      affected: decisionCount,
      protected: decisionCount - unprotectedCount,
    });
    const isBelowMinimum = (decisionCount - unprotectedCount) / decisionCount < 0.8;
    expect(report.code, `PR ${pr}`).toBe(isBelowMinimum ? 2 : 0);
    if (isBelowMinimum) await refreshSuite();
    else fixture.merge();
  }

  expect(refreshCount).toBe(1);
  fixture.edit('Amount 4 999');
  expect((await fixture.check()).changes).toMatchObject([
    { title: expect.stringContaining('`refund`: `amount` changed'), blocking: true },
  ]);
}, 600_000);
