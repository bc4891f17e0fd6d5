import { readFileSync, realpathSync, statSync } from 'node:fs';
import { basename, posix, relative, resolve, sep } from 'node:path';
import { PROVIDERS } from '../../config/endpoint.ts';
import type { Agent, Project } from '../../config/project.ts';
import { type FileSource, openRevision, overlayFiles } from '../../git/file-source.ts';
import { resolveCommit } from '../../git/run-git.ts';
import { UserError } from '../../util/errors.ts';
import { type JsonObject, stringifyJson } from '../../util/json.ts';
import { toObject } from '../../util/json-access.ts';
import { decodeText } from '../../util/text.ts';
import { parseYaml } from '../../util/yaml.ts';

const CANDIDATE_KINDS = ['prompt', 'model', 'ref'] as const;
type CandidateKind = (typeof CANDIDATE_KINDS)[number];

export interface ComparisonCandidate {
  /** Includes the kind, as in `model:gpt-5`. */
  name: string;
  /** The repository's files with this candidate applied. */
  files: FileSource;
}

/** The working tree that candidates are applied to. */
export interface CandidateContext {
  files: FileSource;
  project: Project;
  /** The agents of the compared decisions. */
  agents: Agent[];
  /** The directory that relative paths are resolved against. */
  cwd: string;
}

/** A value with such an extension is a prompt path even if the file is missing, and never a model name. */
const PROMPT_FILE = /\.(md|txt|ya?ml|json|toml|prompty?|j2|jinja2?|hbs|py|[cm]?[jt]s)(#|$)/i;

function isFile(path: string): boolean {
  return statSync(path, { throwIfNoEntry: false })?.isFile() ?? false;
}

function splitFileAndKey(value: string): [file: string, key: string] {
  const keyIndex = value.lastIndexOf('#');
  return keyIndex < 0 ? [value, ''] : [value.slice(0, keyIndex), value.slice(keyIndex)];
}

function resolveCandidateKind(text: string, { files, cwd }: CandidateContext): [CandidateKind, string] {
  const prefixKind = CANDIDATE_KINDS.find((kind) => text.startsWith(`${kind}:`));
  if (prefixKind) return [prefixKind, text.slice(prefixKind.length + 1)];
  const [isPrompt, isRef] = [
    isFile(resolve(cwd, splitFileAndKey(text)[0])),
    resolveCommit(files.root, text) !== undefined,
  ];
  if (isPrompt && isRef) {
    throw new UserError(
      '--candidate',
      `"${text}" is both a file and a git ref`,
      `Write prompt:${text} or ref:${text}.`,
    );
  }
  if (isRef) return ['ref', text];
  return [isPrompt || PROMPT_FILE.test(text) ? 'prompt' : 'model', text];
}

/**
 * Returns the files with `update` applied to each agent's config entry, so that a candidate is loaded exactly as a PR
 * is.
 */
function overlayAgentEntries(
  { files, project, agents }: CandidateContext,
  update: (entry: JsonObject, agent: Agent) => object,
): FileSource {
  const config = toObject(parseYaml(project.sources.get(project.path) ?? '', project.path));
  const entries = toObject(config.agents);
  const changed = Object.fromEntries(agents.map((agent) => [agent.name, update(toObject(entries[agent.name]), agent)]));
  return overlayFiles(
    files,
    new Map([[project.path, stringifyJson({ ...config, agents: { ...entries, ...changed } })]]),
  );
}

function overlayPrompt(value: string, context: CandidateContext): FileSource {
  const { files, project, agents, cwd } = context;
  const [name, key] = splitFileAndKey(value);
  const file = resolve(cwd, name);
  if (!isFile(file)) {
    throw new UserError('--candidate', `there is no file "${name}"`, 'Correct the path, or start with model: or ref:.');
  }
  if (agents.length > 1) {
    const problem = 'the compared decisions are those of several agents, and a prompt is for one';
    throw new UserError('--candidate', problem, 'Name single decisions, as `replaygate suite show` lists them.');
  }
  const configDir = posix.dirname(project.path);
  const relativePath = relative(files.root, realpathSync.native(file)).replaceAll(sep, '/');
  // A prompt file outside the repository is overlaid in the config's directory.
  const path = /^\.\.\/|:/.test(relativePath) ? posix.join(configDir, `candidate-${basename(file)}`) : relativePath;
  const prompt = `file://${posix.relative(configDir, path)}${key}`;
  const edited = overlayAgentEntries(context, (entry) => ({ ...entry, prompt }));
  return overlayFiles(edited, new Map([[path, decodeText(readFileSync(file), name)]]));
}

function overlayModel(value: string, context: CandidateContext): FileSource {
  const provider = PROVIDERS.find((name) => value.startsWith(`${name}/`));
  const model = provider ? value.slice(provider.length + 1) : value;
  const endpointReset = { provider, 'base-url': undefined, 'api-key-env': undefined, api: undefined };
  return overlayAgentEntries(context, (entry, { endpoint }) => ({
    ...entry,
    ...(provider && provider !== endpoint.provider && endpointReset),
    model,
  }));
}

function openRef(ref: string, { files: { root } }: CandidateContext): FileSource {
  const commit = resolveCommit(root, ref);
  if (commit) return openRevision(root, commit);
  throw new UserError('--candidate', `"${ref}" names no commit here`, 'Fetch it, or name another branch or commit.');
}

/**
 * Parses `prompt:FILE`, `model:NAME` or `ref:REF`. Without a prefix, `text` is a file or ref if one exists, and
 * otherwise a model.
 */
export function parseCandidate(text: string, context: CandidateContext): ComparisonCandidate {
  const [kind, value] = resolveCandidateKind(text, context);
  if (value === '')
    throw new UserError('--candidate', `"${text}" names nothing`, 'Give a prompt file, a model or a git ref.');
  return {
    name: `${kind}:${value}`,
    files: { prompt: overlayPrompt, model: overlayModel, ref: openRef }[kind](value, context),
  };
}
