import type { Endpoint } from '../../config/endpoint.ts';
import type { Agent, Project } from '../../config/project.ts';
import { applyBaseUrlOverride } from '../../gate/endpoint-policy.ts';
import { openReplaySession, resolveJudgeModel } from '../../gate/open-session.ts';
import type { ModelOptions } from '../../gate/options.ts';
import { MIN_SECRET_LENGTH, SIGNING_KEY_VARIABLE } from '../../model/credential-variables.ts';
import { type EndpointAccess, PROCESS_SECRET, resolveAccess } from '../../model/credentials.ts';
import { getHost } from '../../model/errors.ts';
import { estimateTokens } from '../../model/pricing.ts';
import { isLoopback } from '../../model/transport/http.ts';
import { type ModelRequest, ProviderError, type Sampler } from '../../model/types.ts';
import { groupCallsByAgent, listGatingCalls } from '../../replay/build-cases.ts';
import { buildRequest } from '../../replay/build-request.ts';
import { Judge, type JudgeModel } from '../../replay/judge.ts';
import { VALIDATION_PAIRS } from '../../replay/judge-prompts.ts';
import type { Message, RecordedCall } from '../../trace/types.ts';
import { UserError } from '../../util/errors.ts';
import { stringifyCanonicalJson } from '../../util/json.ts';
import { openSuite, type WorkspaceOptions } from '../workspace.ts';
import { findRejectionFix } from './rejection-fix.ts';

export interface DoctorOptions extends WorkspaceOptions, Pick<ModelOptions, 'env' | 'baseUrl' | 'judge'> {
  /** Omits each agent and judge whose endpoint has no credentials, instead of reporting it. */
  shouldSkipKeyless?: boolean;
}

/** The result of the call for one agent or judge. */
export interface DoctorFinding {
  /** Such as `Agent "support"`. */
  subject: string;
  isWorking: boolean;
  /** What was confirmed, or else the problem and its fix. */
  lines: string[];
}

/** The number of decisions whose requests are built in order to find a small one. */
const MAX_CANDIDATE_COUNT = 50;

const hasToolHistory = (messages: Message[]): boolean =>
  messages.some((message) => message.role === 'assistant' && message.calls.length > 0);

/** Returns a small request of `agent`, with earlier tool calls if any recording has them. */
function selectRequest(agent: Agent, recordedCalls: RecordedCall[]): ModelRequest {
  const callsWithTools = recordedCalls.filter((call) => hasToolHistory(call.messages.slice(0, call.messageIndex)));
  const [request] = (callsWithTools.length > 0 ? callsWithTools : recordedCalls)
    .toSorted((a, b) => a.messageIndex - b.messageIndex)
    .slice(0, MAX_CANDIDATE_COUNT)
    .map((call) => buildRequest(agent, call))
    .sort((a, b) => estimateTokens(a) - estimateTokens(b));
  if (request) return request;
  throw new UserError(
    agent.location,
    'no trace belongs to this agent',
    'Add one with `replaygate import` or `record`.',
  );
}

/** A short key is a placeholder, which only a local server accepts. */
function hasCredentials(endpoint: Endpoint, env: NodeJS.ProcessEnv): boolean {
  try {
    const { secret, loginMethod, baseUrl } = resolveAccess(endpoint, env);
    return Boolean(loginMethod) || secret.length >= (isLoopback(new URL(baseUrl)) ? 1 : MIN_SECRET_LENGTH);
  } catch (error) {
    if (error instanceof ProviderError) return false;
    throw error;
  }
}

function describeAccess(model: string, access: EndpointAccess): string {
  const { loginMethod, secret, variable } = access;
  return `${model} at ${getHost(access)}, with ${loginMethod?.name ?? (secret ? variable : 'no key')}`;
}

function listCacheAdvice({ cacheSecret }: EndpointAccess): string[] {
  if (cacheSecret !== PROCESS_SECRET) return [];
  return [
    `Set ${SIGNING_KEY_VARIABLE} to a secret of ${MIN_SECRET_LENGTH} characters or more. With this login, no run can reuse a sample without it.`,
  ];
}

async function testAgent(sampler: Sampler, request: ModelRequest, env: NodeJS.ProcessEnv): Promise<string[]> {
  const access = resolveAccess(request.endpoint, env);
  try {
    await sampler.sample(request, 'doctor', 'agent', true);
  } catch (error) {
    if (!(error instanceof ProviderError) || error.kind !== 'rejected') throw error;
    const fix = (await findRejectionFix(sampler, request)) ?? "Compare `model` and `params` with the application's.";
    throw new ProviderError('rejected', `${error.message}\n${fix}`);
  }
  const history = hasToolHistory(request.messages) ? 'a tool history' : 'a history (no trace has tool calls)';
  return [
    `${describeAccess(request.model, access)}, accepts its parameters and ${history}.`,
    ...listCacheAdvice(access),
  ];
}

async function testJudge(sampler: Sampler, judgeModel: JudgeModel, env: NodeJS.ProcessEnv): Promise<string[]> {
  const judge = new Judge(sampler);
  const [[, textA, textB] = ['', '', '']] = VALIDATION_PAIRS;
  // One wrong answer does not disqualify a judge, so it leads to the validation that the gate runs.
  if (await judge.hasSameMeaning(judgeModel, textA, textB, 'doctor')) await judge.validateModel(judgeModel);
  return [`${describeAccess(judgeModel.model, resolveAccess(judgeModel.endpoint, env))}, detects a changed fact.`];
}

async function buildFinding(subject: string, runTest: () => Promise<string[]>): Promise<DoctorFinding> {
  try {
    return { subject, isWorking: true, lines: await runTest() };
  } catch (error) {
    if (!(error instanceof ProviderError || error instanceof UserError)) throw error;
    return { subject, isWorking: false, lines: error.message.split('\n') };
  }
}

/** Sends one uncached request for each agent of the working tree's config, and one for each distinct judge. */
export async function runDoctor(options: DoctorOptions): Promise<DoctorFinding[]> {
  const { env, shouldSkipKeyless } = options;
  const workspace = await openSuite(options);
  const project: Project = applyBaseUrlOverride(workspace.project, options);
  const callsByAgent = groupCallsByAgent(listGatingCalls(workspace.suite), project);
  await using session = openReplaySession({ env }, project.settings, project.agents.size);
  const shouldTest = (endpoint: Endpoint): boolean => !shouldSkipKeyless || hasCredentials(endpoint, env);
  const judges = new Map<string, JudgeModel>();
  const agentFindings = await Promise.all(
    [...project.agents.values()]
      .filter(({ endpoint }) => shouldTest(endpoint))
      .map((agent) =>
        buildFinding(`Agent "${agent.name}"`, async () => {
          const request = selectRequest(agent, callsByAgent.get(agent.name) ?? []);
          const judge = resolveJudgeModel(project.settings, options.judge, request);
          if (judge && shouldTest(judge.endpoint)) judges.set(stringifyCanonicalJson(judge), judge);
          return testAgent(session.sampler, request, env);
        }),
      ),
  );
  const judgeFindings = await Promise.all(
    [...judges.values()].map((judge) => buildFinding('Judge', () => testJudge(session.sampler, judge, env))),
  );
  return [...agentFindings, ...judgeFindings];
}
