import { expect, it } from 'vitest';
import { renderMarkdown } from '../../src/report/markdown.ts';
import { renderTerminal } from '../../src/report/terminal.ts';
import { createGatedRepository } from '../support/gated-repository.ts';
import { createCall, createReply } from '../support/model.ts';

const formatCommentHint = (selector) => `comment \`/replaygate accept ${selector}\``;

function overrideResponse({ prompt, step, n: runIndex }) {
  if (step === 2 && prompt.includes('Round refunds up'))
    return createCall('refund', { order_id: `A${runIndex}`, amount: 11 + runIndex });
  if (step === 3 && prompt.includes('Be brief')) return createReply(`Eligible, A${runIndex} refunded.`);
}

/** Returns `report` with fixed values in place of timings, and of change ids, which hash the mock server's port. */
function normalizeReport(report) {
  const changes = report.changes.map((change, index) => ({ ...change, id: `3f9a0${index}` }));
  return { ...report, changes, seconds: 4.2, footprint: { ...report.footprint, latency: undefined } };
}

it.each([
  ['pass', 'Be brief.'],
  ['regression', 'Round refunds up to the next dollar.'],
  ['undecided', '{% if is_holiday %}Offer a voucher.{% endif %}'],
])('renders the comment and the terminal report for the verdict %s', async (verdict, promptLine) => {
  const fixture = await createGatedRepository({ runs: 3, overrideResponse, agent: { vars: { is_holiday: false } } });
  fixture.edit(promptLine);
  const report = normalizeReport(await fixture.check('--concurrency', '1'));
  expect(report.verdict).toBe(verdict);
  await expect(renderMarkdown(report, { accept: formatCommentHint })).toMatchFileSnapshot(
    `snapshots/${verdict}.comment.txt`,
  );
  await expect(renderTerminal(report, false)).toMatchFileSnapshot(`snapshots/${verdict}.terminal.txt`);
});
