import { normalizeSettingName } from '../config/adjacent-settings.ts';
import type { Agent } from '../config/project.ts';
import { listPromptTexts } from '../config/prompt/compile-prompt.ts';
import { selectTemplate } from '../config/prompt/render-prompt.ts';
import { listRecordedTexts } from '../trace/recorded-texts.ts';
import type { RecordedCall, Run } from '../trace/types.ts';
import { type Json, type JsonObject, stringifyCanonicalJson } from '../util/json.ts';
import { truncateText } from '../util/text.ts';
import { buildRequest } from './build-request.ts';

/** An edit to a referenced file that the application may send, but that no replayed request contains. */
export interface OmittedEdit {
  /** The edited key or text. */
  subject: string;
  /** The file or the definition that contains it. */
  location: string;
  advice: string;
  /** The candidate's value, so that an acceptance covers this edit only. */
  scope: string;
}

function findFieldEdits(base: Agent, candidate: Agent): OmittedEdit[] {
  return [...candidate.omittedFields].flatMap(([location, after]) => {
    const before = base.omittedFields.get(location) ?? {};
    return Object.keys({ ...before, ...after })
      .filter((key) => stringifyCanonicalJson(before[key] ?? null) !== stringifyCanonicalJson(after[key] ?? null))
      .map((subject) => ({
        subject,
        location,
        advice: 'Replays do not send this field. Test it another way, and accept it.',
        scope: stringifyCanonicalJson(after[subject] ?? null),
      }));
  });
}

function getSetting(settings: JsonObject, name: string): Json | undefined {
  return Object.entries(settings).find(([key]) => normalizeSettingName(key) === name)?.[1];
}

function findSettingEdits(base: Agent, candidate: Agent, recordedCalls: RecordedCall<Run>[]): OmittedEdit[] {
  const getSentValues = (agent: Agent, name: string): Set<string> =>
    new Set(
      recordedCalls.map((recordedCall) => {
        const { model, params } = buildRequest(agent, recordedCall);
        return stringifyCanonicalJson(getSetting({ ...params, model }, name) ?? null);
      }),
    );
  return [...new Map([...base.adjacentSettings, ...candidate.adjacentSettings])].flatMap(
    ([name, { file, key, isSupplied }]) => {
      const [before, after] = [base, candidate].map((agent) =>
        stringifyCanonicalJson(agent.adjacentSettings.get(name)?.value ?? null),
      );
      if (before === after || isSupplied || candidate.adjacentSettings.size === 0) return [];
      const sentValues = getSentValues(candidate, name);
      if (sentValues.size === 1 && sentValues.has(String(after)) && after !== 'null') return [];
      const part = Object.keys(candidate.keyHashes).find((each) => normalizeSettingName(each) === name) ?? 'params';
      // Recordings that logged their parameters without this one show that the agent does not send it.
      const isUnused = recordedCalls.every(
        ({ call: { setup } }) => setup.params && getSetting(setup.params, name) === undefined,
      );
      if (part === 'params' && before !== 'null' && isUnused) return [];
      const advice = `The config does not reference this key. Reference it under \`${part}:\` to replay the edit.`;
      return { subject: key, location: file, advice, scope: String(after) };
    },
  );
}

/** Returns edits to front matter and template comments, which a replay strips but the application may send. */
function findStrippedTextEdits(base: Agent, candidate: Agent, recordedCalls: RecordedCall<Run>[]): OmittedEdit[] {
  const { prompt } = candidate;
  if (!prompt) return [];
  const bindings = [...new Set(recordedCalls.flatMap(({ call }) => call.binding ?? []))];
  const styles = bindings.flatMap(({ style }) => style ?? []);
  return prompt.strippedTexts.flatMap(({ kind, file, text }) => {
    const baseTexts = base.prompt?.strippedTexts.filter((each) => each.kind === kind) ?? [];
    if (baseTexts.some((each) => each.text === text)) return [];
    if (kind === 'comment') {
      if (styles.some((style) => /^(jinja|handlebars)/.test(style))) return [];
      const advice =
        'No trace shows whether the application strips it. Add `template: jinja` or `template: handlebars` to the agent if it does, and `template: none` if it does not.';
      return { subject: 'template comment', location: file, advice, scope: text };
    }
    const isSent = bindings.some((binding) =>
      [...prompt.templates].some(
        ([name, template]) => name.includes(' whole') && template === selectTemplate(candidate, prompt, binding),
      ),
    );
    if (isSent || (baseTexts.length > 0 && styles.length > 0)) return [];
    const advice =
      'No trace shows whether the application strips it. Accept the edit if it does, and import a new trace.';
    return { subject: 'front matter', location: file, advice, scope: text };
  });
}

/** A shorter line could occur in recorded text by chance. */
const MIN_LINE_LENGTH = 20;

/** Returns an edit that removes prompt lines which every replay still sends, from text stored in its binding. */
function findRetainedLineEdits(base: Agent, candidate: Agent, recordedCalls: RecordedCall<Run>[]): OmittedEdit[] {
  if (!base.prompt || !candidate.prompt) return [];
  const candidateText = listPromptTexts(candidate.prompt).join('\n');
  const candidateLines = new Set(candidateText.split('\n').map((line) => line.trim()));
  const bindings = [...new Set(recordedCalls.map(({ call }) => call.binding))];
  // A value of a variable that is filled from a file is never sent.
  const { constants } = candidate.prompt;
  const storedTexts = bindings.map((binding) =>
    (binding ? listRecordedTexts(binding) : []).filter(
      (stored) => !('variable' in stored && constants.has(stored.variable)),
    ),
  );
  const isRetained = (line: string) => storedTexts.every((texts) => texts.some(({ text }) => text.includes(line)));
  const lines = listPromptTexts(base.prompt)
    .flatMap((text) => text.split('\n'))
    .map((line) => line.trim())
    .filter((line) => line.length >= MIN_LINE_LENGTH && !candidateLines.has(line) && isRetained(line));
  if (lines.length === 0 || recordedCalls.length === 0) return [];
  const advice =
    'The traces store a copy of the old text, from before the config referenced its file. Remove them with `replaygate suite remove`, and import them again.';
  return [{ subject: truncateText(String(lines[0]), 64), location: 'prompt', advice, scope: candidateText }];
}

/** Returns the edits between `base` and `candidate` that no request built for `recordedCalls` contains. */
export function findOmittedEdits(base: Agent, candidate: Agent, recordedCalls: RecordedCall<Run>[]): OmittedEdit[] {
  return [
    ...findFieldEdits(base, candidate),
    ...findSettingEdits(base, candidate, recordedCalls),
    ...findStrippedTextEdits(base, candidate, recordedCalls),
    ...findRetainedLineEdits(base, candidate, recordedCalls),
  ];
}
