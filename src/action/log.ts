import { type AnnotationProperties, error, info, summary, warning } from '@actions/core';
import { getErrorMessage, UserError } from '../util/errors.ts';
import { sanitizeLogText, truncateText } from '../util/text.ts';

// The runner executes workflow commands in a step's output, so all output is sanitized here.

export function logInfo(text: string): void {
  info(sanitizeLogText(text).trimEnd());
}

export function writeAnnotation(level: 'error' | 'warning', text: string, properties: AnnotationProperties = {}): void {
  const file = properties.file && sanitizeLogText(properties.file);
  ({ error, warning })[level](sanitizeLogText(truncateText(text, 4000)), { title: 'replaygate', ...properties, file });
}

export function describeError(cause: unknown): string {
  return cause instanceof Error && !(cause instanceof UserError) && !('status' in cause)
    ? (cause.stack ?? cause.message)
    : getErrorMessage(cause);
}

/**
 * Runs a `task` that must not change the verdict, and reports its failure as a warning. `permission` is the token
 * permission that it needs.
 */
export async function tryWithWarning<T>(
  operation: string,
  task: () => T | Promise<T>,
  permission?: string,
): Promise<T | undefined> {
  try {
    return await task();
  } catch (cause) {
    writeAnnotation('warning', `Could not ${operation}: ${describePermissionError(cause, permission)}`);
    return undefined;
  }
}

/**
 * Returns the message of `cause`, naming `permission` on a 403 or 404. GitHub answers 404 for resources that a token
 * may not see.
 */
export function describePermissionError(cause: unknown, permission?: string): string {
  const isForbidden = cause instanceof Error && 'status' in cause && (cause.status === 403 || cause.status === 404);
  return getErrorMessage(cause) + (isForbidden && permission ? `. Give the job the permission \`${permission}\`.` : '');
}

export async function writeSummary(markdown: string): Promise<void> {
  await tryWithWarning('write the job summary', () => summary.addRaw(markdown, true).write());
}
