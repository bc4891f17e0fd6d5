import { rules } from '@secretlint/secretlint-rule-preset-recommend';
import { expect, test, vi } from 'vitest';
import { createRuleScanner, loadSecretFinder } from '../../src/capture/redact/secrets.ts';

const RULE_ID_PREFIX = '@secretlint/secretlint-rule-';

/** Returns `length` characters of `alphabet`. Samples are generated, so that no scanner finds a key in this file. */
const generateText = (length, alphabet = 'Zq7Xw3Kp9Vb2Nm5Rt8Lc4Hy6Gd') => ''.padEnd(length, alphabet);

/** For each rule: the text before the secret, the secret, and the text after it. */
const SAMPLES = {
  aws: ['AWS_SECRET_ACCESS_KEY=', generateText(40)],
  privatekey: ['-----BEGIN RSA PRIVATE KEY-----\n', `MI${generateText(126)}`, '\n-----END RSA PRIVATE KEY-----'],
  npm: ['npm_', generateText(36)],
  basicauth: ['https://app:', generateText(16), '@example.com'],
  slack: ['xoxb-1234567890-', generateText(24)],
  sendgrid: ['SG.', `${generateText(22)}.${generateText(43)}`],
  shopify: ['shpat_', generateText(32)],
  stripe: ['sk_live_', generateText(24)],
  github: ['ghp_', generateText(36)],
  gitlab: ['glpat-', generateText(20)],
  grafana: ['glc_', generateText(32)],
  openai: ['sk-', `${generateText(20)}T3BlbkFJ${generateText(20)}`],
  anthropic: ['sk-ant-api03-', `${generateText(93)}AA`],
  groq: ['gsk_', generateText(52)],
  huggingface: ['hf_', generateText(34, 'ZqXwKpVb')],
  linear: ['lin_api_', generateText(40)],
  notion: ['ntn_', `12345678901${generateText(35)}`],
  '1password': ['ops_', btoa(JSON.stringify({ key: generateText(90) }))],
  'database-connection-string': ['postgres://app:', generateText(16), '@db.example.com/shop'],
  'hashicorp-vault': ['hvs.', generateText(95)],
  vercel: ['vcp_', generateText(24)],
  databricks: ['dapi', generateText(32, '7a3f9c')],
  docker: ['dckr_pat_', generateText(27)],
  figma: ['figd_', generateText(40)],
  cloudflare: ['cfut_', `${generateText(40)}7a3f9c1e`],
  tailscale: ['tskey-auth-', `${generateText(12)}-${generateText(32)}`],
};

/** `gcp` reads only `.json` and `.p12` key files, and `filter-comments` detects no secret. */
const RULES_WITHOUT_SAMPLE = ['gcp', 'filter-comments'];

const findSecrets = await loadSecretFinder();
const listSecrets = (text) => findSecrets(text).map((range) => text.slice(...range));

test('every rule of the preset has a sample', () => {
  expect(rules.map(({ meta }) => meta.id.replace(RULE_ID_PREFIX, '')).sort()).toEqual(
    [...Object.keys(SAMPLES), ...RULES_WITHOUT_SAMPLE].sort(),
  );
});

test.each(Object.entries(SAMPLES))('the %s rule reports its sample', (name, [prefix, secret, suffix = '']) => {
  const text = `Use ${prefix}${secret}${suffix} today`;
  // The rule runs alone, because the built-in patterns match some samples too.
  const rule = rules.find(({ meta }) => meta.id === RULE_ID_PREFIX + name);
  const report = vi.fn();
  const scanText = createRuleScanner([
    { ...rule, create: (context, options) => rule.create({ ...context, report }, options) },
  ]);
  scanText('Use nothing today');
  expect(report).not.toHaveBeenCalled();
  scanText(text);
  expect(report).toHaveBeenCalled();
  expect(listSecrets(text)).toContainEqual(expect.stringContaining(secret));
});

test('a rule without create() is an error', () => {
  expect(() => createRuleScanner([{ meta: { id: 'declarative' }, patterns: [] }])).toThrow('"declarative"');
});

test("the private key in a Google Cloud service account's JSON is found", () => {
  const text = `{"private_key_id": "1", "private_key": "${SAMPLES.privatekey.join('').replaceAll('RSA ', '')}"}`;
  expect(listSecrets(text)).toContainEqual(expect.stringContaining(SAMPLES.privatekey[1]));
});

test.each(['disable', 'enable', 'disable-line', 'disable-next-line'])(
  'a secretlint-%s comment in the text has no effect',
  (directive) => {
    const token = SAMPLES.npm.join('');
    expect(listSecrets(`${token} // secretlint-${directive}\n${token}`)).toEqual([token, token]);
  },
);
