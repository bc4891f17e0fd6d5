import { posix } from 'node:path';
import { Document } from 'yaml';
import type { AgentExemplars } from '../../binding/app-agents.ts';
import { formatReference, type ReferenceTarget, type RepositoryIndex } from '../../binding/repository-index.ts';
import type { Provider } from '../../config/endpoint.ts';
import { isLookupTool, isScratchName } from '../../diff/lookup-tools.ts';
import { getSentSettings } from '../../model/sent-settings.ts';
import { listRecordedCalls, type RecordedCall, type Run } from '../../trace/types.ts';
import { UserError } from '../../util/errors.ts';
import { type Json, type JsonObject, stringifyJson } from '../../util/json.ts';
import { omitUndefined } from '../../util/json-access.ts';
import { truncateText } from '../../util/text.ts';
import type { ImportOutcome } from '../../wire/logged-call.ts';
import { type FoundPrompt, findPrompts } from './find-prompts.ts';
import { findModel, findMostCommon, findParams, findTools, listRecordedToolNames } from './find-settings.ts';
import { UsageIndex } from './usage-index.ts';

/** Settings given by the user. They override those inferred from the traces. */
export interface InitChoices {
  provider?: Provider;
  baseUrl?: string;
  model?: string;
}

export interface ProjectProposal {
  /** The config's text. */
  text: string;
  /** A description of the agents, for the user. */
  lines: string[];
  /** What was read or recorded to find the agents. It belongs in the suite. */
  outcomes: ImportOutcome[];
  exemplars?: AgentExemplars;
}

const findRecordedModel = (recordedCalls: RecordedCall<Run>[]) =>
  findMostCommon(recordedCalls.map(({ call }) => call.setup.model ?? call.servedModel));

function inferProvider(
  recordedCalls: RecordedCall<Run>[],
  model: string | undefined,
  { provider, baseUrl }: InitChoices,
): Provider {
  const dialect = findMostCommon(recordedCalls.map(({ call }) => call.setup.dialect));
  if (provider) return provider;
  if (dialect === 'bedrock' || /^(\w+\.)?(anthropic|amazon|meta|mistral)\./.test(model ?? '')) return 'bedrock';
  if (baseUrl) return dialect === 'anthropic' || dialect === 'gemini' ? dialect : 'openai-compatible';
  if (model?.startsWith('claude')) return 'anthropic';
  if (model?.startsWith('gemini')) return 'gemini';
  return /^(ft:)?(gpt-(?!oss)|chatgpt|o\d)/.test(model ?? '') ? 'openai' : 'openai-compatible';
}

const GENERIC_WORD =
  /^(system|policy|prompts?|templates?|instructions?|messages|content|build|get|make|create|render|default|main|index|src|app|lib|configPath|agents?|md|\d+)$/;

/** Returns an unused agent name made of the non-generic words of the key, the file name or a parent directory. */
function proposeAgentName({ file, key = '' }: ReferenceTarget, existingAgents: object): string {
  const { dir, name } = posix.parse(file);
  const splitWords = (text: string) =>
    text
      .replace(/([a-z])([A-Z])/g, '$1 $2')
      .toLowerCase()
      .match(/[a-z\d]+/g) ?? [];
  const options = [key, name, ...dir.split('/').reverse()].map((text) =>
    splitWords(text)
      .filter((word) => !GENERIC_WORD.test(word))
      .join('-'),
  );
  const unusedName = [...options, 'agent'].find((option) => option && !(option in existingAgents));
  return unusedName ?? `agent-${Object.keys(existingAgents).length + 1}`;
}

/** Formats one setting of a proposed agent. `fallback` describes a setting that neither the config nor the prompt file has. */
function formatSetting(value: Json | undefined, promptFileValue: unknown, fallback: string): string {
  if (value === undefined) return promptFileValue ? 'from the prompt file' : fallback;
  return typeof value === 'string' ? value : truncateText(stringifyJson(value), 200);
}

/** Returns the config entry for the agent that uses the prompt `found`, and lines that describe it. */
async function proposeAgent(
  found: FoundPrompt,
  repository: RepositoryIndex,
  usage: UsageIndex,
  configPath: string,
  choices: InitChoices,
): Promise<{ entry: JsonObject; lines: string[] }> {
  const { recordedCalls, target, prompt, vars, project, ungated = [] } = found;
  const [draftAgent] = project.agents.values();
  const isUsed = usage.createUsageFilter(target);
  const recordedValue = findRecordedModel(recordedCalls);
  const model =
    choices.model || draftAgent?.model ? undefined : await findModel(repository, recordedValue, [target.file], isUsed);
  const name = choices.model ?? draftAgent?.model ?? recordedValue ?? (model && String(model.value));
  if (!name)
    throw new UserError('--model', 'neither the traces nor the repository name the model', 'Add --model NAME.');
  const provider = inferProvider(recordedCalls, name, choices);
  const tools = draftAgent?.tools ? undefined : await findTools(repository, recordedCalls, isUsed);
  const nearbyFiles = [...(model ? [model.file] : []), target.file];
  const params = draftAgent?.params
    ? undefined
    : await findParams(
        repository,
        findMostCommon(recordedCalls.map(({ call }) => getSentSettings(call).params)) ?? {},
        nearbyFiles,
        configPath,
        isUsed,
      );
  // `api` is not set: an export does not show which of OpenAI's APIs was called, and its dialect is a default.
  const entry = omitUndefined({
    provider,
    'base-url': choices.baseUrl,
    model: choices.model ?? (model && formatReference(model, configPath)),
    params,
    prompt,
    vars,
    tools: tools && formatReference(tools, configPath),
  }) as JsonObject;
  const unboundNote = 'no literal that the agent reads; an edit to the code that sets it is reported as untested';
  const lines = [
    `  prompt    ${formatSetting(prompt, false, '')}`,
    ...(vars ? [`  vars      ${formatSetting(vars, false, '')}`] : []),
    `  provider  ${provider}`,
    `  model     ${formatSetting(entry.model, draftAgent?.model, `${name}, as recorded (${unboundNote})`)}`,
    `  params    ${formatSetting(params, draftAgent?.params, 'as recorded')}`,
    `  tools     ${formatSetting(entry.tools, draftAgent?.tools, listRecordedToolNames(recordedCalls).length > 0 ? `as recorded (${unboundNote})` : 'none')}`,
    ...ungated.map(
      (passage) =>
        `  The first user message holds the text of ${formatReference(passage, configPath)}, so an edit there is not replayed. To replay it, see "Several messages" in docs/prompts.md.`,
    ),
  ];
  return { entry, lines };
}

/** Returns the YAML of `keys`, with the rules that the tools in `recordedCalls` suggest. */
export function formatConfig(keys: object, recordedCalls: RecordedCall<Run>[]): string {
  const toolsByName = new Map(
    recordedCalls.flatMap(({ call }) => call.setup.tools ?? []).map((tool) => [tool.name, tool]),
  );
  const rules = listRecordedToolNames(recordedCalls).flatMap((name): [string, object][] => {
    if (isScratchName(name)) return [[name, { optional: true }]];
    return isLookupTool(toolsByName.get(name) ?? { name }) ? [[name, { lookup: true }]] : [];
  });
  const document = new Document({ ...keys, ...(rules.length > 0 && { rules: Object.fromEntries(rules) }) });
  const note =
    '\n# Proposed from names and descriptions. A lookup changes nothing, so its order is free; an optional tool may be skipped.\nrules:';
  return document.toString({ lineWidth: 0 }).replace(/^rules:/m, () => note);
}

/** Returns the config text for the agents that produced `runs`, and lines that describe them. */
export async function proposeConfig(
  repository: RepositoryIndex,
  runs: Run[],
  configPath: string,
  choices: InitChoices,
): Promise<{ text: string; lines: string[] }> {
  const recordedCalls = runs.flatMap((run) => listRecordedCalls(run));
  const usage = new UsageIndex(repository);
  const prompts = await findPrompts(
    repository,
    usage,
    runs,
    configPath,
    inferProvider(recordedCalls, findRecordedModel(recordedCalls), choices),
  );
  if (prompts.length === 0) {
    const recordedValue = findMostCommon(recordedCalls.map(({ call }) => call.setup.system?.trim().split('\n')[0]));
    throw new UserError(
      configPath,
      recordedValue
        ? `no file in the repository gives the recorded prompt ("${truncateText(recordedValue, 60)}")`
        : 'the traces hold no system prompt to look for',
      'Write this config yourself, as docs/prompts.md shows, and run `replaygate import`: it says why a trace does not fit.',
    );
  }
  const lines: string[] = [];
  const agents: JsonObject = {};
  for (const found of prompts) {
    const name = proposeAgentName(found.target, agents);
    const proposal = await proposeAgent(found, repository, usage, configPath, choices);
    agents[name] = proposal.entry;
    lines.push(`Agent "${name}"`, ...proposal.lines);
  }
  return {
    text: formatConfig(
      { agents },
      prompts.flatMap((found) => found.recordedCalls),
    ),
    lines,
  };
}
