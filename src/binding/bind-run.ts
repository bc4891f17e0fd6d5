import { type Agent, findAgent, type Project } from '../config/project.ts';
import { listPromptTexts } from '../config/prompt/compile-prompt.ts';
import { renderPrompt } from '../config/prompt/render-prompt.ts';
import type { FileSource } from '../git/file-source.ts';
import { computeRequestKey } from '../model/request-key.ts';
import { buildRequest } from '../replay/build-request.ts';
import { matchesRecording } from '../replay/recorded-request.ts';
import { runWithinLimits } from '../template/limits.ts';
import { openSuiteLayer, readSuite } from '../trace/suite-reader.ts';
import { type Binding, listRecordedCalls, type RecordedCall, type Run } from '../trace/types.ts';
import { catchUserError, UserError } from '../util/errors.ts';
import { stringifyCanonicalJson, stringifyJson } from '../util/json.ts';
import { omitUndefined } from '../util/json-access.ts';
import { formatCount } from '../util/text.ts';
import { type AgentExemplars, collectExemplars, rankAppAgents } from './app-agents.ts';
import {
  type AgentMatch,
  type AgentVersions,
  explainMismatch,
  matchKnownPrompt,
  matchUnknownPrompt,
} from './match-agent.ts';
import { loadPromptHistory } from './prompt-history.ts';
import { createUngatedTextFinder } from './ungated-text.ts';

export interface Binder {
  /** The text of the current and older prompts and of the tools, which is exempt from redaction. */
  configTexts: string[];
  /** Returns a copy of `run` with each call bound to its agent, or the reason to skip it. */
  bindRun(run: Run): { run: Run } | { skipped: string };
  /** Returns printable lines about the assumptions made for the runs bound so far. */
  listNotes(): string[];
}

const NO_APP_AGENT_REASON =
  'its prompt and tools fit no agent that app.run calls. Add a scenario for that agent, and run `replaygate record`';
const MAX_PRINTED_NOTES = 10;
const MAX_TRACKED_NOTES = 1000;

/** Groups the calls that share a conversation, a system prompt, a model and tools. Each group is one agent's. */
function groupCallsByAgent(run: Run): RecordedCall<Run>[][] {
  const promptIndexes = new Map<string | undefined, number>();
  const groups = Map.groupBy(listRecordedCalls(run), ({ call, conversationIndex }) => {
    const { system, tools, model } = call.setup;
    if (!promptIndexes.has(system)) promptIndexes.set(system, promptIndexes.size);
    return [conversationIndex, promptIndexes.get(system), model, tools?.map(({ name }) => name)].join(' ');
  });
  return [...groups.values()];
}

function matchAppAgent(exemplars: AgentExemplars, recordedCall: RecordedCall<Run>): AgentMatch {
  const [best] = rankAppAgents(exemplars, recordedCall, recordedCall.trace.captured.app);
  return best && { kind: 'bound', binding: { agent: best.name } };
}

function matchAgents(
  candidates: AgentVersions[],
  exemplars: AgentExemplars,
  firstCalls: RecordedCall<Run>[],
): AgentMatch[] {
  const knownMatches = firstCalls.map((recordedCall) => matchKnownPrompt(candidates, recordedCall));
  // An agent that matched a known prompt is not a candidate for the run's unknown prompts.
  const matchedAgents = new Set(knownMatches.map((match) => match?.kind === 'bound' && match.binding.agent));
  const otherCandidates = candidates.filter(({ agent }) => !matchedAgents.has(agent.name));
  return firstCalls.map(
    (recordedCall, index) =>
      knownMatches[index] ??
      matchAppAgent(exemplars, recordedCall) ??
      matchUnknownPrompt(otherCandidates, recordedCall, candidates.length === 1 && exemplars.size === 0),
  );
}

/** Returns a copy of `run` without bindings. Binding mutates the calls, and must not change the caller's run. */
function copyUnboundRun(run: Run): Run {
  const conversations = run.conversations.map((messages) =>
    messages.map((message) =>
      message.role === 'assistant' && message.by
        ? { ...message, by: { ...message.by, binding: undefined, madeFor: undefined } }
        : message,
    ),
  );
  return { ...run, conversations };
}

/** Returns `error` as a clause, without its location or final period. */
function formatReason({ problem, fix }: UserError): string {
  return `${problem}. ${fix.replace(/\.$/, '')}`;
}

/** Sets `madeFor` on each call for which `agent` builds the recorded request. */
function setRequestKeys(agent: Agent, recordedCalls: RecordedCall<Run>[]): void {
  for (const recordedCall of recordedCalls) {
    const request = buildRequest(agent, recordedCall);
    if (matchesRecording(request, recordedCall)) recordedCall.call.madeFor = computeRequestKey(request);
  }
}

/** Returns the exemplars of the agents without a prompt, from the suite's traces of `app.run`. */
export function loadAppExemplars({ settings, agents, suiteDir }: Project, files: FileSource): AgentExemplars {
  if (!settings.app || agents.values().every(({ prompt }) => prompt)) return new Map();
  return collectExemplars(readSuite(openSuiteLayer(files, suiteDir)).traces, (boundName) => {
    const agent = findAgent(agents, boundName);
    return agent?.prompt ? undefined : agent?.name;
  });
}

/** Creates a binder for `project`. `finder` returns notes on the repository text that a binding keeps as recorded. */
export async function createBinder(
  project: Project,
  files: FileSource,
  finder?: (binding: Binding) => string[],
  exemplars = loadAppExemplars(project, files),
): Promise<Binder> {
  const findUngatedText = finder ?? (await createUngatedTextFinder(project, files));
  const ungatedNotes = new Set<string>();
  const promptHistory = await loadPromptHistory(project, files);
  const candidates = [...project.agents.values()]
    .filter(({ name }) => !exemplars.has(name))
    .map((agent) => ({
      agent,
      versions: agent.prompt ? [agent.prompt, ...(promptHistory.get(agent.name) ?? [])] : [],
    }));
  const runCountByNote = new Map<string, number>();

  function bindRun(originalRun: Run): ReturnType<Binder['bindRun']> {
    const run = copyUnboundRun(originalRun);
    const groups = groupCallsByAgent(run);
    const matches = matchAgents(
      candidates,
      exemplars,
      groups.flatMap((recordedCalls) => recordedCalls.slice(0, 1)),
    );
    const bindings = new Map<string, Binding>();
    const notes = new Set<string | undefined>();
    for (const [index, match] of matches.entries()) {
      if (!match) continue;
      if (match.kind === 'rejected') return { skipped: match.reason };
      const key = stringifyCanonicalJson(match.binding);
      const binding = bindings.get(key) ?? omitUndefined(match.binding);
      const agent = project.agents.get(binding.agent) as Agent;
      // If the current prompt cannot be rendered for this run, importing it would make every later check undecided.
      const rendered = catchUserError(() => agent.prompt && renderPrompt(agent, agent.prompt, binding, run));
      if (rendered instanceof UserError) return { skipped: formatReason(rendered) };
      // A chat log shows the answers of few-shot turns as model calls.
      const recordedCalls = (groups[index] ?? []).filter(({ messageIndex }) => messageIndex >= (binding.turns ?? 0));
      for (const { call } of recordedCalls) call.binding = binding;
      if (recordedCalls.length > 0) bindings.set(key, binding);
      notes.add(match.note);
      const error = catchUserError(() => setRequestKeys(agent, recordedCalls));
      if (error instanceof UserError) notes.add(formatReason(error));
    }
    if (bindings.size === 0)
      return { skipped: candidates.length > 0 ? explainMismatch(candidates, groups[0]?.[0]) : NO_APP_AGENT_REASON };
    for (const note of [...bindings.values()].flatMap(findUngatedText)) {
      notes.add(note);
      ungatedNotes.add(note);
    }
    for (const note of notes)
      if (note && (runCountByNote.has(note) || runCountByNote.size < MAX_TRACKED_NOTES))
        runCountByNote.set(note, (runCountByNote.get(note) ?? 0) + 1);
    return { run };
  }

  return {
    configTexts: [
      ...new Set(
        candidates.flatMap(({ agent, versions }) => [
          ...versions.flatMap(listPromptTexts),
          stringifyJson(agent.tools ?? []),
        ]),
      ),
    ],
    bindRun(run) {
      const result = catchUserError(() => runWithinLimits(project.path, () => bindRun(run)));
      return result instanceof UserError ? { skipped: formatReason(result) } : result;
    },
    listNotes() {
      const lines = [...runCountByNote]
        .sort(
          ([noteA, countA], [noteB, countB]) =>
            Number(ungatedNotes.has(noteB)) - Number(ungatedNotes.has(noteA)) || countB - countA,
        )
        .map(([note, runCount]) => `In ${formatCount(runCount, 'run')}, ${note}.`);
      const omittedCount = lines.splice(MAX_PRINTED_NOTES).length;
      return omittedCount > 0 ? [...lines, `And ${formatCount(omittedCount, 'more note')} like these.`] : lines;
    },
  };
}
