import type { JsonObject } from '../../util/json.ts';
import {
  getAtPath,
  getOwnEntry,
  type JsonField,
  omitUndefined,
  toArray,
  toNonEmptyString,
  toObject,
} from '../../util/json-access.ts';
import { SPAN_KINDS, type Span } from '../spans/span.ts';
import { parseTimestamp } from '../timestamps.ts';
import { createSpanFormat } from './span-format.ts';

/** Parses a LangSmith run, or the `post` or `patch` that contains a part of one. */
function parseLangSmithRun(run: JsonObject): Span | undefined {
  const id = toNonEmptyString(run.id ?? run.run_id);
  if (!id || !(run.run_type ?? run.dotted_order ?? run.operation === 'patch')) return undefined;
  const metadata = toObject(getAtPath(run.extra, 'metadata') ?? run.metadata);
  const { ls_model_name = null, ls_temperature = null, ls_max_tokens = null } = metadata;
  const settings = { model_name: ls_model_name, temperature: ls_temperature, max_tokens: ls_max_tokens };
  return omitUndefined({
    traceId: toNonEmptyString(run.trace_id) ?? id,
    id,
    parentId: toNonEmptyString(run.parent_run_id ?? toArray(run.parent_run_ids).at(-1)),
    name: toNonEmptyString(run.name),
    startMs: parseTimestamp(run.start_time),
    isFailed: run.error ? true : undefined,
    attributes: {},
    events: [],
    envelopeFields: [
      {
        kind: getOwnEntry(SPAN_KINDS, toNonEmptyString(run.run_type)?.toLowerCase()),
        inputs: [run.inputs],
        outputs: [unwrapOutput(run.outputs)],
        settings: { ...settings, ...toObject(getAtPath(run.extra, 'invocation_params')) },
        toolCallId: getAtPath(run.extra, 'tool_call_id'),
      },
    ],
  });
}

/** Returns the result in `outputs`. LangSmith stores a result that is not an object under `output`. */
function unwrapOutput(outputs: JsonField): JsonField {
  return Object.keys(toObject(outputs)).length === 1 ? (getAtPath(outputs, 'output') ?? outputs) : outputs;
}

export const langSmith = createSpanFormat(parseLangSmithRun);
