import { DATA_FILE } from '../config/file-references.ts';
import type { Project } from '../config/project.ts';
import type { FileSource } from '../git/file-source.ts';
import { listRecordedTexts, type RecordedText } from '../trace/recorded-texts.ts';
import type { Binding } from '../trace/types.ts';
import { ignoreUserError } from '../util/errors.ts';
import { stringifyJson } from '../util/json.ts';
import { truncateText } from '../util/text.ts';
import { isProseFile, type Passage, PassageIndex } from './passages.ts';
import { formatReference, RepositoryIndex } from './repository-index.ts';

/** Parsing all of a repository's code would be too slow, so only files with a matching name are parsed. */
const PROMPT_FILE_NAME = /prompt|polic|instruction|persona|rules/i;
const MAX_KEYED_FILES = 20;
/** A larger JSON, YAML or TOML file is data, and too long to be sent whole. */
const MAX_DATA_BYTES = 2 ** 16;
/** A stored trace keeps its binding, so the passage would be sent twice. */
const REIMPORT_ADVICE = 'then take these traces out with `replaygate suite remove` and import them again';

/**
 * Returns how to make `passage` replayed. `isWhole`: `recordedText` is only the passage. `isFirst`: it starts with the
 * passage.
 */
function formatFix(
  recordedText: RecordedText,
  passage: Passage,
  reference: string,
  isWhole: boolean,
  isFirst: boolean,
): string {
  // A reference to such a file gives its values, and not its text.
  if (!passage.key && DATA_FILE.test(passage.file))
    return `point to the key that is sent or, if the whole file is, print the prompt with \`command:\`, ${REIMPORT_ADVICE}`;
  const formatPromptList = (isBefore: boolean) =>
    `\`prompt: [${isBefore ? `${reference}, PROMPT` : `PROMPT, ${reference}`}]\` (or \`join\`, see docs/prompts.md), ${REIMPORT_ADVICE}`;
  if (recordedText.kind === 'side') {
    return recordedText.side === 'system'
      ? `start \`prompt:\` with \`{role: system, content: ${reference}}\`, ${REIMPORT_ADVICE}`
      : `write ${formatPromptList(recordedText.side === 'before')}`;
  }
  const formatVarsEntry = (name: string) =>
    `\`vars: {${/^[\w.]+$/.test(name) ? name : stringifyJson(name)}: ${reference}}\``;
  if (isWhole) return `add ${formatVarsEntry(recordedText.variable)}`;
  return `give ${passage.file} its own placeholder with ${formatVarsEntry('NAME')} or, if code joins it to the prompt, write ${formatPromptList(isFirst)}`;
}

function describeLocation(recordedText: RecordedText): string {
  if (recordedText.kind === 'variable') return `the value of \`${truncateText(recordedText.variable, 200)}\``;
  return recordedText.side === 'system' ? 'the system prompt' : `the text ${recordedText.side} the prompt`;
}

function getLeadingWords(text: string): string | undefined {
  return text
    .match(/[\p{L}\d]{1,12}/gu)
    ?.slice(0, 2)
    .join(' ');
}

/**
 * Returns a function that lists a note for each repository text that a binding keeps as recorded. An edit to such a
 * text is not replayed.
 */
export async function createUngatedTextFinder(
  project: Project,
  files: FileSource,
): Promise<(binding: Binding) => string[]> {
  const isKeyed = (file: string) => file !== project.path && (project.sources.has(file) || PROMPT_FILE_NAME.test(file));
  const repository = await ignoreUserError(() =>
    RepositoryIndex.open(
      files,
      [project.suiteDir],
      (file, bytes) => isProseFile(file) || isKeyed(file) || (DATA_FILE.test(file) && bytes <= MAX_DATA_BYTES),
    ),
  );
  if (!repository) return () => [];
  const keyedFiles = [...new Set([...project.sources.keys(), ...repository.texts.keys()])].filter(
    (file) => !isProseFile(file) && isKeyed(file),
  );
  const passages = await PassageIndex.open(repository, keyedFiles.slice(0, MAX_KEYED_FILES));
  for (const [file, text] of repository.texts)
    if (DATA_FILE.test(file) && file !== project.path) passages.addPassage({ file }, text);
  return (binding) =>
    listRecordedTexts(binding).flatMap((recordedText) =>
      passages.findPassages(recordedText.text).map((passage) => {
        const isFirst = getLeadingWords(recordedText.text) === getLeadingWords(passage.features?.[0] ?? '');
        const isWhole = isFirst && recordedText.text.trim().length < 1.25 * passage.text.trim().length;
        const source = passage.key ? `${passage.file}#${passage.key}` : passage.file;
        const fix = formatFix(recordedText, passage, formatReference(passage, project.path), isWhole, isFirst);
        return `${describeLocation(recordedText)} of "${binding.agent}" holds the text of ${source}, so an edit there is not replayed. To replay it, ${fix}`;
      }),
    );
}
