import { runAccept } from '../../commands/accept/run-accept.ts';
import { isBrokenInvariant } from '../../diff/defects/types.ts';
import { UserError } from '../../util/errors.ts';
import { printLines } from '../../util/terminal.ts';

interface AcceptFlags {
  config?: string;
  all?: boolean;
  report?: string;
  standIn?: string[];
}

function parseStandInFlag(value: string): [tool: string, file: string] {
  const [, tool, file] = /^([^=]+)=(.+)$/s.exec(value) ?? [];
  if (tool && file) return [tool, file];
  throw new UserError(
    '--stand-in',
    `"${value}" is not TOOL=FILE`,
    'Put the response in a file, and name the tool and the file.',
  );
}

export async function handleAccept(ids: string[], flags: AcceptFlags): Promise<void> {
  const selectors = flags.all ? ['all', ...ids] : ids;
  if (selectors.length === 0)
    throw new UserError('accept', 'no change is named', 'Give ids from the report, or --all.');
  const { accepted, skippedDefects } = await runAccept(selectors, {
    config: flags.config,
    reportFile: flags.report,
    standInFiles: flags.standIn?.map(parseStandInFlag) ?? [],
  });
  for (const { id, title, path, toolsWithoutStandIn } of accepted) {
    printLines(`Accepted ${id}: ${title}`, `  ${path}`);
    if (toolsWithoutStandIn.length > 0)
      printLines(
        `  What follows ${toolsWithoutStandIn.join(', ')} is no longer tested. To keep it, accept again with --stand-in.`,
      );
  }
  printLines(`Commit ${accepted.length === 1 ? 'this file' : 'these files'} with the edit.`);
  for (const { id, title, defect } of skippedDefects) {
    printLines(
      `Not accepted ${id}: ${title}`,
      `  ${isBrokenInvariant({ defect }) ? 'A broken invariant is accepted only by its id' : 'A group or a tier does not cover a defect'}. If it is intended, run \`replaygate accept ${id}\`.`,
    );
  }
}
