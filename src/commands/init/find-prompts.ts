import { posix } from 'node:path';
import { stringify } from 'yaml';
import { createBinder } from '../../binding/bind-run.ts';
import { TemplateFitter } from '../../binding/fit-template.ts';
import { extractTrigrams, PassageIndex } from '../../binding/passages.ts';
import { computeWordSimilarity } from '../../binding/prompt-swap.ts';
import { formatReference, isAuxiliaryFile, type RepositoryIndex } from '../../binding/repository-index.ts';
import { loadProject } from '../../config/load-project.ts';
import type { Project } from '../../config/project.ts';
import { listPromptTexts } from '../../config/prompt/compile-prompt.ts';
import { toPromptMessage } from '../../config/prompt/render-prompt.ts';
import { overlayFiles } from '../../git/file-source.ts';
import { runWithinLimits } from '../../template/limits.ts';
import { listRecordedCalls, type RecordedCall, type Run } from '../../trace/types.ts';
import { ignoreUserError } from '../../util/errors.ts';
import { stringifyJson } from '../../util/json.ts';
import { isSameTarget, PromptComposer, type PromptDraft } from './compose-prompt.ts';
import type { UsageIndex } from './usage-index.ts';

/** A prompt in the repository, and the recorded calls that it made. */
export interface FoundPrompt extends PromptDraft {
  recordedCalls: RecordedCall<Run>[];
}

const MAX_FILES = 12;
const MAX_DISTINCT_PROMPTS = 60;
/** The number of top-ranked drafts without an exact fit that are tried against git history. */
const MAX_HISTORY_ATTEMPTS = 8;
/** The number of top-ranked drafts that other texts may be added to, besides those that a recorded prompt contains. */
const MAX_BASE_DRAFTS = 3;
/** A template with fewer literal characters could fit by chance. */
const MIN_LITERAL_LENGTH = 12;

function getOpeningText({ call, messages }: RecordedCall<Run>): string {
  return call.setup.system ?? (messages[0] && toPromptMessage(messages[0])?.text) ?? '';
}

/** Returns the files that share text with the recorded prompts, and the files that include or import those. */
function findCandidateFiles(repository: RepositoryIndex, recordedCalls: RecordedCall<Run>[]): string[] {
  const recordedTrigrams = extractTrigrams(recordedCalls.map(getOpeningText).join('\n'));
  const files = new Set(
    repository.rankFiles(
      (text) => [...extractTrigrams(text)].filter((phrase) => recordedTrigrams.has(phrase)).length,
      MAX_FILES,
    ),
  );
  for (let level = 0; level < 2; level++) {
    const names = [...files].map((file) => posix.parse(file).name.replace(/^_/, ''));
    const extractImports = (text: string) =>
      text.match(/(?:include|extends|from|\{\{~?>) ?[^\n]{1,120}/g)?.join('\n') ?? '';
    for (const file of repository.rankFiles(
      (text) => names.filter((name) => extractImports(text).includes(name)).length,
      MAX_FILES,
    ))
      files.add(file);
  }
  return [...files];
}

function loadDraftProject(
  repository: RepositoryIndex,
  configPath: string,
  keys: Pick<PromptDraft, 'prompt' | 'vars'>,
  provider: string,
): Promise<Project | undefined> {
  const text = stringify({ agents: { agent: { provider, ...keys } } });
  return ignoreUserError(() => loadProject(overlayFiles(repository.files, new Map([[configPath, text]])), configPath));
}

/**
 * Scores the prompt of `project`. `fitScores` has the number of characters that it explains in each of `samples`.
 * `similarity` ranks the prompts that explain none.
 */
function scorePrompt(project: Project, samples: RecordedCall<Run>[]) {
  const [agent] = project.agents.values();
  const prompt = agent?.prompt;
  if (!agent || !prompt) return { fitScores: [], similarity: 0, length: 0 };
  const promptText = listPromptTexts(prompt).join(' ');
  const fitScores = samples.map((recordedCall) => {
    const fit = new TemplateFitter(agent, recordedCall).fitPrompt(prompt, false);
    return fit && 'score' in fit && fit.score >= MIN_LITERAL_LENGTH ? fit.score : 0;
  });
  return {
    fitScores,
    length: promptText.length,
    similarity: Math.max(
      ...samples.map((recordedCall) => computeWordSimilarity(promptText, getOpeningText(recordedCall))),
    ),
  };
}

type ScoredDraft = PromptDraft & ReturnType<typeof scorePrompt> & { totalScore: number };

/** Returns a scored draft for each text or message list in `files`, unsorted. */
async function scoreFileContents(
  repository: RepositoryIndex,
  files: Set<string>,
  samples: RecordedCall<Run>[],
  configPath: string,
  provider: string,
): Promise<ScoredDraft[]> {
  const hasUserPrompt = samples.some(({ call }) => !call.setup.system);
  const scoredDrafts: ScoredDraft[] = [];
  for (const file of files) {
    for (const { value, key } of await repository.listEntries(file)) {
      const isText = typeof value === 'string' && /[^!-~]/.test(value) && value.length >= MIN_LITERAL_LENGTH;
      if (!isText && !/^(\{.*"messages":)?\[(\{"role"|\{"content"|\["system")/s.test(stringifyJson(value))) continue;
      const reference = formatReference({ file, key }, configPath);
      for (const prompt of [reference, ...(hasUserPrompt && isText ? [[{ role: 'user', content: reference }]] : [])]) {
        const project = await loadDraftProject(repository, configPath, { prompt }, provider);
        const scores =
          project && (await ignoreUserError(() => runWithinLimits(file, () => scorePrompt(project, samples))));
        const weight = isAuxiliaryFile({ file }) ? 0.25 : 1;
        const totalScore = weight * (scores?.fitScores.reduce((sum, score) => sum + score, 0) ?? 0);
        if (scores)
          scoredDrafts.push({
            target: { file, key },
            prompt,
            project,
            ...scores,
            totalScore,
            similarity: weight * scores.similarity,
          });
      }
    }
  }
  return scoredDrafts;
}

/** Returns the prompts that produced the calls in `runs`, best fit first. */
export async function findPrompts(
  repository: RepositoryIndex,
  usage: UsageIndex,
  runs: Run[],
  configPath: string,
  provider: string,
): Promise<FoundPrompt[]> {
  const recordedCalls = runs.flatMap((run) => listRecordedCalls(run));
  // A chat log's few-shot answers look like calls, so each prompt is represented by its last call.
  const samples = [
    ...new Map(recordedCalls.map((recordedCall) => [getOpeningText(recordedCall), recordedCall])).values(),
  ].slice(0, MAX_DISTINCT_PROMPTS);
  const files = findCandidateFiles(repository, samples);
  const passages = await PassageIndex.open(repository, files);
  const examples = samples.map((recordedCall) => ({
    recordedCall,
    matchedPassages: passages.findPassages(getOpeningText(recordedCall)),
  }));
  const scoredDrafts = await scoreFileContents(
    repository,
    new Set([...files, ...examples.flatMap(({ matchedPassages }) => matchedPassages[0]?.file ?? [])]),
    samples,
    configPath,
    provider,
  );
  // Break ties by length (the shorter text is part of the longer), then by use in code, then by the most direct
  // reference.
  scoredDrafts.sort(
    (a, b) =>
      b.totalScore - a.totalScore ||
      (a.totalScore > 0 ? b.length - a.length : b.similarity - a.similarity) ||
      (a.totalScore > 0 ? Number(usage.isRead(b.target)) - Number(usage.isRead(a.target)) : 0) ||
      a.project.sources.size - b.project.sources.size,
  );

  const composer = new PromptComposer(repository, passages, configPath, (keys) =>
    loadDraftProject(repository, configPath, keys, provider),
  );
  const bases = scoredDrafts.filter(
    ({ target }, index) =>
      index < MAX_BASE_DRAFTS ||
      examples.some(({ matchedPassages }) => matchedPassages.some((passage) => isSameTarget(passage, target))),
  );
  // Composed drafts come first, because a single part also fits, with the other parts left as recorded text.
  const drafts: (PromptDraft & { fitScores: number[] })[] = [];
  for (const draft of await composer.composeDrafts(bases, examples)) {
    const fitScores = [];
    for (const recordedCall of samples) fitScores.push((await composer.fitDraft(draft, recordedCall))?.score ?? 0);
    drafts.push({ ...draft, fitScores });
  }
  drafts.sort((a, b) => Math.max(...b.fitScores) - Math.max(...a.fitScores)).push(...scoredDrafts);

  const found: FoundPrompt[] = [];
  const owners = new Map<RecordedCall<Run>, FoundPrompt>();
  const explainedTexts = new Set<string>();
  let attemptCount = 0;
  for (const { target, prompt, vars, project, fitScores } of drafts) {
    const newTexts = new Set(
      samples
        .filter((_, index) => fitScores[index])
        .map(getOpeningText)
        .filter((text) => !explainedTexts.has(text)),
    );
    if (found.length > 0 && isAuxiliaryFile(target)) continue;
    if (
      newTexts.size === 0 &&
      (owners.size === recordedCalls.length || fitScores.some(Boolean) || ++attemptCount > MAX_HISTORY_ATTEMPTS)
    )
      continue;
    const binder = await createBinder(project, repository.files, () => []);
    const isBoundByIndex = runs.flatMap((run) => {
      const result = binder.bindRun(run);
      return listRecordedCalls('run' in result ? result.run : run).map(({ call }) => call.binding !== undefined);
    });
    const ownCalls = recordedCalls.filter(
      (recordedCall, index) =>
        isBoundByIndex[index] && (!owners.has(recordedCall) || newTexts.has(getOpeningText(recordedCall))),
    );
    // An older version of a prompt already found may fit a part of the current one. That is not a second agent.
    const isPart = found.some(
      (other) => other.project.sources.has(target.file) && newTexts.size === 0 && other.target.file !== target.file,
    );
    if (ownCalls.length === 0 || isPart || ownCalls.every((recordedCall) => !getOpeningText(recordedCall))) continue;
    if (!ownCalls.some((recordedCall) => recordedCall.call.setup.system) && newTexts.size === 0) continue;
    const entry = { target, prompt, vars, project, recordedCalls: ownCalls };
    found.push(entry);
    for (const recordedCall of ownCalls) owners.set(recordedCall, entry);
    for (const text of newTexts) explainedTexts.add(text);
  }
  const prompts: FoundPrompt[] = [];
  for (const entry of found) {
    const ownCalls = entry.recordedCalls.filter((recordedCall) => owners.get(recordedCall) === entry);
    if (ownCalls.length > 0)
      prompts.push({ ...(await composer.appendUserMessage(entry, ownCalls)), recordedCalls: ownCalls });
  }
  return prompts;
}
