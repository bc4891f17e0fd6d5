import { execFileSync } from 'node:child_process';
import { expect } from 'vitest';

import {
  answerJudge,
  createRecordedSteps,
  isJudgeRequest,
  PROMPT,
  parseAgentRequest,
  TOOLS,
} from '../gated-repository.ts';
import { startModel } from '../model.ts';
import { CLEAN_ENV, createRepository } from '../repository.ts';

export const ACTION_REFERENCE = `acme/replaygate@${'1'.repeat(40)}`;

const SCENARIOS = `import { readFileSync } from 'node:fs';
import { tools } from 'desk-tools';

const prompt = readFileSync('prompt.md', 'utf8');
for (const n of [0, 1, 2]) {
  const messages = [{ role: 'system', content: prompt }, { role: 'user', content: \`Please refund order A\${n}.\` }];
  do {
    const response = await fetch(process.env.OPENAI_BASE_URL + '/chat/completions', {
      method: 'POST',
      headers: { authorization: 'Bearer ' + process.env.OPENAI_API_KEY, 'content-type': 'application/json' },
      body: JSON.stringify({ model: 'desk-1', messages, tools }),
    });
    const { message } = (await response.json()).choices[0];
    messages.push(message);
    for (const call of message.tool_calls ?? []) messages.push({ role: 'tool', tool_call_id: call.id, content: 'ok' });
  } while (messages.at(-1).role === 'tool');
}
`;

/** Its tools are a workspace package, so the app starts only once `npm ci` has run. */
const APP_FILES = {
  '.gitignore': 'node_modules\n',
  '.npmrc': 'offline=true\naudit=false\nupdate-notifier=false\n',
  'package.json': { name: 'desk', workspaces: ['tools'] },
  'package-lock.json': {
    name: 'desk',
    lockfileVersion: 3,
    packages: {
      '': { name: 'desk', workspaces: ['tools'] },
      'node_modules/desk-tools': { resolved: 'tools', link: true },
      tools: { name: 'desk-tools' },
    },
  },
  'tools/package.json': { name: 'desk-tools', type: 'module' },
  'tools/index.js': `export const tools = ${JSON.stringify(TOOLS)};`,
  'prompt.md': PROMPT,
  'scenarios.mjs': SCENARIOS,
};

export function installAppDependencies({ dir }) {
  execFileSync('npm', ['ci'], { cwd: dir, env: CLEAN_ENV, stdio: 'pipe' });
}

/** The counterpart of `createGatedRepository` for an app that `init` recorded. `init` writes its workflow too. */
export async function createAppFixture({ overrideResponse }) {
  const model = await startModel((body) => {
    if (isJudgeRequest(body)) return answerJudge(body);
    const request = parseAgentRequest(body);
    return overrideResponse(request) ?? createRecordedSteps(request.n)[request.step];
  });
  const repository = createRepository(APP_FILES);
  installAppDependencies(repository);
  repository.commit();
  const env = { OPENAI_BASE_URL: model.url, OPENAI_API_KEY: 'test' };
  const { code, stderr } = await repository.cli(['init', '--uses', ACTION_REFERENCE, '--', 'node', 'scenarios.mjs'], {
    env,
  });
  expect(code, stderr).toBe(0);
  repository.commit();
  repository.git('checkout', '-q', '-b', 'pr');
  const edit = (line) => repository.write({ 'prompt.md': `${repository.read('prompt.md')}${line}\n` });
  return { model, repository, edit };
}
