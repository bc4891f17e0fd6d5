import type { SecretLintRuleContext, SecretLintRuleCreator, SecretLintSourceCode } from '@secretlint/types';

/** The offsets of a secret in a text. */
export type TextRange = readonly [start: number, end: number];

/** Secrets that secretlint's preset does not detect, or detects only at one exact length. Group 1 is the secret. */
const SECRET_PATTERNS = [
  /\b((?:sk|pk|rk)[-_](?=[\w-]{0,80}\d)[\w-]{20,999}|(?:gh[pousr]|github_pat|whsec|lsv2)_\w{20,999})/dg,
  /\b((?:AKIA|ASIA)[A-Z\d]{16}\b|(?:AIza|ya29\.)[\w-]{20,999})/dg,
  /(?<![\w-])(eyJ[\w-]{8,9999}\.[\w-]{8,9999}\.[\w-]{0,9999})/dg,
  /\b(?:Bearer|Basic) (?=[A-Za-z._~+/-]{0,200}[\d=])([\w.~+/=-]{12,9999})/dg,
  /:\/\/[^\s:/@"]{0,100}:([^\s/"]{1,200})@/dg,
  /[?&](?:key|token|sig|signature|x-amz-signature)=([\w.~+/=-]{12,9999})/dgi,
  /token(?<!(?:page|next|continuation|sync)[_-]?token)["']? ?[:=] ?(?:["']|(?=[A-Za-z._~+/-]{0,200}\d))([\w.~+/=-]{16,9999})/dgi,
  // Connection strings, environment variables and YAML environment lists.
  /(?:;|\w=\w{1,40} )\s?(?:password|pwd) ?= ?(?![$%{"'<])([^;\s"']{3,200})/dgi,
  /\b(?:password|pwd)=(?![$%{"'<])([^;\n"']{3,200});/dgi,
  /_(?<!(?:BOARDING|FIRST|SECOND|DAY)_)(?:PASS|PW)["']?(?:=|: )["']?(?![$%{<]|\d{1,3}\b)([^\s"']{4,200})/dg,
  /_(?<!(?:PUBLIC|CACHE|PRIMARY|SORT|PARTITION|IDEMPOTENCY|OBJECT|S3|ISSUE|PROJECT)_)(?:KEY|SALT|TOKEN)["']?(?:=|: )["']?(?!\/)([\w+/=-]{12,9999})/dg,
  /name: \w{0,60}(?:PASS|PASSWORD|SECRET|TOKEN|_KEY)\s{1,40}value: ["']?(?![${])([^\s"']{4,200})/dg,
  // Command lines, SQL statements and HTML inputs.
  / (?:-u|--(?:proxy-)?user)(?<=\bcurl\b[^|;]{0,300})[ =]?["']?[^\s:"']{0,100}:(?!\$)([^\s"']{3,200})/dg,
  /--(?:[a-z]{1,20}-){0,2}(?:password|passwd|pass|passphrase|secret|token|api-?key)(?:=| {1,4})((?<q>["'])[^"'$\n]{3,200}\k<q>|(?![-$<{[]|(?:option|flag|argument|parameter|switch|with|instead|when|that)\b)[^\s"']{4,200})/dg,
  / -p(?<=\b(?:mysql|mariadb)\w{0,8} [^\n|;]{0,200}|\bmysql -p)["']?(?!\$)([^\s"']{3,200})/dg,
  / -[pa] (?<=sshpass -p |\b(?:login|mongosh) [^\n|;]{0,200}-p |redis-cli [^\n|;]{0,200}-a )["']?(?!\$)([^\s"']{3,200})/dg,
  /\b(?:IDENTIFIED BY|PASSWORD) '([^'\n]{3,200})'/dg,
  /(?:type|name)=["']password["'][^<>]{0,200} value=["']([^"'\n]{3,200})/dg,
  /PRIVATE KEY(?: BLOCK)?-----\s{1,40}((?:[A-Za-z\d+/=]{16,9999}\s{0,40}){1,200})/dg,
];

/** This rule applies `secretlint-disable` comments. Text in a log must not disable redaction, so it does not run. */
const COMMENT_FILTER_RULE_ID = '@secretlint/secretlint-rule-filter-comments';

/**
 * Returns a function that lists the ranges that secretlint's `rules` report in a text. It calls the rules directly:
 * secretlint's runner is asynchronous, and takes more time for each text than the rules do.
 */
export function createRuleScanner(rules: SecretLintRuleCreator[]): (text: string) => TextRange[] {
  let content = '';
  let ranges: TextRange[] = [];
  const context = {
    createTranslator: () => (_messageId: string, data: object) => data,
    report({ message, range: [start, end] }: { message: Record<string, unknown>; range: TextRange }) {
      // Some rules report a range that starts at the key's name. Their message data has the secret itself.
      const secret = Object.values(message ?? {}).find((value) => String(value).length === end - start);
      const secretStart = start + Math.max(0, content.slice(start, end + 200).indexOf(String(secret)));
      const secretEnd = secretStart + end - start;
      const origin = /^[\w:+]+:\/\/[^/]*/.exec(content.slice(secretStart, secretEnd))?.[0] ?? '';
      // In a URL with credentials only the password is secret, and `SECRET_PATTERNS` matches it.
      if (!origin.includes('@')) ranges.push([secretStart + origin.length, secretEnd]);
    },
  } as unknown as SecretLintRuleContext;
  const handlers = rules.map((rule) => {
    // A rule may declare only `patterns`, which need secretlint's runner. Skipping it would leak its secrets.
    if (!rule.create) throw new Error(`The secretlint rule "${rule.meta.id}" has no create(), so it cannot be run.`);
    return rule.create(context, {});
  });
  return (text) => {
    content = text;
    ranges = [];
    const source = { content, ext: '.txt', filePath: 'trace.txt' } as SecretLintSourceCode;
    for (const handler of handlers) handler.file?.(source);
    return ranges;
  };
}

/** Returns a function that lists the secrets in a text, by secretlint's recommended rules and `SECRET_PATTERNS`. */
export async function loadSecretFinder(): Promise<(text: string) => TextRange[]> {
  const { rules } = await import('@secretlint/secretlint-rule-preset-recommend');
  const scanText = createRuleScanner(rules.filter(({ meta }) => meta.id !== COMMENT_FILTER_RULE_ID));
  return (text) => {
    const ranges = scanText(text);
    for (const pattern of SECRET_PATTERNS) {
      for (const { indices } of text.matchAll(pattern)) ranges.push(indices?.[1] as TextRange);
    }
    return ranges;
  };
}
