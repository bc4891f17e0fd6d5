import { RunAssembler } from '../../wire/assemble-runs.ts';
import { readExchange } from '../../wire/exchange.ts';
import type { ImportOutcome } from '../../wire/logged-call.ts';
import { type ProxiedCall, type RecordingProxy, startProxy } from './proxy.ts';
import { type CommandResult, describeCommand, runCommand } from './run-command.ts';
import type { Upstream } from './upstreams.ts';

export interface Recording extends CommandResult {
  /** Empty if the command made no model call. */
  outcomes: ImportOutcome[];
}

const IDLE_INTERVAL_MS = 100;
const MAX_BACKLOG_BYTES = 128 * 2 ** 20;

const countBodyBytes = (call: ProxiedCall): number =>
  'skipped' in call ? 0 : call.request.length + call.response.length;

/** Returns `NO_PROXY` with loopback added, because the user's HTTP proxy cannot reach the recording proxy. */
function createNoProxyEnv(env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  const hosts = env.no_proxy || env.NO_PROXY;
  const noProxy = hosts === '*' ? hosts : [hosts || [], '127.0.0.1'].flat().join(',');
  return { NO_PROXY: noProxy, no_proxy: noProxy };
}

/**
 * Runs `command` with a proxy for each of `upstreams`, and returns its runs. They are unredacted, so they stay in
 * memory.
 */
export async function recordCommand(
  command: string[],
  upstreams: Upstream[],
  options: { cwd?: string; shell?: boolean; env?: NodeJS.ProcessEnv } = {},
): Promise<Recording> {
  const from = describeCommand(command);
  const assembler = new RunAssembler();
  const skips: ImportOutcome[] = [];
  const backlog: { call: ProxiedCall; at: string }[] = [];
  let backlogBytes = 0;
  let callCount = 0;

  const readOldestCall = (): boolean => {
    const oldest = backlog.shift();
    if (!oldest) return false;
    const { call, at } = oldest;
    const location = `call ${++callCount}`;
    backlogBytes -= countBodyBytes(call);
    try {
      const result = 'skipped' in call ? call : readExchange(call);
      if (result && 'call' in result) assembler.add(result.call, { location, captured: { from, at } });
      else if (result) skips.push({ place: location, ...result });
    } catch {
      // A recording cannot be read again, so one unreadable call must not stop the proxy or discard the other runs.
      skips.push({ place: location, skipped: 'the call could not be read' });
    }
    return true;
  };
  // Calls are parsed while the proxy is idle, so that parsing does not delay the agent's next request.
  const idleTimer = setInterval(readOldestCall, IDLE_INTERVAL_MS).unref();
  const enqueueCall = (call: ProxiedCall): void => {
    backlog.push({ call, at: new Date().toISOString() });
    backlogBytes += countBodyBytes(call);
    while (backlogBytes > MAX_BACKLOG_BYTES) readOldestCall();
    idleTimer.refresh();
  };

  const env = { ...process.env, ...options.env, ...createNoProxyEnv(process.env) };
  const proxies: RecordingProxy[] = [];
  let result: CommandResult;
  try {
    for (const upstream of upstreams) {
      const proxy = await startProxy(upstream, enqueueCall);
      proxies.push(proxy);
      env[upstream.variable] = proxy.url;
    }
    result = await runCommand(command, { ...options, env });
  } finally {
    await Promise.all(proxies.map((proxy) => proxy.close()));
    clearInterval(idleTimer);
  }
  while (readOldestCall());
  return { outcomes: [...assembler.listRuns(), ...skips], ...result };
}
