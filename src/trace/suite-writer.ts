import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { getErrorMessage, UserError } from '../util/errors.ts';
import { parseJson } from '../util/json.ts';
import type { Acceptance, Label, TraceReferences } from './annotations.ts';
import { computeTraceId, encodeTrace } from './codec.ts';
import { encodeSuiteFile } from './schema.ts';
import { checkFileSize, getSuitePath, parseSuitePath } from './suite-reader.ts';
import type { Run, Trace } from './types.ts';

interface SuiteRecords {
  accepted: Acceptance;
  references: TraceReferences;
  labels: Label;
}

/** `record` keeps its staging directory while its command runs, so only an older one is known to be abandoned. */
const STAGING_EXPIRY_MS = 7 * 24 * 60 * 60 * 1000;

function createStateDirectory(directory: string): string {
  mkdirSync(directory, { recursive: true });
  const ignoreFile = join(directory, '.gitignore');
  // A killed process or a full disk may have left it empty, and the samples would then be committed.
  if (!statSync(ignoreFile, { throwIfNoEntry: false })?.size) writeFileSync(ignoreFile, '*\n');
  return directory;
}

/** Creates and returns the git-ignored directory beside the config, for samples, the last report and staged files. */
export function ensureStateDirectory(configDirectory: string): string {
  const directory = join(configDirectory, '.replaygate');
  try {
    createStateDirectory(directory);
  } catch {
    // A verdict does not need this directory. Code that writes to it reports its own error.
  }
  return directory;
}

function createStagingDirectory(configDirectory: string): string {
  const stateDirectory = createStateDirectory(ensureStateDirectory(configDirectory));
  for (const name of readdirSync(stateDirectory).filter((entry) => /^staging-[A-Za-z0-9]{6}$/.test(entry))) {
    const modifiedMs = statSync(join(stateDirectory, name), { throwIfNoEntry: false })?.mtimeMs ?? Infinity;
    if (Date.now() - modifiedMs > STAGING_EXPIRY_MS)
      rmSync(join(stateDirectory, name), { recursive: true, force: true });
  }
  return mkdtempSync(join(stateDirectory, 'staging-'));
}

/** Throws if `readSuite` would reject the file, which would make every later check fail. */
function checkReadable(path: string, text: string): void {
  checkFileSize(path, Buffer.byteLength(text));
  parseJson(text, path);
}

/** Stages files outside the suite and renames them into it, so that a failure or a kill leaves no partial file. */
export class SuiteWriter {
  private readonly directory: string;
  private readonly stagedFiles = new Map<string, string>();
  private readonly stagingDirectory: string;

  /** `directory` is the suite's. Both paths are absolute. */
  constructor(directory: string, configDirectory: string) {
    this.directory = directory;
    this.stagingDirectory = this.runWriteOperation(() => createStagingDirectory(configDirectory));
  }

  /** Stages `run` as the trace `id`. If that trace is already stored, restores only its missing shared files. */
  addRun(run: Run, id = computeTraceId(run)): { id: string; isNew: boolean } {
    const tracePath = getSuitePath('trace', id);
    if (this.stagedFiles.has(tracePath)) return { id, isNew: false };
    const isNew = !this.hasFile(tracePath);
    for (const [path, text] of encodeTrace(run, id)) {
      if (!this.hasFile(path) && (isNew || readFileSync(join(this.directory, tracePath), 'utf8').includes(path)))
        this.stageFile(path, text);
    }
    return { id, isNew };
  }

  /** Stages `trace` over the stored one with its id, which does not cover `captured` or the bindings. */
  replaceTrace(trace: Trace): void {
    for (const [path, text] of encodeTrace(trace, trace.id)) this.stageFile(path, text);
  }

  /** Stages `record`. `name` is the change id for an acceptance, otherwise the trace id. */
  putRecord<K extends keyof SuiteRecords>(kind: K, name: string, record: SuiteRecords[K]): void {
    this.putFile(getSuitePath(kind, name), record);
  }

  /** Stages `record` at `path`, which is relative to the suite. */
  putFile(path: string, record: object): void {
    this.stageFile(path, encodeSuiteFile(record));
  }

  /**
   * Moves the staged files into the suite. Traces move last, so that after a kill none lacks its prompt, or the label
   * that keeps a failed run from gating.
   */
  commit(): void {
    const getMoveOrder = (path: string): number => Number(parseSuitePath(path)?.kind === 'trace');
    const moves = [...this.stagedFiles].sort(([a], [b]) => getMoveOrder(a) - getMoveOrder(b));
    const directories = new Set(moves.map(([path]) => dirname(join(this.directory, path))));
    this.runWriteOperation(() => {
      for (const directory of directories) mkdirSync(directory, { recursive: true });
      for (const [path, stagedPath] of moves) renameSync(stagedPath, join(this.directory, path));
    });
    this.stagedFiles.clear();
  }

  /** Deletes the files that were not committed. */
  close(): void {
    rmSync(this.stagingDirectory, { recursive: true, force: true });
  }

  private hasFile(path: string): boolean {
    return this.stagedFiles.has(path) || existsSync(join(this.directory, path));
  }

  private stageFile(path: string, text: string): void {
    checkReadable(path, text);
    const stagedPath = join(this.stagingDirectory, path.replace('/', '-'));
    this.runWriteOperation(() => writeFileSync(stagedPath, text));
    this.stagedFiles.set(path, stagedPath);
  }

  private runWriteOperation<T>(write: () => T): T {
    try {
      return write();
    } catch (error) {
      const fix =
        "The suite is undamaged. Check the disk's free space and the directory's permissions, then run again.";
      throw new UserError(this.directory, `could not write (${getErrorMessage(error)})`, fix);
    }
  }
}

/** Commits all the files that `write` stages, or none if it throws. */
export async function writeSuite<T>(
  directory: string,
  configDirectory: string,
  write: (writer: SuiteWriter) => T | Promise<T>,
): Promise<T> {
  const writer = new SuiteWriter(directory, configDirectory);
  try {
    const result = await write(writer);
    writer.commit();
    return result;
  } finally {
    writer.close();
  }
}
