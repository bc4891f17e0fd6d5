import { classifyKey, normalizeKey } from '../../capture/redact/key-names.ts';
import { loadSecretFinder } from '../../capture/redact/secrets.ts';

export type Variables = Record<string, string>;
/** Returns `variables` without those of the host, and with a placeholder for each secret. */
export type VariableFilter = (variables: NodeJS.Dict<string>) => Variables;

export const PLACEHOLDER = 'replaygate-placeholder';

/** The CI runner's services and files, and the host's sockets and directories. */
const HOST_VARIABLE =
  /^((ACTIONS|RUNNER|REPLAYGATE|GIT_CONFIG|SSH|XDG|DBUS|npm_package|npm_lifecycle)_|(_|GITHUB_(ENV|PATH|OUTPUT|STATE|STEP_SUMMARY|EVENT_PATH)|PWD|OLDPWD|TMP|TEMP|TMPDIR|DISPLAY|NODE_V8_COVERAGE|NODE_COMPILE_CACHE|UV_CACHE_DIR|npm_config_cache)$)/;
const SECRET_NAME =
  /(^|_)([a-z]*(key|token|secret|password|passwd)|keys|secrets|credentials?|auth|pat|jwt|salt|dsn|webhook|headers)(_|\d*$)/;
/** Settings about a secret or a service's authentication, such as `TOKEN_LIMIT` and `AUTH_URL`. */
const SETTING_NAME =
  /(^|_)(max|min|num)_|_(limit|budget|count|size|length|ttl|timeout|seconds|minutes|prefix|mode|type|provider|algorithm|host|port|domain)$|(auth|token)_(url|endpoint)$/;
/** A switch or a small number is a setting whatever its name, as in `USE_AUTH=true`. */
const SWITCH_VALUE = /^(|true|false|yes|no|on|off|none|\d)$/i;
const URL_CREDENTIALS = /(?<=:\/\/[^\s/:@]*:)[^\s/]+(?=@)|(?<=https?:\/\/)[^\s/:@]+(?=@)/g;
/** A common key prefix, or a long run of letters and digits, as in a generated key. */
const RANDOM_TOKEN = /^[spr]k[-_]|(?<![A-Za-z\d])(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z\d]{20,}/;

const API_KEY_VARIABLES = [
  'OPENAI_API_KEY',
  'ANTHROPIC_API_KEY',
  'GEMINI_API_KEY',
  'GOOGLE_API_KEY',
  'GOOGLE_GENERATIVE_AI_API_KEY',
];
const BASE_URL_VARIABLES = [
  'ANTHROPIC_BASE_URL',
  'ANTHROPIC_API_URL',
  'ANTHROPIC_API_BASE',
  'GOOGLE_GEMINI_BASE_URL',
  'GEMINI_API_BASE',
];

/** Exporters retry an unreachable collector for seconds at exit. */
const TELEMETRY_SWITCHES: Variables = {
  DO_NOT_TRACK: '1',
  OTEL_SDK_DISABLED: 'true',
  OPENAI_AGENTS_DISABLE_TRACING: '1',
  LANGSMITH_TRACING: 'false',
  LANGCHAIN_TRACING_V2: 'false',
  LANGFUSE_TRACING_ENABLED: 'false',
  LOGFIRE_SEND_TO_LOGFIRE: 'false',
  LITELLM_LOCAL_MODEL_COST_MAP: 'True',
  CREWAI_DISABLE_TELEMETRY: 'true',
  ANONYMIZED_TELEMETRY: 'false',
  NEXT_TELEMETRY_DISABLED: '1',
  npm_config_update_notifier: 'false',
};

/** Package managers must use the mounted dependencies as they are. */
const OFFLINE_SWITCHES: Variables = {
  UV_NO_SYNC: '1',
  UV_OFFLINE: '1',
  npm_config_offline: 'true',
  pnpm_config_verify_deps_before_run: 'false',
};

export function hasSecretName(name: string): boolean {
  const key = normalizeKey(name);
  return (SECRET_NAME.test(key) && !SETTING_NAME.test(key)) || classifyKey(key) === 'secret';
}

/**
 * An app does not start without its settings, and often checks that a key is set. So every variable is passed on, but
 * a value is replaced if its name or its form is that of a secret, or if it contains another variable's secret.
 */
export async function createVariableFilter(): Promise<VariableFilter> {
  const findSecrets = await loadSecretFinder();
  const knownSecrets = new Set<string>();
  function filterValue(name: string, value: string): string {
    if (SWITCH_VALUE.test(value)) return value;
    if (hasSecretName(name)) return PLACEHOLDER;
    // Paths have hashes in them, as those of Nix and Poetry do.
    if (/^(\/|[A-Z]:\\)/.test(value) && /(PATH|ENV|PREFIX|HOME|ROOT|DIR|FILE)$/i.test(name)) return value;
    const publicText = value.replaceAll(URL_CREDENTIALS, '');
    const hasSecret =
      RANDOM_TOKEN.test(publicText) ||
      findSecrets(publicText).length > 0 ||
      knownSecrets.values().some((secret) => publicText.includes(secret));
    if (!hasSecret) return value.replaceAll(URL_CREDENTIALS, PLACEHOLDER);
    return `${/^\w+:\/\//.exec(value)?.[0] ?? ''}${PLACEHOLDER}`;
  }
  return (variables) => {
    const entries = Object.entries(variables).filter((entry): entry is [string, string] => entry[1] !== undefined);
    // A short password, such as `postgres`, is also an ordinary word in other values.
    for (const [name, value] of entries) if (hasSecretName(name) && value.length >= 12) knownSecrets.add(value);
    return Object.fromEntries(
      entries
        .filter(([name]) => !HOST_VARIABLE.test(name) || hasSecretName(name))
        .map(([name, value]) => [name, filterValue(name, value)]),
    );
  };
}

/**
 * Returns the variables that override the user's in `app.run`. Those that are undefined must be unset. SDKs reject or
 * misread Azure's variables beside OpenAI's, so only one of the two sets is used, unless `settings` has both.
 */
export function buildReplayVariables(origin: string, settings: Variables, providers: string[]): NodeJS.Dict<string> {
  const usesAzure =
    providers.includes('azure') || Object.keys(settings).some((name) => /^AZURE_(OPENAI|API)_/.test(name));
  const usesOpenAi =
    !usesAzure || 'OPENAI_BASE_URL' in settings || providers.some((provider) => provider.startsWith('openai'));
  const assignAll = (names: string[], value: string | undefined): NodeJS.Dict<string> =>
    Object.fromEntries(names.map((name) => [name, value]));
  return {
    ...TELEMETRY_SWITCHES,
    ...OFFLINE_SWITCHES,
    ...assignAll(['HTTP_PROXY', 'HTTPS_PROXY', 'ALL_PROXY', 'http_proxy', 'https_proxy', 'all_proxy'], undefined),
    ...assignAll(API_KEY_VARIABLES, PLACEHOLDER),
    ...assignAll(BASE_URL_VARIABLES, origin),
    OPENAI_API_KEY: usesOpenAi || 'OPENAI_API_KEY' in settings ? PLACEHOLDER : undefined,
    OPENAI_BASE_URL: usesOpenAi ? `${origin}/v1` : undefined,
    OPENAI_API_BASE: !usesAzure || 'OPENAI_API_BASE' in settings ? `${origin}/v1` : undefined,
    ...(usesAzure && {
      ...assignAll(['AZURE_OPENAI_API_KEY', 'AZURE_API_KEY'], PLACEHOLDER),
      ...assignAll(['AZURE_OPENAI_ENDPOINT', 'AZURE_API_BASE'], origin),
    }),
    PYTHONHASHSEED: '0',
    PYTHONUNBUFFERED: '1',
    PYTHONDONTWRITEBYTECODE: '1',
    NO_COLOR: '1',
  };
}
