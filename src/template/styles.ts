import type { TemplateCompiler, TemplateSource } from './compiler.ts';
import { createVariable, type Expression, parseVariablePath } from './expression.ts';
import type { TemplateNode } from './nodes.ts';

export const LANGUAGES = ['none', 'jinja', 'handlebars', '{{x}}', '{x}', '$\u007bx}'] as const;
export type TemplateLanguage = (typeof LANGUAGES)[number];

/** Compiles a template under one syntax. Only a recorded prompt shows which style the application uses. */
export type TemplateStyle = (text: TemplateSource, compiler: TemplateCompiler) => TemplateNode[];

const VARIABLE_PATH = String.raw`[\p{L}_][\p{L}\d_]*(?:\.[\p{L}\d_]+|\[\w+\])*`;
const SINGLE_BRACE_PLACEHOLDER = new RegExp(String.raw`\{(${VARIABLE_PATH})\}`, 'gu');
const FORMAT_TOKEN = new RegExp(
  String.raw`\{\{|\}\}|\{(${VARIABLE_PATH}(?:![rsa])?(?::[^{}\s"'][^{}\n"']{0,30})?)\}`,
  'gu',
);
const DOLLAR_PLACEHOLDER = new RegExp(String.raw`\$\{ ?(${VARIABLE_PATH}) ?\}`, 'gu');
const DOUBLE_BRACE_PLACEHOLDER = /\{\{(-?\s{0,8}[\p{L}_$][^{}\n]{0,500})\}\}/gu;
const JINJA_SYNTAX = /\{%[-+]?\s*(?:if|for|set|include|extends|block|macro|raw|from|import|with|filter)\b|\{#[\s-]/;
const HANDLEBARS_SYNTAX = /\{\{~?(?:[#^>!]|\{\s?\w|\s?role\s+["'])|\{\{~|~\}\}/;

/** Applies Python's `str.format` to `text`. `formatField` returns the replacement for a placeholder. */
export function formatFields(text: string, formatField: (name: string) => string): string {
  return text.replace(FORMAT_TOKEN, (match, name) => (name ? formatField(name) : match.charAt(0)));
}

const compileLiteralText: TemplateStyle = ({ text }, { marks }) => marks.expand(text);

function createPlaceholderStyle(
  pattern: RegExp,
  parseExpression: (code: string) => Expression | undefined = parseVariablePath,
): TemplateStyle {
  return ({ text }, compiler) => {
    const marked = text.replace(pattern, (match, code) => {
      compiler.countStep();
      const value = typeof code === 'string' ? parseExpression(code) : undefined;
      return value
        ? compiler.marks.mark(...compiler.compileOutput(value))
        : pattern === FORMAT_TOKEN
          ? match.charAt(0)
          : match;
    });
    return compiler.marks.expand(marked);
  };
}

/** Returns the style for `{{x}}` and `{{ x | filter }}`. Other text in double braces, such as JSON, is literal. */
export async function loadDoubleBraceStyle(): Promise<TemplateStyle> {
  const { parseJinjaExpression } = await import('./jinja.ts');
  return createPlaceholderStyle(DOUBLE_BRACE_PLACEHOLDER, (code) =>
    /^\$?\w+(-\w+)+$|^\$[\w.]+$/.test(code.trim()) ? createVariable(code.trim()) : parseJinjaExpression(code),
  );
}

function detectLanguage(text: string): TemplateLanguage | undefined {
  if (JINJA_SYNTAX.test(text) || /\{\{-\s|\s-\}\}/.test(text)) return 'jinja';
  return HANDLEBARS_SYNTAX.test(text) ? 'handlebars' : undefined;
}

/** Returns the styles that may apply to `text` by name, the most likely first. Traces store these names. */
export async function detectStyles(
  text: string,
  declaredLanguage?: TemplateLanguage,
  isCode = false,
): Promise<Map<string, TemplateStyle>> {
  const language = declaredLanguage ?? detectLanguage(text);
  const styles = new Map<string, TemplateStyle>();
  if (language === 'jinja') {
    const { compileJinja } = await import('./jinja.ts');
    for (const name of ['jinja', 'jinja trim lstrip', 'jinja trim', 'jinja lstrip']) {
      const trimming = { trim_blocks: name.includes('trim'), lstrip_blocks: name.includes('lstrip') };
      styles.set(name, (part, compiler) => compileJinja(part, compiler, trimming));
    }
    return styles;
  }
  if (language === 'handlebars') return styles.set(language, (await import('./handlebars.ts')).compileHandlebars);
  const usesLanguage = (name: TemplateLanguage, pattern: RegExp) =>
    language ? language === name : text.search(pattern) >= 0;
  if (language === 'none' || (isCode && !language)) styles.set('none', compileLiteralText);
  if (usesLanguage('{{x}}', DOUBLE_BRACE_PLACEHOLDER)) styles.set('{{x}}', await loadDoubleBraceStyle());
  if (usesLanguage('$\u007bx}', DOLLAR_PLACEHOLDER))
    styles.set('$\u007bx}', createPlaceholderStyle(DOLLAR_PLACEHOLDER));
  // Doubled braces are escapes only in a text that Python's `format` would take. JSON's own braces rule that out.
  const isFormat = !/[{}]/.test(text.replace(FORMAT_TOKEN, ''));
  const hasFields = isFormat && [...text.matchAll(FORMAT_TOKEN)].some(([, name]) => name);
  if (usesLanguage('{x}', SINGLE_BRACE_PLACEHOLDER) && !isFormat)
    styles.set('{x}', createPlaceholderStyle(SINGLE_BRACE_PLACEHOLDER));
  else if (language ? language === '{x}' : hasFields) styles.set('{x}', createPlaceholderStyle(FORMAT_TOKEN));
  if (!language) styles.set('none', compileLiteralText);
  if (isFormat && /\{\{/.test(text) && usesLanguage('{x}', /\{/)) {
    styles
      .set('{x}', createPlaceholderStyle(FORMAT_TOKEN))
      .set('{x} unescaped', createPlaceholderStyle(SINGLE_BRACE_PLACEHOLDER));
  }
  return styles;
}
