import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { passesLuhn } from '../../src/capture/redact/luhn.ts';
import { createRedactor } from '../../src/capture/redact/redactor.ts';
import { computeTraceId } from '../../src/trace/codec.ts';

const createTestRedactor = (options = {}) =>
  createRedactor({ patterns: [], keys: [], keep: [], ownText: [], ...options });

/** Returns a run with one user message for each of `texts`. A value that is not a string is serialized as JSON. */
function createRun(texts, setup = {}) {
  const userMessages = texts.map((text) => ({
    role: 'user',
    content: typeof text === 'string' ? text : JSON.stringify(text),
  }));
  return {
    captured: { from: 'log.jsonl:1', at: '2026-01-01T00:00:00Z' },
    metadata: {},
    conversations: [[...userMessages, { role: 'assistant', text: 'Done.', calls: [], by: { setup } }]],
  };
}

const getUserTexts = (run) => run.conversations[0].slice(0, -1).map(({ content }) => content);
const redactTexts = async (texts, options) =>
  getUserTexts((await createTestRedactor(options)).redact(createRun(texts)));
const maskCharacters = (text) => text.replace(/\d/g, '9').replace(/[a-z]/g, 'a').replace(/[A-Z]/g, 'A');

describe('a sensitive value is replaced with a pseudonym of the same format', () => {
  test.each([
    ['Write to ada.lovelace+x@mail.co.uk.', 'lovelace'],
    ['https://shop.test/u?mail=ada.lovelace%40mail.org', 'lovelace'],
    ['Mine is +44 20 7946 0958, thanks', '7946'],
    ['(415) 555-0132 or nothing', '0132'],
    ['Try 415-555-0132.', '0132'],
    ['You can call me on 07700900123', '900123'],
    ['Card 4111 1111 1111 1111 12/29', '1111 1111'],
    ['amex 378282246310005', '246310005'],
    ['It is 078-05-1120', '1120'],
    ['Pay DE89 3704 0044 0532 0130 00 today', '0532'],
    ['My name is Ada Lovelace and I am stuck', 'Lovelace'],
    ["Hi, I'm Mei Brown, and my flight is late", 'Brown'],
    ['my password is hunter2, sadly', 'hunter'],
    ['Date of birth: 12/10/1985', '12/10'],
    ["{'first_name': 'Ingrid', 'plan': 'gold'}", 'Ingrid'],
    ["Customer(last_name='Bergman', plan='gold')", 'Bergman'],
    ['Found: {"customerName": "Ingrid Bergman"} (1 row)', 'Bergman'],
    ['{"customer":{"name":"Ingrid Bergman"}}', 'Bergman'],
    ['{"name":"Ingrid Bergman","email":null}', 'Bergman'],
    ['{"shipping_address":{"line1":"221 Baker Street","city":"London"}}', '221 Baker'],
    ['{"phone":4155550132}', '5550132'],
    ['{"cvv":737,"quantity":1}', '737'],
    ['{"password":"correct horse battery"}', 'horse'],
    ['DB_PASSWORD=tr0ub4dor\nPORT=80', 'tr0ub4dor'],
    ['redis://default:s3cr3tpw@cache:6379/0', 's3cr3tpw'],
    ['PASSWORD=CorrectHorse', 'Horse'],
    ['{"user_id":"+14155550132"}', '5550132'],
    ['call 415-555-0132 415-555-0199', '555-01'],
    ['Name: Jane Roe\nEmail: jr@mail.org', 'Roe'],
    ['<first_name>Jane</first_name>', 'Jane'],
    ['I was born on 03/21/1985', '03/21'],
    ['Authorization: Bearer abc123def456ghi789', 'def456'],
  ])('%s', async (text, secret) => {
    const [redacted] = await redactTexts([text]);
    expect(redacted).not.toContain(secret);
    expect(maskCharacters(redacted)).toBe(maskCharacters(text));
  });
});

test.each([
  'Flight HAT062 on 2024-05-16 at 10:30:00+02:00, or 16.05.2024, costs 1,234.50 or +1234567.89',
  'Order 112-1234567-1234567, order #415-555-0132, #W2378156, product 9523456873',
  '{"order_id":"4111111111111111","trackingId":4111111111111111,"item_ids":["6086499569"],"ts":1715000000000}',
  '550e8400-e29b-41d4-a716-446655440000 at 192.168.100.200, version 10.2.33.1044',
  '{"name":"Desk Lamp","price":12,"max_tokens":100,"next_page_token":"abc123def456ghi789jkl"}',
  '{"email":{"type":"string","description":"Where to write"},"password":null,"phone":"N/A","ip_address":"10.0.0.1"}',
  'def login(password: str, api_key=api_key):\n    secret = load_secret(2)\n    first_name = user.first_name',
  '{"zip":"out.zip","authorization":"approved","full_name":"octo/hello","cell":"B12"}',
  'PWD=/srv/app2\nPASSWORD=$DB_PASSWORD',
  'git@github.com:a/b.git, logo@2x.png, react@18.2.0',
  'The address is wrong, my phone is broken and the password is required.',
])('preserves %s', async (text) => {
  expect(await redactTexts([text])).toEqual([text]);
});

describe('the agent can still make its decision', () => {
  test('a name gets the same pseudonym in ids, emails and any case or encoding', async () => {
    const [userText, found, greeting] = await redactTexts([
      'hi, jose garcia here, id jose_garcia_77, login jgarcia',
      '{"first_name": "Jos\\u00e9", "last_name": "García", "email": "jgarcia@mail.org", "note": "ask\\nGARCÍA"}',
      'Thanks, José! (JoseGarcia)',
    ]);
    const person = JSON.parse(found);
    const [first, last] = [person.first_name.toLowerCase(), person.last_name.toLowerCase()];
    expect(`${first} ${last}`).not.toMatch(/jos|garc/);
    expect(userText).toBe(`hi, ${first} ${last} here, id ${first}_${last}_77, login ${first[0]}${last}`);
    expect(person).toMatchObject({ email: `${first[0]}${last}@mail.org`, note: `ask\n${last.toUpperCase()}` });
    expect(greeting).toBe(`Thanks, ${person.first_name}! (${person.first_name}${person.last_name})`);
  });

  test('a user id follows the email that it is made from', async () => {
    const [email, id] = await redactTexts(['mohamed.silva9265@mail.org', 'mohamed_silva_9265']);
    expect(email).not.toMatch(/mohamed|silva|9265/);
    expect(id).toBe(email.replace(/^(\w+)\.([a-z]+)(\d+)@.*/, '$1_$2_$3'));
  });

  test('a number is the same however it is grouped, and a card stays valid', async () => {
    const [phone, local, card, bare, ending] = await redactTexts([
      '+1 (415) 555-0132',
      '4155550132',
      '4242 4242 4242 4242',
      '{"number":"4242424242424242"}',
      'the card ending in 4242, for $4242',
    ]);
    expect(local).toMatch(/^415(?!5550132)/);
    expect(phone.replace(/\D/g, '')).toBe(`1${local}`);
    expect(JSON.parse(bare).number).toBe(card.replaceAll(' ', ''));
    expect(passesLuhn(JSON.parse(bare).number)).toBe(true);
    expect(ending).toBe(`the card ending in ${card.slice(-4)}, for $4242`);
  });

  test('a birth date stays a date of the same year, in every format', async () => {
    const [json, ...formatted] = await redactTexts([
      { dob: '1990-04-21' },
      'April 21st, 1990',
      '04/21/1990',
      '21 Apr 1990',
    ]);
    const { dob } = JSON.parse(json);
    expect(dob).toMatch(/^1990-(?!04-21)/);
    const days = formatted.map((text) =>
      new Date(`${text.replace(/(?<=\d)[a-z]{2}/, '')} UTC`).toISOString().slice(0, 10),
    );
    expect(days).toEqual([dob, dob, dob]);
  });

  test('an address given in one line gives the same parts, and keeps its city', async () => {
    const [line, json] = await redactTexts([
      'Ship to 456 Oak Street, apartment 5B, Springfield, IL 62704',
      { address: '456 Oak St, Apt 5B, Springfield, IL 62704' },
    ]);
    expect(line).toMatch(/^Ship to (?!456)\d+ (?!Oak)\w+ Street, apartment (?!5B)\w+, Springfield, IL (?!62704)/);
    expect(JSON.parse(json).address).toBe(line.slice(8).replace('Street', 'St').replace('apartment', 'Apt'));
  });

  test('a name that is also a word changes only where it is the name', async () => {
    const prose = 'Will you check? I will pay the price in May, by May 20. You may see total_price. Price: 3';
    const [json, unchanged, named] = await redactTexts([
      { people: [{ first_name: 'Will', last_name: 'Price' }, { first_name: 'May' }] },
      prose,
      'Thanks, Will. Mr. Price and May fly as will_price_12.',
    ]);
    const [{ first_name: will, last_name: price }, { first_name: may }] = JSON.parse(json).people;
    expect(json).not.toMatch(/Will|Price|May/);
    expect(unchanged).toBe(prose);
    expect(named).toBe(`Thanks, ${will}. Mr. ${price} and ${may} fly as ${`${will}_${price}`.toLowerCase()}_12.`);
  });

  test('an airport code and the words of a role mailbox are preserved', async () => {
    const text = 'From MIA; see orders or ask customer service.';
    const [, unchanged] = await redactTexts([{ first_name: 'Mia', cc: 'orders@a.org, customer.service@a.org' }, text]);
    expect(unchanged).toBe(text);
  });

  test('a name in a script without spaces is found inside a sentence', async () => {
    const [json, userText] = await redactTexts([{ full_name: '张伟' }, '我是张伟请退款']);
    expect(userText).toBe(`我是${JSON.parse(json).full_name}请退款`);
    expect(userText).not.toContain('张伟');
  });
});

describe('settings', () => {
  test('a value that occurs in the prompt is preserved everywhere', async () => {
    const prompt = 'You are Jordan. Send people to help.desk@acme.com or 800-555-0100.';
    const run = createRun(
      [{ first_name: 'Jordan', last_name: 'Okafor' }, 'Is it help.desk@acme.com, (800) 555-0100?'],
      {
        system: `${prompt}\nThe user is Okafor.`,
      },
    );
    const redacted = (await createTestRedactor({ ownText: [prompt] })).redact(run);
    const [json, userText] = getUserTexts(redacted);
    expect(json).not.toContain('Okafor');
    expect(userText).toBe('Is it help.desk@acme.com, (800) 555-0100?');
    expect(redacted.conversations[0][2].by.setup.system).toBe(`${prompt}\nThe user is ${JSON.parse(json).last_name}.`);
  });

  test('configured patterns and keys are replaced, and kept keys and values are not', async () => {
    const options = {
      patterns: ['(?i)emp-\\d{5}'],
      keys: ['diagnosis', 'salary'],
      keep: ['zip', 'sales_rep', 'bot7@acme.com'],
      ownText: ['Staff ids look like EMP-1.'],
    };
    const record = '{"diagnosis":"acute gout","salary":81250.50,"zip":"94110","sales_rep":"li.wei@acme.com"}';
    const [json, userText] = await redactTexts([record, 'EMP-40417 has acute gout; ask bot7@acme.com'], options);
    expect(JSON.parse(json)).toMatchObject({ zip: '94110', sales_rep: 'li.wei@acme.com' });
    expect(json + userText).not.toMatch(/gout|81250|40417/);
    expect(userText).toMatch(new RegExp(`^EMP-\\d{5} has ${JSON.parse(json).diagnosis}; ask bot7@acme.com$`));
  });

  test('a pattern that does not compile is named', async () => {
    await expect(createTestRedactor({ patterns: ['(a'] })).rejects.toThrow(/^redact\.patterns: .*\(a/);
  });
});

test('a pseudonym is independent of the value, so a brute-force search cannot recover it', async () => {
  const [one, other] = await Promise.all(['+1 415 555 0132', '+1 415 867 5309'].map((phone) => redactTexts([phone])));
  expect(one).toEqual(other);
});

test('redaction is independent of earlier runs, does not mutate its input, and keeps request settings shared', async () => {
  const setup = { system: 'The user is ada@mail.org.', tools: [{ name: 'find', parameters: {} }] };
  const run = createRun(['I am ada@mail.org'], setup);
  run.conversations.push(run.conversations[0].map((message) => ({ ...message })));
  const original = structuredClone(run);
  const redactor = await createTestRedactor();
  const first = redactor.redact(run);
  redactor.redact(createRun(['grace@mail.org']));
  expect(computeTraceId(redactor.redact(run))).toBe(computeTraceId(first));
  expect(run).toEqual(original);
  const [a, b] = first.conversations.map((messages) => messages[1].by.setup);
  expect(a).toBe(b);
  expect(a.tools).toBe(setup.tools);
  expect(a.system).not.toContain('ada');
});

test('`captured.from` is redacted', async () => {
  const run = { ...createRun(['Hello']), captured: { from: 'ada.lovelace@mail.org.jsonl:3', at: '2026-01-01' } };
  expect((await createTestRedactor()).redact(run).captured.from).toMatch(
    /^(?!ada)\w+\.(?!lovelace)\w+@mail.org.jsonl:3$/,
  );
});

test('long repetitive texts keep their length', async () => {
  const pieces = ['1', '1 ', 'a', 'a@', '\\', 'a:', ' is ', 'sk-', 'eyJ', '://a:', 'token=', '"password":"', 'AB12 '];
  const texts = pieces.map((piece) => piece.repeat(100_000 / piece.length));
  const [, ...redacted] = await redactTexts(['ada@mail.org', ...texts]);
  expect(redacted.map(({ length }) => length)).toEqual(texts.map(({ length }) => length));
});

test('JSON stays JSON of the same structure, at any depth of strings, and no planted value is left', async () => {
  const redactor = await createTestRedactor({ keys: ['mine'] });
  const key = fc.constantFrom('first_name', 'password', 'phone', 'dob', 'address', 'mine', 'email', 'x', '__proto__');
  const leaf = fc.oneof(
    fc.jsonValue({ maxDepth: 1 }),
    fc.string({ unit: 'grapheme' }),
    fc.constantFrom('null', 'True', 'e', '1e5', '1990-10-10', [1990, 10, 10], 1e21, 4155550100, 'a\\nb', '\\u0041'),
  );
  const listTypes = (value) => {
    if (typeof value !== 'object' || value === null) return typeof value;
    return Object.values(value).map(listTypes).sort();
  };
  const property = fc.property(fc.array(fc.tuple(key, leaf)), fc.nat(2), fc.string(), (entries, depth, prefix) => {
    const value = [
      ...entries.map((entry) => Object.fromEntries([entry])),
      `${prefix}\nQuixote`,
      { surname: 'Quixote' },
    ];
    let text = JSON.stringify(value);
    for (let level = 0; level < depth; level++) text = JSON.stringify({ inner: text });
    let [redacted] = getUserTexts(redactor.redact(createRun([text])));
    expect(redacted).not.toContain('Quixote');
    for (let level = 0; level < depth; level++) [redacted] = Object.values(JSON.parse(redacted));
    expect(listTypes(JSON.parse(redacted))).toEqual(listTypes(value));
  });
  fc.assert(property, { seed: 5, numRuns: 300 });
});
