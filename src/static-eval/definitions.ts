import { computeHash } from '../util/text.ts';
import { type Definitions, replaceIdentifiers } from './identifiers.ts';
import { flattenStatements, type Statement } from './syntax.ts';

/** A module, or a function that the evaluator entered. */
export interface DefinitionScope {
  parameters: string[];
  body: Statement[];
}

const MAX_DEPTH = 64;

/**
 * Returns a digest for each name in the scope. It is independent of the declared names, white space and quote style.
 */
function hashScope({ parameters, body }: DefinitionScope): Map<string, string> {
  const digests = new Map(
    parameters.map((name, index) => [name, computeHash(`${index}/${parameters.length}`).slice(0, 8)]),
  );
  const assignments = flattenStatements(body).flatMap((statement) =>
    statement.kind === 'assign' && !['function', 'class'].includes(statement.code.kind) ? statement : [],
  );
  const assignmentsByName = Map.groupBy(assignments, ({ name }) => name);
  const getDigest = (name: string, depth: number): string => {
    const ownAssignments = assignmentsByName.get(name);
    if (digests.has(name) || !ownAssignments || depth > MAX_DEPTH) return digests.get(name) ?? name;
    digests.set(name, 'self');
    const sources = ownAssignments.map(({ code }) =>
      // A destructured name has no expression of its own: the name selects the value.
      code.source === name ? name : replaceIdentifiers(code.source, (other) => getDigest(other, depth + 1)),
    );
    const digest = computeHash(sources.join(';').replace(/\s+/g, '').replaceAll("'", '"')).slice(0, 8);
    digests.set(name, digest);
    return digest;
  };
  for (const name of assignmentsByName.keys()) getDigest(name, 0);
  return digests;
}

export function hashDefinitions(scopes: Iterable<DefinitionScope>): Definitions {
  const definitions: Definitions = new Map();
  for (const scope of scopes) {
    for (const [name, digest] of hashScope(scope)) definitions.set(name, [...(definitions.get(name) ?? []), digest]);
  }
  return definitions;
}
