import { isObject, type Json, type JsonObject } from '../../util/json.ts';
import { getOwnEntry } from '../../util/json-access.ts';
import { resolveSchema } from '../compare-values.ts';
import { isCode, removeCodeBlocks } from '../free-text.ts';
import { splitIdentifier } from '../identifiers.ts';
import { extractValues } from '../text-values.ts';
import type { ToolPolicy } from '../tool-policy.ts';

// A false defect blocks a merge, while a missed one is still a difference. So a value in doubt is not listed.

/** A value in a call's arguments that the model can only have copied or computed from its context. */
export interface WrittenValue {
  kind: 'id' | 'amount' | 'email' | 'link' | 'street';
  /** The argument's dotted path, without list indexes. */
  path: string;
  text: string;
}

const ID_NAME = /(^| )(ids?|uuid|guid|sku|iban|ref|reference)$/;
/** These also name line numbers and country codes, so the value must have the shape of an id. */
const WEAK_ID_NAME = /(^| )(numbers?|no|num|codes?|account|phone)$/;
const AMOUNT_NAME =
  /(^| )(amount|price|total|subtotal|cost|fee|fare|refund|balance|charge|payment|salary|cents|usd|eur|gbp|dollars)s?( (in )?(cents|usd|eur|gbp|dollars|value|due|paid))?$/;
const STREET_NAME = /(^| )(address|street|zip|zipcode|postcode|postal code|zip code)( ?(line ?)?\d)?$/;
/** Arguments whose value the caller chooses. */
const CHOSEN_NAME =
  /\b(idempoten\w+|dedup\w*|nonce|password|passphrase|secret|slug|branch|path|file|filename|name|version|colou?r|tag|label|model|date|time|timestamp)s?$|\b(idempoten\w+|dedup\w*|request|correlation|trace|client (request|token|reference|order))( (key|token|id|uuid))+$/;
const CHOSEN_DESCRIPTION =
  /\b(generate|random|idempoten|make up|invent|of your cho|choose a|a (new|fresh) |a unique (key|token|string|value))/i;
const CREATE_VERBS = new Set(['create', 'new', 'register', 'insert', 'upsert']);
/** Placeholders from logs that were masked before the import. */
const MASKED_TEXT = /redacted|\*{3}|x{4}|^<[^<>]+>$|^\[[^[\]]+\]$|^\{\{.+\}\}$/i;
/** `ORD-1234`, `#W2378156` or `ZFA04Y`, but not `utf8`, `SHA256`, `Q3-2024` or `gpt-4o`. */
const ID_SHAPE = /^(#[A-Z]*\d{4,}|[A-Z]{2,}-?\d{4,}|([a-z]+_)+\d{4,}|(?=.*\d[A-Z])(?=.*[A-Z]\d)[A-Z\d]{6,})$/;
const YEAR_SUFFIX = /\D(19|20)\d\d$/;
const EMAIL = /^[^\s@]+@[^\s@]+\.\w+$/;

const hasIdShape = (text: string): boolean => ID_SHAPE.test(text) && !YEAR_SUFFIX.test(text);

/** Returns whether `words`, an argument's name, is the id of what `tool` creates, as `user_id` is for `create_user`. */
function isCreatedId(tool: string, words: string[]): boolean {
  const toolWords = splitIdentifier(tool);
  const owner = words.at(-2);
  return toolWords.some((word) => CREATE_VERBS.has(word)) && (owner === undefined || owner === toolWords.at(-1));
}

function listValuesInText(text: string, path: string): WrittenValue[] {
  const prose = removeCodeBlocks(text);
  if (isCode(prose)) return [];
  return extractValues(prose).flatMap(({ kind, text: valueText, isApproximate }): WrittenValue[] => {
    if (kind === 'link' || (kind === 'amount' && !isApproximate)) return [{ kind, path, text: valueText }];
    if (kind !== 'id') return [];
    if (EMAIL.test(valueText)) return [{ kind: 'email', path, text: valueText }];
    return hasIdShape(valueText) ? [{ kind, path, text: valueText }] : [];
  });
}

function classifyScalar(tool: string, path: string, value: string | number | bigint): WrittenValue[] {
  const text = String(value).trim();
  const keys = path.split('.');
  // In `{price: {value: 5}}`, the parent names the value.
  const words = splitIdentifier(keys.slice(keys.at(-1) === 'value' ? -2 : -1).join('.'));
  const name = words.join(' ');
  if (text === '' || CHOSEN_NAME.test(name) || MASKED_TEXT.test(text)) return [];
  if (EMAIL.test(text)) return [{ kind: 'email', path, text }];
  if (AMOUNT_NAME.test(name) && /^-?\d[\d.,]*$/.test(text)) return [{ kind: 'amount', path, text }];
  if (STREET_NAME.test(name)) return [{ kind: 'street', path, text }];
  const isToken = !/\s/.test(text);
  if (isToken && ID_NAME.test(name)) {
    // A lower-case word is a keyword such as `me` or `primary`, and a number below 2 is a default or a sentinel.
    const isKeyword = /^([a-z]+|-?[01])$/.test(text);
    return isKeyword || isCreatedId(tool, words) ? [] : [{ kind: 'id', path, text }];
  }
  if (WEAK_ID_NAME.test(name) && /^(?=.*\d{3})(?=.{5})([\w#-]+|[\d +()-]+)$/.test(text))
    return isCreatedId(tool, words) ? [] : [{ kind: 'id', path, text }];
  return typeof value === 'string' ? listValuesInText(text, path) : [];
}

/** Returns whether `schema` lists its values, has `value` as its default, or asks the caller to choose one. */
function isSuppliedBySchema(schema: JsonObject | undefined, value: Json): boolean {
  if (!schema) return false;
  if ('enum' in schema || 'const' in schema || schema.default === value) return true;
  return typeof schema.description === 'string' && CHOSEN_DESCRIPTION.test(schema.description);
}

/** Returns the ids, amounts and addresses in the arguments `root` of a call to `tool`, whose schema is `rootSchema`. */
export function listWrittenValues(
  tool: string,
  root: Json,
  rootSchema: JsonObject | undefined,
  { isIgnoredByConfig }: ToolPolicy,
): WrittenValue[] {
  function walkValue(value: Json, path: string, unresolvedSchema: Json | undefined): WrittenValue[] {
    if (value === null || typeof value === 'boolean' || isIgnoredByConfig(path)) return [];
    const schema = resolveSchema(unresolvedSchema, rootSchema);
    if (Array.isArray(value)) return value.flatMap((item) => walkValue(item, path, schema?.items));
    if (!isObject(value)) return isSuppliedBySchema(schema, value) ? [] : classifyScalar(tool, path, value);
    const properties = isObject(schema?.properties) ? schema.properties : {};
    return Object.entries(value).flatMap(([key, member]) =>
      walkValue(member, path ? `${path}.${key}` : key, getOwnEntry(properties, key)),
    );
  }
  return walkValue(root, '', rootSchema);
}
