import type { Content, ContentPart, Message, RequestSettings, Run } from '../../trace/types.ts';
import { stringifyJson, tryParseJson } from '../../util/json.ts';

/**
 * The source of a text. `definition` is a schema, in which a key such as `email` names a field and has no personal
 * value.
 */
export type TextOrigin = 'definition' | 'prompt' | 'agent' | 'data';

const TEXT_FILE = /^text\/|[/+](?:json|xml|yaml)\b/;

/** Returns a copy of `run` with `transform` applied to every stored text. Unchanged values are shared with `run`. */
export function mapTexts(run: Run, transform: (text: string, origin: TextOrigin) => string): Run {
  const mapData = (text: string): string => transform(text, 'data');
  const mapJson = <T>(value: T, origin: TextOrigin): T => {
    if (value === undefined) return value;
    const text = stringifyJson(value);
    const changed = transform(text, origin);
    return changed === text ? value : (tryParseJson(changed) as T);
  };
  const mapPart = (original: ContentPart): ContentPart => {
    if (original.type === 'text') return { ...original, text: mapData(original.text) };
    const file = { ...original };
    if (file.url) file.url = mapData(file.url);
    if (file.filename) file.filename = mapData(file.filename);
    if (file.data && TEXT_FILE.test(file.mediaType)) {
      const text = Buffer.from(file.data, 'base64').toString();
      const changed = mapData(text);
      if (changed !== text) file.data = Buffer.from(changed).toString('base64');
    }
    return file;
  };
  const mapContent = (value: Content): Content => (typeof value === 'string' ? mapData(value) : value.map(mapPart));

  const mappedSettings = new Map<RequestSettings, RequestSettings>();
  const mappedDefinitions = new Map<object, object>();
  const mapDefinition = <T extends object>(value: T): T => {
    if (!mappedDefinitions.has(value)) mappedDefinitions.set(value, mapJson(value, 'definition'));
    return mappedDefinitions.get(value) as T;
  };
  const mapSettings = (original: RequestSettings): RequestSettings => {
    const cached = mappedSettings.get(original);
    if (cached) return cached;
    const copy = { ...original };
    if (copy.tools) copy.tools = mapDefinition(copy.tools);
    if (copy.responseFormat) copy.responseFormat = mapDefinition(copy.responseFormat);
    if (copy.system) copy.system = transform(copy.system, 'prompt');
    if (copy.params) copy.params = mapJson(copy.params, 'data');
    mappedSettings.set(original, copy);
    return copy;
  };
  const mapMessage = (original: Message): Message => {
    if (original.role !== 'assistant') return { ...original, content: mapContent(original.content) };
    const copy = { ...original };
    if (copy.by) copy.by = { ...copy.by, setup: mapSettings(copy.by.setup) };
    copy.text = transform(copy.text, 'agent');
    copy.calls = copy.calls.map((call) => ({
      ...call,
      arguments: mapData(call.arguments),
      ...(call.response !== undefined && { response: mapContent(call.response) }),
    }));
    return copy;
  };
  // Request settings are visited first, so that their values usually get the same pseudonyms in every run and the suite
  // can store them once.
  for (const messages of run.conversations) {
    for (const message of messages) if (message.role === 'assistant' && message.by) mapSettings(message.by.setup);
  }
  return {
    conversations: run.conversations.map((messages) => messages.map(mapMessage)),
    metadata: mapJson(run.metadata, 'data'),
    captured: { ...run.captured, from: mapData(run.captured.from) },
  };
}
