import type { JsonObject } from '../../util/json.ts';
import {
  decodeNestedJson,
  getOwnEntry,
  omitUndefined,
  toNonEmptyString,
  toObject,
  toObjects,
} from '../../util/json-access.ts';
import { listPrefixedFields } from '../spans/attributes.ts';
import { SPAN_KINDS, type Span } from '../spans/span.ts';
import { parseTimestamp } from '../timestamps.ts';
import type { ImportFormat } from './format.ts';
import { createSpanFormat } from './span-format.ts';

/** Parses an observation from Langfuse's API, its UI download or its Python SDK. */
function parseLangfuseObservation(record: JsonObject): Span | undefined {
  const traceId = toNonEmptyString(record.traceId ?? record.trace_id);
  const id = toNonEmptyString(record.id);
  const type = toNonEmptyString(record.type)?.trim();
  if (!traceId || !id || !type || !/^[A-Z]+$/.test(type)) return undefined;
  const metadata = toObject(decodeNestedJson(record.metadata));
  // Here `system` is the provider's name, not a prompt.
  const { system: _, ...parameters } = toObject(decodeNestedJson(record.modelParameters ?? record.model_parameters));
  const model = record.model ?? record.providedModelName ?? record.provided_model_name;
  // Langfuse 4 flattens nested metadata to dotted keys.
  const attributes: JsonObject = {
    ...toObject(decodeNestedJson(metadata.attributes)),
    ...listPrefixedFields(metadata, 'attributes.'),
  };
  const requestedModel = metadata.ls_model_name ?? attributes['gen_ai.request.model'] ?? model ?? null;
  return omitUndefined({
    traceId: traceId,
    id,
    parentId: toNonEmptyString(record.parentObservationId ?? record.parent_observation_id),
    name: toNonEmptyString(record.name),
    startMs: parseTimestamp(record.startTime ?? record.start_time),
    isFailed: record.level === 'ERROR',
    attributes,
    events: [],
    envelopeFields: [
      {
        kind: getOwnEntry(SPAN_KINDS, type.toLowerCase()),
        inputs: [record.input],
        outputs: [record.output],
        settings: { ...parameters, model: requestedModel },
        servedModel: model,
      },
    ],
  });
}

const observationFormat = createSpanFormat(parseLangfuseObservation);

export const langfuse: ImportFormat = {
  readRecord(record, path, detectNested) {
    // The `input` and `output` of a trace only summarize its observations.
    const isTrace = 'bookmarked' in record && 'timestamp' in record && !record.type;
    if (!isTrace || toObjects(record.observations).length > 0)
      return observationFormat.readRecord?.(record, path, detectNested);
    return [
      { path, kind: 'skipped', reason: 'a Langfuse trace lacks its observations; export the observations table' },
    ];
  },
};
