import { createContext, Script } from 'node:vm';
import type { Schema, Validator } from '@cfworker/json-schema';
import type { Tool, ToolCall } from '../trace/types.ts';
import { isObject, type JsonObject, stringifyCanonicalJson, stringifyJson, tryParseJson } from '../util/json.ts';

/** One way in which a call is invalid under a list of tools. */
export interface CallDefect {
  tool: string;
  kind: 'unknown-tool' | 'malformed-arguments' | 'schema-violation';
  /** The JSON Schema keyword that failed, such as `required` or `enum`. */
  keyword?: string;
  /** The argument's dotted path, without list indexes; empty for the whole call. */
  path: string;
}

/** A PR supplies the schema, so references and patterns must not take unbounded time. */
const MAX_EVALUATIONS = 200_000;
const PATTERN_TIMEOUT_MS = 1000;

const validators = new WeakMap<JsonObject, Validator>();
let library: Promise<typeof import('@cfworker/json-schema')> | undefined;
let patternRunner: { script: Script; context: object } | undefined;

/** Returns a pattern compiler for one schema. A pattern that JavaScript can't compile matches, as do all after a timeout. */
function createPatternCompiler(): (pattern: string) => { test(text: string): boolean } {
  let hasTimedOut = false;
  return (pattern) => ({
    test(text) {
      if (hasTimedOut) return true;
      // The script is constant, and is there only for its timeout: `pattern` and `text` are data.
      patternRunner ??= { script: new Script('expression.test(text)'), context: createContext() };
      try {
        const expression = new RegExp(pattern, /\\[pPu]\{/.test(pattern) ? 'u' : '');
        const context = Object.assign(patternRunner.context, { expression, text });
        return patternRunner.script.runInContext(context, { timeout: PATTERN_TIMEOUT_MS });
      } catch (error) {
        hasTimedOut = !(error instanceof SyntaxError);
        return true;
      }
    },
  });
}

/** Copies `parameters`, with OpenAPI's `nullable` and upper-case types in their JSON Schema form. */
function toJsonSchema(parameters: JsonObject): Schema {
  return JSON.parse(stringifyJson(parameters), (_, value) => {
    if (!isObject(value) || typeof value.type !== 'string') return value;
    const type = value.type.replace(/^(STRING|NUMBER|INTEGER|BOOLEAN|ARRAY|OBJECT)$/, (name) => name.toLowerCase());
    if (value.nullable !== true) return { ...value, type };
    return { ...value, type: [type, 'null'], ...(Array.isArray(value.enum) && { enum: [...value.enum, null] }) };
  });
}

async function validateCall({ name, arguments: text }: ToolCall, tools: Tool[]): Promise<CallDefect[]> {
  const parameters = tools.find((tool) => tool.name === name)?.parameters;
  if (!parameters) return [{ tool: name, kind: 'unknown-tool', path: '' }];
  const json = text.trim() || '{}';
  if (tryParseJson(json) === undefined) return [{ tool: name, kind: 'malformed-arguments', path: '' }];
  library ??= import('@cfworker/json-schema');
  const { Validator } = await library;
  try {
    const validator =
      validators.get(parameters) ??
      new Validator(toJsonSchema(parameters), {
        shortCircuit: false,
        maxEvaluations: MAX_EVALUATIONS,
        regExp: createPatternCompiler(),
      });
    validators.set(parameters, validator);
    const { errors } = validator.validate(JSON.parse(json));
    return errors.flatMap(({ keyword, instanceLocation, params }): CallDefect[] => {
      // These only wrap the errors of their subschemas.
      if (/^(properties|items|prefixItems|allOf|\$ref|additionalProperties)$/.test(keyword)) return [];
      const keys = instanceLocation.split('/').slice(1).map(decodeURIComponent);
      if (params && 'missingProperty' in params) keys.push(String(params.missingProperty));
      const path = keys.filter((key) => !/^\d+$/.test(key)).join('.');
      return [{ tool: name, kind: 'schema-violation', keyword, path }];
    });
  } catch {
    // A schema that can't be evaluated, as with an external `$ref`, shows no defect in the call.
    return [];
  }
}

/** Returns the defects of `calls` under `tools`. The validator interprets schemas, and is loaded on first use. */
export async function validateCalls(calls: ToolCall[], tools: Tool[]): Promise<CallDefect[]> {
  return (await Promise.all(calls.map((call) => validateCall(call, tools)))).flat();
}

/**
 * Returns the defects of `calls` under `tools` that the expected calls do not have under theirs: an application that ran
 * those calls evidently coerces such arguments. `getExpected` is called only if there is a defect.
 */
export async function validateNewCalls(
  calls: ToolCall[],
  tools: Tool[],
  getExpected: () => { calls: ToolCall[]; tools: Tool[] },
): Promise<CallDefect[]> {
  const defects = await validateCalls(calls, tools);
  if (defects.length === 0) return [];
  const expected = getExpected();
  const knownKeys = new Set((await validateCalls(expected.calls, expected.tools)).map(stringifyCanonicalJson));
  return defects.filter((defect) => !knownKeys.has(stringifyCanonicalJson(defect)));
}
