import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join, posix, relative, resolve, sep } from 'node:path';
import { RepositoryIndex } from '../../binding/repository-index.ts';
import { type Outcome, readRuns } from '../../capture/read-runs.ts';
import { endpointFields, PROVIDERS } from '../../config/endpoint.ts';
import { CONFIG_NAME, findConfig } from '../../config/find-config.ts';
import { loadProject } from '../../config/load-project.ts';
import type { Project } from '../../config/project.ts';
import { type FileSource, openWorkingTree, overlayFiles } from '../../git/file-source.ts';
import { listCredentialVariables } from '../../model/credential-variables.ts';
import { writeSuite } from '../../trace/suite-writer.ts';
import { UserError } from '../../util/errors.ts';
import { createImportPipeline, type ImportCounts } from '../import/import-pipeline.ts';
import { findActionOrigin } from './action-origin.ts';
import { renderAppInstallSteps } from './app-install-steps.ts';
import { proposeAppProject } from './propose-app-project.ts';
import { type InitChoices, type ProjectProposal, proposeConfig } from './propose-config.ts';
import { addInvariants, InvariantMiner } from './propose-invariants.ts';
import { renderWorkflow } from './workflow.ts';

export interface InitOptions extends InitChoices {
  config?: string;
  uses?: string;
}

export interface InitResult {
  configPath: string;
  suiteDirectory: string;
  /** Absent if the config already existed. */
  created?: { agentSummary: string[]; counts: ImportCounts; notes: string[] };
  workflow: { status: 'written' | 'exists' | 'unknown-action'; path: string; secrets: string[] };
}

/** The number of runs that the prompt search uses. The rest are imported as they are read. */
const MAX_SAMPLED_RUNS = 300;

/** The variable that locates the endpoint of each provider, unless the config has a `base-url`. */
const ENDPOINT_VARIABLES = new Map(
  Object.entries({ 'openai-compatible': 'OPENAI_BASE_URL', azure: 'AZURE_OPENAI_ENDPOINT', bedrock: 'AWS_REGION' }),
);

function listRequiredSecrets({ agents }: Project): string[] {
  const secrets = [...agents.values()].flatMap(({ endpoint: { provider, baseUrl, keyVariable } }) => [
    keyVariable ?? listCredentialVariables(provider)[0],
    ...(baseUrl ? [] : [ENDPOINT_VARIABLES.get(provider) ?? []].flat()),
  ]);
  return [...new Set(secrets)];
}

function createFile(root: string, path: string, text: string): void {
  mkdirSync(dirname(join(root, path)), { recursive: true });
  writeFileSync(join(root, path), text, { flag: 'wx' });
}

/** Writes the workflow file, unless it exists or the Action reference `uses` is unknown. */
function writeWorkflow(root: string, project: Project, uses: string | undefined): InitResult['workflow'] {
  const config = project.path;
  const suffix =
    config === CONFIG_NAME ? '' : `-${config.replace(/\/?(replaygate)?\.ya?ml$/, '').replace(/\W+/g, '-')}`;
  const path = `.github/workflows/replaygate${suffix}.yml`;
  const secrets = listRequiredSecrets(project);
  if (existsSync(join(root, path))) return { status: 'exists', path, secrets };
  if (!uses) return { status: 'unknown-action', path, secrets };
  const { app } = project.settings;
  const appSteps = app && renderAppInstallSteps(openWorkingTree(root), config, app);
  createFile(root, path, renderWorkflow({ uses, config, secrets, appSteps }));
  return { status: 'written', path, secrets };
}

/** Returns the config for the agents behind the first runs of `outcomes`, which are read from `inputs`. */
async function proposeFileProject(
  files: FileSource,
  configPath: string,
  inputs: string[],
  outcomes: AsyncIterator<Outcome>,
  choices: InitChoices,
): Promise<ProjectProposal> {
  const sample = await readSample(outcomes, inputs, MAX_SAMPLED_RUNS);
  const runs = sample.flatMap((outcome) => ('run' in outcome ? outcome.run : []));
  const excluded = inputs.map((input) => relative(files.root, resolve(input)).replaceAll(sep, '/'));
  const repository = await RepositoryIndex.open(files, excluded);
  return { ...(await proposeConfig(repository, runs, configPath, choices)), outcomes: sample };
}

/** Reads `outcomes` up to its `maxRunCount`th run. Throws if `inputs` have no run. */
async function readSample(outcomes: AsyncIterator<Outcome>, inputs: string[], maxRunCount: number): Promise<Outcome[]> {
  const sample: Outcome[] = [];
  let runCount = 0;
  while (runCount < maxRunCount) {
    const { done, value } = await outcomes.next();
    if (done) break;
    sample.push(value);
    if ('run' in value) runCount++;
  }
  if (runCount === 0) {
    throw new UserError(String(inputs[0]), 'no run could be read', 'See why with `replaygate import --dry-run FILE`.');
  }
  return sample;
}

/** Imports the runs and then writes the config, so that a failed import leaves no file behind. */
async function createProject(
  files: FileSource,
  config: string,
  inputs: string[],
  command: string[],
  choices: InitChoices,
): Promise<{ project: Project; created: InitResult['created'] }> {
  const remainingOutcomes = readRuns(inputs);
  // An unreadable input fails before the command makes paid calls.
  const firstOutcomes = command.length > 0 && inputs.length > 0 ? await readSample(remainingOutcomes, inputs, 1) : [];
  const { text, lines, outcomes, exemplars } =
    command.length > 0
      ? await proposeAppProject(files, config, command, choices)
      : await proposeFileProject(files, config, inputs, remainingOutcomes, choices);
  const project = (await loadProject(overlayFiles(files, new Map([[config, text]])), config)) as Project;
  const pipeline = await createImportPipeline({ project, files }, exemplars);
  const miner = new InvariantMiner(project.agents);
  const minedIds = new Set<string>();
  await writeSuite(join(files.root, project.suiteDir), join(files.root, posix.dirname(config)), async (writer) => {
    for (const source of [outcomes, firstOutcomes, remainingOutcomes]) {
      for await (const outcome of source) {
        const processed = pipeline.processOutcome(outcome);
        if (!('run' in processed)) continue;
        const { id } = writer.addRun(processed.run);
        // A duplicate run adds no support.
        if (!minedIds.has(id)) miner.addRun(processed.run);
        minedIds.add(id);
      }
    }
    if (pipeline.counts.runCount === 0)
      throw new UserError(inputs[0] ?? 'app.run', 'no run could be imported', pipeline.listNotes().join('\n'));
  });
  const proposal = addInvariants(text, miner);
  createFile(files.root, config, proposal.text);
  const notes = [...pipeline.listNotes(), ...proposal.notes];
  return { project, created: { agentSummary: lines, counts: pipeline.counts, notes } };
}

/** Creates the config and the suite from `command` and the runs in `inputs`, if any are given, and writes the workflow. */
export async function runInit(
  inputs: string[],
  command: string[],
  { config, uses, ...choices }: InitOptions,
): Promise<InitResult> {
  if (uses !== undefined && !/^([\w.-]+\/[\w./-]+@[\w./-]+|\.\/[\w./-]*)$/.test(uses)) {
    throw new UserError(
      '--uses',
      `"${uses}" is not an Action reference`,
      'Write OWNER/REPO@REF, or ./PATH for one in this repository.',
    );
  }
  if (choices.provider !== undefined && !PROVIDERS.includes(choices.provider)) {
    throw new UserError('--provider', `"${choices.provider}" is no provider`, `Give one of ${PROVIDERS.join(', ')}.`);
  }
  if (!endpointFields['base-url'].safeParse(choices.baseUrl).success)
    throw new UserError(
      '--base-url',
      'the value is not an http or https URL',
      'Write it like http://localhost:8000/v1.',
    );
  const { root, path } = findConfig(process.cwd(), config ?? CONFIG_NAME);
  const files = openWorkingTree(root);
  const existing = await loadProject(files, path);
  if (command.length > 0 && choices.model) {
    throw new UserError('--model', 'the recorded command names its own model', 'Leave out --model.');
  }
  if (existing && command.length > 0) {
    throw new UserError(
      path,
      'this config exists already',
      'Set `app: {run: COMMAND}` in it and run `replaygate record`, or remove it to start again.',
    );
  }
  if (existing && inputs.length > 0) {
    throw new UserError(
      path,
      'this config exists already',
      'Add traces with `replaygate import`, or remove it to start again.',
    );
  }
  if (!existing && inputs.length === 0 && command.length === 0) {
    throw new UserError(
      'init',
      'no command or traces were given',
      'Run `replaygate init -- COMMAND` with a command that runs your agent, or `replaygate init FILE` with a log or an export.',
    );
  }
  const { project, created } = existing
    ? { project: existing }
    : await createProject(files, path, inputs, command, choices);
  const workflow = writeWorkflow(root, project, uses ?? findActionOrigin());
  return { configPath: path, suiteDirectory: project.suiteDir, created, workflow };
}
