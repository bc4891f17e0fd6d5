import type { TemplateLanguage } from '../../template/styles.ts';
import type { PromptPart } from './prompt-reader.ts';

/** Text of a prompt file that compilation removes because of its appearance alone. */
export interface StrippedText {
  kind: 'front matter' | 'comment';
  file: string;
  text: string;
}

const COMMENTS = new Map([
  ['jinja', /\{#.*?(?:#\}|$)/gs],
  ['handlebars', /\{\{~?!--.*?(?:--~?\}\}|$)|\{\{~?!.*?(?:\}\}|$)/gs],
]);
/** A block or a partial, which shows that the text is written in a template language. */
const STATEMENT = /\{%|\{\{~?[#^>]/;

/** `styleName` is the likeliest style of `parts`, and `declared` the language that the config or an extension names. */
export function findStrippedTexts(
  parts: PromptPart[],
  styleName: string,
  declared: TemplateLanguage | undefined,
): StrippedText[] {
  const pattern = declared ? undefined : COMMENTS.get(styleName);
  const isTemplate = !pattern || parts.some(({ text }) => STATEMENT.test(text.replace(pattern, '')));
  return parts.flatMap(({ file, text, textWithFrontMatter }): StrippedText[] => [
    ...(textWithFrontMatter
      ? [
          {
            kind: 'front matter',
            file,
            text: textWithFrontMatter.slice(0, textWithFrontMatter.length - text.trimStart().length).trim(),
          } as const,
        ]
      : []),
    ...(isTemplate ? [] : (text.match(pattern) ?? [])).map(
      (comment) => ({ kind: 'comment', file, text: comment }) as const,
    ),
  ]);
}
