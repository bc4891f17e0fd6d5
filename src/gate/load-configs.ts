import { NoConfigError } from '../config/find-config.ts';
import { loadProject, loadSettingsOnly } from '../config/load-project.ts';
import { type Agent, findAgent, type Project } from '../config/project.ts';
import { NewCommandError } from '../config/prompt-command.ts';
import { formatCode } from '../diff/differences.ts';
import { overlayFiles } from '../git/file-source.ts';
import type { AgentPair } from '../replay/build-cases.ts';
import type { SuiteFinding } from '../report/suite-findings.ts';
import { catchUserError, ignoreUserError, UserError } from '../util/errors.ts';
import { computeHash } from '../util/text.ts';
import { applyBaseUrlOverride, checkEndpoint, restrictUnmergedConfig } from './endpoint-policy.ts';
import { findRemovedAgents, findUnreplayedEdits } from './find-untested-edits.ts';
import type { GateOptions } from './options.ts';

export interface ConfigPair {
  /** The rules, judge and budget come from here. */
  base: Project;
  /** Absent if the PR deletes the config. */
  candidate?: Project;
  /** Base has no usable config, so `base` has the PR's settings, and its `app` must not run. */
  isBaseUnconfigured: boolean;
  /** The agents that the PR changes. */
  changedAgents: AgentPair[];
  /** A hash of both configs. Change ids include it, so an acceptance applies to this base and candidate only. */
  key: string;
  findings: SuiteFinding[];
  notes: string[];
}

function getAgentIdentity({ fingerprint, endpoint }: Agent): string {
  return fingerprint + (endpoint.baseUrl ?? '');
}

function getReplayIdentity({ replayFingerprint, endpoint }: Agent): string {
  return replayFingerprint + (endpoint.baseUrl ?? '');
}

function computeConfigKey(...projects: (Project | undefined)[]): string {
  return computeHash(...projects.map((project) => [...(project?.agents.values() ?? [])].map(getReplayIdentity).join()));
}

/** For a base without a config, loads the candidate's config over base's files. Falls back to `candidate` itself. */
async function loadInitialBase(
  candidate: Project,
  { base, config }: Pick<GateOptions, 'base' | 'config'>,
): Promise<Project> {
  const missingSources = [...candidate.sources].filter(([file]) => file === config || base.read(file) === undefined);
  const files = overlayFiles(base, new Map(missingSources));
  return (await ignoreUserError(() => loadProject(files, config, { commands: { from: undefined } }))) ?? candidate;
}

/** Returns the configs for a PR that adds or edits a `command:`. It runs only after the merge, so nothing is replayed. */
function buildNewCommandConfigs(
  base: Project | undefined,
  findings: SuiteFinding[],
  { candidate: files, config }: Pick<GateOptions, 'candidate' | 'config'>,
): ConfigPair {
  const text = files.read(config) as string;
  const candidate = loadSettingsOnly({ file: config, text });
  const title = 'Adds or edits a `command:`, which runs only once it is merged';
  const detail = 'Nothing in this PR was tested, so make this edit in a PR of its own.';
  const configs = {
    base: base ?? candidate,
    candidate,
    isBaseUnconfigured: !base,
    changedAgents: [],
    key: computeHash(computeConfigKey(base), text),
  };
  return base
    ? { ...configs, findings: [{ kind: 'new-command', status: 'untested', title, detail }], notes: [] }
    : { ...configs, findings, notes: findings.length > 0 ? [] : [`${title}.`] };
}

/** Reads both configs, and finds the agents that differ. */
export async function loadConfigs(options: GateOptions): Promise<ConfigPair> {
  const { config, baseName, fork } = options;
  const baseResult = await catchUserError(loadProject(options.base, config));
  let base = baseResult instanceof UserError ? undefined : baseResult;
  options.candidate.preload([...(base?.sources.keys() ?? [])]);
  const candidateResult = await catchUserError(
    loadProject(options.candidate, config, { commands: fork ? 'never' : { from: base } }),
  );
  const findings: SuiteFinding[] = [];
  if (baseResult instanceof UserError) {
    const title = `The config on ${baseName} can't be read, so there is nothing to compare with`;
    findings.push({
      kind: 'unreadable-base',
      subjects: [baseName],
      status: 'untested',
      title,
      detail: baseResult.message,
    });
  }
  if (candidateResult instanceof NewCommandError) return buildNewCommandConfigs(base, findings, options);
  if (candidateResult instanceof UserError) throw candidateResult;
  let candidate = candidateResult;
  const notes: string[] = [];
  const isBaseUnconfigured = !base;
  if (candidate?.settings.app && !base?.settings.app) notes.push('`app.run` runs only once it is merged.');
  if (!base) {
    if (!candidate) throw baseResult ?? new NoConfigError(config);
    if (baseResult) base = candidate;
    else {
      notes.push(
        `${baseName} has no ${formatCode(config)} yet. Until it is merged, a \`base-url\` in it gets a key only with \`--allow-url\`.`,
      );
      base = await loadInitialBase(candidate, options);
    }
  }
  base = applyBaseUrlOverride(base, options);
  candidate = candidate && applyBaseUrlOverride(candidate, options);
  if (!baseResult && candidate)
    [base, candidate] = [restrictUnmergedConfig(base, options), restrictUnmergedConfig(candidate, options)];

  const agents = [...(candidate?.agents.values() ?? [])];
  // A new agent is never called here, but once merged its endpoint would be trusted.
  for (const agent of agents) checkEndpoint(agent, base, options);
  const pairs = [...base.agents.values()].flatMap((agent): AgentPair[] => {
    const candidateAgent = candidate && findAgent(candidate.agents, agent.name);
    return candidateAgent ? [{ base: agent, candidate: candidateAgent }] : [];
  });
  for (const { name } of agents.filter((agent) => !pairs.some((arms) => arms.candidate === agent))) {
    notes.push(`The agent ${formatCode(name)} is new, so there is nothing to compare it with yet.`);
  }
  findings.push(
    ...findRemovedAgents(base, candidate),
    ...(candidate ? await findUnreplayedEdits(pairs, base, candidate, options) : []),
  );
  const changedAgents = pairs.filter((arms) => getAgentIdentity(arms.base) !== getAgentIdentity(arms.candidate));
  return {
    base,
    candidate,
    isBaseUnconfigured,
    changedAgents,
    key: computeConfigKey(base, candidate),
    findings,
    notes,
  };
}
