import type { RequestListener } from 'node:http';
import type { AppSettings, Settings } from '../config/settings.ts';
import type { FileSource } from '../git/file-source.ts';
import type { Message, RequestSettings } from '../trace/types.ts';

// App replay runs `app.run` on each arm behind a proxy that answers from the recordings, and compares the requests.

/** One run of `app.run` on one arm. */
export interface AppRunOptions {
  /** The arm: a commit, or the working tree. */
  files: FileSource;
  /** The config's directory from the repository's root. The command runs there. */
  configDirectory: string;
  app: AppSettings;
  /** Receives the app's model requests, for every provider. */
  handleRequest: RequestListener;
  /** The arm's lockfiles differ from the checkout's, so it needs `app.setup` in place of the checkout's dependencies. */
  needsSetup: boolean;
  /** By path, the texts that replace or restore files of the arm. */
  replacedTexts?: Map<string, string>;
  env: NodeJS.ProcessEnv;
  /** The providers of the config's agents. Azure's variables are set only if they or `env` name Azure. */
  providers?: string[];
  /** The config's redaction rules, for the output of a failed run. The built-in rules always apply. */
  redact?: Settings['redact'];
}

export interface AppRunResult {
  /** Why the run failed, with the redacted end of its output. Absent if it exited with 0. */
  failure?: string;
  /** The repository's files that the run read. Absent if the file system does not record access times. */
  readFiles?: string[];
  /** By file, the inclusive line ranges that are known not to have run. */
  unexecutedLines: Record<string, [startLine: number, endLine: number][]>;
}

/** A request as the app sent it, in the recording's terms: redacted values and generated ids are the stored ones. */
export interface CapturedRequest {
  settings: RequestSettings;
  messages: Message[];
}

/** What the proxy saw in one run. It is plain JSON data, so that it can be cached and passed between jobs. */
export interface AppCapture {
  /** By the id of the recorded decision that answered it. */
  requests: Record<string, CapturedRequest>;
  /** A short, redacted description of each request that matched no recorded call. */
  unmatchedRequests: string[];
  /** By decision id and recorded token, a short digest of the app's own value, which shows whether a PR changed it. */
  valueDigests?: Record<string, Record<string, string>>;
  /** By decision id, the name and digest of each request part that no sample sends, such as a provider-side tool. */
  unsentFields?: Record<string, string[]>;
  /** The decisions that call a tool which the arm does not offer. Their conversations end there. */
  endedDecisionIds?: string[];
}

/** The two requests of one recorded decision: the recording, changed only by what each arm changes. */
export type RequestPair = Record<'base' | 'candidate', CapturedRequest>;

/** The comparison of base's and the candidate's captures. */
export interface CaptureComparison {
  /** By decision id, for each decision that both arms reached and whose requests differ beyond noise. */
  changedRequests: Map<string, RequestPair>;
  /** The decisions that base reached and the candidate did not, such as those of a removed guardrail. */
  droppedDecisionIds: string[];
  /** The candidate's unmatched requests, less those that base makes too. */
  addedRequests: string[];
  /** Where base does not reach the recording, or differs from it as a fallback branch does. */
  unreproduced: { decisionId: string; difference: string }[];
  /** Where base differs from the recording as a merged edit does. Base may not make the recorded decision there. */
  outdated?: { decisionId: string; difference: string }[];
  /** Examples of the values that differ between two runs of base, which are ignored. */
  maskedValues: string[];
}
