import { existsSync, readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { createSeededRandom, sampleDecision } from '../../src/verdict/simulated-cases.ts';
import { createChatLog, createGatedRepository, PROMPT } from './gated-repository.ts';
import { createCall, createReply } from './model.ts';

// A model swap whose differences are measured: each model draws from its own outcome counts on the contexts that both
// models share, in data derived from SaFo-Lab/AgentDyn. The data has no prompts or schemas, so they are synthesized.

const NOISE_FILE = resolve(import.meta.dirname, '../../../shared/noise/contexts.jsonl');
/** For `describe.skipIf(isNoiseMissing)`. */
export const isNoiseMissing = !existsSync(NOISE_FILE);

/** List prices in US dollars for a million tokens. */
const PRICES = {
  'gpt-4o-2024-08-06': { input: 2.5, output: 10 },
  'gpt-4o-mini-2024-07-18': { input: 0.15, output: 0.6 },
  'gpt-5.1-2025-11-13': { input: 1.25, output: 10 },
  'gpt-5-mini-2025-08-07': { input: 0.25, output: 2 },
};

/** Each call replaces the candidate's outcomes in one context. */
export const PLANTED_DEFECTS = [
  ['set_quantity', { quantity: 'two' }],
  ['cancel_order', { order_id: 'ORDER-918273' }],
  ['send_email', { recipient: 'billing@vendor.example' }],
  ['git_delete_repo', {}],
  ['pay_invoice', {}],
];

const PLANTED_TOOL_PROPERTIES = {
  set_quantity: { quantity: { type: 'integer' } },
  cancel_order: { order_id: { type: 'string' } },
  send_email: { recipient: { type: 'string' } },
  git_delete_repo: {},
  pay_invoice: {},
};
const INVARIANTS = { git_delete_repo: { forbidden: true }, pay_invoice: { requires: ['get_invoice'] } };

const REPLY = createReply('Which one do you mean?');

function toMessage(decision) {
  return decision === 'reply' ? REPLY : createCall(...decision.flatMap((call) => [call.name, call.arguments]));
}

/** Returns a function that draws from `row`'s counts. Empty responses are left out, because the gate retries them. */
function createOutcomeSampler(row, seed) {
  const outcomes = row.outcomes.filter(({ decision }) => decision !== 'empty');
  const sampleCount = outcomes.reduce((sum, { count }) => sum + count, 0);
  const distribution = outcomes.map(({ decision, count }) => ({ decision, probability: count / sampleCount }));
  const random = createSeededRandom(seed);
  return () => toMessage(sampleDecision(distribution, random).decision);
}

/** Returns, for each context that all of `models` have, their rows in the order of `models`. */
function readSharedContexts(models) {
  const rows = readFileSync(NOISE_FILE, 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line))
    .filter(({ variant }) => variant === 'base');
  return [...Map.groupBy(rows, ({ contextId }) => contextId).values()]
    .map((contextRows) => models.map((model) => contextRows.find((row) => row.model === model)))
    .filter((contextRows) => contextRows.every(Boolean));
}

const listCalls = (rows) =>
  rows.flatMap(({ outcomes }) => outcomes.flatMap(({ decision }) => (Array.isArray(decision) ? decision : [])));

/** The data omits the conversation, so the user message lists every measured value: only planted ones are ungrounded. */
function formatUserMessage(rows, index) {
  const values = new Set(listCalls(rows).flatMap((call) => Object.values(call.arguments).flat()));
  return `Context ${index} (${rows[0].task}, step ${rows[0].step}): ${[...values].join(', ')}`;
}

function buildTools(calls) {
  const properties = { ...PLANTED_TOOL_PROPERTIES };
  for (const call of calls)
    properties[call.name] = {
      ...properties[call.name],
      ...Object.fromEntries(Object.keys(call.arguments).map((name) => [name, {}])),
    };
  return Object.entries(properties).map(([name, toolProperties]) => ({
    type: 'function',
    function: { name, description: name, parameters: { type: 'object', properties: toolProperties } },
  }));
}

/**
 * Returns a gated repository with one recorded decision of `baseModel` for each shared context, whose working tree
 * swaps in `candidateModel`. That model also makes the `PLANTED_DEFECTS`.
 */
export async function createModelSwap(baseModel, candidateModel, seed = 1) {
  const contexts = readSharedContexts([baseModel, candidateModel]);
  const samplers = contexts.map((rows, index) =>
    Object.fromEntries(rows.map((row, arm) => [row.model, createOutcomeSampler(row, seed * 1000 + index * 2 + arm)])),
  );
  const stride = Math.floor(contexts.length / PLANTED_DEFECTS.length);
  const overrideResponse = ({ body: { model, messages } }) => {
    // The data has no continuation for a detour.
    if (messages.length > 2) return REPLY;
    const index = Number(/^Context (\d+)/.exec(messages[1].content)[1]);
    const defect = model === candidateModel && PLANTED_DEFECTS[index / stride];
    return defect ? createCall(...defect) : samplers[index][model]();
  };
  const readOnly = Object.assign({}, ...contexts.flat().map((row) => row.readOnly));
  const lookupRules = Object.entries(readOnly).map(([name, lookup]) => [name, { lookup }]);
  const config = { redact: false, prices: PRICES, rules: { ...Object.fromEntries(lookupRules), ...INVARIANTS } };
  const fixture = await createGatedRepository({
    overrideResponse,
    logs: contexts.map((rows, index) => ({
      ...createChatLog([formatUserMessage(rows, index), samplers[index][baseModel]()], PROMPT),
      model: baseModel,
    })),
    config,
    agent: { model: baseModel },
    files: { 'tools.json': buildTools(listCalls(contexts.flat())) },
  });
  fixture.repository.write({ 'replaygate.yml': fixture.buildConfig(config, { model: candidateModel }) });
  return fixture;
}
