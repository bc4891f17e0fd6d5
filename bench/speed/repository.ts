import { appendFileSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { runGit } from '../../src/git/run-git.ts';
import { createChatLog, PROMPT, TOOLS } from './agent.ts';
import type { Build, Harness, Timing } from './harness.ts';

const GIT_OPTIONS = ['-c', 'user.name=bench', '-c', 'user.email=bench@example.com', '-c', 'gc.auto=0'];

/** A repository with an imported suite on main. */
export class BenchmarkRepository {
  private readonly harness: Harness;
  readonly directory: string;
  readonly logFile: string;

  constructor(harness: Harness, directory: string) {
    this.harness = harness;
    this.directory = directory;
    this.logFile = `${directory}.jsonl`;
  }

  /** Creates the repository, with `decisionCount` decisions in traces of `stepCount` steps. */
  async initialize(decisionCount: number, stepCount: number): Promise<void> {
    mkdirSync(this.directory);
    for (let runIndex = 0; runIndex * stepCount < decisionCount; runIndex++)
      appendFileSync(this.logFile, `${JSON.stringify(createChatLog(runIndex, stepCount))}\n`);
    const agent = {
      provider: 'openai-compatible',
      'base-url': this.harness.server.url,
      model: 'm',
      prompt: 'file://prompt.md',
      tools: 'file://tools.json',
    };
    writeFileSync(join(this.directory, 'replaygate.yml'), JSON.stringify({ agents: { agent } }));
    writeFileSync(join(this.directory, 'prompt.md'), PROMPT);
    writeFileSync(join(this.directory, 'tools.json'), JSON.stringify(TOOLS));
    runGit(this.directory, ['init', '-q', '-b', 'main']);
    await this.timeCli(this.harness.currentBuild, ['import', this.logFile]);
    runGit(this.directory, ['add', '-A']);
    runGit(this.directory, [...GIT_OPTIONS, 'commit', '-qm', 'Add the suite']);
  }

  /** Checks out main, and discards every uncommitted change. */
  restoreMain(): void {
    runGit(this.directory, ['checkout', '-qf', 'main']);
    runGit(this.directory, ['clean', '-qfd']);
  }

  /** Times an import of the log into an empty suite, and then restores main. */
  async timeImport(build: Build): Promise<Timing> {
    this.restoreMain();
    rmSync(join(this.directory, 'baseline-traces'), { recursive: true });
    const timing = await this.timeCli(build, ['import', this.logFile]);
    this.restoreMain();
    return timing;
  }

  /** Commits the agent's code and `fileCount` unrelated 2 KB modules, half TypeScript and half Python, to main. */
  addSourceFiles(fileCount: number): void {
    runGit(this.directory, ['checkout', '-q', 'main']);
    for (let index = 0; index < fileCount; index++) {
      const isPython = index % 2 === 0;
      const directory = join(this.directory, `src/package${index % 50}`);
      const previous = `module${Math.max(index - 50, index % 50)}`;
      const functions = Array.from({ length: 20 }, (_, offset) =>
        isPython
          ? `def compute_total_${offset}(rows):\n    return sum(row.amount for row in rows) + previous.RATE * ${index}\n`
          : `export function computeTotal${offset}(rows: number[]) {\n  return rows.length + previous.rate * ${index};\n}\n`,
      );
      const header = isPython ? `from . import ${previous} as previous` : `import * as previous from './${previous}';`;
      mkdirSync(directory, { recursive: true });
      writeFileSync(join(directory, `module${index}.${isPython ? 'py' : 'ts'}`), [header, ...functions].join('\n'));
    }
    const request = 'client.chat.completions.create';
    writeFileSync(
      join(this.directory, 'src/agent.py'),
      `def run(client):\n    return ${request}(system=open("prompt.md").read())\n`,
    );
    writeFileSync(
      join(this.directory, 'src/agent.ts'),
      `export const run = (client) => ${request}({ system: read('prompt.md') });\n`,
    );
    runGit(this.directory, ['add', '-A']);
    runGit(this.directory, [...GIT_OPTIONS, 'commit', '-qm', 'Add source files']);
    runGit(this.directory, ['repack', '-adq']);
  }

  /** Creates and checks out the test merge commit of a PR that appends `line` to `file`. */
  proposeEdit(file: string, line = '- Be kind.'): void {
    runGit(this.directory, ['checkout', '-q', '--detach', 'main']);
    appendFileSync(join(this.directory, file), `\n${line}`);
    runGit(this.directory, ['add', '-A']);
    runGit(this.directory, [...GIT_OPTIONS, 'commit', '-qm', 'Edit']);
    this.harness.server.github.headSha = runGit(this.directory, ['rev-parse', 'HEAD']);
    const mergeSha = runGit(this.directory, [
      ...GIT_OPTIONS,
      'commit-tree',
      'HEAD^{tree}',
      '-p',
      'main',
      '-p',
      'HEAD',
      '-m',
      'Merge',
    ]);
    runGit(this.directory, ['checkout', '-q', mergeSha]);
  }

  /** Times the CLI of `build` with an empty sample cache. */
  timeCli(build: Build, args: string[], env?: NodeJS.ProcessEnv): Promise<Timing> {
    rmSync(join(this.directory, '.replaygate'), { recursive: true, force: true });
    return this.harness.timeNode([join(build.directory, 'cli.js'), ...args], this.directory, env);
  }

  timeFetchLoop(concurrency: number): Promise<Timing> {
    return this.harness.timeNode(['fetch-loop.js', this.logFile, this.harness.server.url, String(concurrency)]);
  }

  /** Times the Action's main step as a runner starts it, with no cache or artifact service. */
  timeAction(build: Build, concurrency?: number): Promise<Timing> {
    const { directory, server } = this.harness;
    const runnerDirectory = mkdtempSync(join(directory, 'runner-'));
    const repo = { full_name: 'acme/agent' };
    const refs = {
      head: { ref: 'pr', sha: server.github.headSha, repo },
      base: { ref: 'main', sha: runGit(this.directory, ['rev-parse', 'main']), repo },
    };
    const event = {
      action: 'synchronize',
      repository: { default_branch: 'main' },
      pull_request: { number: 1, user: { login: 'author' }, ...refs },
    };
    const fileVariables = ['OUTPUT', 'STATE', 'STEP_SUMMARY', 'EVENT_PATH'].map((name) => {
      writeFileSync(join(runnerDirectory, name), name === 'EVENT_PATH' ? JSON.stringify(event) : '');
      return [`GITHUB_${name}`, join(runnerDirectory, name)];
    });
    const declaredInputs: Record<string, { default?: string }> = parse(readFileSync('action.yml', 'utf8')).inputs;
    const inputs = { ...declaredInputs, 'github-token': { default: 'token' }, concurrency: { default: concurrency } };
    rmSync(join(this.directory, '.replaygate'), { recursive: true, force: true });
    return this.harness.timeNode([join(build.directory, 'action.js')], this.directory, {
      ...Object.fromEntries(fileVariables),
      ...Object.fromEntries(
        Object.entries(inputs).map(([name, input]) => [`INPUT_${name.toUpperCase()}`, String(input.default ?? '')]),
      ),
      GITHUB_EVENT_NAME: 'pull_request',
      GITHUB_SHA: runGit(this.directory, ['rev-parse', 'HEAD']),
      GITHUB_REPOSITORY: repo.full_name,
      GITHUB_WORKSPACE: this.directory,
      GITHUB_API_URL: server.url,
      GITHUB_SERVER_URL: server.url,
      RUNNER_TEMP: runnerDirectory,
    });
  }
}
