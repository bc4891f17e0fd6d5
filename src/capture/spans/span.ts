import type { JsonObject } from '../../util/json.ts';
import type { JsonField } from '../../util/json-access.ts';
import type { CallFields } from '../call-fields.ts';

/** The operation that a span records. For a tool, `inputs` and `outputs` are its arguments and its result. */
export interface SpanFields extends Partial<CallFields> {
  /** `other` marks a span as not a model call, and overrides any later convention. */
  kind?: 'model' | 'tool' | 'agent' | 'other';
  toolName?: JsonField;
  toolCallId?: JsonField;
  /** Set by a format that knows a model call's log to be incomplete. */
  skipReason?: string;
}

/** Span kinds by the lowercase type name that Langfuse, LangSmith, MLflow and OpenInference use. */
export const SPAN_KINDS: Record<string, SpanFields['kind']> = {
  generation: 'model',
  llm: 'model',
  chat_model: 'model',
  tool: 'tool',
  agent: 'agent',
};

export interface SpanEvent {
  name: string;
  timeMs?: number;
  body: JsonObject;
}

/** An OpenTelemetry span, a Langfuse observation or a LangSmith run. Fragments with the same `id` are one span. */
export interface Span {
  traceId: string;
  id: string;
  parentId?: string;
  name?: string;
  startMs?: number;
  isFailed?: boolean;
  /** Whether the exporter dropped attributes, so that a list of indexed attributes may be incomplete. */
  isPartial?: boolean;
  attributes: JsonObject;
  events: SpanEvent[];
  /** The fields that the export format defines outside `attributes`. */
  envelopeFields: SpanFields[];
}

export type LocatedSpan = Span & { location: string };

/** A span with the merged fields of its envelope and of every convention. */
export interface SpanOperation {
  span: LocatedSpan;
  fields: SpanFields & Required<Pick<SpanFields, 'inputs' | 'outputs' | 'settings'>>;
}
