import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { ConfigLocation } from '../../config/find-config.ts';
import type { Report } from '../../report/types.ts';
import { ensureStateDirectory } from '../../trace/suite-writer.ts';
import { UserError } from '../../util/errors.ts';
import { stringifyJson } from '../../util/json.ts';
import { decodeText } from '../../util/text.ts';
import { parseSavedReport, type SavedReport } from '../accept/build-acceptance.ts';
import { getConfigDirectory } from '../workspace.ts';

export function getLastReportPath(location: ConfigLocation): string {
  return join(ensureStateDirectory(getConfigDirectory(location)), 'report.json');
}

export function readReport(file: string): SavedReport {
  if (!existsSync(file)) throw new UserError(file, 'there is no report', 'Run `replaygate check` first.');
  return parseSavedReport({ file, text: decodeText(readFileSync(file), file) });
}

/** Replaces the last report atomically, so that a concurrent `accept` never reads a partial file. */
export function saveLastReport(report: Report, location: ConfigLocation): void {
  const file = getLastReportPath(location);
  const temporaryFile = `${file}.${process.pid}`;
  writeFileSync(temporaryFile, stringifyJson(report));
  renameSync(temporaryFile, file);
}
