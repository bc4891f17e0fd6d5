import { randomBytes } from 'node:crypto';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { context } from '@actions/github';
import type { ActionInputs } from '../inputs.ts';
import { logInfo, tryWithWarning } from '../log.ts';
import { getRunUrl } from './client.ts';

export interface Artifact {
  id: number;
  run: number;
  url: string;
}

/** The toolkit treats any other host as an unsupported Enterprise Server, and would warn on every run. */
const ARTIFACT_HOSTS = /^github\.com$|\.ghe\.com$|\.localhost$/;

/**
 * Uploads the reports and the samples. A command's job cannot read a pull request's cache, but can read its artifact.
 */
export async function uploadArtifact(
  { id: configId }: Pick<ActionInputs, 'id'>,
  directory: string,
): Promise<Artifact | undefined> {
  if (!process.env.ACTIONS_RESULTS_URL || !ARTIFACT_HOSTS.test(new URL(context.serverUrl).hostname)) {
    logInfo(
      'This server does not support artifact uploads. The `report` and `page` outputs have the paths of the files.',
    );
    return undefined;
  }
  return tryWithWarning('upload the report', async () => {
    const names = readdirSync(directory, { recursive: true, encoding: 'utf8' }).filter((name) =>
      /\.(jsonl?|html)$/.test(name),
    );
    const files = names.map((name) => join(directory, name));
    const { default: client } = await import('@actions/artifact');
    const { id } = await client.uploadArtifact(
      `replaygate-${configId}-${randomBytes(3).toString('hex')}`,
      files,
      directory,
    );
    return id === undefined ? undefined : { id, run: context.runId, url: `${getRunUrl()}/artifacts/${id}` };
  });
}

export async function downloadArtifact(
  { token }: Pick<ActionInputs, 'token'>,
  { id, run }: Omit<Artifact, 'url'>,
  path: string,
): Promise<void> {
  const findBy = { token, workflowRunId: run, repositoryOwner: context.repo.owner, repositoryName: context.repo.repo };
  const download = async () => (await import('@actions/artifact')).default.downloadArtifact(id, { path, findBy });
  await tryWithWarning("download the last run's artifact", download, 'actions: read');
}
