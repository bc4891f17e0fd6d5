const INITIAL_LIMIT = 4;
/** A mean latency below this never lowers the limit. */
const MAX_HARMLESS_LATENCY_MS = 1000;
/** Doubling the limit doubles the latency if the server queues requests, and leaves it unchanged if it does not. */
const QUEUEING_LATENCY_RATIO = 1.4;

/** The latencies of the requests that started under one value of `latencyLimit`. */
interface LatencyWindow {
  responseCount: number;
  totalMs: number;
  isSaturated: boolean;
}

/**
 * Limits the concurrent requests to one endpoint, to the lower of two values. `latencyLimit` doubles while the latency
 * stays constant, and halves when it rises. `throttleLimit` falls by 1 for each throttled or overloaded response and
 * rises by 1/2 for each success, which keeps the request rate near the provider's limit.
 */
export class ConcurrencyLimiter {
  private readonly maxLimit: number;
  private latencyLimit: number;
  private throttleLimit: number;
  private activeCount = 0;
  private readonly waiters: ((window: LatencyWindow) => void)[] = [];
  private window: LatencyWindow = { responseCount: 0, totalMs: 0, isSaturated: false };
  private readonly meanMsByLimit = new Map<number, number>();
  private readonly previousLimits: number[] = [];

  constructor(maxLimit: number, initialLimit = INITIAL_LIMIT) {
    this.maxLimit = maxLimit;
    this.latencyLimit = Math.min(initialLimit, maxLimit);
    this.throttleLimit = maxLimit;
  }

  async runWithinLimit<T extends { ms: number }>(call: () => Promise<T>): Promise<T> {
    const window = await new Promise<LatencyWindow>((resolve) => {
      this.waiters.push(resolve);
      this.admitWaiters();
    });
    try {
      const result = await call();
      this.throttleLimit = Math.min(this.maxLimit, this.throttleLimit + 1 / 2);
      if (window === this.window) this.recordLatency(result.ms);
      return result;
    } finally {
      this.activeCount--;
      this.admitWaiters();
    }
  }

  reduceLimit(): void {
    this.throttleLimit = Math.max(1, Math.min(this.throttleLimit, this.latencyLimit) - 1);
  }

  private admitWaiters(): void {
    while (this.waiters.length > 0 && this.activeCount + 1 <= Math.min(this.latencyLimit, this.throttleLimit)) {
      this.activeCount++;
      this.waiters.shift()?.(this.window);
    }
    this.window.isSaturated ||= this.activeCount >= this.latencyLimit;
  }

  private recordLatency(ms: number): void {
    const { window, latencyLimit } = this;
    window.totalMs += ms;
    if (++window.responseCount < Math.max(INITIAL_LIMIT, latencyLimit / 2)) return;
    this.window = { responseCount: 0, totalMs: 0, isSaturated: false };
    if (!window.isSaturated) return;

    const meanMs = window.totalMs / window.responseCount;
    this.meanMsByLimit.set(latencyLimit, meanMs);
    const previousMeanMs = this.meanMsByLimit.get(this.previousLimits.at(-1) ?? 0) ?? Infinity;
    if (meanMs > MAX_HARMLESS_LATENCY_MS && meanMs > QUEUEING_LATENCY_RATIO * previousMeanMs) {
      this.latencyLimit = this.previousLimits.pop() ?? latencyLimit;
    } else if (latencyLimit < this.maxLimit) {
      this.previousLimits.push(latencyLimit);
      this.latencyLimit = Math.min(this.maxLimit, latencyLimit * 2);
    }
  }
}
