import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { gunzipSync } from 'node:zlib';
import { PYTHON_PATH } from './install.ts';
import { startLoopbackServer } from './model.ts';

/** Makes LangSmith's client send its runs as JSON batches. */
const LANGSMITH_INFO = {
  version: '0.10.0',
  batch_ingest_config: {
    use_multipart_endpoint: false,
    size_limit: 100,
    size_limit_bytes: 20_000_000,
    scale_up_qsize_trigger: 1000,
    scale_up_nthreads_limit: 1,
    scale_down_nempty_trigger: 4,
  },
};

const decodeOtlp = (input) =>
  JSON.parse(execFileSync(PYTHON_PATH, [join(import.meta.dirname, 'traced/decode_otlp.py')], { input }));

/** Starts a collector for OTLP and for LangSmith's runs. `exportRecords` returns what it received, as JSON lines. */
export async function startCollector() {
  const otlpRequests = [];
  const runsById = new Map();
  const origin = await startLoopbackServer(async (request, response) => {
    const { url, headers } = request;
    const received = await buffer(request);
    const body = headers['content-encoding'] === 'gzip' ? gunzipSync(received) : received;
    const isProtobuf = headers['content-type']?.includes('protobuf');
    if (url.endsWith('/v1/traces')) otlpRequests.push({ body, isProtobuf });
    else if (url === '/runs/batch') {
      const { post = [], patch = [] } = JSON.parse(body);
      for (const run of [...post, ...patch]) {
        const fields = Object.entries(run).filter(([, value]) => value !== null);
        runsById.set(run.id, { ...runsById.get(run.id), ...Object.fromEntries(fields) });
      }
    } else if (url !== '/info') return response.writeHead(404).end();
    response.end(isProtobuf ? '' : JSON.stringify(url === '/info' ? LANGSMITH_INFO : {}));
  });
  const exportRecords = () =>
    [
      ...otlpRequests.map(({ body, isProtobuf }) => (isProtobuf ? decodeOtlp(body) : JSON.parse(body))),
      ...runsById.values(),
    ]
      .map((record) => `${JSON.stringify(record)}\n`)
      .join('');
  return { origin, exportRecords };
}
