import { UserError } from '../util/errors.ts';

/** Characters in a template with its partials, and in a rendered prompt. */
export const MAX_PROMPT_LENGTH = 4_000_000;
/** Nodes in a template, and steps to render one. */
export const MAX_STEPS = 200_000;
/** The nesting depth of blocks, partials and imports. */
export const MAX_NESTING = 64;
export const MAX_EXPRESSION_LENGTH = 10_000;
/** Names that `set`, loops and macros bind in one scope. */
export const MAX_NAMES = 256;
/** Steps to align one recorded prompt with one template. */
export const MAX_ALIGNMENT_STEPS = 1_000_000;

/** A limit was exceeded in code that has no file name. `runWithinLimits` adds the location. */
export class LimitError extends Error {}

export function checkLength(length: number): void {
  if (length > MAX_PROMPT_LENGTH)
    throw new LimitError(`the prompt grows past ${MAX_PROMPT_LENGTH / 1e6} million characters`);
}

export function checkNesting(depth: number): void {
  if (depth > MAX_NESTING) throw new LimitError(`blocks, partials or names are nested more than ${MAX_NESTING} deep`);
}

/** Returns a function that adds `cost` to a step count, and throws `LimitError` when the count exceeds `limit`. */
export function createStepCounter(limit = MAX_STEPS): (cost?: number) => void {
  let stepCount = 0;
  return (cost = 1) => {
    stepCount += cost;
    if (stepCount > limit) throw new LimitError(`expanding the prompt takes more than ${limit} steps`);
  };
}

/** Runs `task`, and converts a `LimitError` or a parser's stack overflow to a `UserError` at `location`. */
export function runWithinLimits<T>(location: string, task: () => T): T {
  try {
    return task();
  } catch (error) {
    if (!(error instanceof LimitError || error instanceof RangeError)) throw error;
    const problem = error instanceof LimitError ? error.message : 'this is nested too deeply';
    throw new UserError(location, problem, 'Remove any recursive or repeated include, or simplify the prompt.');
  }
}
