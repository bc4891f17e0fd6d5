import { PseudonymGenerator } from '../../capture/redact/pseudonyms.ts';
import { copyLetterCase } from '../../capture/redact/tokens.ts';
import { stringifyJson } from '../../util/json.ts';
import { isRandomId, mapTokenParts, tokenizeText } from '../alignment/tokens.ts';
import { mapRequestTexts } from '../proxy/request-texts.ts';
import type { AppCapture, CapturedRequest } from '../types.ts';

function countOccurrences(request: CapturedRequest | undefined, token: string): number {
  return stringifyJson(request ?? null).split(token).length - 1;
}

/** Returns a token that has the shape of `token` and another value. An email address keeps its domain. */
function createOtherValue(token: string): string {
  if (isRandomId(token) && /\d/.test(token)) return token.replace(/\d/g, (digit) => String((Number(digit) + 1) % 10));
  const generator = new PseudonymGenerator();
  return token.replace(/^[^@]+/, (value) =>
    mapTokenParts(value, (part) => copyLetterCase(part, generator.createPseudonym(part))),
  );
}

/**
 * Returns a function that makes a PR's edit of a redacted value or an id visible in the candidate's request. The proxy
 * stores both arms' values as the recorded one, so only their digests differ.
 */
export function createValueEditor(
  bases: AppCapture[],
  candidate: AppCapture,
): (decisionId: string, request: CapturedRequest) => CapturedRequest {
  const listEntries = (capture: AppCapture): [string, string][] =>
    Object.values(capture.valueDigests ?? {}).flatMap(Object.entries<string>);
  // Concurrent conversations that were redacted to the same text may match each other's traces.
  const baseValues = new Set(bases.flatMap(listEntries).map((entry) => entry.join(' ')));
  return (decisionId, request) => {
    const getDigests = (capture: AppCapture): Map<string, string> =>
      new Map(Object.entries(capture.valueDigests?.[decisionId] ?? {}));
    const baseDigests = bases.map(getDigests);
    const editedTokens = new Set<string>();
    for (const [token, digest] of getDigests(candidate)) {
      const isStable = new Set(baseDigests.map((digests) => digests.get(token))).size === 1;
      if (!isStable || baseValues.has(`${token} ${digest}`)) continue;
      // Without a digest, base has either the recorded value itself, or a value of another shape that was not substituted.
      const hasToken = (capture: AppCapture): boolean =>
        countOccurrences(capture.requests[decisionId], token) >= countOccurrences(request, token);
      if (baseDigests[0]?.has(token) || bases.every(hasToken)) editedTokens.add(token);
    }
    if (editedTokens.size === 0) return request;
    return mapRequestTexts(request, (text) =>
      tokenizeText(text)
        .map((token) => (editedTokens.has(token) ? createOtherValue(token) : token))
        .join(''),
    );
  };
}
