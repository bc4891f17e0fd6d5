import type { JsonObject } from '../util/json.ts';
import type { Decision, ToolCall } from './types.ts';

/** The expected decisions that replace a recorded one. */
export interface DecisionOverride {
  /** Any one of these passes. */
  decisions: Decision[];
  /** If the decision is a new lookup with substituted tool responses: the decisions expected after it. */
  next?: Decision[];
  /** The key of the request that produced `decisions`. */
  madeFor: string;
}

/** One accepted change. A suite-level finding has no decisions, and is accepted by its `id` alone. */
export interface Acceptance {
  id: string;
  title: string;
  /** ISO 8601. The latest acceptance of a decision wins. */
  at: string;
  by?: string;
  /** By decision id. */
  held: Record<string, DecisionOverride>;
  /** For a defect: by decision id, the checks that may fail there. `held` alone never accepts a broken invariant. */
  defects?: Record<string, { kind: string; tool: string; rule: string }[]>;
}

/** Base's own decisions for one trace, stored by `calibrate`. Empty `decisions` mean that base makes the recorded one. */
export interface TraceReferences {
  at: string;
  held: Record<string, DecisionOverride>;
}

/** The expected tool call at a decision of a failed run. Omitted arguments match any value. */
export interface Expectation {
  tool: ToolCall['name'];
  arguments?: JsonObject;
  /** The call must not be made. */
  not?: boolean;
}

/** A user's annotations for a trace. They are a separate file, because a trace is never rewritten. */
export interface Label {
  tags?: string[];
  /** Marks a failed run. Its recorded decisions do not gate; only the entries of `expect` do. */
  failure?: { note?: string; link?: string; closed?: boolean };
  /** By decision id. */
  expect?: Record<string, Expectation>;
}
