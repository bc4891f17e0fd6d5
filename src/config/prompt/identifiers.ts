import { findIdentifiers, replaceIdentifiers } from '../../static-eval/identifiers.ts';
import type { Binding } from '../../trace/types.ts';
import type { JsonObject } from '../../util/json.ts';
import type { Prompt, Template } from './compile-prompt.ts';

// A binding stores values under the identifiers that the prompt's code had at import. It also stores a digest of each
// identifier's definition, which identifies the same value after a rename.

/** Returns `Binding.definitions` for the template, or undefined if none of its variables is declared in code. */
export function selectDefinitions(prompt: Prompt, { variables }: Template): Binding['definitions'] {
  const entries = [...findIdentifiers(variables)].flatMap((name) => {
    const digests = prompt.getDefinitions().get(name);
    return digests ? [[name, digests] as const] : [];
  });
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

/** Maps each stored identifier that `prompt` does not use to the only new one that has the same definition. */
function findRenames(prompt: Prompt, stored: Record<string, string[]>): Map<string, string> {
  const used = findIdentifiers([...prompt.templates.values()].flatMap(({ variables }) => [...variables]));
  const added = [...used].filter((name) => !Object.hasOwn(stored, name));
  const pairs = Object.entries(stored)
    .filter(([name]) => !used.has(name))
    .flatMap(([oldName, digests]) =>
      added
        .filter((name) =>
          prompt
            .getDefinitions()
            .get(name)
            ?.some((digest) => digests.includes(digest)),
        )
        .map((newName): [string, string] => [oldName, newName]),
    );
  const isUnambiguous = ([oldName, newName]: [string, string]) =>
    pairs.filter((pair) => pair[0] === oldName || pair[1] === newName).length === 1;
  return new Map(pairs.filter(isUnambiguous));
}

/** Returns `binding` with its values also stored under the identifiers that `prompt` uses for them. */
export function applyIdentifierRenames(prompt: Prompt, binding: Binding): Binding {
  const renames = binding.definitions && findRenames(prompt, binding.definitions);
  if (!renames?.size) return binding;
  const renameKeys = (values: JsonObject): JsonObject => ({
    ...Object.fromEntries(
      Object.entries(values).map(([key, value]) => [
        replaceIdentifiers(key, (name) => renames.get(name) ?? name),
        value,
      ]),
    ),
    ...values,
  });
  const { vars, values, rivals, later } = binding;
  return {
    ...binding,
    vars: vars && renameKeys(vars),
    values: values && renameKeys(values),
    rivals: rivals?.map(renameKeys),
    later: later && Object.fromEntries(Object.entries(later).map(([index, facts]) => [index, renameKeys(facts)])),
  };
}
