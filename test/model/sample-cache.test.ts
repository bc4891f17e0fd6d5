import { cpSync, mkdirSync, readdirSync, readFileSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { getSampleOutcome, startProvider } from '../support/providers/index.ts';
import { KEY } from '../support/providers/server.ts';
import { createTempDirectory } from '../support/repository.ts';

/** Every response has a new text. `runSampler` uses a new sampler, like a new process, and returns each draw's text. */
async function createCacheFixture() {
  const cacheDir = join(createTempDirectory(), 'samples');
  const provider = await startProvider({}, () => ({ text: `answer ${provider.requests.length}` }), { cacheDir });
  const runSampler = async (draws, options, fields) => {
    const sampler = provider.createOtherSampler(options);
    const texts = [];
    for (const draw of draws)
      texts.push((await sampler.sample(provider.buildRequest(fields), draw, 'agent')).decision.text);
    await sampler.close();
    return texts;
  };
  const listCacheFiles = () =>
    readdirSync(cacheDir)
      .sort()
      .map((name) => join(cacheDir, name));
  return { provider, cacheDir, runSampler, listCacheFiles };
}

it('gives a later run the same samples, with their served revision, at no cost', async () => {
  const { provider, listCacheFiles } = await createCacheFixture();
  provider.answer = () => ({ text: 'a\u2028b\n"é"', model: 'm-2026' });
  const first = await provider.drawSample();
  await provider.sampler.close();
  const laterSampler = provider.createOtherSampler();
  expect(await laterSampler.sample(provider.buildRequest(), 'draw 0', 'judge')).toEqual({
    ...first,
    servedModel: 'm-2026',
  });
  expect(laterSampler.getSpending()).toMatchObject({
    agentCalls: 0,
    judgeCalls: 0,
    cached: 1,
    usd: 0,
    usage: { input: 0 },
  });
  expect(readFileSync(listCacheFiles()[0], 'utf8')).not.toContain(KEY);
});

it('tells draws, requests and addresses apart', async () => {
  const { runSampler, cacheDir } = await createCacheFixture();
  expect(await runSampler(['a', 'b', 'a'])).toEqual(['answer 1', 'answer 2', 'answer 1']);
  expect(await runSampler(['a'], {}, { params: { temperature: 0 } })).toEqual(['answer 3']);
  const other = await createCacheFixture();
  await other.runSampler(['a'], { cacheDir });
  expect(other.provider.requests).toHaveLength(1);
});

it('makes identical calls in flight once, also without a directory', async () => {
  const provider = await startProvider();
  const sample = () => provider.sampler.sample(provider.buildRequest(), 'a', 'agent');
  await Promise.all([sample(), sample()]);
  await sample();
  expect(provider.sampler.getSpending()).toMatchObject({ agentCalls: 1, cached: 0 });
});

it("counts each of an earlier run's samples as cached once, and none of its own", async () => {
  const { provider, runSampler } = await createCacheFixture();
  await runSampler(['a', 'b']);
  const sampler = provider.createOtherSampler();
  for (const draw of ['a', 'a', 'b', 'c', 'c']) await sampler.sample(provider.buildRequest(), draw, 'agent');
  expect(sampler.getSpending()).toMatchObject({ agentCalls: 1, cached: 2 });
  await sampler.close();
});

it('ignores an entry that was made without the key, and still finds the valid one', async () => {
  const { provider, runSampler } = await createCacheFixture();
  provider.isOpen = true;
  expect(await runSampler(['a'], { env: {} })).toEqual(['answer 1']);
  expect(await runSampler(['a'])).toEqual(['answer 2']);
  expect(await runSampler(['a'])).toEqual(['answer 2']);
});

it('ignores edited, moved and half-written entries, and keeps the rest', async () => {
  const { runSampler, listCacheFiles, cacheDir } = await createCacheFixture();
  await runSampler(['a', 'b', 'c', 'd']);
  const [file] = listCacheFiles();
  const [a, b, c, d] = readFileSync(file, 'utf8').split('\n');
  writeFileSync(file, [a.replace('answer', 'forged'), b.slice(0, 42) + c.slice(42), c, d.slice(0, -9)].join('\r\n'));
  writeFileSync(join(cacheDir, '20270102T030405678Z-00000001.jsonl'), Buffer.from([0, 255, 254, 10, 123]));
  mkdirSync(join(cacheDir, '20270102T030405678Z-00000002.jsonl'));
  expect(await runSampler(['a', 'b', 'c', 'd'])).toEqual(['answer 5', 'answer 6', 'answer 3', 'answer 7']);
});

it('lets runs overlap, and shards’ directories merge by copying', async () => {
  const { runSampler, cacheDir } = await createCacheFixture();
  const shard = createTempDirectory();
  const texts = await Promise.all([runSampler(['a']), runSampler(['b']), runSampler(['c'], { cacheDir: shard })]);
  cpSync(shard, cacheDir, { recursive: true });
  expect(await runSampler(['a', 'b', 'c'], { offline: true })).toEqual(texts.flat());
});

it('continues if the directory can’t be written', async () => {
  const { runSampler, cacheDir } = await createCacheFixture();
  writeFileSync(cacheDir, '');
  expect(await runSampler(['a', 'a'])).toEqual(['answer 1', 'answer 1']);
});

it('drops old files, but never offline', async () => {
  const { provider, runSampler, listCacheFiles } = await createCacheFixture();
  await runSampler(['a']);
  const [file] = listCacheFiles();
  utimesSync(file, 0, 0);
  expect(await runSampler(['a'], { offline: true })).toEqual(['answer 1']);
  expect(await getSampleOutcome(runSampler(['b'], { offline: true }))).toBe('offline');
  expect([listCacheFiles(), provider.requests.length]).toEqual([[file], 1]);
  expect(await runSampler(['a'])).toEqual(['answer 2']);
  expect(listCacheFiles()).not.toContain(file);
});

it('reads an entry as earlier versions wrote it', async () => {
  const { provider, cacheDir } = await createCacheFixture();
  mkdirSync(cacheDir);
  writeFileSync(
    join(cacheDir, '20270102T030405678Z-0123abcd.jsonl'),
    '{"key":"505f4239358d56e4acb4a45a18069e4c","mac":"0b0cb7ee703bb87ee7fc6b04fe3f7b4d","sample":{"decision":{"text":"Kept","calls":[]},"usage":{"input":1,"output":1,"cacheRead":0,"cacheWrite":0},"ms":1}}\n',
  );
  const endpoint = { provider: 'openai-compatible', baseUrl: 'http://127.0.0.1:1/v1' };
  const sample = await provider.drawSample({ endpoint }, provider.createOtherSampler({ offline: true, env: {} }));
  expect(sample.decision.text).toBe('Kept');
});
