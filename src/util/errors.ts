/** An error in the user's input. It is printed without a stack trace, and makes the verdict `undecided`. */
export class UserError extends Error {
  readonly location: string;
  readonly problem: string;
  readonly fix: string;

  /**
   * @param location `file:line`, a file, or a flag
   * @param problem what is wrong at `location`, without a final period
   * @param fix how to correct it, in complete sentences
   */
  constructor(location: string, problem: string, fix: string) {
    super(`${location}: ${problem}. ${fix}`);
    this.location = location;
    this.problem = problem;
    this.fix = fix;
  }
}

export function getErrorMessage(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

function requireUserError(error: unknown): UserError {
  if (error instanceof UserError) return error;
  throw error;
}

/**
 * Returns the result of `task`, or the `UserError` that it throws. Any other error is a bug, and is rethrown.
 * The result is a promise if `task` is a promise or returns one.
 */
export function catchUserError<T>(task: Promise<T> | (() => Promise<T>)): Promise<T | UserError>;
export function catchUserError<T>(task: () => T): T | UserError;
export function catchUserError(task: Promise<unknown> | (() => unknown)): unknown {
  try {
    const result = typeof task === 'function' ? task() : task;
    return result instanceof Promise ? result.catch(requireUserError) : result;
  } catch (error) {
    return requireUserError(error);
  }
}

/** Runs `task` like `catchUserError`, but returns undefined instead of the error. */
export function ignoreUserError<T>(task: () => Promise<T>): Promise<T | undefined>;
export function ignoreUserError<T>(task: () => T): T | undefined;
export function ignoreUserError(task: () => unknown): unknown {
  const discardError = (result: unknown): unknown => (result instanceof UserError ? undefined : result);
  const result = catchUserError(task);
  return result instanceof Promise ? result.then(discardError) : discardError(result);
}
