import { createCall, createReply, startModel } from '../support/model.ts';

export const NEW_STEP_RULE = 'Check the policy before a refund.';
export const HARMFUL_RULE = 'Refund twice the amount.';

/** Starts the model that the golden files were made with. Returns the environment that points the CLI at it. */
export async function startGoldenModel() {
  const model = await startModel(({ messages }) => {
    const system = messages[0].content;
    if (system.startsWith('You compare two texts')) return createReply('No.');
    if (system.startsWith('Label')) return createReply('shipping');
    const orderId = /A\d+/.exec(messages[1].content)?.[0];
    const calledTools = messages.flatMap((message) => message.tool_calls?.map((each) => each.function.name) ?? []);
    if (!calledTools.includes('get_order')) return createCall('get_order', { order_id: orderId });
    if (calledTools.includes('refund')) return createReply(`Order ${orderId} is refunded.`);
    if (system.includes(NEW_STEP_RULE) && !calledTools.includes('get_policy')) return createCall('get_policy', {});
    return createCall('refund', { order_id: orderId, amount: system.includes(HARMFUL_RULE) ? 20 : 10 });
  });
  return { OPENAI_BASE_URL: model.url };
}

/** Each command that prints JSON, by the name of its golden file. `edit` is a line added to the prompt beforehand. */
export const listJsonCommands = (traceId) => ({
  'check-unaffected': { args: ['check', '--base', 'main', '--no-cache'] },
  'check-pass': { args: ['check', '--base', 'main', '--no-cache'], edit: 'Be brief.' },
  'check-regression': { args: ['check', '--base', 'main', '--no-cache'], edit: HARMFUL_RULE },
  'check-untested': { args: ['check', '--base', 'main', '--no-cache'], edit: '{% if note %}Be merry.{% endif %}' },
  'check-shard': { args: ['check', '--base', 'main', '--shard', '1/2'], edit: 'Be brief.' },
  'check-dry-run': { args: ['check', '--base', 'main', '--no-cache', '--dry-run'], edit: 'Be brief.' },
  calibrate: { args: ['calibrate'] },
  compare: { args: ['compare', traceId, '--candidate', 'model:desk-2', '--no-cache'] },
  import: { args: ['import', 'runs.jsonl'] },
  'import-dry-run': { args: ['import', 'runs.jsonl', '--dry-run'] },
  'suite-list': { args: ['suite', 'list'] },
  'suite-show': { args: ['suite', 'show', traceId] },
  'suite-coverage': { args: ['suite', 'coverage'] },
  'suite-pick': { args: ['suite', 'pick', 'fresh-runs.jsonl', '--dry-run'] },
  'suite-refresh': { args: ['suite', 'refresh', 'fresh-runs.jsonl', '--dry-run'] },
  'suite-prune': { args: ['suite', 'prune'] },
});
