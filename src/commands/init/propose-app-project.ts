import { mkdirSync, realpathSync } from 'node:fs';
import { resolveUpstreams } from '../../capture/recorder/upstreams.ts';
import type { FileSource } from '../../git/file-source.ts';
import { omitUndefined } from '../../util/json-access.ts';
import { buildAppAgentEntry, describeAppAgent } from '../record/app-agent-entry.ts';
import { findAppAgents, toExemplars } from '../record/find-app-agents.ts';
import { recordApp } from '../record/record-app.ts';
import { getConfigDirectory } from '../workspace.ts';
import { buildRunCommand, findSetupCommand } from './app-settings.ts';
import { formatConfig, type InitChoices, type ProjectProposal } from './propose-config.ts';

/** Records `command`, and returns a config with `app.run` and an entry for each agent that made a call. */
export async function proposeAppProject(
  { root }: FileSource,
  configPath: string,
  command: string[],
  choices: InitChoices,
): Promise<ProjectProposal> {
  const workingDirectory = realpathSync.native(process.cwd());
  const configDirectory = getConfigDirectory({ root, path: configPath });
  const run = await buildRunCommand(command, root, workingDirectory, configDirectory);
  const setup = findSetupCommand(run, root, workingDirectory, configDirectory);
  const upstreams = resolveUpstreams(process.env, choices.provider ? [{ ...choices, provider: choices.provider }] : []);
  mkdirSync(configDirectory, { recursive: true });
  const { outcomes, runs } = await recordApp(run, configDirectory, upstreams);
  const agents = await findAppAgents(runs);
  const entries = agents.map((agent) => [agent.name, buildAppAgentEntry(agent, upstreams, choices)]);
  return {
    text: formatConfig(
      { app: omitUndefined({ run, setup }), agents: Object.fromEntries(entries) },
      agents.flatMap(({ recordedCalls }) => recordedCalls),
    ),
    lines: agents.map(describeAppAgent),
    outcomes,
    exemplars: toExemplars(agents),
  };
}
