import { createHmac, createSecretKey, type KeyObject, randomBytes } from 'node:crypto';
import { appendFileSync, lstatSync, mkdirSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { tryRunGit } from '../git/run-git.ts';
import { getOrCompute } from '../util/get-or-compute.ts';
import type { Sample } from './types.ts';

const MAX_AGE_MS = 30 * 24 * 60 * 60 * 1000;
const ENTRY_LINE = /^\{"key":"([0-9a-f]{32})","mac":"([0-9a-f]{32})","sample":(.*)\}\r?$/gm;

/** Whether `name` is one that `SampleCache` gives its files. Other files in a cache directory are the user's. */
export function isCacheFileName(name: string): boolean {
  return /^\d{8}T\d{9}Z-[0-9a-f]{8}\.jsonl$/.test(name);
}

interface CacheEntry {
  mac: string;
  sample: string;
}

const macKeys = new Map<string, KeyObject>();

function computeMac(secret: string, key: string, sample: string): string {
  const macKey = getOrCompute(macKeys, secret, () =>
    createSecretKey(createHmac('sha256', 'replaygate sample cache 1').update(secret).digest()),
  );
  return createHmac('sha256', macKey)
    .update(key + sample)
    .digest('hex')
    .slice(0, 32);
}

/** Runs `task` and ignores its errors. The cache only saves cost, so a file system error must not end a run. */
function ignoreErrors(task: () => void): void {
  try {
    task();
  } catch {}
}

/**
 * Stores samples by key in JSONL files. Each process appends to its own file and reads all files, so runs can overlap
 * and directories can be merged by copying. An entry is valid only with a MAC derived from the endpoint's secret.
 */
export class SampleCache<Value = Sample> {
  private readonly directory: string | undefined;
  /** All entries for a key are kept, so that a forged entry cannot hide the valid one. */
  private readonly entries = new Map<string, CacheEntry[]>();
  /** The values that this process stored, by secret and key. Their callers keep them too, so they cost no copy. */
  private readonly ownValues = new Map<string, Map<string, Value>>();
  /** File names sort by age, so if overlapping runs drew the same sample, every later run uses the oldest. */
  private readonly fileName = `${new Date().toISOString().replace(/\W/g, '')}-${randomBytes(4).toString('hex')}.jsonl`;
  /**
   * `partial` follows a failed write, which may have left an incomplete line. The next entry then starts a new line.
   */
  private fileState: 'unwritten' | 'complete' | 'partial' = 'unwritten';
  private unwrittenLines = '';

  constructor(directory: string | undefined, isReadOnly: boolean) {
    this.directory = directory;
    if (directory === undefined) return;
    ignoreErrors(() => {
      const names = readdirSync(directory).filter(isCacheFileName);
      // The default directory ignores itself, so a tracked file there came with a commit, possibly the PR's.
      const isDefault = names.length > 0 && basename(dirname(directory)) === '.replaygate';
      const trackedNames = new Set(isDefault ? tryRunGit(directory, ['ls-files', '-z'])?.split('\0') : []);
      for (const name of names.filter((name) => !trackedNames.has(name)).sort())
        ignoreErrors(() => this.loadFile(join(directory, name), isReadOnly));
    });
  }

  get(key: string, secret: string): Value | undefined {
    const entry = this.entries.get(key)?.find(({ mac, sample }) => mac === computeMac(secret, key, sample));
    return entry ? JSON.parse(entry.sample) : this.ownValues.get(secret)?.get(key);
  }

  /** Returns whether a file had an entry for `key`, valid or not, when the cache was opened. */
  hasLoadedEntry(key: string): boolean {
    return this.entries.has(key);
  }

  /** Stores `value`, which must not be mutated afterwards. It is written before the event loop next waits for I/O. */
  put(key: string, secret: string, value: Value): void {
    const values = getOrCompute(this.ownValues, secret, () => new Map<string, Value>());
    if (!values.has(key)) values.set(key, value);
    if (this.directory === undefined) return;
    // JSON.stringify does not escape these two line terminators, at which `ENTRY_LINE` would stop.
    const sample = JSON.stringify(value).replaceAll('\u2028', '\\u2028').replaceAll('\u2029', '\\u2029');
    if (!this.unwrittenLines) setImmediate(() => this.flush());
    this.unwrittenLines += `{"key":"${key}","mac":"${computeMac(secret, key, sample)}","sample":${sample}}\n`;
  }

  /** Writes the entries that `put` has not written yet. */
  flush(): void {
    const { directory, unwrittenLines } = this;
    if (directory === undefined || !unwrittenLines) return;
    this.unwrittenLines = '';
    ignoreErrors(() => {
      const text = this.fileState === 'partial' ? `\n${unwrittenLines}` : unwrittenLines;
      if (this.fileState !== 'complete') mkdirSync(directory, { recursive: true });
      this.fileState = 'partial';
      appendFileSync(join(directory, this.fileName), text);
      this.fileState = 'complete';
    });
  }

  private loadFile(path: string, isReadOnly: boolean): void {
    const stats = lstatSync(path);
    if (!stats.isFile()) return;
    if (!isReadOnly && Date.now() - stats.mtimeMs > MAX_AGE_MS) {
      rmSync(path);
      return;
    }
    for (const [, key = '', mac = '', sample = ''] of readFileSync(path, 'utf8').matchAll(ENTRY_LINE)) {
      this.addEntry(key, { mac, sample });
    }
  }

  private addEntry(key: string, entry: CacheEntry): void {
    const sameKeyEntries = this.entries.get(key);
    if (sameKeyEntries) sameKeyEntries.push(entry);
    else this.entries.set(key, [entry]);
  }
}
