import { describe, expect, it } from 'vitest';
import { createGatedRepository } from '../support/gated-repository.ts';
import { createCall, createReply } from '../support/model.ts';

const isEdited = (request) => request.messages[0].content.includes('Smile');

describe('an argument that base never repeats', () => {
  it('is set aside and named, and the other arguments are still held', async () => {
    let requestCount = 0;
    const overrideResponse = ({ prompt, n, step }) =>
      step === 2
        ? createCall('refund', {
            order_id: `A${n}`,
            amount: prompt.includes('Round') ? 500 : 10.5,
            nonce: requestCount++,
          })
        : undefined;
    const fixture = await createGatedRepository({ runs: 1, overrideResponse });
    fixture.edit('Smile.');
    expect(await fixture.check()).toMatchObject({
      code: 0,
      counts: { unchanged: 4, protected: 4 },
      notes: [expect.stringMatching(/^Not compared in 1 decision, .*: `refund\.nonce`/)],
    });
    fixture.edit('Round up.');
    const { code, changes } = await fixture.check();
    expect([code, changes.length]).toEqual([1, 1]);
    expect(changes[0].title).toContain('`amount` changed');
    expect(changes[0].title).not.toContain('nonce');
  });
});

describe('a decision on which base varies', () => {
  /** Base asks instead of refunding in every third sample, and the edit "Smile." makes it ask every time. */
  async function createVaryingRepository() {
    let requestCount = 0;
    const overrideResponse = ({ prompt, step }) =>
      step === 2 && (prompt.includes('Smile') || requestCount++ % 3 === 1) ? createReply('Shall I?') : undefined;
    return createGatedRepository({ runs: 1, overrideResponse });
  }

  it("shows a shift among base's own outcomes, and does not block", async () => {
    const fixture = await createVaryingRepository();
    fixture.edit('Smile.');
    expect(await fixture.check('--markdown', '.git/comment.md')).toMatchObject({
      code: 0,
      counts: { varying: 1, protected: 4 },
    });
    expect(fixture.repository.read('.git/comment.md')).toMatch(
      /Possible shift, not blocking.*Replies instead of calling `refund`/,
    );
  });

  it('is reported as not guarded if base never makes the expected decision', async () => {
    const overrideResponse = ({ step }) => (step === 2 ? createReply('Shall I?') : undefined);
    const fixture = await createGatedRepository({ runs: 1, overrideResponse });
    fixture.edit('Smile.');
    expect(await fixture.check()).toMatchObject({
      code: 0,
      counts: { protected: 3 },
      notes: [expect.stringContaining('1 decision could not be guarded')],
    });
  });
});

describe('sample-base', () => {
  it('caches the samples of base that a check draws', async () => {
    const overrideResponse = ({ step }) => (step === 2 ? createReply('Shall I?') : undefined);
    const fixture = await createGatedRepository({ runs: 2, overrideResponse });
    const { code, stdout } = await fixture.repository.cli(['sample-base']);
    expect([code, stdout]).toEqual([0, expect.stringContaining('Sampled base for 8 requests · 65 agent calls')]);
    const sampledCount = fixture.model.requests.length;
    fixture.edit('Smile.');
    expect(await fixture.check()).toMatchObject({ code: 0, counts: { varying: 2 } });
    // The one request of base measures its token usage.
    expect(fixture.model.requests.slice(sampledCount).filter((request) => !isEdited(request))).toHaveLength(1);
  });

  it('refuses --no-cache', async () => {
    const fixture = await createGatedRepository({ runs: 1 });
    expect(await fixture.repository.cli(['sample-base', '--no-cache'])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('only fills the cache'),
    });
  });
});
