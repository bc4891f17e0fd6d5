// The commands that run an app: a script whose scenarios each make three model calls.
import { formatInteger } from '../../../src/util/text.ts';
import { createChatLog, PROMPT, TOOLS } from '../agent.ts';
import { commitAll, formatImportSummary, type WorkloadContext, writeFiles } from './workload.ts';

const STEP_COUNT = 3;

const AGENT_SOURCE = `const PROMPT = \`${PROMPT}\`;

const TOOLS = ${JSON.stringify(TOOLS.slice(0, 4), null, 2)};

function runTool({ record_id: id }) {
  const [run, step] = id.slice(1).split('-').map(Number);
  return JSON.stringify({ id, status: 'confirmed', mark: \`[[\${run}.\${step + 1}]]\` });
}

export async function runAgent(question) {
  const messages = [{ role: 'system', content: PROMPT }, { role: 'user', content: question }];
  while (true) {
    const response = await fetch(process.env.OPENAI_BASE_URL + '/chat/completions', {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify({ model: 'm', messages, tools: TOOLS }),
    });
    const { message } = (await response.json()).choices[0];
    if (!message.tool_calls) return message.content;
    messages.push(message);
    for (const call of message.tool_calls)
      messages.push({ role: 'tool', tool_call_id: call.id, content: runTool(JSON.parse(call.function.arguments)) });
  }
}
`;

const SCENARIOS_SOURCE = `import { readFileSync } from 'node:fs';
import { runAgent } from './agent.mjs';

for (const question of JSON.parse(readFileSync('scenarios.json', 'utf8'))) await runAgent(question);
`;

export async function measureApp({ scale, directory, modelUrl, measureCommand }: WorkloadContext): Promise<void> {
  const scenarioCount = 50 * scale;
  const size = `${formatInteger(scenarioCount)} scenarios`;
  const writeScenarios = (firstIndex: number) => {
    const logs = Array.from({ length: scenarioCount }, (_, index) => createChatLog(firstIndex + index, 1));
    writeFiles(directory, { 'scenarios.json': JSON.stringify(logs.map(({ messages }) => messages[1]?.content)) });
  };
  const writeAgent = (oldText: string, newText: string) =>
    writeFiles(directory, { 'agent.mjs': AGENT_SOURCE.replace(oldText, newText) });
  const env = { OPENAI_BASE_URL: modelUrl };
  const summary = formatImportSummary(scenarioCount, STEP_COUNT);
  const verifiedSummary = new RegExp(`${summary}.*The app reproduces its recording`, 's');
  const command = ['--', 'node', 'scenarios.mjs'];

  writeFiles(directory, { 'agent.mjs': AGENT_SOURCE, 'scenarios.mjs': SCENARIOS_SOURCE });
  writeScenarios(0);
  commitAll(directory);
  await measureCommand('`init -- COMMAND`', size, {
    args: ['init', '--provider', 'openai-compatible', '--base-url', modelUrl, ...command],
    expectedOutput: verifiedSummary,
    env,
  });
  await measureCommand('`record`, `app.run`', size, { args: ['record'], expectedOutput: verifiedSummary, env });
  commitAll(directory);

  const refactorCheck = { args: ['check', '--json'], expectedOutput: /"verdict": ?"(unaffected|pass)"/ };
  writeAgent('step + 1', '1 + step');
  await measureCommand('App replay, a refactor', size, refactorCheck);
  await measureCommand('App replay, the same with base cached', size, refactorCheck);
  writeAgent(PROMPT, `${PROMPT}\n- Be kind.`);
  await measureCommand('App replay, a prompt edit with base cached', size, {
    args: ['check', '--json'],
    expectedOutput: new RegExp(`"unchanged": ?${scenarioCount * STEP_COUNT}\\b`),
  });

  writeFiles(directory, { 'agent.mjs': AGENT_SOURCE });
  writeScenarios(scenarioCount);
  await measureCommand('`record -- COMMAND`', size, { args: ['record', ...command], expectedOutput: summary, env });
}
