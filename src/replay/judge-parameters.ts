import { PARAMETER_CONTAINERS } from '../model/providers/parameters.ts';
import type { ModelRequest } from '../model/types.ts';
import { isObject, type Json, type JsonObject } from '../util/json.ts';
import { getAtPath, type JsonField } from '../util/json-access.ts';
import { buildNameSet, normalizeParameterName } from '../wire/parameter-names.ts';

/** Parameters that select where a request is served, or that a server needs in order to respond in plain text. */
const INHERITED_PARAMETERS = buildNameSet(`provider service_tier inference_geo safety_settings
  chat_template_kwargs enable_thinking think thinking_config`);

/** Models that are known to accept a temperature other than 1. */
const ADJUSTABLE_TEMPERATURE_MODEL = /(^|[/:])gpt-[34]/;

const isLowEffort = (effort: JsonField): boolean => /^(none|minimal|low)$/.test(String(effort));

function selectParameter(name: string, value: Json, model: string): JsonField {
  const key = normalizeParameterName(name);
  if (INHERITED_PARAMETERS.has(key)) return value;
  // Models that reason accept only 1, and a deployment's name does not identify them.
  if (key === 'temperature') return value === 1 && !ADJUSTABLE_TEMPERATURE_MODEL.test(model) ? undefined : 0;
  // Only settings that reduce reasoning are inherited. A thinking budget is valid only with the agent's output limit.
  if (key === 'reasoningeffort') return isLowEffort(value) ? value : undefined;
  if (key === 'thinking') return getAtPath(value, 'type') === 'disabled' ? value : undefined;
  if (!isObject(value)) return undefined;
  if (key === 'reasoning' && value.enabled === false) return { enabled: false };
  if (key === 'reasoning') return isLowEffort(value.effort) ? { effort: String(value.effort) } : undefined;
  const members = PARAMETER_CONTAINERS.has(key) ? buildJudgeParameters({ params: value, model }) : {};
  return Object.keys(members).length > 0 ? members : undefined;
}

/**
 * Returns the parameters of a judge that uses the agent's model: those of `params` that `selectParameter` allows, with
 * `temperature` set to 0 where the model accepts that.
 */
export function buildJudgeParameters({ params, model }: Pick<ModelRequest, 'params' | 'model'>): JsonObject {
  return Object.fromEntries(
    Object.entries(params).flatMap(([name, value]) => {
      const selected = value === null ? undefined : selectParameter(name, value, model);
      return selected === undefined ? [] : [[name, selected]];
    }),
  );
}
