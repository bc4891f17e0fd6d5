import { posix } from 'node:path';
import { isAuxiliaryFile, type ReferenceTarget, type RepositoryIndex } from '../../binding/repository-index.ts';
import { CODE_FILE } from '../../config/file-references.ts';

// A value that equals the recorded one is not necessarily its source. Binding an unused one would replay edits that
// the agent never sends, so a value is bound only if the code around the prompt reads it.

const COMMENT_LINE = /^[ \t]*(#|\/\/|\/?\*).*$/gm;
const IMPORT_STATEMENT =
  /^[ \t]*(?:from[ \t]+[\w.]+[ \t]+)?import[ \t]+(?:\([^()]*\)|[\w., \t*]+$)|^[ \t]*(?:import|export)\b[^;'"=()]*?from[ \t]*['"][^'"\n]*['"]|\b(?:require|import)\(['"][^'"\n]*['"]\)/gm;

const splitWords = (text: string): string[] => text.match(/[\p{L}\d_$]+/gu) ?? [];

/** The last word of the name under which a module is imported. */
function getModuleName(file: string): string {
  const { dir, name } = posix.parse(file);
  return splitWords(/^(index|__init__)$/.test(name) ? dir : name).at(-1) ?? '';
}

interface CodeFile {
  /** Without comment lines and import statements. */
  body: string;
  importedWords: Set<string>;
}

/** Finds the code that uses a prompt, by the names in import statements and by file names. No module is resolved. */
export class UsageIndex {
  private readonly files = new Map<string, CodeFile>();

  constructor(repository: RepositoryIndex) {
    for (const [file, text] of repository.texts) {
      if (!CODE_FILE.test(file) || isAuxiliaryFile({ file })) continue;
      const code = text.replace(COMMENT_LINE, '');
      const importedWords = new Set((code.match(IMPORT_STATEMENT) ?? []).flatMap(splitWords));
      this.files.set(file, { body: code.replace(IMPORT_STATEMENT, ''), importedWords });
    }
  }

  /** Returns a predicate: whether the agent whose prompt is at `prompt` reads the given value. */
  createUsageFilter(prompt: ReferenceTarget): (target: ReferenceTarget) => boolean {
    const agentFiles = new Set([...this.files.keys()].filter((file) => this.canRead(file, prompt.file)));
    // The caller of a prompt builder may be the one that makes the request.
    for (const file of [...agentFiles])
      for (const other of this.files.keys()) if (this.canRead(other, file)) agentFiles.add(other);
    for (const file of agentFiles)
      for (const other of this.files.keys()) if (this.canRead(file, other)) agentFiles.add(other);
    return (target) => {
      const isDataFile = !CODE_FILE.test(target.file);
      // Without such code, the agent is in another language or a framework loads its files. Either reads data files.
      if (agentFiles.size === 0) return isDataFile;
      if (isDataFile && target.file === prompt.file) return true;
      return agentFiles.values().some((file) => this.readsValue(file, target));
    };
  }

  /** Whether any code reads the value at `target`. */
  isRead(target: ReferenceTarget): boolean {
    return [...this.files.keys()].some((file) => this.readsValue(file, target));
  }

  private canRead(reader: string, file: string): boolean {
    const code = this.files.get(reader);
    if (!code) return false;
    if (reader === file || code.importedWords.has(getModuleName(file))) return true;
    return !CODE_FILE.test(file) && code.body.includes(posix.basename(file));
  }

  private readsValue(reader: string, { file, key = '' }: ReferenceTarget): boolean {
    if (!this.canRead(reader, file)) return false;
    const { body = '', importedWords } = this.files.get(reader) ?? {};
    const [root = '', ...members] = key.split('.');
    if (!CODE_FILE.test(file) || root === 'default') return true;
    const name = RegExp.escape(root);
    // An argument of a call, as in `agent = Agent(model=...)`, is used where it is written.
    if (
      reader === file &&
      members.length > 0 &&
      new RegExp(`${name}\\b[^=\\n]*= *(new |await )?[\\w.]+\\(|(def|function) ${name}\\b`).test(body)
    )
      return true;
    const occurrenceCount = splitWords(body).filter((word) => word === root).length;
    // In its own file, one occurrence is the definition. An import may give it an alias.
    return reader === file ? occurrenceCount > 1 : occurrenceCount > 0 || importedWords?.has(root) === true;
  }
}
