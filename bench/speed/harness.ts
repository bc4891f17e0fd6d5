import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempDisposableSync, readFileSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { build } from 'esbuild';
import { buildBundle } from '../../scripts/bundle.ts';
import type { BenchmarkServer } from './server.ts';

export interface Timing {
  seconds: number;
  /** Peak resident memory. */
  megabytes: number;
}

/** A bundle of replaygate to measure. */
export interface Build {
  /** The directory that holds `cli.js` and `action.js`. */
  directory: string;
  /** Appended to the names of the build's rows. */
  suffix: string;
}

/** Builds the programs to measure in a temporary directory, and times whole processes. */
export class Harness {
  private readonly tempDirectory = mkdtempDisposableSync(join(tmpdir(), 'replaygate-bench-'));
  readonly directory = this.tempDirectory.path;
  /** The bundle of the working tree. */
  readonly currentBuild: Build = { directory: join(this.directory, 'dist'), suffix: '' };
  readonly server: BenchmarkServer;

  constructor(server: BenchmarkServer) {
    this.server = server;
  }

  /** Bundles replaygate and the helper programs, so that no timing includes type stripping. */
  async buildPrograms(): Promise<void> {
    await buildBundle(this.currentBuild.directory);
    const entryPoints = ['bench/speed/fetch-loop.ts', 'bench/speed/first-token-client.ts'];
    await build({ entryPoints, outdir: this.directory, bundle: true, format: 'esm', platform: 'node' });
    writeFileSync(join(this.directory, 'package.json'), '{"type":"module"}');
    writeFileSync(
      join(this.directory, 'peak.cjs'),
      `process.on('exit', () => require('fs').writeFileSync(__dirname + '/peak', String(process.resourceUsage().maxRSS)));`,
    );
  }

  /** Times Node with `args`. Throws on a nonzero exit code, because a failed run is not a valid measurement. */
  async timeNode(args: string[], cwd = this.directory, env: NodeJS.ProcessEnv = {}): Promise<Timing> {
    const startMs = performance.now();
    const child = spawn(process.execPath, ['--require', join(this.directory, 'peak.cjs'), ...args], {
      cwd,
      env: { PATH: process.env.PATH, HOME: this.directory, ...env },
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    const [[exitCode], ...output] = await Promise.all([once(child, 'close'), text(child.stdout), text(child.stderr)]);
    const seconds = (performance.now() - startMs) / 1000;
    if (exitCode !== 0)
      throw new Error(`${args.join(' ')} exited with ${exitCode}:\n${output.join('\n').slice(-2000)}`);
    return { seconds, megabytes: Number(readFileSync(join(this.directory, 'peak'), 'utf8')) / 1024 };
  }

  [Symbol.dispose](): void {
    this.tempDirectory.remove();
  }
}
