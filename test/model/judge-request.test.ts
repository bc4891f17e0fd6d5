import { expect, test } from 'vitest';
import { resolveJudgeModel } from '../../src/gate/open-session.ts';
import { Judge } from '../../src/replay/judge.ts';
import { getTarget, startProvider } from '../support/providers/index.ts';

const schema = { type: 'object' };
const thinking = { type: 'enabled', budget_tokens: 9000 };

test.each([
  ['OpenAI Chat', 'gpt-5', { temperature: 1, max_completion_tokens: 9, verbosity: 'high', seed: 1 }, {}],
  ['OpenAI Chat', 'gpt-4o', { temperature: 1, stop: ['no'], logit_bias: { 1: 9 } }, { temperature: 0 }],
  ['Azure Chat', 'support-desk', { temperature: 1, reasoning_effort: 'high' }, {}],
  [
    'OpenAI Responses',
    'gpt-5.5',
    { temperature: 0.7, reasoning: { effort: 'none', summary: 'auto' }, text: { format: { type: 'json_object' } } },
    { temperature: 0, reasoning: { effort: 'none' } },
  ],
  ['Anthropic', 'claude-sonnet-4-5', { temperature: 1, thinking, output_config: { format: { schema } } }, {}],
  [
    'Gemini',
    'gemini-2.5-flash',
    { response_mime_type: 'application/json', generationConfig: { responseSchema: schema, temperature: 0.5 } },
    { generationConfig: { temperature: 0 } },
  ],
  [
    'Bedrock',
    'us.anthropic.claude-sonnet-4-5-20250929-v1:0',
    { maxTokens: 10000, temperature: 1, additionalModelRequestFields: { thinking } },
    {},
  ],
  [
    'compatible',
    'qwen3',
    { guided_json: schema, grammar: 'root', provider: { zdr: true }, chat_template_kwargs: { enable_thinking: false } },
    { provider: { zdr: true }, chat_template_kwargs: { enable_thinking: false } },
  ],
])('the default judge of %s, %s inherits only allow-listed parameters', async (target, model, params, expected) => {
  const provider = await startProvider({ ...getTarget(target), model }, () => ({ text: 'yes' }));
  const judge = resolveJudgeModel({ judge: true }, undefined, provider.buildRequest({ params }));
  expect(judge.params).toEqual(expected);
  expect(await new Judge(provider.sampler).hasSameMeaning(judge, 'Done.', 'Finished.', 'draw')).toBe(true);
});

test.each([
  ['Die Garantie gilt.', 'language'],
  ['The warranty applies to most items.', 'facts'],
])('a judge that calls "%s" another language is believed only if few words are shared', async (actual, expected) => {
  const answers = ['no', 'no', 'no', 'no', 'language'];
  const provider = await startProvider(getTarget('compatible'), () => ({ text: answers.shift() }));
  const judge = resolveJudgeModel({ judge: true }, undefined, provider.buildRequest({}));
  const pair = { path: '', expected: 'The warranty applies.', actual };
  expect(await new Judge(provider.sampler).classifyDifference(judge, pair, 'draw', [])).toBe(expected);
});
