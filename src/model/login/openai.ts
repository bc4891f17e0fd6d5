import { WorkloadIdentityAuth } from 'openai/auth/workload-identity-auth';
import type { LoginContext, TokenProvider } from './types.ts';

export function createTokenProvider(context: LoginContext): TokenProvider {
  const { getVariable, requireVariable, getIdentityToken, fetch } = context;
  const audience = getVariable('OPENAI_WIF_AUDIENCE') ?? 'https://api.openai.com/v1';
  const auth = new WorkloadIdentityAuth(
    {
      identityProviderId: requireVariable('OPENAI_IDENTITY_PROVIDER_ID'),
      serviceAccountId: requireVariable('OPENAI_SERVICE_ACCOUNT_ID'),
      provider: { tokenType: 'jwt', getToken: () => getIdentityToken('OPENAI_IDENTITY_TOKEN_FILE', audience) },
    },
    (url, init) => fetch(getVariable('OPENAI_TOKEN_URL') ?? url, init),
  );
  return () => auth.getToken();
}
