import { readFileSync } from 'node:fs';
import { basename, dirname, resolve } from 'node:path';
import { IdentityPoolClient, JWTAccess } from 'google-auth-library';
import { tryRunGit } from '../../git/run-git.ts';
import { tryParseJson } from '../../util/json.ts';
import { getAtPath, toObject } from '../../util/json-access.ts';
import type { LoginContext, TokenProvider } from './types.ts';

const SCOPE = 'https://www.googleapis.com/auth/cloud-platform';

/** Creates the client for the file's type. `GoogleAuth` would also query the metadata service or run a program. */
export function createTokenProvider({ requireVariable, fetch }: LoginContext): TokenProvider {
  const path = resolve(requireVariable('GOOGLE_APPLICATION_CREDENTIALS'));
  // The file names the token URL and the file or URL whose content is sent there.
  if (tryRunGit(dirname(path), ['--literal-pathspecs', 'ls-files', '--', basename(path)])) {
    throw new Error('the credentials file is tracked by git, so a pull request could edit it');
  }
  const credentials = toObject(tryParseJson(readFileSync(path, 'utf8')));
  if (credentials.type === 'service_account') {
    const { client_email: email, private_key: key, private_key_id: keyId } = credentials;
    const signer = new JWTAccess(String(email), String(key), String(keyId));
    return async () => signer.getRequestHeaders(undefined, undefined, SCOPE).get('authorization')?.split(' ')[1] ?? '';
  }
  const hasSource = (key: string) => getAtPath(credentials.credential_source, key) !== undefined;
  if (credentials.type !== 'external_account' || hasSource('environment_id') || !['url', 'file'].some(hasSource)) {
    throw new Error(
      'the credentials file is neither a service account key nor an external account with a file or URL source. For any other type, set GOOGLE_OAUTH_ACCESS_TOKEN',
    );
  }
  const client = new IdentityPoolClient({
    ...(credentials as unknown as ConstructorParameters<typeof IdentityPoolClient>[0]),
    scopes: [SCOPE],
    transporterOptions: { fetchImplementation: fetch },
  });
  // The exchange has its own transporter, which would follow redirects and have no timeout.
  (client as unknown as { stsCredential: { transporter: unknown } }).stsCredential.transporter = client.transporter;
  return async () => (await client.getAccessToken()).token ?? '';
}
