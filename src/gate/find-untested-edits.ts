import type { SourceChange } from '../agent-source/changes.ts';
import { selectChangedFiles } from '../agent-source/file-filter.ts';
import { listFiles } from '../agent-source/revision-files.ts';
import { loadProject } from '../config/load-project.ts';
import type { Agent, Project } from '../config/project.ts';
import { formatCode, formatCodeList } from '../diff/differences.ts';
import { overlayFiles } from '../git/file-source.ts';
import type { AgentPair } from '../replay/build-cases.ts';
import type { SuiteFinding } from '../report/suite-findings.ts';
import { ignoreUserError } from '../util/errors.ts';
import type { GateOptions } from './options.ts';

// Edits that no replayed request would show. Each leaves the run undecided until it is accepted.

type CandidateOptions = Pick<GateOptions, 'candidate' | 'config'>;

function createUntestedFinding(finding: Omit<SuiteFinding, 'status'>): SuiteFinding {
  return { status: 'untested', ...finding };
}

/** Returns a finding for each agent name, current or former, that the candidate drops. Traces are bound by name. */
export function findRemovedAgents(base: Project, candidate: Project | undefined): SuiteFinding[] {
  const listNames = (project?: Project): string[] =>
    [...(project?.agents.values() ?? [])].flatMap(({ name, formerly }) => [name, ...formerly]);
  const candidateNames = listNames(candidate);
  return listNames(base)
    .filter((name) => !candidateNames.includes(name))
    .map((name) =>
      createUntestedFinding({
        kind: 'removed-agent',
        subjects: [formatCode(name)],
        title: `Removes the agent ${formatCode(name)}`,
        detail: `Its traces would no longer be tested. If it has a new name, give that one ${formatCode(`formerly: ${name}`)}.`,
      }),
    );
}

function filterPartNames(agent: Agent, predicate: (part: string) => boolean): string[] {
  return Object.keys(agent.keyHashes).filter(predicate);
}

/** Loads base's config over the candidate's files, which is what the application most likely reads after the PR. */
function loadBaseConfigOnCandidate(
  base: Project,
  { candidate: files, config }: CandidateOptions,
): Promise<Project | undefined> {
  const baseSources = [...base.sources].filter(([file]) => file === config || files.read(file) === undefined);
  return ignoreUserError(() =>
    loadProject(overlayFiles(files, new Map(baseSources)), config, { commands: { from: base } }),
  );
}

/** Returns findings for agent parts that the PR stops gating, edits outside the config's references, or cannot replay. */
export async function findUnreplayedEdits(
  pairs: AgentPair[],
  base: Project,
  candidate: Project,
  options: CandidateOptions,
): Promise<SuiteFinding[]> {
  const isConfigEdited = base.sources.get(options.config) !== candidate.sources.get(options.config);
  const actual = isConfigEdited ? await loadBaseConfigOnCandidate(base, options) : undefined;
  return pairs.flatMap(({ base: before, candidate: after }) => {
    const agentName = formatCode(before.name);
    const actualParts = actual?.agents.get(before.name)?.keyHashes ?? before.keyHashes;
    const dropped = filterPartNames(
      before,
      (part) => before.keyHashes[part] !== undefined && after.keyHashes[part] === undefined,
    );
    const bypassed = filterPartNames(
      before,
      (part) =>
        !dropped.includes(part) && ![before, after].some(({ keyHashes: parts }) => parts[part] === actualParts[part]),
    );
    return [
      dropped.length > 0 &&
        createUntestedFinding({
          kind: 'ungated-parts',
          subjects: [formatCodeList(dropped), agentName],
          title: `Stops gating the ${formatCodeList(dropped)} of ${agentName}`,
          detail: 'Replays would take it from the recordings, whatever the agent really sends.',
          scope: JSON.stringify(actualParts),
        }),
      bypassed.length > 0 &&
        createUntestedFinding({
          kind: 'bypassed-parts',
          subjects: [formatCodeList(bypassed), agentName],
          title: `The ${formatCodeList(bypassed)} of ${agentName} is edited where the config no longer points`,
          detail: 'If the agent still loads it from there, the edit is untested.',
          scope: JSON.stringify(actualParts),
        }),
      before.unsentTools.join() !== after.unsentTools.join() &&
        createUntestedFinding({
          kind: 'unsent-tool',
          subjects: [agentName],
          title: `Changes a custom or provider-run tool of ${agentName}`,
          detail: 'Replays send plain function tools only, so this edit is untested.',
          scope: after.unsentTools.join(),
        }),
    ].filter((finding) => finding !== false);
  });
}

const SOURCE_EDIT_DETAIL =
  "It shapes the agent's requests, and no replay covers this edit. To replay it, point the agent's `prompt`, `tools`, " +
  '`model` or `params` at it, or print them with `command:`. Otherwise test it yourself and accept it. ' +
  "If the file is not the agent's, add it to `watch.exclude` in a pull request of its own.";

export function describeSourceChange(
  { file, name, line, digest, baseRanges, candidateRanges }: SourceChange,
  detail = SOURCE_EDIT_DETAIL,
): SuiteFinding {
  const verb = baseRanges.length === 0 ? 'Adds' : candidateRanges.length === 0 ? 'Removes' : 'Edits';
  const title = `${verb} ${name ? `${formatCode(name)} in ` : ''}${formatCode(file)}`;
  return createUntestedFinding({
    kind: 'source-edit',
    subjects: [file, name ?? ''],
    title,
    detail,
    scope: digest,
    cause: { file, line },
  });
}

/** Returns the edits to the agent's source that the config does not carry into the replayed requests. */
export async function findUnreplayedSourceChanges(
  { base, candidate, isBaseUnconfigured }: { base: Project; candidate?: Project; isBaseUnconfigured?: boolean },
  options: Pick<GateOptions, 'base' | 'candidate' | 'only'>,
  allChangedFiles: string[],
): Promise<SourceChange[]> {
  if (!candidate?.agents.size || options.only) return [];
  const changedFiles = selectChangedFiles(allChangedFiles, options.base, base, candidate);
  if (changedFiles.length === 0) return [];
  const { findSourceChanges } = await import('../agent-source/changes.ts');
  const changes = await findSourceChanges(
    { files: options.base, project: base },
    { files: options.candidate, project: candidate },
    changedFiles,
  );
  // The PR that adds `app` brings its scenario script, which calls the agent and does not change it.
  const addsApp = candidate.settings.app && (isBaseUnconfigured || !base.settings.app);
  const baseFiles = addsApp && listFiles(options.base);
  return changes.filter(({ isReplayed, file }) => !isReplayed && (!baseFiles || baseFiles.has(file)));
}
