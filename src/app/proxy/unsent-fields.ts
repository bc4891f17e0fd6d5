import { type JsonObject, stringifyCanonicalJson } from '../../util/json.ts';
import { toNonEmptyString, toObjects } from '../../util/json-access.ts';
import { computeHash } from '../../util/text.ts';
import { formatSafeName } from '../../wire/logged-call.ts';
import { readTools } from '../../wire/request-settings.ts';

/** The request fields, besides `tools`, that make the provider run a tool or add stored content. */
const PROVIDER_FIELDS = ['web_search_options', 'mcp_servers', 'plugins', 'cachedContent'];

/**
 * Returns a name and a digest for each part of `body` that can change a decision and that no sample sends, such as a
 * tool that the provider runs.
 */
export function listUnsentFields(body: JsonObject): string[] {
  const tools = toObjects(body.tools).filter(
    (tool) => readTools([tool])?.length === 0 && !tool.functionDeclarations && !tool.function_declarations,
  );
  const fields = [
    ...tools.map((tool) => [toNonEmptyString(tool.type) ?? Object.keys(tool)[0], tool] as const),
    ...PROVIDER_FIELDS.flatMap((name) => (body[name] ? [[name, body[name]] as const] : [])),
  ];
  return fields.map(
    ([name, value]) => `${formatSafeName(name)} ${computeHash(stringifyCanonicalJson(value)).slice(0, 8)}`,
  );
}
