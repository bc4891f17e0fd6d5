import { mkdirSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import type { Variables } from './environment.ts';

// The hooks seed the random generators, and write one file for each process to `REPLAYGATE_COVERAGE`. Each line of it
// is a JSON `CoverageRecord`.

/** Writes each line's first execution at once, so a killed process loses nothing. Dependencies get no line events. */
const PYTHON_HOOK = String.raw`
import importlib.machinery, importlib.util, os, random, sys

random.seed(0)

def start_coverage(monitoring, root, directory):
    from _json import encode_basestring_ascii as quote
    tool_id = 4
    paths = {}

    def write_record(path, field, lines):
        try:
            with open(os.path.join(directory, f"python-{os.getpid()}"), "a") as file:
                file.write(f'{{"path":{quote(path)},"{field}":{lines}}}\n')
        except OSError:
            pass

    def collect_spans(code, spans):
        for start, end, _, _ in code.co_positions():
            if start:
                spans[start] = max(spans.get(start, start), end or start)
        for constant in code.co_consts:
            if isinstance(constant, type(code)) and constant.co_name != "__annotate__":
                collect_spans(constant, spans)
        return spans

    def handle_start(code, offset):
        name = code.co_filename
        if name not in paths:
            is_source = name.endswith(".py") and "site-packages" not in name
            path = os.path.abspath(name) if is_source else ""
            paths[name] = path[len(root):] if path.startswith(root) else None
        if paths[name]:
            if code.co_name == "<module>":
                write_record(paths[name], "spans", [list(span) for span in collect_spans(code, {}).items()])
            monitoring.set_local_events(tool_id, code, monitoring.events.LINE)
        return monitoring.DISABLE

    def handle_line(code, line):
        write_record(paths[code.co_filename], "executedLines", [line])
        return monitoring.DISABLE

    monitoring.use_tool_id(tool_id, "replaygate")
    monitoring.register_callback(tool_id, monitoring.events.PY_START, handle_start)
    monitoring.register_callback(tool_id, monitoring.events.LINE, handle_line)
    monitoring.set_events(tool_id, monitoring.events.PY_START)

sys.path[:] = [path for path in sys.path if path != os.path.dirname(__file__)]
shadowed = importlib.machinery.PathFinder.find_spec("sitecustomize")
if shadowed:
    shadowed.loader.exec_module(importlib.util.module_from_spec(shadowed))
if hasattr(sys, "monitoring") and "REPLAYGATE_COVERAGE" in os.environ:
    start_coverage(sys.monitoring, os.environ["REPLAYGATE_APP_ROOT"] + os.sep, os.environ["REPLAYGATE_COVERAGE"])
`;

/** Uses the inspector: `NODE_V8_COVERAGE` would also write the coverage and source map of every dependency. */
const NODE_HOOK = String.raw`
const { appendFileSync, readFileSync } = require('node:fs');
const { Session } = require('node:inspector');
const { SourceMap } = require('node:module');
const { join, sep } = require('node:path');
const { fileURLToPath } = require('node:url');
const { REPLAYGATE_APP_ROOT: root, REPLAYGATE_COVERAGE: directory } = process.env;

let state = 0;
Math.random = function random() {
  state = (state + 0x9e3779b9) | 0;
  let bits = Math.imul(state ^ (state >>> 16), 0x21f0aaad);
  bits = Math.imul(bits ^ (bits >>> 15), 0x735a2d97);
  return ((bits ^ (bits >>> 15)) >>> 0) / 2 ** 32;
};

const session = new Session();
function callInspector(method, parameters) {
  let response;
  session.post(method, parameters, (error, result) => (response = result));
  return response;
}

function buildRecord(file, { scriptId, url, functions }) {
  const original = readFileSync(file, 'utf8');
  const ranges = functions.flatMap((entry) => entry.ranges);
  ranges.sort((first, second) => first.startOffset - second.startOffset || second.endOffset - first.endOffset);
  let [source, sourceMap] = [original, undefined];
  // Type stripping keeps every position, and appends this comment. Other transforms need a source map.
  const strippedPrefix = '\n\n//# sourceURL=';
  if (![0, strippedPrefix.length + url.length].includes(ranges[0].endOffset - original.length)) {
    callInspector('Debugger.enable');
    source = callInspector('Debugger.getScriptSource', { scriptId }).scriptSource;
    const encodedMap = [...source.matchAll(/sourceMappingURL=data:[^,]*base64,(\S+)/g)].at(-1)?.[1];
    if (encodedMap) sourceMap = new SourceMap(JSON.parse(Buffer.from(encodedMap, 'base64')));
    else if (!source.startsWith(strippedPrefix, original.length) && source !== original) return undefined;
  }
  const isExecuted = new Uint8Array(source.length).fill(1);
  for (const { startOffset, endOffset, count } of ranges) isExecuted.fill(count && 1, startOffset, endOffset);
  const [executedLines, knownLines] = [new Set(), new Set()];
  let offset = 0;
  for (const [lineIndex, text] of source.split('\n').entries()) {
    for (const { index } of text.startsWith('//#') ? [] : text.matchAll(/\w+|\S/g)) {
      const line = (sourceMap ? sourceMap.findEntry(lineIndex, index).originalLine : lineIndex) + 1;
      if (line) (isExecuted[offset + index] ? executedLines : knownLines).add(line);
    }
    offset += text.length + 1;
  }
  const path = file.slice(root.length + 1).replaceAll(sep, '/');
  return { path, executedLines: [...executedLines], spans: [...knownLines].map((line) => [line, line]) };
}

function writeCoverage() {
  for (const script of callInspector('Profiler.takePreciseCoverage')?.result ?? []) {
    try {
      if (script.url.includes('node_modules')) continue;
      const file = script.url.startsWith('file:') ? fileURLToPath(script.url) : script.url;
      const record = file.startsWith(root + sep) && buildRecord(file, script);
      if (record) appendFileSync(join(directory, 'node-' + process.pid), JSON.stringify(record) + '\n');
    } catch {}
  }
}

if (directory && !/[\\/](npm|npx|pnpm|yarn|corepack)(-cli)?(\.c?js)?$/.test(process.argv[1])) {
  session.connect();
  callInspector('Profiler.enable');
  callInspector('Profiler.startPreciseCoverage', { callCount: true, detailed: true });
  process.on('exit', writeCoverage);
  // Test runners end their workers with this signal.
  process.prependOnceListener('SIGTERM', () => {
    writeCoverage();
    if (process.listenerCount('SIGTERM') === 0) process.kill(process.pid, 'SIGTERM');
  });
}
`;

export interface RuntimeHooks {
  variables: Variables;
  /** `command`, changed so that it keeps the hooks where it assigns `PYTHONPATH` or `NODE_OPTIONS`. */
  command: string;
}

/** Writes the hooks to `directory`, for a `command` that runs with `env` in the repository at `appRoot`. */
export function installRuntimeHooks(directory: string, appRoot: string, command: string, env: Variables): RuntimeHooks {
  const [pythonDirectory, nodeHook] = [join(directory, 'python'), join(directory, 'hook.cjs')];
  mkdirSync(pythonDirectory);
  mkdirSync(join(directory, 'coverage'));
  writeFileSync(join(pythonDirectory, 'sitecustomize.py'), PYTHON_HOOK);
  writeFileSync(nodeHook, NODE_HOOK);
  const variables = {
    REPLAYGATE_APP_ROOT: appRoot,
    REPLAYGATE_COVERAGE: join(directory, 'coverage'),
    REPLAYGATE_PYTHONPATH: pythonDirectory + delimiter,
    REPLAYGATE_NODE_OPTIONS: `--require ${JSON.stringify(nodeHook)} `,
    PYTHONPATH: [pythonDirectory, env.PYTHONPATH || []].flat().join(delimiter),
    NODE_OPTIONS: `--require ${JSON.stringify(nodeHook)} ${env.NODE_OPTIONS ?? ''}`,
  };
  if (process.platform === 'win32') return { variables, command };
  return { variables, command: command.replaceAll(/(?<=^|\s)(PYTHONPATH|NODE_OPTIONS)=/g, '$1="$$REPLAYGATE_$1"') };
}
