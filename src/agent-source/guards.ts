import { isRequestCall } from './matcher.ts';
import type { Definition, Reference } from './syntax/definition.ts';

/** A call whose result is discarded, and whose name says that it only checks or logs. */
const CHECK_OR_LOG_CALL =
  /^(await\s+)?((check|assert|require|verify|log|track)([A-Z_]\w*)?|(console|logger|logging|log)\.\w+)\(/;
const ERROR_EXIT = /^(throw\b|raise\b|return new \w*Error\b)/;
/** The body of an `if` that has one statement. */
const CONDITION = /^if\b[^;]*?(\)\s*\{?|:)\s*(?=throw\b|raise\b|return\b)/;

/**
 * The definition's references, without those in the guards of a function that calls the model. Authorization, rate
 * limits and logging decide whether a request is sent, but not what it contains.
 */
export function omitGuardReferences({ kind, tokens, calls, references }: Definition, text: string): Reference[] {
  const requestCalls = calls.filter(({ callee }) => isRequestCall(callee));
  if ((kind !== 'function' && kind !== 'method') || requestCalls.length === 0) return references;
  const guards = tokens.filter((token) => {
    if (token.kind !== 'structure' || !/^(Expression|If|Return|Throw|Raise)Statement$/.test(token.text)) return false;
    if (requestCalls.some(({ start }) => start >= token.start && start < token.end)) return false;
    const statement = text.slice(token.start, token.end);
    if (token.text !== 'IfStatement') return CHECK_OR_LOG_CALL.test(statement) || ERROR_EXIT.test(statement);
    const precedesRequest = requestCalls.every(({ start }) => start >= token.end);
    const innerCount = tokens.filter(
      (each) =>
        each.kind === 'structure' && /Statement$/.test(each.text) && each.start > token.start && each.end <= token.end,
    ).length;
    return precedesRequest && innerCount === 1 && ERROR_EXIT.test(statement.replace(CONDITION, ''));
  });
  return references.filter(({ offset }) => !guards.some(({ start, end }) => offset >= start && offset < end));
}
