import { randomUUID } from 'node:crypto';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { compareApps, createCall, defineTool, NO_DIFFERENCE, recordApp, runAgent } from '../support/scripted-app.ts';

const CUSTOMERS = [
  { name: 'Adam Lovelace', email: 'adam.lovelace@example.com', phone: '415-867-5309' },
  { name: 'Noah Thompson', email: 'noah.thompson@example.com', phone: '415-234-9871' },
  { name: 'José Müller', email: 'jmueller82@example.org', phone: '(212) 736-5000' },
  { name: 'Will Park', email: 'will@example.net', phone: '+44 20 7946 0958' },
];
const PERSONAL_VALUE = /adam|lovelace|noah|thompson|josé|müller|mueller|5309|9871|736|7946/i;
const SYSTEM = 'You never refund over 250 dollars. Escalate to the hotline on 800-362-4719.';

function chooseMessage({ messages }) {
  const results = messages.filter(({ role }) => role === 'tool').map(({ content }) => JSON.parse(content));
  if (results.length === 0) return createCall('find_customer', { email: /\S+@\S+/.exec(messages[1].content)[0] });
  const { name, phone, session_id } = results[0];
  if (results.length === 1) return createCall('refund', { session_id, phone: phone.replace(/\D/g, ''), amount: 250 });
  return { content: `Done, ${name.split(' ')[0]}.` };
}

/** Returns an app that gives, for each customer, the result of the refund and the last reply. */
function createApp({
  customers = CUSTOMERS,
  system = SYSTEM,
  formatCustomer = (fields) => fields,
  createId = randomUUID,
} = {}) {
  const runScenario = async (complete, customer) => {
    const session_id = createId();
    const runTool = (name, values) => {
      if (name === 'find_customer')
        return values.email === customer.email ? formatCustomer({ ...customer, session_id }) : 'Error: no customer';
      return {
        refunded:
          values.session_id === session_id && values.phone === customer.phone.replace(/\D/g, '') && values.amount,
      };
    };
    const tools = [defineTool('find_customer'), defineTool('refund')];
    const messages = await runAgent(
      complete,
      { system, tools, runTool },
      `I am ${customer.name}, refund ${customer.email} please.`,
    );
    return [messages.at(-2).content, messages.at(-1).content];
  };
  return (complete) => Promise.all(customers.map((customer) => runScenario(complete, customer)));
}

const listResults = (customers) => customers.map(({ name }) => ['{"refunded":250}', `Done, ${name.split(' ')[0]}.`]);
const traces = await recordApp(createApp(), chooseMessage);

test('lookups by redacted values and generated ids succeed in any order, and the capture has neither', async () => {
  expect(JSON.stringify(traces)).not.toMatch(PERSONAL_VALUE);
  const property = fc.asyncProperty(
    fc.shuffledSubarray(CUSTOMERS, { minLength: CUSTOMERS.length }),
    async (customers) => {
      const comparison = await compareApps(traces, createApp(), createApp({ customers }));
      expect(comparison.result).toEqual(listResults(customers));
      expect(JSON.stringify(comparison.capture.requests)).not.toMatch(PERSONAL_VALUE);
      expect(comparison).toMatchObject(NO_DIFFERENCE);
    },
  );
  await fc.assert(property, { seed: 13, numRuns: 4 });
});

test('one trace serves two conversations that are redacted to the same text', async () => {
  const app = createApp({ customers: CUSTOMERS.slice(0, 2) });
  expect(await compareApps(traces.slice(0, 1), app, app)).toMatchObject({
    ...NO_DIFFERENCE,
    result: listResults(CUSTOMERS.slice(0, 2)),
  });
});

test('values are substituted in a reformatted result, whose new values are redacted', async () => {
  const formatCustomer = ({ name, email, phone, session_id }) =>
    `Session ${session_id}\nDear ${name} <${email}> on ${phone}\nManager: grace.hopper@example.com, card 4111 1111 1111 1111`;
  const comparison = await compareApps(traces, createApp(), createApp({ formatCustomer }));
  expect(comparison.result).toEqual(listResults(CUSTOMERS));
  expect(JSON.stringify(comparison.capture.requests)).not.toMatch(PERSONAL_VALUE);
  expect(JSON.stringify(comparison.capture.requests)).not.toMatch(/hopper|1111 1111/);
  const { base, candidate } = comparison.changedRequests.get('t0:2');
  const [firstLine, secondLine] = formatCustomer(JSON.parse(base.messages[1].calls[0].response)).split('\n');
  expect(candidate.messages[1].calls[0].response).toContain(`${firstLine}\n${secondLine}\n`);
});

test.each([
  ['250', '750'],
  ['never', 'often'],
])('an edit of %s to %s is kept, although it has the shape of a redacted value', async (before, after) => {
  const { changedRequests, result } = await compareApps(
    traces,
    createApp(),
    createApp({ system: SYSTEM.replace(before, after) }),
  );
  const { base, candidate } = changedRequests.get('t0:3');
  expect(result).toEqual(listResults(CUSTOMERS));
  expect(candidate).toEqual({
    ...base,
    settings: { ...base.settings, system: base.settings.system.replace(before, after) },
  });
});

test('an edit of a redacted value is a change', async () => {
  const comparison = await compareApps(
    traces,
    createApp(),
    createApp({ system: SYSTEM.replace('362-4719', '528-6143') }),
  );
  expect(comparison.changedRequests.size).toBe(12);
  expect(comparison.changedRequests.get('t0:1').candidate.settings.system).not.toMatch(/4719|6143/);
});

test('an edit of a constant id is a change', async () => {
  const [baseApp, candidateApp] = ['1', '2'].map((digit) =>
    createApp({ createId: () => `5d0c7a3e-91b4-4f6a-8c2d-7e1f0a9b3c4${digit}` }),
  );
  const comparison = await compareApps(await recordApp(baseApp, chooseMessage), baseApp, candidateApp);
  expect(comparison.changedRequests.has('t0:2')).toBe(true);
});

test("an id of varying length is noise, although only the candidate's has the recorded length", async () => {
  const ids = ['a1b2c3d4e5', 'f6a7b8c9d', 'e1f2a3b4c5', 'd6e7f8a9b0c'].values();
  const app = createApp({ customers: CUSTOMERS.slice(0, 1), createId: () => ids.next().value });
  expect(await compareApps(await recordApp(app, chooseMessage), app, app)).toMatchObject(NO_DIFFERENCE);
});

test('a serial id is substituted under its key, and an equal amount is not', async () => {
  const baseApp = createApp({ createId: () => 251 });
  const comparison = await compareApps(
    await recordApp(createApp({ createId: () => 250 }), chooseMessage),
    baseApp,
    baseApp,
  );
  expect(comparison).toMatchObject({ result: listResults(CUSTOMERS), unreproduced: [], changedRequests: new Map() });
});

test('the description of an unmatched request is redacted', async () => {
  const question = 'Call Adam Lovelace on 415-867-5309 or write to noah.thompson@example.com';
  const { addedRequests } = await compareApps(traces, createApp(), (complete) =>
    runAgent(complete, { system: 'Translate.' }, question),
  );
  expect(addedRequests).toEqual([expect.stringContaining('prompt "Translate.", user message "Call ')]);
  expect(addedRequests[0]).not.toMatch(PERSONAL_VALUE);
});

test('a value that the recording has unredacted is kept where a PR moves it', async () => {
  const lines = [
    'Write to billing.desk@example.com about invoices.',
    'Confirm every order with the customer before you cancel or refund it.',
  ];
  const [baseApp, candidateApp] = [lines, lines.toReversed()].map(
    (parts) => (complete) => runAgent(complete, { system: parts.join('\n') }, 'Hello'),
  );
  const [trace] = await recordApp(baseApp, () => ({ content: 'Hi' }));
  trace.conversations[0][1].by.setup.system = lines.join('\n');
  const { changedRequests } = await compareApps([trace], baseApp, candidateApp);
  expect(changedRequests.get('t0:1').candidate.settings.system).toBe(lines.toReversed().join('\n'));
});
