import type { JsonObject } from '../../util/json.ts';
import {
  decodeNestedJson,
  getAtPath,
  getOwnEntry,
  omitUndefined,
  toNonEmptyString,
  toObject,
  toText,
} from '../../util/json-access.ts';
import { SPAN_KINDS, type Span } from '../spans/span.ts';
import { parseTimestamp } from '../timestamps.ts';
import { createSpanFormat } from './span-format.ts';

/** The operations of Weave's integrations that call a model. Older versions log no kind. */
const MODEL_OPERATION =
  /(completions?|responses|messages)\.(create|parse|stream)$|^litellm\.a?completion$|\.generate_?content(_?stream)?$|\.converse(_stream)?$|\.chat\.(complete|stream)$|^langchain\.(llm|chat_model)\./i;
const OTHER_OPERATION = /embed|moderation|count_tokens|guardrail|image/i;
const OBJECT_REFERENCE = /"weave(-trace-internal)?:\/\/\/[^"]{1,200}\/(object|table)\//;

function parseWeaveCall(call: JsonObject): Span | undefined {
  const [id, traceId, opName] = [call.id, call.trace_id, call.op_name].map(toNonEmptyString);
  if (!id || !traceId || !opName) return undefined;
  const name = /\/op\/([^/:]+)/.exec(opName)?.[1] ?? opName;
  const declaredKind = getOwnEntry(SPAN_KINDS, getAtPath(decodeNestedJson(call.attributes), 'weave', 'kind'));
  const isModel = (declaredKind === 'model' && !OTHER_OPERATION.test(name)) || MODEL_OPERATION.test(name);
  // `self` is the client. The JavaScript SDK may log the request as the first argument.
  const { self: _client, arg0, kwargs, ...namedInputs } = toObject(decodeNestedJson(call.inputs));
  const input = { ...toObject(arg0), ...toObject(kwargs), ...namedInputs };
  const hasReference = isModel && OBJECT_REFERENCE.test(toText([input, call.output ?? null]));
  return omitUndefined({
    traceId,
    id,
    parentId: toNonEmptyString(call.parent_id),
    name,
    startMs: parseTimestamp(call.started_at),
    isFailed: Boolean(call.exception),
    attributes: {},
    events: [],
    envelopeFields: [
      {
        kind: isModel ? 'model' : declaredKind === 'model' ? 'other' : declaredKind,
        inputs: [input],
        outputs: [call.output],
        skipReason: hasReference
          ? 'a model call refers to a Weave object; export the calls with expand_columns'
          : undefined,
      },
    ],
  });
}

/** Calls that were exported from W&B Weave. */
export const weave = createSpanFormat(parseWeaveCall);
