import type { Agent } from '../config/project.ts';
import type { Prompt } from '../config/prompt/compile-prompt.ts';
import { toPromptMessage } from '../config/prompt/render-prompt.ts';
import { renameTool } from '../config/renames.ts';
import { isSameModel } from '../replay/recorded-request.ts';
import type { Binding, RecordedCall, Run } from '../trace/types.ts';
import { truncateText } from '../util/text.ts';
import { type FitResult, type TemplateFit, TemplateFitter } from './fit-template.ts';
import { MAX_HISTORY_COMMITS } from './prompt-history.ts';
import { computeWordSimilarity, getStaticText, hasRunData, listDroppedLines } from './prompt-swap.ts';

/** An agent and the versions of its prompt, newest first. */
export interface AgentVersions {
  agent: Agent;
  versions: Prompt[];
}

/** A call's binding with a note for the user, or the reason to skip its run. Undefined if it matches no agent. */
export type AgentMatch =
  { kind: 'bound'; binding: Binding; note?: string } | { kind: 'rejected'; reason: string } | undefined;

interface ScoredMatch {
  agent: Agent;
  score: number;
  match: AgentMatch;
}

/** Two prompts with at least this word similarity count as versions of one prompt. */
const MIN_VERSION_SIMILARITY = 0.6;
/** The most characters that a value is assumed to share with an older template by chance. */
const MAX_CHANCE_SCORE_GAIN = 40;

/** Returns the fraction of the call's tools that the agent has, or undefined if either has no tool list. */
function computeToolOverlap({ tools, renames }: Agent, { call, messages }: RecordedCall<Run>): number | undefined {
  const toolCalls = messages.flatMap((message) =>
    message.role === 'assistant' && message.by?.setup === call.setup ? message.calls : [],
  );
  const recorded = (call.setup.tools ?? toolCalls).map(({ name }) => renameTool(name, renames));
  if (!tools || recorded.length === 0) return undefined;
  const names = new Set(tools.map(({ name }) => name));
  return recorded.filter((name) => names.has(name)).length / recorded.length;
}

/** Returns the fit of the newest prompt, unless an older one matches text that the newest assigns to a variable. */
function findBestFit(
  { agent, versions }: AgentVersions,
  recordedCall: RecordedCall<Run>,
  isWrapped: boolean,
): FitResult {
  const fitter = new TemplateFitter(agent, recordedCall);
  let best: TemplateFit | undefined;
  for (const prompt of versions) {
    const fit = fitter.fitPrompt(prompt, isWrapped);
    if (!fit) continue;
    if (fit.kind === 'ambiguous') return best ?? fit;
    if (!best || isBetterFit(fit, best)) best = fit;
    const values = [best.binding.vars ?? {}, ...Object.values(best.binding.later ?? {})].flatMap(Object.values);
    if (!isWrapped && !values.some((value) => /\s/.test(String(value)))) break;
  }
  return best;
}

/** An older version with literal text in place of a current variable scores higher by chance, so it needs a margin. */
function isBetterFit(older: TemplateFit, newer: TemplateFit): boolean {
  const { variables } = older.template;
  const keepsVariables = [...newer.template.variables].every((name) => variables.has(name));
  return older.score > newer.score && (keepsVariables || older.score > newer.score + MAX_CHANCE_SCORE_GAIN);
}

function rejectAmbiguousFit({ name }: Agent, keys: string[]): AgentMatch {
  const variableNames = [
    ...new Set(keys.map((key) => key.replace(/\[\d+\]/g, '[]').replace(/^length\((.*)\)$/, '$1'))),
  ];
  const detail =
    variableNames.length > 0
      ? `more than one value of ${truncateText(variableNames.join(', '), 200)} gives the same text`
      : 'it can be split in too many ways';
  return {
    kind: 'rejected',
    reason: `its prompt fits the template of "${name}", but is ambiguous: ${detail}. Log the values in the trace's metadata under the variables' names, or give them in \`vars:\``,
  };
}

/** Returns the best match by score, then tool overlap, then model, then tool count. A tie rejects the run. */
function selectBestMatch(scoredMatches: ScoredMatch[], recordedCall: RecordedCall<Run>): AgentMatch {
  const model = recordedCall.call.setup.model ?? recordedCall.call.servedModel ?? '';
  const ranked = scoredMatches.map((scored) => {
    const { tools, model: agentModel } = scored.agent;
    const toolCountDifference = Math.abs((tools?.length ?? 0) - (recordedCall.call.setup.tools?.length ?? 0));
    return {
      ...scored,
      rank: [
        scored.score,
        computeToolOverlap(scored.agent, recordedCall) ?? 0.5,
        Number(isSameModel(agentModel ?? model, model)),
        -toolCountDifference,
      ],
    };
  });
  const compareRanks = (a: { rank: number[] }, b: { rank: number[] }) =>
    b.rank.map((part, index) => part - (a.rank[index] ?? 0)).find(Boolean) ?? 0;
  const [first, second] = ranked.sort(compareRanks);
  if (!first || !second || compareRanks(first, second) !== 0) return first?.match;
  return {
    kind: 'rejected',
    reason: `it fits the agents "${first.agent.name}" and "${second.agent.name}" equally. Give each its own prompt, tools or model`,
  };
}

/** Matches a call whose prompt is a known version of an agent's, with or without surrounding text. */
export function matchKnownPrompt(candidates: AgentVersions[], recordedCall: RecordedCall<Run>): AgentMatch {
  for (const isWrapped of [false, true]) {
    const scoredMatches = candidates.flatMap((candidate): ScoredMatch[] => {
      const { agent } = candidate;
      const fit =
        isWrapped && computeToolOverlap(agent, recordedCall) === 0
          ? undefined
          : findBestFit(candidate, recordedCall, isWrapped);
      if (!fit) return [];
      if (fit.kind === 'ambiguous') return [{ agent, score: 0.5, match: rejectAmbiguousFit(agent, fit.expressions) }];
      const note = `the system prompt holds text around that of "${agent.name}", which is kept as recorded`;
      return [
        { agent, score: fit.score, match: { kind: 'bound', binding: fit.binding, note: isWrapped ? note : undefined } },
      ];
    });
    if (scoredMatches.length > 0) return selectBestMatch(scoredMatches, recordedCall);
  }
  return undefined;
}

function matchReplaceablePrompt(
  { agent, versions }: AgentVersions,
  recordedCall: RecordedCall<Run>,
  isOnlyAgent: boolean,
): { score: number; match: AgentMatch } | undefined {
  const recorded = recordedCall.call.setup.system?.trim() ?? '';
  const overlap = computeToolOverlap(agent, recordedCall);
  const binding = { agent: agent.name };
  if (overlap === 0) return undefined;
  const [currentPrompt] = versions;
  if (!currentPrompt) return { score: 0, match: { kind: 'bound', binding } };
  const staticPrompt = getStaticText(currentPrompt, recorded);
  if (!recorded) {
    const first = recordedCall.messages[0] && toPromptMessage(recordedCall.messages[0])?.text;
    if (staticPrompt && first?.includes(staticPrompt.text)) {
      return {
        score: 1,
        match: {
          kind: 'rejected',
          reason: `it has the prompt of "${agent.name}" in a user message. Write \`prompt: [{role: user, content: file://...}]\``,
        },
      };
    }
    const isSystemOnly = [...currentPrompt.templates.values()].every(({ maxTurnCount }) => maxTurnCount === 0);
    const note = `no system prompt was logged, so that of "${agent.name}" is assumed`;
    return isSystemOnly && (isOnlyAgent || overlap) ? { score: 0, match: { kind: 'bound', binding, note } } : undefined;
  }
  if (!staticPrompt) return undefined;
  const texts = versions.flatMap((version) => getStaticText(version, recorded)?.text ?? []);
  const score = Math.max(...texts.map((text) => computeWordSimilarity(text, recorded)));
  if (score < MIN_VERSION_SIMILARITY && (overlap ?? 0) <= 0.5) return undefined;
  const droppedLines = listDroppedLines(recorded, texts);
  if (hasRunData(droppedLines, texts.join('\n'), recordedCall)) {
    const reason = `its prompt is no known version of that of "${agent.name}", and has dates, ids or other values of the run that replacing it would lose. Put placeholders for them in the prompt, or fetch the git history`;
    return { score, match: { kind: 'rejected', reason } };
  }
  const loss = droppedLines[0] ? `, which drops lines such as "${truncateText(droppedLines.at(-1) ?? '', 80)}"` : '';
  const note = `the system prompt is taken for an unknown older version of that of "${agent.name}" and replaced whole${loss}`;
  return {
    score,
    match: {
      kind: 'bound',
      binding: currentPrompt.templates.size > 1 ? { ...binding, style: staticPrompt.style } : binding,
      note,
    },
  };
}

/** Matches a call with an unknown older prompt, with no logged prompt, or of an agent without `prompt:`. */
export function matchUnknownPrompt(
  candidates: AgentVersions[],
  recordedCall: RecordedCall<Run>,
  isOnlyAgent: boolean,
): AgentMatch {
  const scoredMatches = candidates.flatMap((candidate) => {
    const scored = matchReplaceablePrompt(candidate, recordedCall, isOnlyAgent);
    return scored ? { agent: candidate.agent, ...scored } : [];
  });
  return selectBestMatch(scoredMatches, recordedCall);
}

/** Returns why no agent matched, with the first line of the most similar prompt that the recording lacks. */
export function explainMismatch(candidates: AgentVersions[], recordedCall: RecordedCall<Run> | undefined): string {
  const recorded = [
    recordedCall?.call.setup.system,
    recordedCall?.messages[0] && toPromptMessage(recordedCall.messages[0])?.text,
  ].join('\n');
  const [closest] = candidates
    .map(({ agent, versions: [currentPrompt] }) => {
      const [template] = currentPrompt?.templates.values() ?? [];
      const lines = (template?.nodes ?? []).flatMap((node) => (node.kind === 'text' ? node.text.split('\n') : []));
      const missingLine = lines.find((line) => line.trim() && !recorded.includes(line));
      return { name: agent.name, lacking: missingLine, score: computeWordSimilarity(lines.join(' '), recorded) };
    })
    .sort((a, b) => b.score - a.score);
  const hint = closest?.lacking
    ? ` (it lacks ${JSON.stringify(truncateText(closest.lacking, 80))} of "${closest.name}")`
    : '';
  return `its prompt fits no agent's, today${hint} or in the last ${MAX_HISTORY_COMMITS} commits that touched it. Check \`prompt:\` in the config; in a shallow clone, fetch the history`;
}
