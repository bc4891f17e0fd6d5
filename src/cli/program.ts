import { Command, InvalidArgumentError, Option } from 'commander';
import manifest from '../../package.json' with { type: 'json' };
import { getErrorMessage } from '../util/errors.ts';
import { parsePastTime, parsePositiveInteger, parseShard } from '../util/option-parsers.ts';

// Declares every command and flag. Each action imports its handler only when it runs, which keeps start-up short.

const JSON_FLAG = ['--json', 'print the result as JSON'] as const;
const NO_SANDBOX_FLAG = ['--no-sandbox', 'replay app.run without a sandbox, so that its tools run for real'] as const;
const DRY_RUN_FLAG = ['--dry-run', 'show what would change, and write nothing'] as const;
/** `calibrate` uses no cache and has no candidate, so it accepts these flags but leaves them out of its help. */
const HIDDEN_CALIBRATE_FLAGS = ['--no-cache', '--cache-dir', '--offline', '--allow-url'];
/** The flags that `suite coverage` takes without `--prompt`. */
const PLAIN_COVERAGE_FLAGS = ['--config', '--json', '--no-sandbox'];

/** Wraps `parse` so that commander reports its error with the flag and the rejected value. */
function toFlagParser<T>(parse: (value: string) => T): (value: string) => T {
  return (value) => {
    try {
      return parse(value);
    } catch (error) {
      throw new InvalidArgumentError(getErrorMessage(error));
    }
  };
}

const parseCountFlag = toFlagParser(parsePositiveInteger);

function parseUrlFlag(value: string): string {
  if (!/^https?:\/\//.test(value) || !URL.canParse(value)) throw new InvalidArgumentError('Give an http or https URL.');
  return value.replace(/\/+$/, '');
}

/** Accumulates the values of a repeatable flag. */
function collectValues(value: string, previousValues: string[] = []): string[] {
  return [...previousValues, value];
}

function createConfigOption(): Option {
  return new Option('--config <file>', 'the config (default: the nearest replaygate.yml)');
}

function addModelFlags(command: Command): Command {
  return command
    .addOption(createConfigOption())
    .option('--json', 'print only the report, as JSON')
    .option(
      '--concurrency <n>',
      'concurrent model calls (default: as many as the provider accepts, up to 64)',
      parseCountFlag,
    )
    .option('--no-cache', 'neither read nor write cached samples')
    .option('--cache-dir <dir>', 'the sample cache (default: .replaygate/cache beside the config)')
    .option('--offline', 'use cached samples only')
    .option('--base-url <url>', "use this endpoint instead of every agent's base-url", parseUrlFlag)
    .option('--allow-url <url>', 'a base-url that the candidate may switch to (repeatable)', (url, urls?: string[]) =>
      collectValues(parseUrlFlag(url), urls),
    )
    .option('--judge <model>', "MODEL or PROVIDER/MODEL that compares free text; overrides the config's judge");
}

function addPullFlags(command: Command): Command {
  return command
    .addOption(
      new Option('--from <platform>', 'read traces from its API, not from files').choices([
        'langfuse',
        'langsmith',
        'phoenix',
      ]),
    )
    .option(
      '--since <time>',
      'with --from: a duration such as 12h, or a date (default: 7d)',
      toFlagParser(parsePastTime),
    )
    .option('--project <name>', 'with --from: the LangSmith or Phoenix project')
    .option('--filter <filter>', "with --from: a filter in the platform's syntax")
    .option('--limit <n>', 'with --from: read at most this many of the newest traces (default: 1000)', parseCountFlag);
}

function addGateFlags(command: Command): Command {
  command.option('--base <ref>', 'compare with the merge base of HEAD and this ref (default: the main branch)');
  return addModelFlags(command)
    .option('--html <file>', 'write the report as a page')
    .option('--markdown <file>', 'write the report as a PR comment')
    .option('--junit <file>', 'write the report as JUnit XML')
    .option(...NO_SANDBOX_FLAG);
}

function addCaptureCommands(program: Command): void {
  program
    .command('init')
    .description('record a command that runs your agent, or import its traces, and write the config and the workflow')
    .usage('[options] [file...] [-- command...]')
    .argument(
      '[file...]',
      'logs or trace exports; with no file and no command, write only the workflow for an existing config',
    )
    .option('--config <file>', 'the config to write (default: replaygate.yml in the current directory)')
    .option('--uses <action>', "the workflow's OWNER/REPO@REF (default: where replaygate was installed from)")
    .option('--provider <name>', "the model's provider (default: from the model's name)")
    .option('--base-url <url>', "the endpoint, if it is not the provider's default")
    .option('--model <name>', 'the model, if the traces and the repository do not name it')
    .option(...NO_SANDBOX_FLAG)
    .action(async (inputs, flags) => (await import('./handlers/init.ts')).handleInit(inputs, flags));

  addPullFlags(program.command('import'))
    .description('add the runs in logs and trace exports to the suite')
    .argument('[file...]', 'files or directories, gzipped or not; - for standard input')
    .option('--count <n>', 'add a varied sample of this size, or all (default: all, and 30 with --from)', (value) =>
      value === 'all' ? value : parseCountFlag(value),
    )
    .addOption(createConfigOption())
    .option('--tag <tag>', 'tag the traces (repeatable)', collectValues)
    .option('--failure', 'keep the runs as evidence of a failure, which does not gate')
    .option('--note <text>', 'with --failure: what went wrong')
    .option('--link <url>', 'with --failure: the bug report')
    .option('--dry-run', 'show what would be imported, and write nothing; needs no config')
    .option(...JSON_FLAG)
    .action(async (inputs, flags) => (await import('./handlers/import.ts')).handleImport(inputs, flags));

  program
    .command('record')
    .description('run your agent behind a local proxy, and add its runs to the suite')
    .usage('[options] [-- command...]')
    .argument('[command...]', 'the command that starts the agent (default: app.run, which replaces its earlier traces)')
    .addOption(createConfigOption())
    .option('--tag <tag>', 'tag the new traces (repeatable)', collectValues)
    .option(...NO_SANDBOX_FLAG)
    .action(async (command, flags) => (await import('./handlers/record.ts')).handleRecord(command, flags));
}

function addGateCommands(program: Command): void {
  addGateFlags(program.command('check'))
    .description(
      'replay the decisions that the working tree affects; exit 0 on a pass, 1 on a regression, 2 if undecided',
    )
    .option('--only <id>', 'only this change of the last check, trace or decision (repeatable)', collectValues)
    .option('--dry-run', 'estimate the calls and the cost, and call no model')
    .addOption(
      new Option('--shard <i/n>', 'screen one shard of the suite into the cache, for `merge`')
        .argParser(toFlagParser(parseShard))
        .conflicts('only'),
    )
    .action(async (flags) => (await import('./handlers/check.ts')).handleCheck(flags));

  addGateFlags(program.command('merge'))
    .description('confirm what the shards screened, and give one verdict')
    .argument('<dir...>', "the shards' cache directories, or a directory that contains them")
    .action(async (directories, flags) => (await import('./handlers/check.ts')).handleCheck(flags, directories));

  program
    .command('accept')
    .description('accept changes from the last check, in files to commit')
    .argument('[id...]', 'ids of changes or groups; a tier (actions, lookups, replies or suite); or GROUP:TIER')
    .option('--all', 'accept every change')
    .option('--report <file>', "take the changes from this JSON report, such as a CI run's")
    .option(
      '--stand-in <tool=file>',
      'the response to give a new lookup, so that the decision after it stays tested (repeatable)',
      collectValues,
    )
    .addOption(createConfigOption())
    .action(async (ids, flags) => (await import('./handlers/accept.ts')).handleAccept(ids, flags));

  const calibrate = addModelFlags(program.command('calibrate'))
    .description("run the working tree's config against itself: its noise, what the gate would catch, and the cost")
    .option('--samples <n>', 'fresh samples for each decision (default: 5)', parseCountFlag)
    .option('--store', "write base's references into the suite, so that a PR need not sample base first")
    .option(...NO_SANDBOX_FLAG)
    .action(async (flags) => (await import('./handlers/calibrate.ts')).handleCalibrate(flags));
  for (const option of calibrate.options) option.hideHelp(HIDDEN_CALIBRATE_FLAGS.includes(option.long ?? ''));

  program
    .command('doctor')
    .description('send one request for each agent and judge, and print the fix for each failure')
    .addOption(createConfigOption())
    .option('--base-url <url>', "use this endpoint instead of every agent's base-url", parseUrlFlag)
    .option('--judge <model>', "MODEL or PROVIDER/MODEL; overrides the config's judge")
    .action(async (flags) => (await import('./handlers/doctor.ts')).handleDoctor(flags));

  addModelFlags(program.command('sample-base'))
    .description("cache the working tree's samples, so that checks with it as base need not draw them")
    .action(async (flags) => (await import('./handlers/sample-base.ts')).handleSampleBase(flags));

  const compare = program
    .command('compare')
    .description('rank several models, prompts or git refs on the whole suite, or on chosen traces')
    .argument('[trace...]', 'ids of traces or of single decisions (default: the whole suite)')
    .requiredOption(
      '--candidate <what>',
      'prompt:FILE, model:[PROVIDER/]NAME or ref:REF; without a prefix, a file or ref if there is one (repeatable)',
      collectValues,
    )
    .option('--samples <n>', 'samples for each candidate and chosen decision', parseCountFlag, 6)
    .option('--dry-run', 'estimate the calls and the cost, and call no model');
  addModelFlags(compare).action(async (ids, flags) =>
    (await import('./handlers/compare.ts')).handleCompare(ids, flags),
  );
}

function addCoverageCommand(suite: Command): void {
  const coverage = suite
    .command('coverage')
    .description('show which agents and tools the healthy traces exercise')
    .option('--prompt', 'remove each rule and tool description in turn, and store which ones a decision depends on')
    .option('--dry-run', 'with --prompt: estimate the calls and the cost, and call no model')
    .addOption(new Option('--html <file>', 'with --prompt: write the result as a page').conflicts('dryRun'))
    .option(...NO_SANDBOX_FLAG);
  addModelFlags(coverage).action(async (flags) => {
    if (flags.prompt) return (await import('./handlers/prompt-coverage.ts')).handlePromptCoverage(flags);
    const promptOption = coverage.options.find(
      (option) =>
        coverage.getOptionValueSource(option.attributeName()) === 'cli' &&
        !PLAIN_COVERAGE_FLAGS.includes(option.long ?? ''),
    );
    if (promptOption) coverage.error(`error: option '${promptOption.flags}' needs --prompt`);
    return (await import('./handlers/suite.ts')).handleCoverage(flags);
  });
  // There is no candidate that could switch to another URL.
  coverage.options.find(({ long }) => long === '--allow-url')?.hideHelp();
}

function addSuiteCommands(program: Command): void {
  const suite = program.command('suite').description('inspect, label, refresh and prune the traces');
  const addCommand = (usage: string, description: string): Command =>
    suite.command(usage).description(description).addOption(createConfigOption());
  const loadHandlers = () => import('./handlers/suite.ts');

  addCommand('list', 'list the traces')
    .option('--tag <tag>', 'only those with this tag')
    .option('--tool <name>', 'only those that call this tool')
    .option('--failures', 'only the failed runs')
    .option(...JSON_FLAG)
    .action(async (flags) => (await loadHandlers()).handleList(flags));
  addCommand('show <id>', 'show a trace with the ids of its decisions, or a decision with its history')
    .option('--full', 'do not truncate long texts')
    .option(...JSON_FLAG)
    .action(async (id, flags) => (await loadHandlers()).handleShow(id, flags));
  addCoverageCommand(suite);
  addPullFlags(addCommand('pick [export...]', 'add a small, varied selection of the runs in a large export'))
    .option('--count <n>', 'the number of runs to add', parseCountFlag, 30)
    .option(...DRY_RUN_FLAG)
    .option(...JSON_FLAG)
    .action(async (inputs, flags) => (await loadHandlers()).handlePick(inputs, flags));
  addCommand('tag <tag> <trace...>', 'tag traces')
    .option('--remove', 'remove the tag')
    .action(async (tag, ids, flags) => (await loadHandlers()).handleTag(tag, ids, flags));
  addCommand('fail <trace...>', 'mark runs as failures, which are kept as evidence and do not gate')
    .option('--note <text>', 'what went wrong')
    .option('--link <url>', 'the bug report')
    .action(async (ids, flags) => (await loadHandlers()).handleFail(ids, flags));
  addCommand('expect <decision>', 'set the expected tool call at a decision of a failed run')
    .option('--tool <name>', 'the tool that should have been called')
    .option('--arguments <json>', 'with these arguments; omitted arguments may have any value')
    .option('--not', 'this call should not have been made')
    .addOption(new Option('--remove', 'remove the expectation').conflicts(['tool', 'arguments', 'not']))
    .action(async (id, flags) => (await loadHandlers()).handleExpect(id, flags));
  addCommand('close <trace...>', 'close resolved failures, so that they can be pruned').action(async (ids, flags) =>
    (await loadHandlers()).handleClose(ids, flags),
  );
  addCommand('healthy <trace...>', 'remove the failure label, so that the runs gate').action(async (ids, flags) =>
    (await loadHandlers()).handleHealthy(ids, flags),
  );
  addPullFlags(addCommand('refresh [export...]', 'swap stale traces for fresh runs that cover the same tools'))
    .option(...DRY_RUN_FLAG)
    .option(...JSON_FLAG)
    .action(async (inputs, flags) => (await loadHandlers()).handleRefresh(inputs, flags));
  addCommand('prune', "show what the config's retention rules would remove")
    .option('--yes', 'remove it')
    .option(...JSON_FLAG)
    .action(async (flags) => (await loadHandlers()).handlePrune(flags));
  addCommand('remove <trace...>', 'remove traces, with their labels, references and acceptances').action(
    async (ids, flags) => (await loadHandlers()).handleRemove(ids, flags),
  );
}

export function createProgram(): Command {
  const program = new Command('replaygate')
    .description("Replays an agent's recorded runs against changed prompts, and reports the decisions that changed.")
    .version(manifest.version, '--version', 'print the version')
    .showHelpAfterError('Add --help for the options.')
    .exitOverride();
  addCaptureCommands(program);
  addGateCommands(program);
  addSuiteCommands(program);
  return program;
}
