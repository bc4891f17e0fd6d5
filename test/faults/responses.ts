const createErrorResponse = (status, body, headers) => ({ status, body: { error: body }, headers });
const createOkResponder = (body) => () => ({ status: 200, body });

/** Failures of one request that a retry can recover from. Each function takes the server's response object. */
export const TRANSIENT_FAULTS = {
  429: () => createErrorResponse(429, { message: 'Slow down' }),
  '429 with a wait': () => createErrorResponse(429, { message: 'Slow down' }, { 'retry-after': '1' }),
  500: () => createErrorResponse(500, { message: 'Internal error' }),
  502: () => ({ status: 502, body: '<html>Bad Gateway</html>' }),
  503: () => createErrorResponse(503, { message: 'Unavailable' }),
  529: () => createErrorResponse(529, { type: 'overloaded_error', message: 'Overloaded' }),
  reset: (response) => void response.socket?.resetAndDestroy(),
  'body cut by a reset': (response) =>
    void response.writeHead(200, { 'content-length': 999 }).write('{"id":', () => response.destroy()),
  'body cut short': createOkResponder('{"choices":[{"message":{"content":"You are'),
  'empty body': createOkResponder(''),
  'empty object': createOkResponder({}),
  'no choice': createOkResponder({ id: 'x', choices: [], candidates: [], content: [], output: [] }),
  'error under 200': createOkResponder({ error: { message: 'Upstream failed', code: 502 } }),
  'page of HTML': createOkResponder('<html>Sign in</html>'),
  null: createOkResponder('null'),
};

export const HANG_FAULTS = {
  silence: () => {},
  'body that never ends': (response) => void response.write('{'),
};

export const createBadKeyResponse = () => createErrorResponse(401, { message: 'Incorrect API key provided' });
export const createNoQuotaResponse = () =>
  createErrorResponse(429, { code: 'insufficient_quota', message: 'You exceeded your current quota' });
export const createContextTooLongResponse = () =>
  createErrorResponse(400, { code: 'context_length_exceeded', message: 'The prompt is too long' });
