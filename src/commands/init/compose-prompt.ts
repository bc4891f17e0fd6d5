import { type TemplateFit, TemplateFitter } from '../../binding/fit-template.ts';
import type { Passage, PassageIndex } from '../../binding/passages.ts';
import { loadPromptHistory } from '../../binding/prompt-history.ts';
import {
  formatReference,
  isAuxiliaryFile,
  type ReferenceTarget,
  type RepositoryIndex,
} from '../../binding/repository-index.ts';
import type { Project } from '../../config/project.ts';
import type { Prompt } from '../../config/prompt/compile-prompt.ts';
import { toPromptMessage } from '../../config/prompt/render-prompt.ts';
import { runWithinLimits } from '../../template/limits.ts';
import { walkNodes } from '../../template/nodes.ts';
import { listRecordedTexts } from '../../trace/recorded-texts.ts';
import type { RecordedCall, Run } from '../../trace/types.ts';
import { ignoreUserError } from '../../util/errors.ts';
import type { Json, JsonObject } from '../../util/json.ts';

/** A possible value for the prompt of an agent. */
export interface PromptDraft {
  /** The location of its first or outermost text. */
  target: ReferenceTarget;
  /** The values for `prompt:` and `vars:`. */
  prompt: Json;
  vars?: JsonObject;
  project: Project;
  /** Texts that every run's first message contains and that the prompt omits. */
  ungated?: ReferenceTarget[];
}

/** A recorded call, and the repository passages that its prompt contains. */
export interface PromptExample {
  recordedCall: RecordedCall<Run>;
  matchedPassages: Passage[];
}

/** A prompt's references alternating with their separators, and the variables that are read from files. */
interface PromptRecipe {
  pieces: Json[];
  vars?: JsonObject;
}

const BLANK_LINE = '\n\n';
const SEPARATORS = [BLANK_LINE, '\n', '\n\n\n', ' ', ''];
/** If more passages than this vary between runs, they are retrieved documents and not the prompts of several agents. */
const MAX_VARIANTS = 4;
const MAX_PARTS = 40;

export const isSameTarget = (a: ReferenceTarget, b: ReferenceTarget): boolean => a.file === b.file && a.key === b.key;

function buildPromptValue({ pieces }: PromptRecipe): Json {
  if (pieces.length === 1) return pieces[0] ?? null;
  const isList = pieces.every((piece, index) => index % 2 === 0 || piece === BLANK_LINE);
  return isList ? pieces.filter((_, index) => index % 2 === 0) : { join: pieces };
}

function listPlaceholders({ agents }: Project): string[] {
  const keys = new Set<string>();
  for (const { prompt } of agents.values()) {
    for (const { nodes } of prompt?.templates.values() ?? [])
      walkNodes(nodes, (node) => node.kind === 'print' && keys.add(node.value.key));
  }
  return [...keys];
}

/** Reconstructs the prompts that an app builds from several texts in the repository. */
export class PromptComposer {
  private readonly repository: RepositoryIndex;
  private readonly passages: PassageIndex;
  private readonly configPath: string;
  private readonly loadDraft: (keys: Pick<PromptDraft, 'prompt' | 'vars'>) => Promise<Project | undefined>;
  private readonly histories = new Map<Project, Prompt[]>();

  constructor(
    repository: RepositoryIndex,
    passages: PassageIndex,
    configPath: string,
    loadDraft: (keys: Pick<PromptDraft, 'prompt' | 'vars'>) => Promise<Project | undefined>,
  ) {
    this.repository = repository;
    this.passages = passages;
    this.configPath = configPath;
    this.loadDraft = loadDraft;
  }

  /**
   * Fits the draft's current text to `recordedCall`, with or without surrounding text. If that fails and
   * `shouldTryHistory` is set, tries its versions in git history.
   */
  async fitDraft(
    { project }: PromptDraft,
    recordedCall: RecordedCall<Run>,
    shouldTryHistory = true,
  ): Promise<TemplateFit | undefined> {
    const [agent] = project.agents.values();
    if (!agent?.prompt) return undefined;
    const fitter = new TemplateFitter(agent, recordedCall);
    const findFirstFit = (prompts: Prompt[]) =>
      ignoreUserError(() =>
        runWithinLimits(this.configPath, () => {
          for (const isWrapped of [false, true]) {
            for (const prompt of prompts) {
              const fit = fitter.fitPrompt(prompt, isWrapped);
              if (fit && 'score' in fit) return fit;
            }
          }
          return undefined;
        }),
      );
    const currentFit = await findFirstFit([agent.prompt]);
    if (currentFit || !shouldTryHistory) return currentFit;
    const previousPrompts =
      this.histories.get(project) ?? (await loadPromptHistory(project, this.repository.files)).get(agent.name) ?? [];
    this.histories.set(project, previousPrompts);
    return findFirstFit(previousPrompts);
  }

  /**
   * Returns drafts that combine several texts, for the `examples` in which each of `bases` alone leaves a passage
   * ungated.
   */
  async composeDrafts(bases: PromptDraft[], examples: PromptExample[]): Promise<PromptDraft[]> {
    const composed: PromptDraft[] = [];
    const triedKeys = new Set<string>();
    for (const { recordedCall, matchedPassages } of examples) {
      const passagesKey = matchedPassages.map((passage) => formatReference(passage, this.configPath)).join(' ');
      if (
        triedKeys.has(passagesKey) ||
        bases.every(({ target }) => matchedPassages.every((other) => isSameTarget(other, target)))
      )
        continue;
      let best: { fit?: TemplateFit; draft?: PromptDraft } = {};
      const keepIfBetter = (fit: TemplateFit | undefined, draft?: PromptDraft) => {
        if (fit && fit.score > (best.fit?.score ?? 0)) best = { fit, draft };
      };
      for (const draft of [...bases, ...composed])
        if (!this.coversPassages(best.fit, matchedPassages)) keepIfBetter(await this.fitDraft(draft, recordedCall));
      if (this.coversPassages(best.fit, matchedPassages)) continue;
      triedKeys.add(passagesKey);
      const joinedPieces: Json[] = [];
      for (const base of bases) {
        // A base that is a later part of a composed draft would only reproduce the end of that draft.
        if (joinedPieces.includes(formatReference(base.target, this.configPath))) continue;
        const { fit, draft, pieces } = await this.extendDraft(base, { recordedCall, matchedPassages }, examples);
        joinedPieces.push(...pieces.slice(1));
        keepIfBetter(fit, draft);
        if (this.coversPassages(best.fit, matchedPassages)) break;
      }
      if (best.draft) composed.push(best.draft);
    }
    return composed;
  }

  /**
   * Returns `draft` with the text that the first user message of all `recordedCalls` contains, as a user message if it
   * fits and in `ungated` otherwise.
   */
  async appendUserMessage(draft: PromptDraft, recordedCalls: RecordedCall<Run>[]): Promise<PromptDraft> {
    const openingCalls = [
      ...new Map(recordedCalls.map((recordedCall) => [recordedCall.messages[0], recordedCall])).values(),
    ];
    const [matchedPassages = [], ...others] = openingCalls.map(({ messages: [first] }) =>
      this.passages.findPassages((first?.role === 'user' && toPromptMessage(first)?.text) || ''),
    );
    const shared = matchedPassages.filter(
      (passage) => !isAuxiliaryFile(passage) && others.every((other) => other.includes(passage)),
    );
    const [recordedCall] = openingCalls;
    if (!recordedCall || shared.length === 0 || (await this.fitDraft(draft, recordedCall))?.binding.turns) return draft;
    for (const passage of shared) {
      const prompt = [
        { role: 'system', content: draft.prompt },
        { role: 'user', content: formatReference(passage, this.configPath) },
      ];
      const project = await this.loadDraft({ prompt, vars: draft.vars });
      if (!project) continue;
      const extendedDraft = { ...draft, prompt, project };
      let fitCount = 0;
      for (const other of openingCalls) {
        const fit = await this.fitDraft(extendedDraft, other);
        // Without a variable or a message after it, the text may be a sample question.
        if (!fit?.binding.turns || (fit.template.lastTurnIndex === undefined && other.messages[1]?.role !== 'user'))
          break;
        fitCount++;
      }
      if (fitCount === openingCalls.length) return extendedDraft;
    }
    return { ...draft, ungated: shared };
  }

  private listUngatedPassages(fit: TemplateFit): Passage[] {
    return listRecordedTexts(fit.binding).flatMap(({ text }) => this.passages.findPassages(text));
  }

  private coversPassages(fit: TemplateFit | undefined, matchedPassages: Passage[]): boolean {
    return fit !== undefined && !this.listUngatedPassages(fit).some((passage) => matchedPassages.includes(passage));
  }

  /** Adds one passage at a time to `base`, while that raises the score of the fit. */
  private async extendDraft(
    base: PromptDraft,
    { recordedCall, matchedPassages }: PromptExample,
    examples: PromptExample[],
  ) {
    const ownExamples = examples.filter((example) =>
      example.matchedPassages.some((other) => isSameTarget(other, base.target)),
    );
    const isInEveryExample = (passage: Passage) =>
      (ownExamples.length > 0 ? ownExamples : examples).every((other) => other.matchedPassages.includes(passage));
    const variants = new Set(
      ownExamples.flatMap((example) => example.matchedPassages).filter((passage) => !isInEveryExample(passage)),
    );
    let remaining = matchedPassages
      .filter(
        (other) => !isSameTarget(other, base.target) && (isInEveryExample(other) || variants.size <= MAX_VARIANTS),
      )
      .slice(0, MAX_PARTS);
    const baseIndex = matchedPassages.findIndex((other) => isSameTarget(other, base.target));
    let recipe: PromptRecipe = { pieces: [formatReference(base.target, this.configPath)] };
    let best = { draft: base, fit: await this.fitDraft(base, recordedCall) };

    const addNextPassage = async (): Promise<boolean> => {
      const { pieces, vars } = recipe;
      const names = listPlaceholders(best.draft.project);
      const listRecipes = (passage: Passage, separators: Json[]): PromptRecipe[] => {
        const reference = formatReference(passage, this.configPath);
        return [
          ...(isInEveryExample(passage) ? names : []).map((name) => ({ pieces, vars: { ...vars, [name]: reference } })),
          ...separators.map((separator) => ({ pieces: [...pieces, separator, reference], vars })),
        ];
      };
      // Try passages in the recorded order. Otherwise a variable would capture a skipped passage.
      for (const passage of remaining) {
        const gapVariable = { var: `text before part ${(pieces.length + 3) / 2}` };
        for (const shouldTryHistory of [false, true]) {
          for (const nextRecipe of listRecipes(
            passage,
            matchedPassages.indexOf(passage) > baseIndex ? [...SEPARATORS, gapVariable] : [],
          )) {
            const content = buildPromptValue(nextRecipe);
            const keys = {
              prompt: Array.isArray(base.prompt) ? [{ role: 'user', content }] : content,
              vars: nextRecipe.vars,
            };
            const project = await this.loadDraft(keys);
            const draft = project && { target: base.target, ...keys, project };
            const fit = draft && (await this.fitDraft(draft, recordedCall, shouldTryHistory));
            if (!draft || !fit || fit.score <= (best.fit?.score ?? 0)) continue;
            [recipe, best, remaining] = [nextRecipe, { draft, fit }, remaining.filter((other) => other !== passage)];
            return true;
          }
        }
      }
      return false;
    };
    while (!this.coversPassages(best.fit, remaining) && (await addNextPassage()));
    return { ...best, pieces: recipe.pieces };
  }
}
