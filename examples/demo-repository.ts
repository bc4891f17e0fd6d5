import { spawnSync } from 'node:child_process';
import { cpSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parse } from 'yaml';
import { runGit } from '../src/git/run-git.ts';

export const AGENT_DIRECTORY = 'examples/support-desk';

export interface PromptEdit {
  name: string;
  kind: 'harmless' | 'harmful';
  why: string;
  find: string;
  replace: string;
}

export function readEdits(file: string): PromptEdit[] {
  return parse(readFileSync(join(AGENT_DIRECTORY, file), 'utf8'));
}

export function editPrompt(prompt: string, { name, find, replace }: PromptEdit): string {
  if (!prompt.includes(find))
    throw new Error(`Edit "${name}": prompt.md does not contain its \`find\` text ${JSON.stringify(find)}.`);
  return prompt.replace(find, () => replace);
}

/** A temporary repository whose main branch holds the example agent, its config and its suite. */
export class DemoRepository {
  private readonly cliScript: string;
  readonly directory = mkdtempSync(join(tmpdir(), 'replaygate-demo-'));

  /** `editSettings` transforms the agent's model settings on main. The working directory must be the project root. */
  constructor(cliScript: string, editSettings: (settings: string) => string = (settings) => settings) {
    this.cliScript = cliScript;
    for (const path of [
      'replaygate.yml',
      'baseline-traces',
      ...['prompt.md', 'tools.json', 'llm.yml'].map((name) => join(AGENT_DIRECTORY, name)),
    ]) {
      cpSync(path, join(this.directory, path), { recursive: true });
    }
    this.rewriteFile('llm.yml', editSettings);
    const gitOptions = ['-c', 'user.name=demo', '-c', 'user.email=demo@example.com', '-c', 'commit.gpgsign=false'];
    runGit(this.directory, ['init', '-q', '-b', 'main']);
    runGit(this.directory, ['add', '-A']);
    runGit(this.directory, [...gitOptions, 'commit', '-q', '--no-verify', '-m', 'Add the support desk']);
  }

  /** Resets the working tree, and applies `edit` to the prompt. */
  applyEdit(edit: PromptEdit): void {
    runGit(this.directory, ['checkout', '-q', '--', '.']);
    this.rewriteFile('prompt.md', (prompt) => editPrompt(prompt, edit));
  }

  /** Applies `edit`, and runs `replaygate check` with `flags`. */
  checkEdit(
    edit: PromptEdit,
    flags: string[],
    { env = process.env, isQuiet = false } = {},
  ): { exitCode: number | null; stdout: string } {
    this.applyEdit(edit);
    const { status, stdout } = spawnSync(process.execPath, [this.cliScript, 'check', '--base', 'main', ...flags], {
      cwd: this.directory,
      env,
      encoding: 'utf8',
      stdio: ['ignore', 'pipe', isQuiet ? 'ignore' : 'inherit'],
    });
    return { exitCode: status, stdout };
  }

  private rewriteFile(name: string, transformText: (text: string) => string): void {
    const file = join(this.directory, AGENT_DIRECTORY, name);
    writeFileSync(file, transformText(readFileSync(file, 'utf8').replaceAll('\r\n', '\n')));
  }
}
