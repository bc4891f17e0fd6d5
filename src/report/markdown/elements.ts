import { formatInteger, sanitizeLogText, truncateText } from '../../util/text.ts';

// Markdown elements in which untrusted text stays text.

const MAX_LIST_ITEMS = 15;
const MAX_TITLE_LENGTH = 240;

/** Returns `text` with each `<!--` broken up, so that it can neither hide content nor forge the comment's marker. */
function escapeHtmlComments(text: string): string {
  return sanitizeLogText(text).replaceAll('<!--', '<\u200b!--');
}

const ENTITIES: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;' };

/** Returns `text` with a zero-width space in each mention, issue reference and URL, so that none becomes a link. */
function disableAutolinks(text: string): string {
  return text.replace(/@|#(?=\d)|GH-(?=\d)|:(?=\/\/)|www(?=\.)/gi, '$&\u200b');
}

/** Returns `text` on one line, with `formatCodeSpan` applied between backticks and `formatPlain` elsewhere. */
function formatSpans(
  text: string,
  maxLength: number,
  formatPlain: (part: string) => string,
  formatCodeSpan: (name: string) => string,
): string {
  const parts = truncateText(escapeHtmlComments(text).replace(/\s+/g, ' ').trim(), maxLength).split('`');
  const spans = parts.map((part, index) =>
    index % 2 === 1 && index < parts.length - 1 && part.trim() !== '' ? formatCodeSpan(part) : formatPlain(part),
  );
  // Two code spans that touch would read as one longer run of backticks.
  return spans
    .map((span) => span || '\u200b')
    .join('')
    .replace(/^\u200b|\u200b$/g, '');
}

/** Returns untrusted `text` as one line of Markdown that can't load an image, open a tag or start a block. */
export function escapeMarkdownInline(text: string, maxLength = 600): string {
  const formatPlain = (part: string): string => disableAutolinks(part.replace(/[\\`*_[\]|~$&<>]/g, '\\$&'));
  // In a table, a backslash would undo the escape of the pipe after it.
  const formatCodeSpan = (name: string): string => `\`${name.replace(/\\(?=\|)/g, '\\\u200b')}\``;
  return formatSpans(text, maxLength, formatPlain, formatCodeSpan)
    .replace(/^[#+=-]/, '\\$&')
    .replace(/^(\d+)([.)])/, '$1\\$2');
}

export function escapeTableCell(text: string): string {
  return escapeMarkdownInline(text, MAX_TITLE_LENGTH).replace(/(?<!\\)\|/g, '\\|');
}

export function formatCodeBlock(language: string, text: string): string {
  const longestRun = (text.match(/`+/g) ?? []).reduce((maximum, run) => Math.max(maximum, run.length), 2);
  const fence = '`'.repeat(longestRun + 1);
  return `${fence}${language}\n${escapeHtmlComments(text)}\n${fence}`;
}

/** Wraps `text` and prefixes each line with `sign`. GitHub does not wrap code blocks. */
export function formatDiffLines(sign: string, text: string): string {
  const wrapped = text.replace(/[\r\n]+/g, '\n').replace(/(?=.{101})(.{40,100}) /g, '$1\n');
  return wrapped.replace(/^/gm, `${sign} `);
}

/** Escapes `text` for a `<summary>`, which is HTML, so Markdown escapes have no effect there. */
function escapeSummary(text: string): string {
  const escapeHtml = (part: string): string =>
    disableAutolinks(part).replace(/[&<>]/g, (sign) => ENTITIES[sign] as string);
  return formatSpans(text, MAX_TITLE_LENGTH, escapeHtml, (name) => `<code>${escapeHtml(name)}</code>`);
}

export function formatDisclosure(summary: string, blocks: string[], isOpen = false): string {
  return `<details${isOpen ? ' open' : ''}><summary>${escapeSummary(summary)}</summary>\n\n${blocks.join('\n\n')}\n\n</details>`;
}

export function formatBulletList(lines: string[], maxCount = MAX_LIST_ITEMS): string[] {
  const omitted = lines.length > maxCount ? [`…and ${formatInteger(lines.length - maxCount)} more.`] : [];
  return lines.length > 0
    ? [[...lines.slice(0, maxCount), ...omitted].map((line) => `- ${escapeMarkdownInline(line, 400)}`).join('\n')]
    : [];
}
