import * as z from 'zod';
import { UserError } from '../util/errors.ts';
import { isObject, type JsonObject, parseJson, stringifyJson } from '../util/json.ts';
import { locateEntry, type SchemaShape, type SourceText, validateValue } from '../util/validate.ts';
import type { Binding } from './types.ts';

/** The version of every file in a suite. A change needs a migration in `decodeSuiteFile`, and a golden test. */
export const FORMAT_VERSION = 1;

export const jsonObjectSchema = z.custom<JsonObject>(isObject, 'expected an object');
const text = z.string();
const index = z.int().nonnegative();

const contentPartSchema = z.discriminatedUnion('type', [
  z.object({ type: z.literal('text'), text }),
  z.object({
    type: z.literal('file'),
    mediaType: text,
    data: text.optional(),
    url: text.optional(),
    filename: text.optional(),
  }),
]);
export const contentSchema = z.union([text, z.array(contentPartSchema)]);

export const decisionSchema = z.object({
  text: text.default(''),
  calls: z
    .array(
      z.object({ name: text, arguments: text, response: contentSchema.optional(), isError: z.boolean().optional() }),
    )
    .default([]),
  ending: z.enum(['cut-off', 'refusal', 'malformed']).optional(),
});

const messageSchema = z.discriminatedUnion('role', [
  z.object({ role: z.enum(['user', 'system']), content: contentSchema }),
  decisionSchema.extend({
    role: z.literal('assistant'),
    by: z
      .object({ setup: index, binding: index.optional(), servedModel: text.optional(), madeFor: text.optional() })
      .optional(),
  }),
]);

/** Every field of `Binding`: the `satisfies` fails to compile if one is added, removed or renamed on one side only. */
const bindingSchema = z.object({
  agent: text,
  vars: jsonObjectSchema.optional(),
  rivals: z.array(jsonObjectSchema).optional(),
  values: jsonObjectSchema.optional(),
  definitions: z.record(text, z.array(text)).optional(),
  style: text.optional(),
  turns: index.optional(),
  later: z.record(text, jsonObjectSchema).optional(),
  afterHistory: z.boolean().optional(),
  before: text.optional(),
  after: text.optional(),
  ownSystem: text.optional(),
} satisfies SchemaShape<Binding>);

const sharedPathSchema = text.regex(/^shared\/\w+\.json$/);

export const traceFileSchema = z.object({
  captured: z.object({ from: text, at: text, commit: text.optional(), app: z.boolean().optional() }),
  metadata: jsonObjectSchema,
  setups: z.array(
    z.object({
      system: sharedPathSchema.optional(),
      tools: sharedPathSchema.optional(),
      toolChoice: z.union([z.enum(['auto', 'none', 'required']), z.object({ name: text })]).optional(),
      responseFormat: z
        .object({ name: text.optional(), schema: jsonObjectSchema.optional(), strict: z.boolean().optional() })
        .optional(),
      model: text.optional(),
      params: jsonObjectSchema.optional(),
      dialect: z.enum(['openai-chat', 'openai-responses', 'anthropic', 'gemini', 'bedrock']).optional(),
    }),
  ),
  bindings: z.array(bindingSchema),
  conversations: z.array(z.array(messageSchema)),
});

/** A prompt is stored as its lines, which are readable in a diff and unaffected by line-ending conversion. */
export const promptFileSchema = z.object({ lines: z.array(text) });

export const toolsFileSchema = z.object({
  tools: z.array(
    z.object({
      name: text,
      description: text.optional(),
      parameters: jsonObjectSchema,
      strict: z.boolean().optional(),
      annotations: jsonObjectSchema.optional(),
      anthropic: jsonObjectSchema.optional(),
      namespace: z.object({ name: text, description: text.optional() }).optional(),
    }),
  ),
});

export const overrideSchema = z.object({
  decisions: z.array(decisionSchema),
  next: z.array(decisionSchema).optional(),
  madeFor: text,
});
const overridesSchema = z.record(text, overrideSchema);

export const acceptanceFileSchema = z.object({
  id: text.regex(/^[0-9a-f]+$/),
  title: text,
  at: text,
  by: text.optional(),
  held: overridesSchema,
  defects: z.record(text, z.array(z.object({ kind: text, tool: text, rule: text }))).optional(),
});

export const referencesFileSchema = z.object({ at: text, held: overridesSchema });

export const labelFileSchema = z.object({
  tags: z.array(text).optional(),
  failure: z.object({ note: text.optional(), link: text.optional(), closed: z.boolean().optional() }).optional(),
  expect: z
    .record(text, z.object({ tool: text, arguments: jsonObjectSchema.optional(), not: z.boolean().optional() }))
    .optional(),
});

export const DAMAGED_FILE_FIX = 'Restore the file from git, or remove it and import or accept again.';

export function encodeSuiteFile(value: object): string {
  return `${stringifyJson({ format: FORMAT_VERSION, ...value }, '\t')}\n`;
}

export function decodeSuiteFile<T>(schema: z.ZodType<T>, source: SourceText): T {
  const value = parseJson(source.text, source.file);
  if (!isObject(value) || typeof value.format !== 'number') {
    throw new UserError(
      `${source.file}:1`,
      'this is not a file of a replaygate suite (it has no "format")',
      'If it is a log or an export, move it out of the suite and add it with `replaygate import`.',
    );
  }
  if (value.format !== FORMAT_VERSION) {
    throw new UserError(
      locateEntry(source, ['format']),
      `format ${value.format} is unknown to this replaygate, which reads format ${FORMAT_VERSION}`,
      'Upgrade replaygate.',
    );
  }
  return validateValue(schema, value, source, DAMAGED_FILE_FIX);
}
