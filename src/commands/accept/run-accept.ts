import { existsSync, readFileSync } from 'node:fs';
import { join, posix } from 'node:path';
import { type ConfigLocation, findConfig, NoConfigError } from '../../config/find-config.ts';
import { loadSettingsOnly } from '../../config/load-project.ts';
import { openRevision, openWorkingTree } from '../../git/file-source.ts';
import { getSuitePath } from '../../trace/suite-reader.ts';
import { writeSuite } from '../../trace/suite-writer.ts';
import { UserError } from '../../util/errors.ts';
import { decodeText } from '../../util/text.ts';
import { findBase } from '../check/find-base.ts';
import { getLastReportPath, readReport } from '../check/last-report.ts';
import { getConfigDirectory, type WorkspaceOptions } from '../workspace.ts';
import { buildAcceptance } from './build-acceptance.ts';
import { type ChangeSelection, selectChanges } from './select-changes.ts';

export interface AcceptOptions extends WorkspaceOptions {
  /** Defaults to the report of the last `check`. */
  reportFile?: string;
  /** Each file contains the response to give a new call to its tool. */
  standInFiles: [tool: string, file: string][];
}

export interface AcceptedChange {
  id: string;
  title: string;
  /** The acceptance file, relative to the repository root. */
  path: string;
  /** New lookups that have no response, so that the decisions after them are not tested. */
  toolsWithoutStandIn: string[];
}

export interface AcceptResult extends Pick<ChangeSelection, 'skippedDefects'> {
  accepted: AcceptedChange[];
}

function readStandIn(tool: string, file: string, calledTools: string[]): string {
  if (!calledTools.includes(tool))
    throw new UserError(
      '--stand-in',
      `none of these changes adds a call to ${tool}`,
      'Use the tool name in the report.',
    );
  if (!existsSync(file)) throw new UserError(file, 'there is no such file', `Put the response for ${tool} in it.`);
  return decodeText(readFileSync(file), file).trim();
}

/** Returns the suite directory that the config names, or that base's config names if the PR deletes the config. */
function findSuiteDirectory({ root, path }: ConfigLocation): string {
  const text = openWorkingTree(root).read(path) ?? openRevision(root, findBase(root).commit).read(path);
  if (text === undefined) throw new NoConfigError(path);
  return loadSettingsOnly({ file: path, text }).suiteDir;
}

/** Writes an acceptance file for each change that `selectors` match (see `selectChanges`). */
export async function runAccept(selectors: string[], options: AcceptOptions): Promise<AcceptResult> {
  const location = findConfig(process.cwd(), options.config);
  const reportFile = options.reportFile ?? getLastReportPath(location);
  const report = readReport(reportFile);
  if (report.config !== location.path)
    throw new UserError(
      reportFile,
      `this report is for ${report.config}, not ${location.path}`,
      'Give that config with --config.',
    );
  const { changes, skippedDefects } = selectChanges(report, selectors);
  const calledTools = changes
    .flatMap(({ decisions }) => decisions.flatMap((decision) => decision.hold?.decisions[0]?.calls ?? []))
    .map(({ name }) => name);
  const standIns = new Map(options.standInFiles.map(([tool, file]) => [tool, readStandIn(tool, file, calledTools)]));
  const suiteDirectory = findSuiteDirectory(location);
  await writeSuite(join(location.root, suiteDirectory), getConfigDirectory(location), (writer) => {
    for (const change of changes) writer.putRecord('accepted', change.id, buildAcceptance(change, { standIns }));
  });
  const accepted = changes.map(({ id, title, needsStandIn }) => ({
    id,
    title,
    path: posix.join(suiteDirectory, getSuitePath('accepted', id)),
    toolsWithoutStandIn: needsStandIn?.tools.filter((tool) => !standIns.has(tool)) ?? [],
  }));
  return { accepted, skippedDefects };
}
