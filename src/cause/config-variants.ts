import type { Endpoint } from '../config/endpoint.ts';
import { loadProject } from '../config/load-project.ts';
import type { Agent, Project } from '../config/project.ts';
import { type FileSource, overlayFiles } from '../git/file-source.ts';
import type { AgentPair } from '../replay/build-cases.ts';
import { ignoreUserError } from '../util/errors.ts';
import type { ConfigVariant } from './change-detector.ts';
import { ConfigEdit, type Hunk } from './hunks.ts';

/** Limits the search: a reformatted JSON file has thousands of hunks, and almost no subset of them loads. */
const MAX_LOAD_COUNT = 400;

const ENDPOINT_KEYS: (keyof Endpoint)[] = ['provider', 'baseUrl', 'keyVariable', 'api'];

/** Returns `agent` with the endpoint, model and parameters of the first argument. */
export function replaceModel({ endpoint, model, params }: Agent, agent: Agent): Agent {
  return { ...agent, endpoint, model, params };
}

export function hasModelChange({ base, candidate }: AgentPair): boolean {
  return base.model !== candidate.model || ENDPOINT_KEYS.some((key) => base.endpoint[key] !== candidate.endpoint[key]);
}

/**
 * Returns `agent` with the complete endpoint of the arm whose model it names. A partial edit could otherwise send
 * one arm's API key to the other arm's URL.
 */
function applyTrustedEndpoint(agent: Agent, { base, candidate }: AgentPair): Agent {
  const changedKey = ENDPOINT_KEYS.find((key) => base.endpoint[key] !== candidate.endpoint[key]);
  const isCandidateEndpoint =
    base.model === candidate.model && changedKey
      ? agent.endpoint[changedKey] === candidate.endpoint[changedKey]
      : agent.model === candidate.model;
  const arm = isCandidateEndpoint ? candidate : base;
  // Parameter names are specific to a provider.
  return changedKey === 'provider' ? replaceModel(arm, agent) : { ...agent, endpoint: arm.endpoint };
}

/** Loads the configs that result from applying subsets of the PR's hunks to base. */
export class ConfigVariants {
  private readonly candidate: Project;
  private readonly files: FileSource;
  readonly hunks: Hunk[];
  private readonly edit: ConfigEdit;
  private readonly projects = new Map<string, Promise<Project | undefined>>();

  /** `files` are the candidate's. */
  constructor(base: Project, candidate: Project, files: FileSource) {
    this.candidate = candidate;
    this.files = files;
    this.edit = new ConfigEdit(base.sources, candidate.sources);
    this.hunks = this.edit.hunks;
  }

  /** `MAX_LOAD_COUNT` is reached: a variant without agents may not have been tried. */
  get isExhausted(): boolean {
    return this.projects.size >= MAX_LOAD_COUNT;
  }

  /** Returns base with `hunks` applied. If that does not load, as with half of a JSON edit, the variant has no agents. */
  async buildVariant(hunks: Hunk[]): Promise<ConfigVariant> {
    const applied = new Set(hunks);
    const key = this.hunks.map((hunk) => Number(applied.has(hunk))).join('');
    if (!this.projects.has(key) && this.projects.size < MAX_LOAD_COUNT)
      this.projects.set(key, this.loadVariant(applied));
    const agents = (await this.projects.get(key))?.agents;
    return (arms) => {
      const agent = agents?.get(arms.candidate.name) ?? agents?.get(arms.base.name);
      return agent && applyTrustedEndpoint(agent, arms);
    };
  }

  private loadVariant(applied: Set<Hunk>): Promise<Project | undefined> {
    const files = overlayFiles(this.files, this.edit.applyHunks(applied));
    return ignoreUserError(() => loadProject(files, this.candidate.path, { commands: 'never' }));
  }
}
