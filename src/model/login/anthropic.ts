import { oidcFederationProvider } from '@anthropic-ai/sdk/lib/credentials/oidc-federation';
import { TokenCache } from '@anthropic-ai/sdk/lib/credentials/token-cache';
import type { LoginContext, TokenProvider } from './types.ts';

export function createTokenProvider(context: LoginContext): TokenProvider {
  const { baseUrl, getVariable, requireVariable, getIdentityToken, fetch } = context;
  const cache = new TokenCache(
    oidcFederationProvider({
      identityTokenProvider: () =>
        getVariable('ANTHROPIC_IDENTITY_TOKEN') ??
        getIdentityToken('ANTHROPIC_IDENTITY_TOKEN_FILE', 'https://api.anthropic.com'),
      federationRuleId: requireVariable('ANTHROPIC_FEDERATION_RULE_ID'),
      organizationId: requireVariable('ANTHROPIC_ORGANIZATION_ID'),
      serviceAccountId: getVariable('ANTHROPIC_SERVICE_ACCOUNT_ID'),
      workspaceId: getVariable('ANTHROPIC_WORKSPACE_ID'),
      baseURL: baseUrl.replace(/\/v1$/, ''),
      fetch,
    }),
  );
  return () => cache.getToken();
}
