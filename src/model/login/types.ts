/** Returns an access token that is valid now. It caches the token, and renews it before it expires. */
export type TokenProvider = () => Promise<string>;

/** What a login uses instead of the process's environment and network. */
export interface LoginContext {
  baseUrl: string;
  /** Returns the trimmed value of an environment variable, or undefined if it is blank. */
  getVariable(name: string): string | undefined;
  /** Like `getVariable`, but throws an error that names a missing variable. */
  requireVariable(name: string): string;
  /** Returns a JWT from the file that `fileVariable` names, or else from GitHub Actions for `audience`. */
  getIdentityToken(fileVariable: string, audience: string): Promise<string>;
  /** Follows no redirect, has a timeout, and uses plain HTTP only on loopback. */
  fetch(url: string | URL | Request, init?: RequestInit): Promise<Response>;
}

/** A way to exchange the CI job's identity for short-lived access tokens. */
export interface LoginMethod {
  /** For messages. */
  name: string;
  /** The environment variable whose presence selects this login. */
  variable: string;
  load(): Promise<{ createTokenProvider(context: LoginContext): TokenProvider }>;
}
