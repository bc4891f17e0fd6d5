import type { SourceEntry } from '../agent-source/inventory.ts';
import type { AgentCoverage, SuiteCoverage } from '../commands/suite/coverage.ts';
import { formatTable } from '../util/terminal.ts';
import { formatCount } from '../util/text.ts';

/** Returns a table with one row for each file and status. */
function formatSourceTable(source: SourceEntry[]): string {
  const rows = ['replayed', 'partly-replayed', 'watched'].flatMap((status) => {
    const entriesByFile = Map.groupBy(
      source.filter((entry) => entry.status === status),
      ({ file }) => file,
    );
    return Array.from(entriesByFile, ([file, entries]) => {
      const names = entries.flatMap(({ name }) => name || []);
      return ['', file, status.replace('-', ' '), names.join(', ')];
    });
  });
  return formatTable([['', 'Source', 'Edits are', 'Definitions'], ...rows]);
}

function formatAgentCoverage({
  name,
  traces,
  decisions,
  tools,
  replayed,
  asRecorded,
  source,
}: AgentCoverage): string[] {
  const rows = tools.map((tool) => ['', tool.name, tool.traces, tool.calls]);
  return [
    `${name}: ${formatCount(traces, 'healthy trace')}, ${formatCount(decisions, 'decision')}`,
    ...(rows.length > 0 ? [formatTable([['', 'Tool', 'Traces', 'Calls'], ...rows])] : []),
    `  Replayed: ${replayed.join(', ') || 'nothing'}. As recorded: ${asRecorded.join(', ') || 'nothing'}.`,
    source.length > 0 ? formatSourceTable(source) : '  No source was found. Name its files in `watch.include`.',
  ];
}

/** Returns the lines of `suite coverage`. */
export function formatCoverage({ agents, uncovered }: SuiteCoverage): string[] {
  const gaps = [...uncovered.agents, ...uncovered.tools.map(({ agent, tool }) => `${agent}/${tool}`)];
  return [
    ...agents.flatMap(formatAgentCoverage),
    '',
    gaps.length > 0 ? `No healthy trace exercises: ${gaps.join(', ')}.` : 'Every agent and tool is exercised.',
  ];
}
