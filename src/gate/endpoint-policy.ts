import type { Endpoint } from '../config/endpoint.ts';
import type { Agent, Project } from '../config/project.ts';
import { UserError } from '../util/errors.ts';
import { stringifyCanonicalJson } from '../util/json.ts';
import type { GateOptions, ModelOptions } from './options.ts';

type TrustOptions = Pick<ModelOptions, 'allowedUrls' | 'baseUrl'>;

function mapEndpoints(project: Project, transform: (endpoint: Endpoint) => Endpoint): Project {
  const agents = [...project.agents.values()].map((agent) => ({ ...agent, endpoint: transform(agent.endpoint) }));
  return { ...project, agents: new Map(agents.map((agent) => [agent.name, agent])) };
}

/** Returns `project` with `--base-url` applied to every agent. */
export function applyBaseUrlOverride(project: Project, { baseUrl }: Pick<ModelOptions, 'baseUrl'>): Project {
  return baseUrl === undefined ? project : mapEndpoints(project, (endpoint) => ({ ...endpoint, baseUrl }));
}

/** A variable with this prefix is meant for replaygate. Any other may be an unrelated secret of the runner. */
const KEY_VARIABLE_PREFIX = 'REPLAYGATE_';

/** Returns whether an endpoint is the provider's default, or has a URL that a flag or the workflow allows. */
function isTrustedEndpoint(
  { baseUrl, keyVariable }: Endpoint,
  { allowedUrls = [], baseUrl: overrideUrl }: TrustOptions,
): boolean {
  const isAllowedUrl =
    baseUrl !== undefined && [...allowedUrls, overrideUrl].some((url) => url?.replace(/\/+$/, '') === baseUrl);
  return keyVariable === undefined
    ? isAllowedUrl || baseUrl === undefined
    : isAllowedUrl && keyVariable.startsWith(KEY_VARIABLE_PREFIX);
}

/** Throws unless `agent`'s endpoint is on base or trusted: a PR may choose neither a key's URL nor its variable. */
export function checkEndpoint(
  agent: Agent,
  base: Project,
  options: TrustOptions & Pick<GateOptions, 'baseName'>,
): void {
  const { provider, baseUrl, keyVariable } = agent.endpoint;
  const getEndpointKey = (endpoint: Endpoint): string =>
    stringifyCanonicalJson([endpoint.provider, endpoint.baseUrl, endpoint.keyVariable]);
  if ([...base.agents.values()].some(({ endpoint }) => getEndpointKey(endpoint) === getEndpointKey(agent.endpoint)))
    return;
  if (isTrustedEndpoint(agent.endpoint, options)) return;
  const description = [provider, baseUrl, keyVariable].filter(Boolean).join(', ');
  const keyHint =
    keyVariable === undefined ? '' : ` Keep its key in a variable whose name starts with ${KEY_VARIABLE_PREFIX}.`;
  throw new UserError(
    agent.location,
    `${options.baseName} does not name this endpoint (${description}), so nothing is sent to it`,
    `If you trust it, give its \`base-url\` here and in the workflow's \`allowed-urls\` input, or with \`--allow-url\`.${keyHint}`,
  );
}

/** Restricts a config that base does not have yet: it cannot choose the judge, and an untrusted endpoint gets no key. */
export function restrictUnmergedConfig(project: Project, options: TrustOptions): Project {
  const restricted = mapEndpoints(project, (endpoint) => ({
    ...endpoint,
    anonymous: !isTrustedEndpoint(endpoint, options),
  }));
  return { ...restricted, settings: { ...project.settings, judge: project.settings.judge !== false } };
}
