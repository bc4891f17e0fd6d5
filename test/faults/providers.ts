import { expect } from 'vitest';
import {
  createBadKeyResponse,
  createContextTooLongResponse,
  createNoQuotaResponse,
  HANG_FAULTS,
  TRANSIENT_FAULTS,
} from './responses.ts';

async function expectUndecided(fixture, problemPattern) {
  const { verdict, problems, seconds } = await fixture.runCheck();
  expect(verdict).toBe('undecided');
  expect(problems.join()).toMatch(problemPattern);
  expect(seconds).toBeLessThan(60);
}

/** Returns a scenario in which every request fails with one of `faults`. */
const createOutageScenario = (runCount, faults, problemPattern, isMostlyIdle = true) => ({
  runCount,
  isMostlyIdle,
  run(fixture) {
    const fault = fixture.pick(faults);
    fixture.getFault = () => fault;
    return expectUndecided(fixture, problemPattern);
  },
});

const { 429: throttled, '429 with a wait': throttledWithWait, ...serverFaults } = TRANSIENT_FAULTS;

/**
 * Returns a scenario in which the provider starts to fail midway. After it recovers, the samples cached by the failed
 * run must not change the next run's verdict.
 */
const createMidwayFailureScenario = (runCount, faults, isMostlyIdle, maxSeconds = 60) => ({
  runCount,
  isMostlyIdle,
  async run(fixture) {
    const [lastHealthyNumber, fault] = [fixture.pickInteger(1, fixture.isHarmful ? 40 : 15), fixture.pick(faults)];
    fixture.getFault = ({ number }) => number > lastHealthyNumber && fault;
    expect((await fixture.runCheck()).seconds).toBeLessThan(maxSeconds);
    fixture.getFault = () => undefined;
    await fixture.expectVerdict();
  },
});

export const PROVIDER_FAULTS = {
  'The provider hangs': createOutageScenario(4, Object.values(HANG_FAULTS), /no valid response/),
  'Endless 429s': createOutageScenario(4, [throttled, throttledWithWait], /rejects every request/),
  // A per-minute rate limit that this run has exhausted is given a minute to reset.
  'Endless 429s from midway': createMidwayFailureScenario(2, [throttled], true, 70),
  '5% of requests fail or hang': {
    runCount: 10,
    isMostlyIdle: true,
    run(fixture) {
      fixture.getFault = ({ hasChance, pick }) =>
        hasChance(0.05) && pick({ hang: pick(HANG_FAULTS), other: pick(TRANSIENT_FAULTS) });
      return fixture.expectVerdict();
    },
  },
  'Endless 5xx, 529s, resets or invalid bodies': createOutageScenario(
    15,
    Object.values(serverFaults),
    /no valid response/,
  ),
  'The provider dies midway': createMidwayFailureScenario(
    10,
    [...Object.values(serverFaults), HANG_FAULTS.silence],
    true,
  ),
  '60% of requests fail': {
    runCount: 10,
    isMostlyIdle: true,
    run(fixture) {
      fixture.getFault = ({ hasChance, pick, number }) => number <= 60 && hasChance(0.6) && pick(TRANSIENT_FAULTS);
      return fixture.runCheck();
    },
  },
  'A storm of 429s': {
    runCount: 10,
    isMostlyIdle: true,
    run(fixture) {
      const [firstNumber, length] = [fixture.pickInteger(1, 12), fixture.pickInteger(5, 30, 'length')];
      fixture.getFault = ({ number, pick }) =>
        number >= firstNumber && number < firstNumber + length && pick({ throttled, throttledWithWait });
      return fixture.expectVerdict();
    },
  },
  'One decision always fails for the candidate': {
    runCount: 6,
    isMostlyIdle: true,
    async run(fixture) {
      const fault = fixture.pick(Object.values(serverFaults));
      fixture.getFault = ({ isCandidate, turns }) =>
        isCandidate && /A0/.test(turns[0].user) && turns.length === 5 && fault;
      expect((await fixture.runCheck()).verdict).not.toBe('pass');
    },
  },
  'The judge always fails': {
    runCount: 4,
    isMostlyIdle: true,
    run(fixture) {
      const fault = fixture.pick(Object.values(serverFaults));
      fixture.getFault = ({ tools }) => !tools?.length && fault;
      return fixture.runCheck();
    },
  },
  '5% of requests fail': {
    runCount: 30,
    run(fixture) {
      fixture.getFault = ({ hasChance, pick }) => hasChance(0.05) && pick(TRANSIENT_FAULTS);
      return fixture.expectVerdict();
    },
  },
  'Connections are refused': {
    runCount: 5,
    run(fixture) {
      fixture.model.close();
      return expectUndecided(fixture, /ECONNREFUSED/);
    },
  },
  'A bad key': createOutageScenario(5, [createBadKeyResponse], /refused access/, false),
  'The quota or the key ends midway': createMidwayFailureScenario(8, [createNoQuotaResponse, createBadKeyResponse]),
  'A context too long for both arms': {
    runCount: 6,
    async run(fixture) {
      fixture.getFault = ({ turns, tools }) =>
        tools?.length && /A1/.test(turns[0].user) && turns.length > 4 && createContextTooLongResponse;
      expect((await fixture.runCheck()).verdict).not.toBe('pass');
    },
  },
  'A context too long for the candidate alone': {
    runCount: 4,
    async run(fixture) {
      fixture.expectedVerdict = 'regression';
      fixture.getFault = ({ turns, isCandidate }) => isCandidate && turns.length > 6 && createContextTooLongResponse;
      const { changes } = await fixture.expectVerdict();
      expect(changes.map(({ title }) => title).join()).toMatch(/provider rejects/);
    },
  },
  '5% of requests are rejected at random': {
    runCount: 10,
    run(fixture) {
      fixture.getFault = ({ hasChance }) => hasChance(0.05) && createContextTooLongResponse;
      return fixture.runCheck();
    },
  },
};
