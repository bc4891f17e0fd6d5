import { posix } from 'node:path';
import type { Settings } from '../../config/settings.ts';
import { formatCode } from '../../diff/differences.ts';
import { buildChanges } from '../../gate/build-changes.ts';
import { openReplaySession } from '../../gate/open-session.ts';
import { locateRules, type RuleLocation } from '../../prompt-coverage/locate-rules.ts';
import { type RuleCoverage, SearchRunner } from '../../prompt-coverage/run-search.ts';
import {
  COVERAGE_FILE,
  computeCoverageBasis,
  mergeCoverage,
  readStoredCoverage,
  type StoredRule,
} from '../../prompt-coverage/stored-coverage.ts';
import type { CoveredRule, PromptCoverage } from '../../report/prompt-coverage/schema.ts';
import { ignoreUserError } from '../../util/errors.ts';
import { truncateText } from '../../util/text.ts';
import { editSuite, type SuiteWorkspace } from '../workspace.ts';
import { findRuleSources } from './find-sources.ts';
import { type CoverageInput, loadCoverageInput, type PromptCoverageOptions } from './load-rules.ts';

const MAX_STORED_TEXT_LENGTH = 100;
const MAX_STORED_GUARD_COUNT = 5;
const BUDGET_MESSAGE =
  'The budget ran out. Run again to resume from the cached samples, or raise `budget` in the config.';
const UNSETTLED_MESSAGE = 'Removing a rule may change a decision, but its samples did not settle that.';

function listGuards({ findings }: RuleCoverage, settings: Settings): CoveredRule['guards'] {
  const changes = buildChanges({ cases: [], findings, isBaseRetired: false, usagePairs: [] }, settings, '');
  return changes.flatMap(({ title, decisions }) =>
    decisions.map(({ ids, said, before, after, base, candidate }) => ({
      ids,
      title,
      said,
      before,
      after,
      base,
      candidate,
    })),
  );
}

function toStoredRule({ status, tool, text, guards }: CoveredRule): StoredRule {
  const ids = guards.flatMap((guard) => guard.ids).sort();
  return {
    status,
    tool,
    text: truncateText(text, MAX_STORED_TEXT_LENGTH),
    guards: ids.length > 0 ? ids.slice(0, MAX_STORED_GUARD_COUNT) : undefined,
  };
}

/** Writes `rules` into the suite, and returns the file's path. */
async function storeCoverage(
  workspace: SuiteWorkspace,
  { project, callsByAgent }: CoverageInput,
  rules: CoveredRule[],
): Promise<string> {
  const rulesByAgent = Map.groupBy(rules, ({ agent }) => agent);
  const agents = [...project.agents.values()].flatMap((agent) => {
    const entries = rulesByAgent.get(agent.name)?.map((rule) => [rule.key, toStoredRule(rule)]);
    if (!entries) return [];
    const basis = computeCoverageBasis(agent, callsByAgent.get(agent.name) ?? [], workspace.suite, project);
    return [[agent.name, { ...basis, rules: Object.fromEntries(entries) }]];
  });
  const previous = ignoreUserError(() => readStoredCoverage(workspace.files, project.suiteDir));
  const merged = mergeCoverage(previous, { agents: Object.fromEntries(agents) });
  await editSuite(workspace, (writer) => writer.putFile(COVERAGE_FILE, merged));
  return posix.join(project.suiteDir, COVERAGE_FILE);
}

/** Finds the rules of the working tree's prompts that a recorded decision depends on, and stores the result. */
export async function runPromptCoverage(
  workspace: SuiteWorkspace,
  options: PromptCoverageOptions,
): Promise<PromptCoverage> {
  const startMs = performance.now();
  const input = await loadCoverageInput(workspace, options);
  const { project, cases, decisionCount } = input;
  const sources = findRuleSources(input.rules, project, workspace.files);
  const locations = Array.from(Map.groupBy(input.rules, ({ owner }) => owner)).flatMap(([{ agent }, agentRules]) =>
    locateRules(agentRules, sources, agent),
  );

  // The session's own progress would restart with every experiment.
  await using session = openReplaySession({ ...options, onProgress: undefined }, project.settings, cases.length);
  const reportProgress = (share: number): void =>
    options.onProgress?.({ phase: 'sample', done: Math.floor(share * decisionCount), total: decisionCount });
  const results = await new SearchRunner(input.rules, cases, session).runSearch(reportProgress);
  reportProgress(1);

  const rules = input.rules.map(({ owner, key, text, section, tool }, index): CoveredRule => {
    const result = results[index] as RuleCoverage;
    return {
      agent: owner.agent.name,
      key,
      ...(locations[index] as RuleLocation),
      text,
      section,
      tool,
      status: result.status,
      requests: result.caseCount,
      unchanged: result.clearedCount,
      guards: listGuards(result, project.settings),
    };
  });
  const countRules = (status: CoveredRule['status']): number => rules.filter((rule) => rule.status === status).length;
  const counts = {
    guarded: countRules('guarded'),
    unguarded: countRules('unguarded'),
    untested: countRules('untested'),
  };
  const errors = Array.from(session.problems, ([kind, message]) => (kind === 'budget' ? BUDGET_MESSAGE : message));
  // A run that measured nothing, as without an API key, must not replace an earlier result.
  const hasResult = rules.some(({ status, requests }) => status !== 'untested' && requests > 0);
  return {
    config: project.path,
    decisions: decisionCount,
    counts,
    rules,
    problems: counts.untested === 0 ? [] : errors.length > 0 ? errors : [UNSETTLED_MESSAGE],
    notes: input.untracedAgents.map(
      (name) => `The agent ${formatCode(name)} has no trace, so nothing guards its prompt.`,
    ),
    stored: hasResult ? await storeCoverage(workspace, input, rules) : undefined,
    spent: session.sampler.getSpending(),
    seconds: Math.round(performance.now() - startMs) / 1000,
  };
}
