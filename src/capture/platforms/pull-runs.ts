import type { ImportOutcome } from '../../wire/logged-call.ts';
import { detectItems } from '../detect-format.ts';
import { MAX_BUFFERED_BYTES, TraceBuffer } from '../spans/trace-buffer.ts';
import { ApiClient } from './api-client.ts';
import { langfuse } from './langfuse.ts';
import { langSmith } from './langsmith.ts';
import { phoenix } from './phoenix.ts';
import type { Platform, TraceQuery } from './platform.ts';

const PLATFORMS = { langfuse, langsmith: langSmith, phoenix } satisfies Record<string, Platform>;

export type PlatformName = keyof typeof PLATFORMS;

/** Yields each run and each skipped trace that matches `query`. Throws a `UserError` if a request fails. */
export async function* pullRuns(
  name: PlatformName,
  query: TraceQuery,
  env = process.env,
): AsyncGenerator<ImportOutcome> {
  const platform = PLATFORMS[name];
  const client = new ApiClient(platform.getEndpoint(env));
  const traceBuffer = new TraceBuffer();
  try {
    for await (const page of platform.fetchSpans(client, query, env)) {
      for (const item of page.flatMap((record) => [...detectItems(record)])) {
        if (item.kind === 'span') traceBuffer.add({ ...item.span, location: `${name}:${item.span.traceId}` });
        else yield { place: name, skipped: 'the API returned a record that is not a span' };
      }
      yield* traceBuffer.drain(MAX_BUFFERED_BYTES);
    }
    yield* traceBuffer.drain(0);
  } finally {
    await client.close();
  }
}
