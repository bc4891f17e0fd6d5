import type { FileSource } from '../git/file-source.ts';
import type { Progress } from '../replay/replay-session.ts';
import type { CandidateCapture } from './app-replay/candidate-capture.ts';

/** Options for model requests. These come from flags or the workflow, so they are trusted. */
export interface ModelOptions {
  env: NodeJS.ProcessEnv;
  concurrency?: number;
  /** Absent: no cache. */
  cacheDir?: string;
  /** Use only cached samples, and send no request. */
  offline?: boolean;
  /** Replaces every agent's `base-url`, on both arms. */
  baseUrl?: string;
  /** Additional base URLs that a PR may set for an agent. */
  allowedUrls?: string[];
  /** `MODEL` or `PROVIDER/MODEL`. Overrides the config's `judge`. */
  judge?: string;
  onProgress?(progress: Progress): void;
}

/** Options for app replay. These come from flags or the workflow, so they are trusted. */
export interface AppOptions {
  /** False runs the app without the sandbox, whatever base's config says. */
  sandbox?: boolean;
  /** This process has no secrets, so it may run a fork's code. */
  canRunFork?: boolean;
  /** Used in place of running the candidate's code. `parseCandidateCapture` validates it. */
  candidateCapture?: CandidateCapture;
  /** Receives the candidate's capture, before any model is called. It is not called if the candidate need not run. */
  onCandidateCapture?(capture: CandidateCapture): void | Promise<void>;
  /** Authenticates base's cached capture. The default is a random secret in the git directory. */
  cacheSecret?: string;
}

export interface GateOptions extends ModelOptions {
  app?: AppOptions;
  /** The config's path in the repository. */
  config: string;
  base: FileSource;
  /** What the report calls base, such as `main`. */
  baseName: string;
  candidate: FileSource;
  /** The candidate comes from a fork, so its `command:` is never run, and its app only with `app.canRunFork`. */
  fork?: boolean;
  /** Screen only this slice of the decisions, into `cacheDir`. `index` is 1-based. */
  shard?: { index: number; of: number };
  /** `cacheDir` holds the files of every shard's cache; if one is missing, the run is undecided. */
  merge?: boolean;
  /** Awaited before each stage that reads `cacheDir`. */
  beforeSampling?(): Promise<void>;
  /** Only these traces or decisions, by id or id prefix. */
  only?: string[];
}
