import type { TemplateSource } from '../../template/compiler.ts';
import { createVariable } from '../../template/expression.ts';
import { runWithinLimits } from '../../template/limits.ts';
import { parseRole, type Role, walkNodes } from '../../template/nodes.ts';
import type { TemplateLanguage } from '../../template/styles.ts';
import { UserError } from '../../util/errors.ts';
import { isObject, type Json, type JsonObject, stringifyJson } from '../../util/json.ts';
import { splitFrontMatter } from '../../util/yaml.ts';
import type { Provider } from '../endpoint.ts';
import {
  CODE_FILE,
  DATA_FILE,
  hasMarks,
  isReference,
  normalizeLineEnds,
  parseReference,
  type ReferenceResolver,
} from '../file-references.ts';
import { findOmittedMessageFields } from '../omitted-fields.ts';
import { formatRejectedValue } from '../rejected-value.ts';
import {
  type HeaderSettings,
  markPromptyRoles,
  parseDotpromptHeader,
  parseGitHubHeader,
  parsePromptyHeader,
} from './file-headers.ts';

/** One message of a prompt, or a file that marks its own roles. */
export interface PromptPart extends TemplateSource {
  /** Absent if the text continues the previous message. */
  role?: Role;
  /** The text including its front matter, which some applications also send. */
  textWithFrontMatter?: string;
  language?: TemplateLanguage;
}

export interface PromptOrigin {
  /** The file that contains the value. */
  file: string;
  getLocation(): string;
  /** True for a value in the config. In other files, `file://` is literal text and not a reference. */
  isConfig: boolean;
}

const PROMPT_FORMAT_FIX =
  'A prompt is text, or a list of messages like `- {role: user, content: "Question: {{question}}"}`.';
const EXTENSION_LANGUAGES: [RegExp, TemplateLanguage][] = [
  [/\.(j2|jinja2?|njk|prompty)$/i, 'jinja'],
  [/\.(hbs|handlebars|mustache)$/i, 'handlebars'],
];

/** Reads the parts of a prompt from the value of `prompt:` and the files that it references. */
export class PromptReader {
  private readonly references: ReferenceResolver;
  private readonly provider: Provider;
  private readonly messageCounts = new Map<Role, number>();
  supplied: HeaderSettings = {};
  /** The fields of each message that a replay omits, under a label such as `user message 2`. */
  readonly omittedFields = new Map<string, JsonObject>();

  constructor(references: ReferenceResolver, provider: Provider) {
    this.references = references;
    this.provider = provider;
  }

  async readParts(value: Json, origin: PromptOrigin, role?: Role): Promise<PromptPart[]> {
    if (origin.isConfig && isReference(value)) return this.readReferencedParts(value, origin, role);
    if (origin.isConfig && typeof value === 'string' && /^[\w./-]+\.[a-z]\w{0,6}(#[\w.-]+)?$/.test(value)) {
      throw new UserError(
        origin.getLocation(),
        `${formatRejectedValue(value)} looks like a path, but would be sent as text`,
        `Write file://${value}.`,
      );
    }
    if (typeof value === 'string') return [{ file: origin.file, text: normalizeLineEnds(value), role }];
    if (isObject(value) && Array.isArray(value.messages)) {
      this.supplied = parseGitHubHeader(value, this.provider);
      return this.readParts(value.messages, origin);
    }
    if (origin.isConfig && isObject(value) && Array.isArray(value.join))
      return this.readJoinedParts(value.join, origin, role);
    if (!Array.isArray(value))
      throw new UserError(
        origin.getLocation(),
        `${formatRejectedValue(value)} is not a valid prompt`,
        PROMPT_FORMAT_FIX,
      );
    const parts: PromptPart[] = [];
    for (const entry of value) {
      const [name, content] = Array.isArray(entry)
        ? entry
        : isObject(entry)
          ? [entry.role, entry.content ?? entry.text]
          : [];
      // A placeholder represents the conversation history, which every replay already contains.
      if (name === 'placeholder') continue;
      if (name === undefined) {
        if (isObject(entry) && (content ?? null) === null)
          throw new UserError(
            origin.getLocation(),
            `a message is ${formatRejectedValue(entry)}, expected "role" and "content"`,
            PROMPT_FORMAT_FIX,
          );
        const entryParts = await this.readParts(content ?? entry, origin, parts.length > 0 ? undefined : role);
        parts.push(...entryParts.map((part, index) => formatParagraph(part, index + parts.length)));
        continue;
      }
      const messageRole = parseRole(name);
      if (!messageRole || content === undefined) {
        const problem = messageRole
          ? `the ${formatRejectedValue(name)} message has no "content"`
          : `a message has the role ${formatRejectedValue(name)}, expected system, user or assistant`;
        throw new UserError(origin.getLocation(), problem, PROMPT_FORMAT_FIX);
      }
      await this.recordOmittedFields(entry, messageRole, origin);
      parts.push(...(await this.readParts(content, origin, messageRole)));
    }
    return parts;
  }

  /** Adds an entry even if `message` has no omitted field, so that the removal of a field is detected. */
  private async recordOmittedFields(message: Json, role: Role, origin: PromptOrigin): Promise<void> {
    const messageCount = (this.messageCounts.get(role) ?? 0) + 1;
    this.messageCounts.set(role, messageCount);
    const fields = findOmittedMessageFields(message);
    for (const [key, value] of Object.entries(fields)) {
      if (origin.isConfig) fields[key] = await this.references.resolve(value, origin.file, origin.getLocation);
      // A mark's index changes with unrelated code, so the expressions that it refers to are compared instead.
      else if (hasMarks(value)) fields[key] = this.describeMarks(stringifyJson(value), origin.file);
    }
    this.omittedFields.set(`${role} message ${messageCount}`, fields);
  }

  private describeMarks(text: string, file: string): Json {
    const descriptions: string[] = [];
    runWithinLimits(file, () =>
      walkNodes(this.references.marks.expand(text), (node, conditions) => {
        if (node.kind === 'text') descriptions.push(...conditions, node.text);
        if (node.kind === 'print') descriptions.push(...conditions, node.value.key);
      }),
    );
    return descriptions;
  }

  /** Reads a `join` list: references, literal texts and variables, concatenated without a separator. */
  private async readJoinedParts(pieces: Json[], origin: PromptOrigin, role?: Role): Promise<PromptPart[]> {
    const { marks } = this.references;
    const parts: PromptPart[] = [];
    for (const piece of pieces) {
      const start = { file: origin.file, role: parts.length > 0 ? undefined : role };
      if (isReference(piece)) {
        parts.push(
          ...(await this.readReferencedParts(piece, origin, start.role)).map((part) => formatParagraph(part, 0)),
        );
      } else if (typeof piece === 'string') parts.push({ ...start, text: marks.mark({ kind: 'text', text: piece }) });
      else if (isObject(piece) && typeof piece.var === 'string') {
        parts.push({ ...start, text: marks.mark({ kind: 'print', value: createVariable(piece.var) }) });
      } else
        throw new UserError(
          origin.getLocation(),
          `${formatRejectedValue(piece)} is not a valid item of \`join\``,
          '`join` lists file://PATH, text and {var: NAME}.',
        );
    }
    return parts;
  }

  private async readReferencedParts(text: string, origin: PromptOrigin, role?: Role): Promise<PromptPart[]> {
    const reference = parseReference(text, origin.file, origin.getLocation);
    const { file, key } = reference;
    if (key || CODE_FILE.test(file) || DATA_FILE.test(file)) {
      const value = await this.references.readValue(reference);
      if (
        typeof value === 'string' &&
        /^\ufdd0\d+\ufdd1$/.test(value) &&
        this.references.marks.expand(value)[1]?.kind === 'print' &&
        role !== 'user'
      ) {
        throw new UserError(
          origin.getLocation(),
          `"${key}" in ${file} is computed when the code runs, and no code is run here`,
          'Reference the file or constant that contains the text, or print the prompt with `command:`.',
        );
      }
      return this.readParts(value, { ...origin, file, isConfig: false }, role);
    }
    const textWithFrontMatter = this.references.readText(reference);
    const { parseHeader: header, body, bodyLine } = splitFrontMatter(textWithFrontMatter, file);
    const part: PromptPart = {
      file,
      text: body,
      line: bodyLine,
      role,
      language: EXTENSION_LANGUAGES.find(([pattern]) => pattern.test(file))?.[1],
    };
    if (file.endsWith('.prompty')) {
      this.supplied = await parsePromptyHeader(header(), file, this.provider, this.references);
      const language = /mustache/.test(JSON.stringify(header().template ?? '')) ? 'handlebars' : 'jinja';
      return [{ ...part, language, text: markPromptyRoles(body, this.references.marks) }];
    }
    // A `.prompt` file without a header or a role is plain text, not Dotprompt.
    if (file.endsWith('.prompt') && (body !== textWithFrontMatter || /\{\{\s*role\b/.test(body))) {
      this.supplied = await parseDotpromptHeader(header(), file, this.provider);
      return [{ ...part, language: 'handlebars', role: role ?? 'user' }];
    }
    return [body === textWithFrontMatter ? part : { ...part, textWithFrontMatter }];
  }
}

function formatParagraph(part: PromptPart, index: number): PromptPart {
  const addSeparator = (text: string) => (index > 0 ? '\n\n' : '') + text.trim();
  return {
    ...part,
    text: addSeparator(part.text),
    textWithFrontMatter: part.textWithFrontMatter && addSeparator(part.textWithFrontMatter),
  };
}
