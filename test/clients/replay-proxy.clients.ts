import { execFile } from 'node:child_process';
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { compareCaptures } from '../../src/app/compare/compare-captures.ts';
import { startProxy } from '../../src/capture/recorder/proxy.ts';
import { createCallOrigin, RunAssembler } from '../../src/wire/assemble-runs.ts';
import { readExchange } from '../../src/wire/exchange.ts';
import { createRepository } from '../support/repository.ts';
import { createTraces, NO_DIFFERENCE, serveProxy } from '../support/scripted-app.ts';
import { PYTHON_PATH } from './install.ts';
import { createProviderEnv, startRefundModel } from './model.ts';

const ORDERS = ['A1', 'A2', 'A3'];

test.each([
  'agent.py',
  'openai-chat.mjs',
  'openai-responses.mjs',
  'anthropic.mjs',
  'gemini.mjs',
  'ai-sdk.mjs',
  'with_anthropic.py',
  'with_langgraph.py',
  'with_openai_agents.py',
  'with_openai_agents_streamed.py',
  'with_pydantic_ai.py',
])('%s reproduces its recording behind the replay proxy', async (script) => {
  const repository = createRepository({});
  cpSync(join(import.meta.dirname, '../../examples/python-agent'), repository.dir, { recursive: true });
  const runScript = async (origin) => {
    const path = script === 'agent.py' ? script : join(import.meta.dirname, 'agents', script);
    const questions = ORDERS.map((order) => `Please refund order ${order}.`);
    const env = {
      ...createProviderEnv(origin),
      PYTHONPATH: repository.dir,
      LANGSMITH_TRACING: 'false',
      DO_NOT_TRACK: '1',
    };
    const program = script.endsWith('.py') ? PYTHON_PATH : process.execPath;
    return (await promisify(execFile)(program, [path, ...questions], { cwd: repository.dir, env })).stdout;
  };
  const assembler = new RunAssembler();
  const recorder = await startProxy(
    { variable: 'OPENAI_BASE_URL', url: new URL((await startRefundModel()).origin) },
    (exchange) => assembler.add(readExchange(exchange).call, createCallOrigin(script)),
  );
  await runScript(recorder.url).finally(recorder.close);
  const traces = createTraces(assembler.listRuns());

  const { result, capture } = await serveProxy(traces, runScript);
  expect(result).toBe(ORDERS.map((order) => `Order ${order} is refunded.\n`).join(''));
  expect(Object.keys(capture.requests)).toHaveLength(9);
  expect(capture.unmatchedRequests).toEqual([]);
  expect(JSON.stringify(capture)).not.toContain('lovelace');
  expect(compareCaptures({ traces, base: [capture], candidate: capture })).toMatchObject(NO_DIFFERENCE);
});
