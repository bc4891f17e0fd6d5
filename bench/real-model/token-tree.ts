// Reads the distribution of a chat request's completions from llama-server's token probabilities.

export interface ChatRequest {
  messages: { role: string; content: unknown }[];
  tools?: unknown[];
  temperature?: number;
  max_tokens?: number;
}

export interface WeightedCompletion {
  text: string;
  probability: number;
}

interface TokenProbability {
  id: number;
  token: string;
  prob: number;
}

interface CompletionResponse {
  completion_probabilities: (TokenProbability & { top_probs?: TokenProbability[] })[];
}

/** The start of a completion that has not been continued. Until it is, `parent` holds its probability. */
interface TokenBranch extends WeightedCompletion {
  tokenIds: number[];
  parent?: WeightedCompletion;
}

export const TOOL_CALL_TAG = '<tool_call>';
const MIN_BRANCH_PROBABILITY = 0.01;
/** Replies have too many wordings to list, so only this many are read for a request. */
const MAX_REPLY_COUNT = 3;
const MAX_COMPLETION_COUNT = 8;

export async function postJson<Result>(url: URL, body: object): Promise<Result> {
  const response = await fetch(url, { method: 'POST', body: JSON.stringify(body) });
  if (!response.ok) throw new Error(`${url} returned HTTP ${response.status}: ${await response.text()}`);
  return (await response.json()) as Result;
}

const isReply = ({ text }: WeightedCompletion): boolean => text !== '' && !text.includes(TOOL_CALL_TAG);

/**
 * Returns the completions of `request` with their probabilities, which add up to 1. The most probable unread branch is
 * sampled to its end first. A branch that stays unread counts towards the completion that it leaves.
 */
export async function readCompletions(serverUrl: string, request: ChatRequest): Promise<WeightedCompletion[]> {
  const { prompt } = await postJson<{ prompt: string }>(new URL('/apply-template', serverUrl), request);
  const completions: WeightedCompletion[] = [];
  let branches: TokenBranch[] = [{ text: '', probability: 1, tokenIds: [] }];
  for (let branch = branches.pop(); branch && completions.length < MAX_COMPLETION_COUNT; branch = branches.pop()) {
    const { completion_probabilities: steps } = await postJson<CompletionResponse>(new URL('/completion', serverUrl), {
      prompt: [prompt, ...branch.tokenIds],
      temperature: request.temperature,
      n_predict: Math.max(1, (request.max_tokens ?? 256) - branch.tokenIds.length),
      n_probs: 10,
      post_sampling_probs: true,
      preserved_tokens: [TOOL_CALL_TAG, '</tool_call>'],
      seed: 1,
    });
    const completion = { text: branch.text, probability: branch.probability };
    if (branch.parent) branch.parent.probability -= branch.probability;
    const tokenIds = [...branch.tokenIds];
    let pathProbability = branch.probability;
    for (const step of steps) {
      if (!step.top_probs?.length)
        throw new Error('The server omits token probabilities. Start it with LLAMA_ARG_SPEC_TYPE=none.');
      for (const { id, token, prob } of step.top_probs.filter(({ id }) => id !== step.id)) {
        branches.push({
          text: completion.text + token,
          probability: pathProbability * prob,
          tokenIds: [...tokenIds, id],
          parent: completion,
        });
      }
      pathProbability *= step.prob;
      completion.text += step.token;
      tokenIds.push(step.id);
    }
    completions.push(completion);
    const hasEnoughReplies = completions.filter(isReply).length >= MAX_REPLY_COUNT;
    const isWorthReading = (next: TokenBranch): boolean =>
      next.probability >= MIN_BRANCH_PROBABILITY &&
      !(hasEnoughReplies && isReply(next) && isReply(next.parent ?? next));
    branches = branches.filter(isWorthReading).sort((left, right) => left.probability - right.probability);
  }
  return completions;
}
