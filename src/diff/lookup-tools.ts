import type { Tool } from '../trace/types.ts';
import { splitIdentifier } from './identifiers.ts';

// Calls to a lookup may be reordered, and the plan spends fewer samples on them. A write that is classified as a lookup
// therefore hides regressions, so any sign of a write overrides every sign of a read.

const createWordSet = (words: string, base: Iterable<string> = []): Set<string> =>
  new Set([...base, ...words.trim().split(/\s+/)]);

/** Read verbs that are not also nouns, so they may follow a namespace, as in `git_get_keys`. */
const UNAMBIGUOUS_READ_VERBS = createWordSet('get find lookup fetch retrieve describe');
const READ_VERBS = createWordSet('list search look read show view count check browse', UNAMBIGUOUS_READ_VERBS);
/** The additional verbs count only at the start of a description: in a name, `compute` may be a namespace. */
const DESCRIPTION_READ_VERBS = createWordSet('inspect display calculate compute visit', READ_VERBS);
/** Write verbs that are more often the object in a name such as `order_search` or `issue_read`. */
const NOUN_WRITE_VERBS = createWordSet('order issue record release store book');
const WRITE_VERBS = createWordSet(`
  accept acknowledge acquire activate add allocate append apply approve archive assign attach block book buy call cancel
  change charge checkout claim clear click clone close commit confirm consume copy create deactivate decline delete
  deploy dequeue disable dismiss download drop edit enable escalate exchange exec execute fill forward generate grant
  import increment insert install invite issue kill lock login logout make mark merge modify move notify open order
  overwrite patch pay place pop post publish pull purchase purge push put record redeem refresh refund register reject
  release remove rename renew replace reply reserve reset resolve restart restore return revoke rotate run save schedule
  send set share start stop store submit subscribe sync toggle transfer trigger unlock unsubscribe update upload upsert
  withdraw write`);
/** These veto a name that starts with a read verb: `get_or_create_user`, `find_replace` and `check_in` all write. */
const COMPOUND_WRITE_WORDS = createWordSet('and or then in out create update delete cancel send lock replace remove');
const SCRATCH_NAMES = createWordSet('think thinking thought reflect scratchpad calculate calculator');

/** A clause's first word, if an object follows: "and marks them", but not the noun in "orders and refunds". */
const CLAUSE_VERB =
  /(?:^|[.;:,(\n] ?|\b(?:and|or|then|also|will|can|may|it|tool|optionally|automatically) )(?=([a-z]+) (?:it|its|them|their|the|an?|all|any|one|new|this|that|each)\b)/g;
const SIDE_EFFECT =
  /\b(?:is|are|be) (?:then |also )?marked\b|\bwill be (?:charged|created|deleted|removed|sent)\b|\bperforms? actions?\b|\bchecks? (?:\w+ ){0,2}(?:in|out)(?: for|[.,]|$)|\birreversible\b|\bnot read-only\b/;
const READ_ONLY_STATEMENT =
  /(?:^|[.([] ?|\b(?:tool|this|it) is )read[- ]only[.:)\]]|\bno side[- ]effects\b|\bchanges nothing\b/;
const DESCRIPTION_PREAMBLE =
  /^(?:use (?:this|it)(?: tool| function)? to|(?:this |a )?(?:tool|function)(?: to| that)?) /;

/** Returns the words of `name` without the prefix of an MCP server or a namespace. */
function splitToolName(name: string): string[] {
  return splitIdentifier(name.split(/__|[./]/).at(-1) ?? name);
}

/** Returns whether `word` is one of `verbs`, in the imperative, the third person or the gerund. */
function isVerbForm(word: string, verbs: Set<string>): boolean {
  const stems = [word.replace(/s$/, ''), word.replace(/es$/, ''), word.replace(/ies$/, 'y')];
  return [word, ...stems, word.replace(/ing$/, ''), word.replace(/ing$/, 'e')].some((stem) => verbs.has(stem));
}

function isWriteDescription(description: string): boolean {
  return (
    SIDE_EFFECT.test(description) ||
    // In a description, "returns" introduces the result, and "call this" is advice on usage.
    [...description.matchAll(CLAUSE_VERB)].some(
      ([, verb = '']) => !/^(return|call)/.test(verb) && isVerbForm(verb, WRITE_VERBS),
    )
  );
}

function isReadDescription(description: string, nameWords: string[]): boolean {
  if (READ_ONLY_STATEMENT.test(description)) return true;
  const [firstSentence = ''] = description.replace(DESCRIPTION_PREAMBLE, '').split(/\.\s|\n/, 1);
  const [verb = '', ...objectWords] = splitIdentifier(firstSentence);
  // A write's description may state only its result, so "returns" counts only if the result is what the name says.
  if (verb === 'returns') return nameWords.every((word) => objectWords.includes(word));
  return isVerbForm(verb, DESCRIPTION_READ_VERBS);
}

export function isScratchName(name: string): boolean {
  const words = splitToolName(name);
  return words.length === 1 && SCRATCH_NAMES.has(words[0] as string);
}

/** Returns whether a tool is clearly read-only, by its MCP annotations, or else by its name and description. */
export function isLookupTool(tool: Pick<Tool, 'name' | 'description' | 'annotations'>): boolean {
  const { readOnlyHint, destructiveHint, title } = tool.annotations ?? {};
  if (typeof readOnlyHint === 'boolean') return readOnlyHint;
  if (destructiveHint === true) return false;
  if (isScratchName(tool.name)) return true;
  const words = splitToolName(tool.name);
  const description = (tool.description || (typeof title === 'string' ? title : '')).trim().toLowerCase();
  if (isWriteDescription(description)) return false;
  const hasReadSuffix = READ_VERBS.has(words.at(-1) ?? '');
  const verbIndex = words.findIndex((word, index) => (index === 0 ? READ_VERBS : UNAMBIGUOUS_READ_VERBS).has(word));
  const isWriteVerb = (word: string): boolean =>
    WRITE_VERBS.has(word) && !(hasReadSuffix && NOUN_WRITE_VERBS.has(word));
  // The words after a read verb are its object, as in `get_refund`. "logged in" is an adjective there.
  const isCompoundWrite = words.some(
    (word, index) => COMPOUND_WRITE_WORDS.has(word) && !(word === 'in' && /ed$/.test(words[index - 1] ?? '')),
  );
  if (isCompoundWrite) return false;
  if (verbIndex >= 0) return !words.slice(0, verbIndex).some(isWriteVerb);
  if (words.some(isWriteVerb)) return false;
  return words.at(-1) === 'search' || isReadDescription(description, words);
}
