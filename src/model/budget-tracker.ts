import type { Price } from '../config/settings.ts';
import { formatCount } from '../util/text.ts';
import { applyPrice, computeCost, estimateTokens, getAssumedPrice } from './pricing.ts';
import { getOutputTokenLimit } from './providers/parameters.ts';
import {
  type CallPurpose,
  type ModelRequest,
  ProviderError,
  type Sample,
  type Spending,
  type TokenUsage,
} from './types.ts';

export interface Budget {
  usd: number;
  calls: number;
}

/** Output tokens reserved for a call, unless its parameters set a lower limit or earlier outputs were longer. */
const DEFAULT_RESERVED_OUTPUT_TOKENS = 4096;

/**
 * Tracks a run's spending. Each call first reserves its likely maximum cost, so that concurrent calls stay within the
 * budget.
 */
export class BudgetTracker {
  private readonly budget: Budget;
  private readonly prices: Record<string, Price>;
  /** Set once the budget is exhausted. */
  exhaustedError?: ProviderError;
  private readonly totals = { agentCalls: 0, judgeCalls: 0, cached: 0 };
  private readonly usage: TokenUsage = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
  /** Includes calls at an assumed price. */
  private usd = 0;
  /** The latest model that was charged at an assumed price other than zero. */
  private lastAssumption?: { model: string; price: Price };
  private hasUnpricedCall = false;
  private readonly reserved: Budget = { usd: 0, calls: 0 };
  private waiters: (() => void)[] = [];
  /** The highest ratio of actual to estimated input tokens, and the highest output token count. */
  private readonly observedMax = { inputRatio: 1.5, output: 0 };
  /** By requested model. An Azure deployment or an alias has a price only under the name in its responses. */
  private readonly servedModels = new Map<string, string>();

  constructor(budget: Budget, prices: Record<string, Price>) {
    this.budget = budget;
    this.prices = prices;
  }

  countCacheHit(): void {
    this.totals.cached++;
  }

  getSpending(): Spending {
    return { ...this.totals, usage: { ...this.usage }, usd: this.hasUnpricedCall ? null : this.usd };
  }

  async runWithinBudget(request: ModelRequest, purpose: CallPurpose, call: () => Promise<Sample>): Promise<Sample> {
    const estimatedTokens = estimateTokens(request);
    const usd = await this.reserveBudget(request, estimatedTokens);
    try {
      const sample = await call();
      if (sample.servedModel) this.servedModels.set(request.model, sample.servedModel);
      const cost = await this.computeListedCost(request, sample.usage);
      this.usd += cost ?? this.computeAssumedCost(request, sample.usage);
      this.hasUnpricedCall ||= cost === null;
      this.totals[`${purpose}Calls`]++;
      for (const kind of ['input', 'output', 'cacheRead', 'cacheWrite'] as const)
        this.usage[kind] += sample.usage[kind];
      // A short request's tokens are mostly the provider's overhead, so its ratio does not predict long ones.
      this.observedMax.inputRatio = Math.max(
        this.observedMax.inputRatio,
        sample.usage.input / Math.max(estimatedTokens, 1000),
      );
      this.observedMax.output = Math.max(this.observedMax.output, sample.usage.output);
      return sample;
    } finally {
      this.reserved.calls--;
      this.reserved.usd = this.reserved.calls > 0 ? this.reserved.usd - usd : 0;
      const { waiters } = this;
      this.waiters = [];
      for (const resolve of waiters) resolve();
    }
  }

  /**
   * Reserves the cost of `request` and returns it in US dollars. If it does not fit, waits for in-flight calls first,
   * because they usually cost less than they reserved.
   */
  private async reserveBudget(request: ModelRequest, estimatedTokens: number): Promise<number> {
    const input = Math.ceil(estimatedTokens * this.observedMax.inputRatio);
    const output = Math.min(
      getOutputTokenLimit(request.params) ?? Infinity,
      Math.max(DEFAULT_RESERVED_OUTPUT_TOKENS, 2 * this.observedMax.output),
    );
    const usage = { input, output: Math.max(0, output), cacheRead: 0, cacheWrite: 0 };
    const usd = (await this.computeListedCost(request, usage)) ?? this.computeAssumedCost(request, usage);
    const { budget, totals, reserved } = this;
    while (!this.exhaustedError) {
      const hasCallsLeft = totals.agentCalls + totals.judgeCalls + reserved.calls < budget.calls;
      if (hasCallsLeft && this.usd + reserved.usd + usd <= budget.usd) {
        reserved.calls++;
        reserved.usd += usd;
        return usd;
      }
      if (reserved.calls > 0) await new Promise<void>((resolve) => this.waiters.push(resolve));
      else
        this.exhaustedError = hasCallsLeft
          ? createBudgetError(`$${budget.usd}`, 'usd', this.describeAssumption())
          : createBudgetError(formatCount(budget.calls, 'call'), 'calls');
    }
    throw this.exhaustedError;
  }

  private computeAssumedCost({ endpoint, model }: ModelRequest, usage: TokenUsage): number {
    // A gateway's alias does not identify the model, so the served name is used.
    const servedModel = this.servedModels.get(model) ?? model;
    const price = getAssumedPrice(endpoint, model.endsWith(':free') ? model : servedModel);
    if (price.input > 0) this.lastAssumption = { model, price };
    return applyPrice(price, usage);
  }

  private describeAssumption(): string {
    if (!this.lastAssumption) return '';
    const { model, price } = this.lastAssumption;
    return ` "${model}" has no listed price, so it was charged $${price.input} per million input tokens and $${price.output} per million output tokens. Set its price under \`prices\`.`;
  }

  private async computeListedCost({ endpoint, model }: ModelRequest, usage: TokenUsage): Promise<number | null> {
    const cost = await computeCost(endpoint, model, usage, this.prices);
    const servedModel = this.servedModels.get(model) ?? model;
    return cost ?? (servedModel === model ? null : computeCost(endpoint, servedModel, usage, this.prices));
  }
}

function createBudgetError(amount: string, setting: keyof Budget, detail = ''): ProviderError {
  return new ProviderError(
    'budget',
    `The budget of ${amount} is exhausted. Run again to resume from the cached samples, or raise budget.${setting} in the base branch's config.${detail}`,
  );
}
