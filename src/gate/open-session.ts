import { buildEndpoint, type Endpoint, PROVIDERS } from '../config/endpoint.ts';
import type { Settings } from '../config/settings.ts';
import { createSampler } from '../model/sampler.ts';
import type { ModelRequest } from '../model/types.ts';
import type { JudgeModel } from '../replay/judge.ts';
import { buildJudgeParameters } from '../replay/judge-parameters.ts';
import { ReplaySession } from '../replay/replay-session.ts';
import type { ModelOptions } from './options.ts';

/** Returns the call limit. The default covers a PR that changes every decision, with judge and confirmation calls. */
export function getCallBudget(settings: Settings, caseCount: number): number {
  return settings.budget.calls ?? 3000 + 30 * caseCount;
}

/** Returns the judge from `override` (`--judge`), else from the config, or undefined for `judge: false`. */
export function resolveJudgeModel(
  { judge }: Settings,
  override: string | undefined,
  baseRequest: ModelRequest,
): JudgeModel | undefined {
  const selectEndpoint = (provider: Endpoint['provider'] | undefined): Endpoint =>
    provider && provider !== baseRequest.endpoint.provider ? { provider } : baseRequest.endpoint;
  if (override) {
    const provider = PROVIDERS.find((each) => override.startsWith(`${each}/`));
    return {
      endpoint: selectEndpoint(provider),
      model: provider ? override.slice(provider.length + 1) : override,
      params: {},
    };
  }
  if (judge === false) return undefined;
  if (judge === true)
    return {
      endpoint: baseRequest.endpoint,
      model: baseRequest.model,
      params: buildJudgeParameters(baseRequest),
      paramsFrom: baseRequest.paramsFrom,
    };
  const customEndpoint = judge['base-url'] ?? judge['api-key-env'] ?? judge.api;
  const endpoint = customEndpoint
    ? buildEndpoint({ ...judge, provider: judge.provider ?? baseRequest.endpoint.provider })
    : selectEndpoint(judge.provider);
  return { endpoint, model: judge.model, params: judge.params ?? {} };
}

/** Opens the connections, cache and budget for `caseCount` replay cases. Declare the result with `await using`. */
export function openReplaySession(options: ModelOptions, settings: Settings, caseCount: number): ReplaySession {
  const { env, concurrency, cacheDir, offline } = options;
  const budget = { usd: settings.budget.usd, calls: getCallBudget(settings, caseCount) };
  const sampler = createSampler({ env, concurrency, cacheDir, offline, budget, prices: settings.prices });
  return new ReplaySession(
    sampler,
    (baseRequest) => resolveJudgeModel(settings, options.judge, baseRequest),
    options.onProgress,
  );
}
