import { context } from '@actions/github';
import { retry } from '@octokit/plugin-retry';
import { type ThrottlingOptions, throttling } from '@octokit/plugin-throttling';
import { Octokit } from '@octokit/rest';
import type { ActionInputs } from '../inputs.ts';
import { fetchWithTimeout } from './fetch.ts';

export type GitHubClient = InstanceType<typeof Octokit>;

/** The longest wait for a rate limit. The hourly limit can take too long to reset. */
const MAX_WAIT_SECONDS = 120;

/** Options for a request that is not idempotent. A rate-limited request was not executed, so it is still retried. */
export const NO_RETRIES = { request: { retries: 0 } };

/** Replaces the plugin's queues, which delay each request, and a write by seconds. A run makes only a few requests. */
const UNTHROTTLED_GROUP = {
  key: () => ({
    schedule: async (_job: unknown, send: (options: unknown) => unknown, options: unknown) => send(options),
  }),
};

export function createGitHubClient({ token }: Pick<ActionInputs, 'token'>): GitHubClient {
  const shouldRetry = (waitSeconds: number, _request: unknown, _api: unknown, retryCount: number): boolean =>
    waitSeconds <= MAX_WAIT_SECONDS && retryCount < 2;
  const discardLog = (): void => {};
  return new (Octokit.plugin(retry, throttling))({
    auth: token,
    baseUrl: context.apiUrl,
    request: { fetch: fetchWithTimeout },
    throttle: {
      onRateLimit: shouldRetry,
      onSecondaryRateLimit: shouldRetry,
      global: UNTHROTTLED_GROUP,
      write: UNTHROTTLED_GROUP,
      notifications: UNTHROTTLED_GROUP,
      // The plugin's types omit `global`, and expect a whole Bottleneck group.
    } as unknown as ThrottlingOptions,
    log: { debug: discardLog, info: discardLog, warn: discardLog, error: discardLog },
  });
}

export function getRunUrl(): string {
  const { serverUrl, repo, runId } = context;
  return `${serverUrl}/${repo.owner}/${repo.repo}/actions/runs/${runId}`;
}
