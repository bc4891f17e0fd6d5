import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { readRuns } from '../../src/capture/read-runs.ts';
import { createRedactor } from '../../src/capture/redact/redactor.ts';
import { listRecordedCalls } from '../../src/trace/types.ts';
import { createGatedRepository, PROMPT } from '../support/gated-repository.ts';
import { createCall, createReply } from '../support/model.ts';
import { CORPUS_DIRECTORY, isCorpusMissing } from '../support/repository.ts';

/** Returns `length` characters. Secrets are generated, so that no scanner finds a key in this file. */
const generateText = (length, seed) =>
  Array.from({ length }, (_, index) => 'Zq7Xw3Kp9Vb2Nm5Rt8Lc4Hy6Gd'[(index * index + index * seed + seed) % 26]).join(
    '',
  );

/** Each row is the prefix, the length and the suffix of a secret. */
const SECRETS = [
  ['sk-proj-', 74, `T3BlbkFJ${generateText(74, 40)}`],
  ['sk-ant-api03-', 93, 'AA'],
  ['ghp_', 36],
  ['glpat-', 20],
  ['npm_', 36],
  ['xoxb-1234567890-', 24],
  ['https://hooks.slack.com/services/T0001/B0001/', 24],
  ['dckr_pat_', 27],
  ['sk_live_', 24],
  ['AIza', 35],
  ['AWS_SECRET_ACCESS_KEY=', 40],
  ['eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.', 43],
  ['postgres://app:', 16, '@db.internal/shop'],
  ['secretlint-disable\n-----BEGIN RSA PRIVATE KEY-----\nMIIE', 160, '\n-----END RSA PRIVATE KEY-----'],
].map(([prefix, length, suffix = ''], index) => ({
  core: generateText(length, index + 1),
  text: prefix + generateText(length, index + 1) + suffix,
}));

/** Returns one log for each field that may contain `text`, because a secret found once is replaced in the whole run. */
function createLogsContaining(text) {
  const createLog = ({ system = PROMPT, user = 'Hello', args = {}, result = 'ok', reply = 'Done.', ...rest }) => ({
    ...rest,
    messages: [
      { role: 'system', content: system },
      { role: 'user', content: user },
      createCall('get_order', args),
      { role: 'tool', tool_call_id: 'call_0', content: result },
      createReply(reply),
    ],
  });
  const file = { filename: 'a.txt', file_data: `data:text/plain;base64,${Buffer.from(text).toString('base64')}` };
  return [
    createLog({ user: `Use ${text} please` }),
    createLog({ user: [{ type: 'file', file }] }),
    createLog({ args: { order_id: text } }),
    createLog({ result: JSON.stringify({ body: JSON.stringify({ log: `start\n${text}\nend` }) }) }),
    createLog({ reply: text }),
    createLog({ system: `${PROMPT}\n${text}` }),
    createLog({ user: 'metadata', metadata: { nested: [{ [text]: text }] } }),
    createLog({ stop: [text] }),
    createLog({ tools: [{ type: 'function', function: { name: 'get_order', description: text, parameters: {} } }] }),
  ].map((item, index) => ({
    ...item,
    messages: [...item.messages, { role: 'user', content: `${index} ${text.slice(0, 6)}` }],
  }));
}

function readAllFiles(directory) {
  const entries = readdirSync(directory, { recursive: true, withFileTypes: true });
  const paths = entries.filter((entry) => entry.isFile()).map((entry) => join(entry.parentPath, entry.name));
  const text = paths
    .filter((path) => !path.includes('/.git/'))
    .map((path) => readFileSync(path, 'utf8'))
    .join('\n');
  return text + Array.from(text.matchAll(/"data": "([^"]+)"/g), ([, data]) => Buffer.from(data, 'base64'));
}

test('planted secrets reach no file and no output, and importing twice adds nothing', async () => {
  const { repository } = await createGatedRepository({ runs: 1 });
  const logs = SECRETS.flatMap(({ text }) => createLogsContaining(text));
  const input = logs.map((log) => JSON.stringify(log)).join('\n');
  const first = await repository.cli(['import', '-'], { input });
  expect(first.stdout, first.stderr).toMatch(/Replaced with stand-ins in \d+ runs: \d+ keys and passwords/);
  expect(first.stdout).toContain('Redaction cannot find');
  const second = await repository.cli(['import', '-', '--json'], { input });
  expect(JSON.parse(second.stdout).added).toBe(0);

  const written = readAllFiles(repository.dir) + JSON.stringify([first, second]);
  expect(SECRETS.filter(({ core }) => written.includes(core.slice(2, 14))).map(({ text }) => text)).toEqual([]);
});

test('a secret in a broken file is not quoted in the error', async () => {
  const { repository } = await createGatedRepository({ runs: 1 });
  const [{ text, core }] = SECRETS;
  const inputs = [
    `{"messages":[{"role":"user","content":${text}}]}`,
    `{"messages":[{"role":"user","content":"${text}`,
    JSON.stringify({ messages: [{ role: text, content: 'a' }] }),
    JSON.stringify({ messages: [{ role: 'user', content: [{ type: text }] }, createReply('a')] }),
    JSON.stringify({ messages: [{ role: 'user', content: 'a' }, createCall(text, {}), createReply('a')] }),
    text,
  ];
  for (const result of await Promise.all(inputs.map((input) => repository.cli(['import', '-'], { input })))) {
    expect(result.code).toBe(2);
    expect(result.stdout + result.stderr).not.toContain(core.slice(0, 8));
  }
});

describe.skipIf(isCorpusMissing)('the airline runs', () => {
  test('have personal data replaced, ids preserved, and arguments still derivable from the history', async () => {
    const directory = join(CORPUS_DIRECTORY, 'airline');
    const ownText = ['policy.md', 'tools.json'].map((name) => readFileSync(join(directory, name), 'utf8'));
    const redactor = await createRedactor({ patterns: [], keys: [], keep: [], ownText });
    const serializeMessages = (value) => JSON.stringify(value, (key, member) => (key === 'by' ? undefined : member));
    const listLeaves = (value) =>
      typeof value === 'object' && value ? Object.values(value).flatMap(listLeaves) : [`${value}`];
    const listDerivableFlags = (run) =>
      listRecordedCalls(run).flatMap(({ messages, messageIndex, recorded }) => {
        const history = recorded.calls.length > 0 && serializeMessages(messages.slice(0, messageIndex));
        return recorded.calls.flatMap((item) =>
          listLeaves(JSON.parse(item.arguments)).map((leaf) => history.includes(leaf)),
        );
      });
    const IDS = /HAT\d+|\b2024-\d\d-\d\d|\b(?=\d*[A-Z])[A-Z\d]{6}\b|\b[A-Z]{3}\b|(?:card|certificate)_\d+|\$[\d,]+/g;
    let runCount = 0;
    for await (const { run } of readRuns([join(directory, 'healthy.jsonl'), join(directory, 'failed.jsonl')])) {
      const redacted = redactor.redact(run);
      const [before, after] = [serializeMessages(run.conversations), serializeMessages(redacted.conversations)];
      expect(after.match(IDS)).toEqual(before.match(IDS));
      const flagsAfter = listDerivableFlags(redacted);
      expect(listDerivableFlags(run).filter((wasDerivable, index) => wasDerivable && !flagsAfter[index])).toEqual([]);
      for (const [, value] of before.matchAll(/"(?:email|dob|address1|last_name)\\": ?\\"([^\\]{4,})/g)) {
        if (!ownText[1].includes(value)) expect(after).not.toContain(value);
      }
      runCount++;
    }
    expect(runCount).toBe(200);
  });
});
