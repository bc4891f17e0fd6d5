import { formatImportCounts } from '../../commands/import/import-pipeline.ts';
import { type InitOptions, type InitResult, runInit } from '../../commands/init/run-init.ts';
import { CHECK_NAME } from '../../commands/init/workflow.ts';
import { type VerifyOptions, verifyApp } from '../../commands/record/verify-app.ts';
import { CONFIG_NAME } from '../../config/find-config.ts';
import { printLines } from '../../util/terminal.ts';
import { formatVerification } from '../format-verification.ts';
import { printDoctorAdvice } from './doctor.ts';

function formatWorkflowResult({ workflow: { status, path, secrets }, suiteDirectory }: InitResult): string[] {
  const secretList = `${secrets.length > 1 ? 'secrets' : 'secret'} ${secrets.join(' and ')}`;
  if (status === 'unknown-action') {
    return [
      'No workflow was written: this copy of replaygate does not know which GitHub repository has its Action.',
      `Run \`replaygate init --uses OWNER/REPO@REF\` to write it. It will need the ${secretList}, and its check is "${CHECK_NAME}".`,
    ];
  }
  return [
    status === 'exists' ? `Left ${path} as it is.` : `Wrote ${path}.`,
    '',
    'Next:',
    `  1. Read ${suiteDirectory} for anything private, then commit these files.`,
    `  2. Add the repository ${secretList}.`,
    `  3. Require the check "${CHECK_NAME}" on your default branch.`,
  ];
}

export async function handleInit(operands: string[], flags: InitOptions & VerifyOptions): Promise<void> {
  // Commander joins the operands before and after `--`.
  const separatorIndex = process.argv.indexOf('--');
  const command = separatorIndex < 0 ? [] : process.argv.slice(separatorIndex + 1);
  const result = await runInit(operands.slice(0, operands.length - command.length), command, flags);
  const { created, configPath, suiteDirectory } = result;
  if (created) {
    const headline = `Imported ${formatImportCounts(created.counts)} into ${suiteDirectory}.`;
    printLines(...created.agentSummary, '', headline, ...created.notes, `Wrote ${configPath}.`);
  }
  if (command.length > 0) {
    const verification = await verifyApp({ config: flags.config ?? CONFIG_NAME, sandbox: flags.sandbox });
    printLines('', ...formatVerification(verification), '');
  }
  printLines(...formatWorkflowResult(result));
  if (created) await printDoctorAdvice(flags.config ?? CONFIG_NAME);
}
