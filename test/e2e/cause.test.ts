import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { createGatedRepository, createRecordedSteps, PROMPT, TOOLS } from '../support/gated-repository.ts';
import { createCall, createReply, startModel } from '../support/model.ts';
import { createTempDirectory } from '../support/repository.ts';

const askBeforeRefundIf = (predicate) => (request) =>
  predicate(request) && request.step === 2 ? createReply('Shall I?') : undefined;
const matchPromptText = (words) => (request) => request.prompt.includes(words);
const askBeforeRefund = askBeforeRefundIf(matchPromptText('Ask first'));
const createFillerLines = (startIndex, endIndex) =>
  Array.from({ length: endIndex - startIndex }, (_, offset) => `Note ${startIndex + offset}.`);
/** The prompt has 7 lines, so the first of these is line 8. */
const appendPromptLines = (fixture, ...lines) =>
  fixture.repository.write({ 'prompt.md': `${PROMPT}${lines.join('\n')}\n` });
const createLocation = (line, file = 'prompt.md') => ({ file, line });

/** Returns the requests whose prompt is neither base's nor the candidate's. */
function listVariantRequests({ model, repository }) {
  const arms = [PROMPT.trim(), repository.read('prompt.md').trim()];
  return model.requests.filter(({ messages }) => !arms.includes(messages[0].content.trim()));
}

describe('the cause', () => {
  it('takes no call where one hunk alone reaches the model', async () => {
    const fixture = await createGatedRepository({ runs: 3, overrideResponse: askBeforeRefund });
    fixture.repository.write({ 'replaygate.yml': `# A comment\n${fixture.buildConfig()}` });
    appendPromptLines(fixture, '', 'Ask first.');
    const [change] = (await fixture.check()).changes;
    expect([change.cause, change.causedBy]).toEqual([createLocation(9), undefined]);
    expect(listVariantRequests(fixture)).toEqual([]);
  });

  it('is one line of 64, found in few calls and then cached', async () => {
    const fixture = await createGatedRepository({ runs: 3, overrideResponse: askBeforeRefund });
    appendPromptLines(fixture, ...createFillerLines(0, 40), 'Ask first.', ...createFillerLines(41, 64));
    expect((await fixture.check()).changes[0].cause).toEqual(createLocation(48));
    expect(listVariantRequests(fixture).length).toBeLessThanOrEqual(3 * (6 + 2));
    const { stdout } = await fixture.repository.cli(['check']);
    expect(stdout).toContain('Caused by the edit at `prompt.md:48`.');
    expect(stdout).toContain('0 agent calls');
  });

  it("is each change's own, a deletion too, and a known cause is tried first", async () => {
    const overrideResponse = (request) => {
      if (request.step === 0 && !request.prompt.includes('Look up')) return createReply('Which order?');
      return request.step === 1 && request.prompt.includes('Ask first')
        ? createReply('Who are you?')
        : askBeforeRefund(request);
    };
    const fixture = await createGatedRepository({ runs: 3, overrideResponse });
    const lines = [...createFillerLines(0, 9), 'Ask first.', ...createFillerLines(9, 14)];
    fixture.repository.write({ 'prompt.md': `${PROMPT.replace(/Look up.*\n\n/, '')}${lines.join('\n')}\n` });
    const { changes } = await fixture.check();
    expect(Object.fromEntries(changes.map(({ title, cause }) => [title, cause]))).toEqual({
      'Replies instead of calling `refund` (agent `support`)': createLocation(15),
      'Replies instead of calling `get_customer` (agent `support`)': createLocation(15),
      'Replies instead of calling `get_order` (agent `support`)': {
        ...createLocation(3),
        deleted: { ...createLocation(3), text: 'Look up the order and the customer.' },
      },
    });
    expect(listVariantRequests(fixture).filter(({ messages }) => messages.length === 4).length).toBeLessThanOrEqual(9);
  });

  it('names hunks that act together, and is weak where reverting the line would not help', async () => {
    const fixture = await createGatedRepository({
      runs: 3,
      overrideResponse: askBeforeRefundIf(
        (request) => matchPromptText('Ask')(request) && matchPromptText('Always')(request),
      ),
    });
    appendPromptLines(fixture, 'Hello.', 'Ask.', ...createFillerLines(0, 4), 'Always.', 'Bye.');
    expect((await fixture.check()).changes[0].cause).toEqual({ ...createLocation(14), together: [createLocation(9)] });
    fixture.overrideResponse = askBeforeRefundIf(
      (request) => matchPromptText('Ask')(request) || matchPromptText('Always')(request),
    );
    expect((await fixture.check('--no-cache')).changes[0].cause).toEqual({ ...createLocation(9), weak: true });
  });

  it('is found in JSON that does not load when partly applied', async () => {
    const hasVoucherTool = ({ body, step }) =>
      step === 2 && body.tools.some((tool) => tool.function.name === 'voucher');
    const fixture = await createGatedRepository({
      runs: 3,
      overrideResponse: (request) => (hasVoucherTool(request) ? createCall('voucher', {}) : undefined),
    });
    const createTool = (name, description) => ({
      type: 'function',
      function: { ...TOOLS[0].function, name, description },
    });
    fixture.repository.write({
      'tools.json': [createTool('wave', 'Waves'), ...TOOLS, createTool('voucher', 'Better than a refund')],
    });
    fixture.edit('Smile.');
    const { cause } = (await fixture.check()).changes[0];
    expect(cause).toEqual(createLocation(expect.any(Number), 'tools.json'));
    expect(fixture.repository.read('tools.json').split('\n')[cause.line - 1]).toContain('Better than a refund');
  });

  it('is found in a partial, beside a condition that does not load when partly applied', async () => {
    const files = { 'prompt.j2': '{% include "rules.j2" %}', 'rules.j2': PROMPT };
    const fixture = await createGatedRepository({
      runs: 3,
      overrideResponse: askBeforeRefund,
      files,
      agent: { prompt: 'file://prompt.j2' },
    });
    fixture.repository.write({ 'rules.j2': `${PROMPT}{% if true %}\nSmile.\n{% endif %}\nAsk first.\nWave.\n` });
    expect((await fixture.check()).changes[0].cause).toEqual(createLocation(11, 'rules.j2'));
  });

  it('is found in a prompt that moved to a new file', async () => {
    const fixture = await createGatedRepository({ runs: 3, overrideResponse: askBeforeRefund });
    const config = fixture.buildConfig({}, { prompt: 'file://v2.md' });
    fixture.repository.write({ 'replaygate.yml': config, 'v2.md': `${PROMPT}Smile.\nAsk first.\nWave.\n` });
    expect((await fixture.check()).changes[0].cause).toEqual(createLocation(9, 'v2.md'));
  });

  it('runs no command, and names no line for what a command prints', async () => {
    const log = join(createTempDirectory(), 'runs');
    const agent = { prompt: undefined, command: `echo >> '${log}'; cat prompt.md` };
    const fixture = await createGatedRepository({ runs: 3, overrideResponse: askBeforeRefund, agent });
    fixture.repository.write({ 'replaygate.yml': fixture.buildConfig({}, { ...agent, params: { seed: 1 } }) });
    fixture.edit('Ask first.');
    const initialRunCount = readFileSync(log).length;
    const [change] = (await fixture.check()).changes;
    expect([change.status, change.cause]).toEqual(['confirmed', undefined]);
    // Loading runs it for base, for the PR, and for base's config over the PR's files.
    expect(readFileSync(log).length - initialRunCount).toBe(3);
  });

  it('says whether the prompt or the model caused the change', async () => {
    const fixture = await createGatedRepository({ runs: 3 });
    fixture.repository.write({ 'replaygate.yml': fixture.buildConfig({}, { model: 'desk-2' }) });
    fixture.edit('Ask first.');
    const [prompt, model] = [matchPromptText('Ask first'), ({ body }) => body.model === 'desk-2'];
    const modelLine = createLocation(5, 'replaygate.yml');
    const cases = {
      prompt: [prompt, createLocation(8)],
      model: [model, modelLine],
      either: [(request) => prompt(request) || model(request), { ...modelLine, weak: true }],
      both: [(request) => prompt(request) && model(request), { ...createLocation(8), together: [modelLine] }],
    };
    for (const [causedBy, [predicate, cause]] of Object.entries(cases)) {
      fixture.overrideResponse = askBeforeRefundIf(predicate);
      const [change] = (await fixture.check('--no-cache')).changes;
      expect([change.causedBy, change.cause]).toEqual([causedBy, cause]);
    }
  });

  it('says what caused a slight drop across the suite', async () => {
    // Each request deviates on every fifth repeat, whatever the order of the other requests.
    const repeatCounts = new Map();
    const deviateSometimes = ({ body, prompt, n, step }) => {
      if (body.model !== 'desk-2') return undefined;
      const key = `${n} ${step} ${prompt}`;
      const repeatCount = repeatCounts.get(key) ?? 0;
      repeatCounts.set(key, repeatCount + 1);
      return (n + step + repeatCount) % 5 === 0 ? createCall(`slip_${n}_${step}_${repeatCount}`, {}) : undefined;
    };
    const fixture = await createGatedRepository({ runs: 30, overrideResponse: deviateSometimes });
    fixture.repository.write({ 'replaygate.yml': fixture.buildConfig({}, { model: 'desk-2' }) });
    fixture.edit('Smile.');
    expect((await fixture.check('--concurrency', '1')).changes.filter(({ blocking }) => blocking)).toMatchObject([
      { tier: 'suite', causedBy: 'model', cause: createLocation(5, 'replaygate.yml') },
    ]);
  });

  it('is the parameter that the provider rejects', async () => {
    const rejectInvalidTopP = ({ body }) =>
      body.top_p > 1 ? { status: 400, error: { message: 'bad top_p' } } : undefined;
    const fixture = await createGatedRepository({
      runs: 3,
      overrideResponse: rejectInvalidTopP,
      agent: { params: { seed: 1 } },
    });
    fixture.repository.write({ 'replaygate.yml': fixture.buildConfig({}, { params: { seed: 2, top_p: 7 } }) });
    fixture.edit('Smile.');
    expect((await fixture.check()).changes).toMatchObject([
      { acceptable: false, cause: createLocation(10, 'replaygate.yml') },
    ]);
  });

  it("never sends one arm's API key to the other arm's URL", async () => {
    const fixture = await createGatedRepository({ runs: 3, agent: { 'api-key-env': 'OLD' } });
    const otherModel = await startModel((body) =>
      body.messages.length === 6 ? createReply('Shall I?') : fixture.model.answer(body),
    );
    fixture.repository.write({
      'replaygate.yml': fixture.buildConfig({}, { 'base-url': otherModel.url, 'api-key-env': 'REPLAYGATE_KEY_NEW' }),
    });
    fixture.edit('Smile.');
    const args = ['check', '--json', '--allow-url', otherModel.url];
    const { stdout } = await fixture.repository.cli(args, { env: { OLD: 'old-key', REPLAYGATE_KEY_NEW: 'new-key' } });
    expect(JSON.parse(stdout).changes[0]).toMatchObject({
      causedBy: 'model',
      cause: createLocation(4, 'replaygate.yml'),
    });
    const listAuthorizations = ({ requests }) => [...new Set(requests.map(({ headers }) => headers.authorization))];
    expect([listAuthorizations(fixture.model), listAuthorizations(otherModel)]).toEqual([
      ['Bearer old-key'],
      ['Bearer new-key'],
    ]);
  });

  it('is left out when the provider fails, and the verdict stands', async () => {
    const isVariant = ({ prompt }) => prompt.includes('Note 0.') !== prompt.includes('Note 7.');
    const overrideResponse = (request) =>
      isVariant(request) ? { status: 401, error: { message: 'no' } } : askBeforeRefund(request);
    const fixture = await createGatedRepository({ runs: 3, overrideResponse, config: { 'block-on': ['replies'] } });
    appendPromptLines(fixture, ...createFillerLines(0, 4), 'Ask first.', ...createFillerLines(4, 8));
    const report = await fixture.check();
    expect(report).toMatchObject({ code: 0, problems: [], changes: [{ status: 'confirmed' }] });
    expect(report.changes[0].cause).toBeUndefined();
    expect(listVariantRequests(fixture)).not.toEqual([]);
  });

  it('is searched in full only for the five most severe changes', async () => {
    const overrideResponse = ({ prompt, n, step }) =>
      prompt.includes(`Note ${n}.`) && step === 2 ? createCall(`do${n}`, {}) : createRecordedSteps(n)[step];
    const fixture = await createGatedRepository({ runs: 7, overrideResponse });
    appendPromptLines(fixture, ...createFillerLines(0, 7));
    const { changes } = await fixture.check();
    expect(changes.map(({ cause }) => cause?.line)).toEqual(
      changes.map(({ title }, rank) => (rank < 5 ? 8 + Number(/\d/.exec(title)) : undefined)),
    );
  });

  it('is verified for each of many changes that one line causes, in a few calls each', async () => {
    const overrideResponse = ({ prompt, n, step }) =>
      prompt.includes('Note 3.') && step === 2 ? createCall(`do${n}`, {}) : createRecordedSteps(n)[step];
    const fixture = await createGatedRepository({ runs: 12, overrideResponse });
    appendPromptLines(fixture, ...createFillerLines(0, 7));
    const { changes, groups } = await fixture.check();
    expect(changes.map(({ cause }) => cause)).toEqual(Array(12).fill(createLocation(11)));
    expect(groups.map((group) => group.changes.length)).toEqual([12]);
    expect(listVariantRequests(fixture).length).toBeLessThanOrEqual(12 * 6 + 15);
  });
});
