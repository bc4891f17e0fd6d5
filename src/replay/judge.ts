import type { Endpoint } from '../config/endpoint.ts';
import { checkTexts } from '../diff/check-texts.ts';
import type { TextPair } from '../diff/compare-values.ts';
import type { MeaningDifference } from '../diff/differences.ts';
import { canBeTranslation } from '../diff/language.ts';
import { type ModelRequest, ProviderError, type Sampler } from '../model/types.ts';
import { stripReasoning } from '../trace/reasoning.ts';
import type { Message, Tool } from '../trace/types.ts';
import { computeHash } from '../util/text.ts';
import { DIFFERENCE_KIND, type JudgePrompt, SAME_MEANING, SAME_REMARK, VALIDATION_PAIRS } from './judge-prompts.ts';

export type JudgeModel = Pick<ModelRequest, 'model' | 'params' | 'paramsFrom'> & { endpoint: Endpoint };

const NO_TOOLS: Tool[] = [];
const CHANGE_JUDGE_HINT = "Name another under `judge:`, with the workflow's `judge` input, or with `--judge`.";
/** A capable judge may give one wrong answer, so each validation pair gets three attempts. */
const VALIDATION_DRAW_NAMES = ['trial/0', 'trial/1', 'trial/2'];

/** Compares free text by meaning: in code where that is certain, and otherwise with a model. */
export class Judge {
  private readonly sampler: Sampler;
  /** The result of `validateModel`, by model name. */
  private readonly validations = new Map<string, Promise<void>>();

  constructor(sampler: Sampler) {
    this.sampler = sampler;
  }

  /**
   * Returns how the texts of `pair` differ in meaning, or undefined if they do not. Each `drawName` is judged
   * separately, with the texts in an order that is independent of the arms: one cached wrong answer about a recurring
   * reply would otherwise count as evidence every time.
   */
  async classifyDifference(
    judge: JudgeModel,
    pair: TextPair,
    drawName: string,
    history: Message[],
  ): Promise<MeaningDifference | undefined> {
    const { path, expected, actual, besideCalls } = pair;
    const checkedDifference = await checkTexts(pair, history);
    // An added or omitted link may come with a changed fact, so the judge still names the kind of that difference.
    if (checkedDifference && (besideCalls || ['facts', 'language'].includes(checkedDifference)))
      return checkedDifference;
    if (!checkedDifference) await this.validateModel(judge);
    if (besideCalls)
      return (await this.hasSameMeaning(judge, expected, actual, drawName, besideCalls)) ? undefined : 'added';
    const [low, high] = expected < actual ? [expected, actual] : [actual, expected];
    const [textA, textB] = computeHash(low, high, drawName) < '8' ? [low, high] : [high, low];
    if (!checkedDifference && (await this.hasSameMeaning(judge, textA, textB, drawName))) return undefined;
    // The kind only groups and titles a reply's difference, so an invalid answer falls back to a default.
    const answer = path === '' ? await this.requestAnswer(judge, DIFFERENCE_KIND, textA, textB, drawName) : undefined;
    const isPlausible = answer !== 'language' || canBeTranslation(textA, textB);
    const kind = (isPlausible ? answer : undefined) ?? checkedDifference ?? 'facts';
    if (kind !== 'extra_a' && kind !== 'extra_b') return kind;
    return (kind === 'extra_a' ? textA : textB) === actual ? 'added' : 'omitted';
  }

  /**
   * Rejects if `judge` finds the texts of a validation pair equivalent. Small models find any two texts equivalent,
   * which would pass every reply untested.
   */
  validateModel(judge: JudgeModel): Promise<void> {
    const validation = this.validations.get(judge.model) ?? this.runValidation(judge);
    this.validations.set(judge.model, validation);
    return validation;
  }

  /** Returns whether two texts mean the same. With `calls`, they are remarks, and only what `textB` adds counts. */
  async hasSameMeaning(
    judge: JudgeModel,
    textA: string,
    textB: string,
    drawName: string,
    calls?: string,
  ): Promise<boolean> {
    const prompt = calls ? SAME_REMARK : SAME_MEANING;
    const answer =
      (await this.requestAnswer(judge, prompt, textA, textB, drawName, calls)) ??
      (await this.requestAnswer(judge, prompt, textA, textB, `${drawName}/again`, calls));
    if (answer) return answer === 'yes';
    throw new ProviderError('outage', `The judge, ${judge.model}, answered neither yes nor no. ${CHANGE_JUDGE_HINT}`);
  }

  private async runValidation(judge: JudgeModel): Promise<void> {
    const canDistinguish = async (textA: string, textB: string): Promise<boolean> => {
      for (const drawName of VALIDATION_DRAW_NAMES) {
        if (!(await this.hasSameMeaning(judge, textA, textB, drawName))) return true;
      }
      return false;
    };
    const results = await Promise.all(VALIDATION_PAIRS.map(([, textA, textB]) => canDistinguish(textA, textB)));
    const [failedPair] = VALIDATION_PAIRS[results.indexOf(false)] ?? [];
    if (failedPair)
      throw new ProviderError('outage', `The judge, ${judge.model}, can't tell ${failedPair}. ${CHANGE_JUDGE_HINT}`);
  }

  /** Returns the first word of the judge's response, if it is one of `prompt.answers`. */
  private async requestAnswer<Answer>(
    judge: JudgeModel,
    prompt: JudgePrompt<Answer>,
    textA: string,
    textB: string,
    drawName: string,
    calls?: string,
  ): Promise<Answer | undefined> {
    const messages = prompt.buildMessages(textA, textB, calls);
    const request = { ...judge, system: prompt.system, messages, tools: NO_TOOLS };
    try {
      const { decision } = await this.sampler.sample(request, drawName, 'judge');
      const word = /\w+/.exec(stripReasoning(decision.text))?.[0].toLowerCase();
      return prompt.answers.find((answer) => answer === word);
    } catch (error) {
      if (!(error instanceof ProviderError) || (error.kind !== 'rejected' && error.kind !== 'no-model')) throw error;
      // Unless it is converted, callers would take this error for a rejection of the candidate's request.
      const message = `The judge, ${judge.model}, could not be used. ${CHANGE_JUDGE_HINT} ${error.message}`;
      throw new ProviderError('outage', message);
    }
  }
}
