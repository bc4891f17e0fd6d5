import { isProjectDocument } from './file-filter.ts';
import { hasRequestCall, hasRequestSetting, type SignatureMatcher } from './matcher.ts';
import type { ReferenceGraph } from './reference-graph.ts';
import type { BoundReference } from './signature.ts';
import { type Definition, getShortName, getTokenTexts, type Token } from './syntax/definition.ts';
import { getLanguage } from './syntax/parse.ts';

export interface SourceQuery {
  matcher: SignatureMatcher;
  boundReferences: BoundReference[];
  /** The files that the config reads, by path. */
  boundTexts: Map<string, string>;
  /** Matched against the signature even if the text search does not select them. */
  changedFiles: string[];
  /** The files that `watch.include` matches. */
  includedFiles: string[];
}

/** The definitions of one revision that shape the agent's requests. */
export interface AgentSource {
  definitions: Set<Definition>;
  /** Those that the config refers to. */
  bound: Set<Definition>;
  /** Those that hold a recorded tool, whose signature is its schema. */
  tools: Set<Definition>;
  /** Callers of the code that sends the request, of which only the arguments count. */
  callArguments: Map<Definition, Token[]>;
}

/** The longest chain of references that is followed from the prompt or a tool to the code that sends the request. */
const MAX_DEPENDENT_DEPTH = 8;
/** Methods that a framework or the language calls, so that no reference to them appears in the repository. */
const IMPLICIT_METHOD =
  /^(__\w+__|_a?(run|call)|a?forward|toString|toJSON|model_post_init|(on|before|after|a?wrap)_\w+)$/;
const COPY_DIRECTORY = /(^|\/)(docs?|archive|old|backup|logs?|examples?)\/|\.(jsonl|log|har|snap|ipynb|html)$/i;

/** `roots` and everything that they refer to, transitively. A class brings only the methods that are named. */
export function collectDependencies(graph: ReferenceGraph, roots: Iterable<Definition>): Set<Definition> {
  const found = new Set(roots);
  const propertyNames = new Set<string>();
  const pendingMethods = new Map<string, Definition[]>();
  for (const definition of found) {
    for (const dependency of graph.getDependencies(definition)) found.add(dependency);
    for (const name of getTokenTexts(definition, 'property', 'string')) {
      propertyNames.add(name);
      for (const method of pendingMethods.get(name) ?? []) found.add(method);
      pendingMethods.delete(name);
    }
    for (const method of graph.getMethods(definition)) {
      const name = getShortName(method);
      const isValidator = getTokenTexts(method, 'global').some((each) => /validator|serializer|^tool$/.test(each));
      if (propertyNames.has(name) || IMPLICIT_METHOD.test(name) || isValidator) found.add(method);
      else pendingMethods.set(name, [...(pendingMethods.get(name) ?? []), method]);
    }
  }
  return found;
}

export function resolveBoundReference(graph: ReferenceGraph, { file, key = '' }: BoundReference): Definition[] {
  const [name = '', member] = key.split('.');
  const method = graph.getModule(file)?.definitions.get(`${name}.${member}`);
  return method ? [method] : graph.resolveReference(file, { path: [name] });
}

/**
 * The definitions that use `holders`: directly, through variables, or on a path to the code that sends the request.
 * Other indirect users, such as the route that lists the tools, do not shape a request.
 */
function collectUsers(graph: ReferenceGraph, holders: Definition[]): Set<Definition> {
  const users = new Set<Definition>();
  const usedDefinitions = new Map<Definition, Definition[]>(holders.map((holder) => [holder, []]));
  const queue = holders.map((definition) => ({ definition, depth: 0, isValue: true }));
  const holderSet = new Set(holders);
  for (const { definition, depth, isValue } of queue) {
    if (depth === MAX_DEPENDENT_DEPTH) continue;
    const isSender = hasRequestCall(definition) && definition.kind !== 'variable' && definition.kind !== 'class';
    const isFactory = isSender && definition.calls.some(({ callee }) => callee.endsWith('Agent'));
    for (const dependent of graph.findDependents(definition)) {
      const isTopLevel = dependent.kind === 'variable' || dependent.kind === 'statement';
      const isCaller = dependent.calls.some(({ callee }) => callee.split('.').at(-1) === getShortName(definition));
      if (dependent.isUserInterface && !hasRequestCall(dependent)) continue;
      if (isSender && !isFactory && isCaller && dependent.kind !== 'variable') continue;
      const isOwnMethod = definition.kind === 'class' && dependent.name.startsWith(`${definition.name}.`);
      const isDirect = isValue && !isOwnMethod && (depth === 0 || isTopLevel || hasRequestSetting(dependent));
      if (isDirect || hasRequestCall(dependent) || (isSender && !isCaller)) users.add(dependent);
      if (!usedDefinitions.has(dependent)) {
        usedDefinitions.set(dependent, []);
        queue.push({ definition: dependent, depth: depth + 1, isValue: depth === 0 || (isValue && isTopLevel) });
      }
      usedDefinitions.get(dependent)?.push(definition);
    }
  }
  for (const user of users)
    for (const used of usedDefinitions.get(user) ?? []) if (!holderSet.has(used)) users.add(used);
  return users;
}

function findHolders(graph: ReferenceGraph, query: SourceQuery, tools: Set<Definition>): Definition[] {
  const { matcher, boundTexts, changedFiles } = query;
  const boundText = [...boundTexts.values()].join('\n');
  const isCopyOfBoundText = (definition: Definition): boolean =>
    getTokenTexts(definition, 'string')
      .flatMap((text) => text.split('\n'))
      .every((line) => !matcher.isPromptText(line) || boundText.includes(line.trim()));
  const files = new Set([...graph.searchFiles(matcher.getSearchTerms()), ...changedFiles]);
  return [...files]
    .flatMap((file) => graph.getDefinitions(file))
    .filter((definition) => {
      const { file, kind } = definition;
      if (kind === 'import' || (definition.isUserInterface && !hasRequestCall(definition))) return false;
      const isData = !getLanguage(file);
      if (
        isData
          ? /\.(json|ya?ml|toml)$/i.test(file) && matcher.containsToolDescription(definition)
          : matcher.containsTool(definition)
      )
        tools.add(definition);
      else if (!matcher.containsPrompt(definition)) return false;
      if (isData && (isProjectDocument(file) || COPY_DIRECTORY.test(file))) {
        const readers = graph.findDependents(definition);
        return readers.some((reader) => graph.getModule(reader.file)?.text.includes(file.replace(/.*\//, '')));
      }
      const isCopy = (isData || kind === 'variable') && !tools.has(definition) && isCopyOfBoundText(definition);
      return !isCopy || graph.findDependents(definition).length > 0;
    });
}

/** Many definitions name a model, so one counts only if it leads to a request, and the prompt and tools led to none. */
function findModelUsers(graph: ReferenceGraph, { matcher }: SourceQuery): Definition[] {
  return graph
    .searchFiles(matcher.getModels())
    .flatMap((file) => graph.getDefinitions(file))
    .filter((definition) => matcher.containsModel(definition))
    .flatMap((holder) => [holder, ...collectUsers(graph, [holder])])
    .filter(
      (definition) => hasRequestCall(definition) || (definition.kind === 'file' && hasRequestSetting(definition)),
    );
}

export function collectAgentSource(graph: ReferenceGraph, query: SourceQuery): AgentSource {
  const tools = new Set<Definition>();
  const bound = new Set(query.boundReferences.flatMap((reference) => resolveBoundReference(graph, reference)));
  const holders = [...new Set([...bound, ...findHolders(graph, query, tools)])].filter(({ kind }) => kind !== 'import');
  const roots = [...bound, ...holders, ...collectUsers(graph, holders)];
  if (![...collectDependencies(graph, roots)].some(hasRequestCall)) roots.push(...findModelUsers(graph, query));

  const callArguments = new Map<Definition, Token[]>();
  for (const sender of roots.filter((root) => hasRequestCall(root) && /^(function|method)$/.test(root.kind))) {
    for (const caller of graph.findDependents(sender)) {
      const calls = caller.calls.filter(({ callee }) => callee.split('.').at(-1) === getShortName(sender));
      const isArgument = (offset: number): boolean =>
        calls.some((call) => offset >= call.argumentsStart && offset < call.end);
      const tokens = caller.tokens.filter(({ kind, start }) => kind !== 'structure' && isArgument(start));
      const passesSetting = tokens.some(({ kind }) => kind === 'local') && hasRequestSetting(caller);
      if (passesSetting && !caller.isUserInterface) roots.push(caller);
      callArguments.set(caller, [...(callArguments.get(caller) ?? []), ...tokens]);
      for (const reference of caller.references)
        if (isArgument(reference.offset)) roots.push(...graph.resolveReference(caller.file, reference));
    }
  }
  const included = query.includedFiles.flatMap((file) => graph.getDefinitions(file));
  const toolMethods = [...tools].filter(({ calls }) => !calls.length).flatMap((tool) => graph.getMethods(tool));
  return {
    definitions: collectDependencies(graph, [...roots, ...included, ...toolMethods]),
    bound,
    tools,
    callArguments,
  };
}
