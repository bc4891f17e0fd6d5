import { ConfidentialClientApplication, type NetworkRequestOptions, type NetworkResponse } from '@azure/msal-node';
import type { LoginContext, TokenProvider } from './types.ts';

/** By the suffix of a sovereign cloud's authority host. */
const CLOUD_DOMAINS: Record<string, string> = { us: 'azure.us', cn: 'azure.cn' };

/** Uses MSAL directly, because the default chain of @azure/identity also queries the instance metadata service. */
export function createTokenProvider(context: LoginContext): TokenProvider {
  const { getVariable, requireVariable, getIdentityToken, fetch } = context;
  const { origin, host } = new URL(getVariable('AZURE_AUTHORITY_HOST') ?? 'https://login.microsoftonline.com');
  const clientSecret = getVariable('AZURE_CLIENT_SECRET');
  const clientAssertion = () => getIdentityToken('AZURE_FEDERATED_TOKEN_FILE', 'api://AzureADTokenExchange');

  async function sendRequest<T>(
    method: string,
    url: string,
    options?: NetworkRequestOptions,
  ): Promise<NetworkResponse<T>> {
    const response = await fetch(url, { method, headers: options?.headers, body: options?.body });
    return {
      status: response.status,
      headers: Object.fromEntries(response.headers),
      body: (await response.json()) as T,
    };
  }

  const application = new ConfidentialClientApplication({
    auth: {
      clientId: requireVariable('AZURE_CLIENT_ID'),
      authority: `${origin}/${requireVariable('AZURE_TENANT_ID')}`,
      // A known authority is not validated with a request to the public cloud.
      knownAuthorities: [host],
      ...(clientSecret ? { clientSecret } : { clientAssertion }),
    },
    system: {
      networkClient: {
        sendGetRequestAsync: (url, options) => sendRequest('GET', url, options),
        sendPostRequestAsync: (url, options) => sendRequest('POST', url, options),
      },
    },
  });
  const scopes = [`https://cognitiveservices.${CLOUD_DOMAINS[host.split('.').at(-1) ?? ''] ?? 'azure.com'}/.default`];
  return async () => {
    // Region detection would query the instance metadata service.
    const result = await application.acquireTokenByClientCredential({ scopes, azureRegion: 'DisableMsalForceRegion' });
    return result?.accessToken ?? '';
  };
}
