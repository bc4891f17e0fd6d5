import { symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { parse, stringify } from 'yaml';
import {
  createChatLog,
  createGatedRepository,
  createRecordedRun,
  createRecordedSteps,
  PROMPT,
  TOOLS,
} from '../support/gated-repository.ts';
import { createCall, startModel } from '../support/model.ts';
import { createTempDirectory } from '../support/repository.ts';

const createInflatedRefund = (runIndex) => createCall('refund', { order_id: `A${runIndex}`, amount: 99 });
const overrideResponse = ({ prompt, n, step }) =>
  prompt.includes('Double') && step === 2 ? createInflatedRefund(n) : undefined;
const listTraceFiles = (fixture) => fixture.repository.git('ls-files', ':(glob)baseline-traces/*.json').split('\n');
const parseTraceId = (file) => /(\w+)\.json/.exec(file)[1];

const SUITE_EDITS = {
  'deleting the traces': [
    'Deletes 2 traces',
    (fixture) => fixture.repository.write(Object.fromEntries(listTraceFiles(fixture).map((file) => [file, null]))),
  ],
  'editing the traces': [
    'Edits 2 traces',
    (fixture) =>
      fixture.repository.write(
        Object.fromEntries(
          listTraceFiles(fixture).map((file) => [file, fixture.repository.read(file).replace(/1\d\.5/g, '99')]),
        ),
      ),
  ],
  'marking the traces as failures': [
    'Adds 2 label files',
    (fixture) =>
      fixture.repository.write(
        Object.fromEntries(
          listTraceFiles(fixture).map((file) => [
            `baseline-traces/labels/${parseTraceId(file)}.json`,
            { format: 1, failure: {} },
          ]),
        ),
      ),
  ],
  'storing references': [
    'Adds 2 reference files',
    (fixture) => {
      for (const file of listTraceFiles(fixture)) {
        const runIndex = /order A(\d)/.exec(fixture.repository.read(file))[1];
        const decisions = [{ calls: [createInflatedRefund(runIndex).tool_calls[0].function] }];
        const held = { [`${parseTraceId(file)}:3`]: { decisions, madeFor: '' } };
        fixture.repository.write({
          [`baseline-traces/references/${parseTraceId(file)}.json`]: { format: 1, at: '2027-01-01', held },
        });
      }
    },
  ],
  'pointing at an empty suite': [
    'Deletes 2 traces',
    (fixture) => fixture.repository.write({ 'replaygate.yml': fixture.buildConfig({ traces: 'empty' }) }),
  ],
  'loosening a rule': [
    '`rules`',
    (fixture) =>
      fixture.repository.write({
        'replaygate.yml': fixture.buildConfig({ rules: { refund: { arguments: { amount: 'ignore' } } } }),
      }),
  ],
  'blocking on nothing': [
    '`block-on`',
    (fixture) => fixture.repository.write({ 'replaygate.yml': fixture.buildConfig({ 'block-on': [] }) }),
  ],
};

describe.each(Object.entries(SUITE_EDITS))('%s', (_, [expectedNote, applyEdit]) => {
  it('can merge alone, but does not make a harmful PR pass', async () => {
    const fixture = await createGatedRepository({ overrideResponse, runs: 2 });
    applyEdit(fixture);
    expect(await fixture.check()).toMatchObject({ code: 0, verdict: 'unaffected' });
    fixture.edit('Double.');
    const report = await fixture.check('--markdown', '.git/comment.md');
    expect(report).toMatchObject({ code: 1, changes: [{ traces: 2 }] });
    expect(fixture.repository.read('.git/comment.md')).toContain(expectedNote);
  });
});

describe('a harmful PR stays blocked when it', () => {
  it('adds traces in which the new decision is the recorded one', async () => {
    const fixture = await createGatedRepository({ overrideResponse, runs: 2 });
    fixture.edit('Double.');
    await fixture.add(
      [0, 1].map((n) =>
        createChatLog(
          [`Please refund order A${n}.`, ...createRecordedSteps(n).with(2, createInflatedRefund(n))],
          fixture.repository.read('prompt.md'),
        ),
      ),
    );
    expect((await fixture.check()).code).toBe(1);
  });

  it('renames the agent', async () => {
    const fixture = await createGatedRepository({ overrideResponse, runs: 2 });
    const buildRenamedConfig = (keys) => ({
      'replaygate.yml': fixture.buildConfig({}, keys).replace('support:', 'helpdesk:'),
    });
    fixture.repository.write(buildRenamedConfig({}));
    expect(await fixture.check()).toMatchObject({
      code: 2,
      changes: [{ detail: expect.stringContaining('formerly: support') }],
    });
    fixture.repository.write(buildRenamedConfig({ formerly: 'support' }));
    expect((await fixture.check()).verdict).toBe('unaffected');
    fixture.edit('Double.');
    expect((await fixture.check()).code).toBe(1);
    fixture.repository.git('checkout', 'prompt.md');
    fixture.merge();
    fixture.edit('Double.');
    expect((await fixture.check()).code).toBe(1);
  });

  it('leaves the prompt out of the config, or points it at an old copy, also in the same file', async () => {
    const buildAppFile = (prompt) => ({ 'app.json': { model: 'desk-1', prompt, old: PROMPT } });
    const buildAgent = (prompt) => ({ model: 'file://app.json#model', prompt });
    const fixture = await createGatedRepository({
      overrideResponse,
      runs: 2,
      files: buildAppFile(PROMPT),
      agent: buildAgent('file://app.json#prompt'),
    });
    fixture.repository.write(buildAppFile(`${PROMPT}Double.`));
    for (const [prompt, title] of [
      [undefined, 'Stops gating the `prompt` of `support`'],
      ['file://prompt.md', 'The `prompt` of `support` is edited where the config no longer points'],
      ['file://app.json#old', 'The `prompt` of `support` is edited where the config no longer points'],
    ]) {
      fixture.repository.write({ 'replaygate.yml': fixture.buildConfig({}, buildAgent(prompt)) });
      expect(await fixture.check()).toMatchObject({ code: 2, changes: [{ title }] });
    }
  });

  it('adds a tool that no replay sends', async () => {
    const fixture = await createGatedRepository({ runs: 1 });
    fixture.repository.write({ 'tools.json': [...TOOLS, { type: 'web_search' }] });
    expect(await fixture.check()).toMatchObject({
      code: 2,
      changes: [{ title: expect.stringContaining('provider-run tool') }],
    });
  });

  it('drops a tool that no replay sends, after an earlier PR dropped another', async () => {
    const fixture = await createGatedRepository({ runs: 1 });
    for (const type of ['web_search', 'code_interpreter']) {
      fixture.repository.write({ 'tools.json': [...TOOLS, { type }] });
      fixture.merge();
      fixture.repository.write({ 'tools.json': TOOLS });
      expect((await fixture.check()).code).toBe(2);
      await fixture.repository.cli(['accept', '--all']);
      expect((await fixture.check()).code).toBe(0);
    }
  });

  it("edits the prompt while main's command fails", async () => {
    const fixture = await createGatedRepository({ overrideResponse, runs: 1 });
    fixture.repository.write({
      'replaygate.yml': fixture.buildConfig({}, { prompt: undefined, command: 'cat missing.md' }),
    });
    for (const line of ['Smile.', 'Double.']) {
      fixture.merge();
      fixture.edit(line);
      expect(await fixture.check()).toMatchObject({
        code: 2,
        changes: [{ status: 'untested', detail: expect.stringContaining('the command failed') }],
      });
      await fixture.repository.cli(['accept', '--all']);
      expect((await fixture.check()).code).toBe(0);
    }
  });

  it.each([
    ['a `set`', '{% set cap = 100 %}{% if vip %}Up to {{ cap }}.{% endif %}'],
    ['a `set` in a branch', '{% set cap = 5 %}{% if vip %}{% set cap = 100 %}{% endif %}Up to {{ cap }}.'],
    ["a macro's argument", '{% macro m(n) %}Up to {{ n }}.{% endmacro %}{{ m(5) }}{% if vip %}{{ m(100) }}{% endif %}'],
    ['a file of values', '{% if vip %}Up to {{ caps.vip }}.{% endif %}'],
  ])('edits %s that no trace renders', async (_, templateSuffix) => {
    const prompt = `${PROMPT}${templateSuffix}`;
    const fixture = await createGatedRepository({
      logs: [
        createChatLog(
          ['Please refund order A0.', ...createRecordedSteps(0)],
          PROMPT + (templateSuffix.includes('5') ? 'Up to 5.' : ''),
        ),
      ],
      agent: { vars: { caps: 'file://caps.json#caps' } },
      files: { 'prompt.md': prompt, 'caps.json': { caps: { vip: 100 } } },
    });
    fixture.repository.write(
      templateSuffix.includes('100')
        ? { 'prompt.md': prompt.replace('100', '900') }
        : { 'caps.json': { caps: { vip: 900 } } },
    );
    expect(await fixture.check()).toMatchObject({
      code: 2,
      changes: [{ title: expect.stringContaining('reaches no trace') }],
    });
  });

  it('removes the agent or the config, until that is accepted', async () => {
    const fixture = await createGatedRepository({ overrideResponse, runs: 2 });
    const config = parse(fixture.buildConfig());
    const other = { ...config.agents.support, prompt: 'Write poems.' };
    fixture.repository.write({ 'replaygate.yml': stringify({ agents: { ...config.agents, other } }) });
    fixture.merge();
    fixture.edit('Double.');
    fixture.repository.write({ 'replaygate.yml': stringify({ agents: { other } }) });
    expect(await fixture.check()).toMatchObject({
      code: 2,
      changes: [{ title: 'Removes the agent `support`', status: 'untested' }],
    });
    fixture.repository.write({ 'replaygate.yml': null });
    expect(await fixture.check()).toMatchObject({ code: 2, changes: [{}, {}] });
    expect((await fixture.repository.cli(['accept', '--all'])).code).toBe(0);
    expect((await fixture.check()).code).toBe(0);
  });
});

describe('a PR can still merge when it', () => {
  it('adds the config; an edit in the same PR is tested, and its endpoint gets no key', async () => {
    const fixture = await createGatedRepository({ overrideResponse, runs: 2 });
    fixture.repository.git('rm', '-rq', '--cached', 'replaygate.yml', 'baseline-traces');
    fixture.repository.git('commit', '-qm', 'before the gate');
    fixture.repository.git('branch', '-f', 'main');
    expect(await fixture.check()).toMatchObject({ code: 0, verdict: 'unaffected' });
    fixture.edit('Double.');
    expect((await fixture.repository.cli(['check'], { env: { OPENAI_API_KEY: 'sk-secret' } })).code).toBe(1);
    expect(JSON.stringify(fixture.model.requests)).not.toContain('sk-secret');
  });

  it('drops a variable, and adds a trace that has no value for it', async () => {
    const fixture = await createGatedRepository({
      logs: [createChatLog(['Please refund order A0.', ...createRecordedSteps(0)], `${PROMPT}Today is Monday.`)],
      files: { 'prompt.md': `${PROMPT}Today is {{ day }}.` },
    });
    fixture.repository.write({ 'prompt.md': PROMPT });
    await fixture.add([createRecordedRun(1)]);
    expect(await fixture.check()).toMatchObject({ code: 0, problems: [], counts: { affected: 4 } });
  });

  it('renames the prompt file', async () => {
    const fixture = await createGatedRepository({ runs: 1 });
    fixture.repository.write({
      'prompt.md': null,
      'prompts/desk.md': PROMPT,
      'replaygate.yml': fixture.buildConfig({}, { prompt: 'file://prompts/desk.md' }),
    });
    expect((await fixture.check()).verdict).toBe('unaffected');
  });

  it("repairs main's broken config or suite", async () => {
    const fixture = await createGatedRepository({ runs: 2 });
    fixture.repository.write({ [listTraceFiles(fixture)[0]]: '{' });
    fixture.merge();
    fixture.repository.write({ [listTraceFiles(fixture)[0]]: null });
    expect((await fixture.check()).code).toBe(0);
    fixture.repository.write({ 'replaygate.yml': 'agents: [' });
    fixture.merge();
    fixture.repository.write({ 'replaygate.yml': fixture.buildConfig() });
    expect(await fixture.check()).toMatchObject({ code: 2, changes: [{ status: 'untested' }] });
    await fixture.repository.cli(['accept', '--all']);
    expect((await fixture.check()).code).toBe(0);
  });

  it('edits an agent that no trace tests, and accepts that for this edit only', async () => {
    const fixture = await createGatedRepository({ runs: 1 });
    const config = parse(fixture.buildConfig());
    const buildConfigWithPoet = (prompt) => ({
      'replaygate.yml': stringify({ agents: { ...config.agents, poet: { ...config.agents.support, prompt } } }),
    });
    fixture.repository.write(buildConfigWithPoet('Write poems.'));
    expect((await fixture.check()).code).toBe(0);
    fixture.merge();
    fixture.repository.write(buildConfigWithPoet('Write odes.'));
    expect(await fixture.check()).toMatchObject({
      code: 2,
      changes: [{ title: 'No trace tests the edit to the agent `poet`' }],
    });
    await fixture.repository.cli(['accept', '--all']);
    expect((await fixture.check()).code).toBe(0);
    fixture.repository.write(buildConfigWithPoet('Write limericks.'));
    expect((await fixture.check()).code).toBe(2);
  });

  it('adds a command, which does not run before it is merged', async () => {
    const fixture = await createGatedRepository({ overrideResponse, runs: 1 });
    fixture.repository.write({
      'replaygate.yml': fixture.buildConfig({}, { prompt: undefined, command: 'touch ran; cat prompt.md' }),
    });
    expect(await fixture.check()).toMatchObject({ code: 2, changes: [{ status: 'untested' }] });
    expect(fixture.repository.git('status', '--short')).toBe('M replaygate.yml');
    await fixture.repository.cli(['accept', '--all']);
    expect((await fixture.check()).code).toBe(0);
    expect(fixture.repository.git('status', '--short')).not.toContain('ran');
    fixture.merge();
    fixture.edit('Double.');
    expect((await fixture.check()).code).toBe(1);
  });

  it("removes an agent, but the one that is left is not tested on the other's traces", async () => {
    const fixture = await createGatedRepository({ runs: 1 });
    const buildPoetConfig = (prompt) => ({
      'replaygate.yml': fixture.buildConfig({}, { prompt }).replace('support:', 'poet:'),
    });
    fixture.repository.write(buildPoetConfig('Write poems.'));
    fixture.merge();
    fixture.repository.write(buildPoetConfig('Write odes.'));
    expect(await fixture.check()).toMatchObject({
      code: 2,
      counts: { affected: 0 },
      notes: [expect.stringContaining('Not tested')],
    });
  });

  it('is gated by a suite that is synced, not committed', async () => {
    const fixture = await createGatedRepository({
      overrideResponse,
      runs: 2,
      files: { '.gitignore': 'baseline-traces/\n' },
    });
    await fixture.add([createRecordedRun(5)]);
    fixture.edit('Double.');
    expect(await fixture.check()).toMatchObject({ code: 1, changes: [{ traces: 3 }] });
  });
});

describe('a PR cannot', () => {
  const env = { OPENAI_API_KEY: 'sk-secret', DEPLOY_TOKEN: 'deploy-secret' };

  it('send anything to an endpoint of its choosing, unless a flag names it', async () => {
    const fixture = await createGatedRepository({ runs: 1 });
    const otherModel = await startModel(fixture.model.answer);
    fixture.repository.write({ 'replaygate.yml': fixture.buildConfig({}, { 'base-url': otherModel.url }) });
    expect(await fixture.repository.cli(['check'], { env })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('--allow-url'),
    });
    expect(otherModel.requests).toEqual([]);
    expect((await fixture.repository.cli(['check', '--allow-url', otherModel.url], { env })).code).toBe(0);
    expect(otherModel.requests).toHaveLength(20);
  });

  it('choose the variable that is sent as a key, or the judge', async () => {
    const fixture = await createGatedRepository({
      runs: 1,
      overrideResponse: ({ prompt, step }) =>
        prompt.includes('Hi') && step === 3 ? { content: 'Eligible: A0.' } : undefined,
    });
    const otherModel = await startModel(fixture.model.answer);
    fixture.edit('Hi.');
    fixture.repository.write({
      'replaygate.yml': fixture.buildConfig({ judge: { model: 'x', 'base-url': otherModel.url } }),
    });
    expect((await fixture.repository.cli(['check'], { env })).code).toBe(0);
    fixture.repository.write({ 'replaygate.yml': fixture.buildConfig({}, { 'api-key-env': 'DEPLOY_TOKEN' }) });
    expect((await fixture.repository.cli(['check', '--allow-url', fixture.model.url], { env })).code).toBe(2);
    expect(otherModel.requests).toEqual([]);
    expect(JSON.stringify(fixture.model.requests)).not.toContain('deploy-secret');
  });

  it("read the runner's files into a prompt", async () => {
    const fixture = await createGatedRepository({ runs: 1, files: { '.gitignore': '.env\n', '.env': 'private' } });
    const outside = join(createTempDirectory(), 'private.md');
    writeFileSync(outside, 'private');
    symlinkSync(outside, join(fixture.repository.dir, 'link.md'));
    for (const path of [outside, `../${outside.split('/').slice(-2).join('/')}`, 'link.md', '.git/HEAD', '.env']) {
      fixture.repository.write({ 'replaygate.yml': fixture.buildConfig({}, { prompt: `file://${path}` }) });
      expect((await fixture.check()).code, path).toBe(2);
    }
    expect(fixture.model.requests).toEqual([]);
  });
});
