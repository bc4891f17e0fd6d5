import { describe, expect, test } from 'vitest';
import { InconsistentRedactionError } from '../../src/capture/redact/consistency.ts';
import { parseIban } from '../../src/capture/redact/iban.ts';
import { createRedactor } from '../../src/capture/redact/redactor.ts';
import { createGatedRepository, PROMPT } from '../support/gated-repository.ts';
import { createCall, createReply } from '../support/model.ts';

const redactor = await createRedactor({ patterns: [], keys: [], keep: [], ownText: [] });

/** Redacts a user message and the call that follows it. */
function redactCall(input, args = {}) {
  const content = typeof input === 'string' ? input : JSON.stringify(input);
  const calls = [{ name: 'submit', arguments: JSON.stringify(args) }];
  const conversations = [
    [
      { role: 'user', content },
      { role: 'assistant', text: '', calls, by: { setup: {} } },
    ],
  ];
  const [[user, assistant]] = redactor.redact({ captured: { from: 'log' }, metadata: {}, conversations }).conversations;
  return { text: user.content, args: JSON.parse(assistant.calls[0].arguments) };
}

test.each([
  ['NL91 ABNA 0417 1643 00 USD 5', '0417'],
  ['iban gb29-nwbk-6016-1331-9268-19 thanks', '1331'],
  ['FR14\u202f2004\u202f1010\u202f0505\u202f0001\u202f3M02\u202f606', '0505'],
  ['My social security number is 078 05 1120', '1120'],
  ['SSN 078051120', '1120'],
  ['It is 078\u201105\u20111120', '1120'],
  ['Card #5555555555554444', '554444'],
  ['invoice: 5555 5555 5555 4444', '4444'],
  ['Host=db;Pwd=mossy lantern;Port=1', 'lantern'],
  ['host=db user=app password=mossylantern', 'lantern'],
  ['SMTP_PASS=mossylantern', 'lantern'],
  ['export MAPS_KEY="mossylanternfern"', 'lantern'],
  ['- name: DB_PASSWORD\n  value: mossylantern', 'lantern'],
  ['curl -s --user "app:mossylantern" localhost', 'lantern'],
  ['mysql -u app -pmossylantern shop', 'lantern'],
  ['tool --db-password "mossy lantern"', 'lantern'],
  ["CREATE USER app IDENTIFIED BY 'mossylantern'", 'lantern'],
  ['password: MossyLanternFern', 'Lantern'],
  [[{ Name: 'X-Api-Key', Value: 'mossylantern' }], 'lantern'],
  [{ selector: '#password', text: 'mossylantern' }, 'lantern'],
  [
    [
      ['Accept', 'json'],
      ['Password', 'mossylantern'],
    ],
    'lantern',
  ],
  ['id;note;Nachname\r\n1;"a;b";Thornwick\r\n2;;Ashgrove', 'Ashgrove'],
  ['2 rows:\nid\tLast Name\n1\tThornwick', 'Thornwick'],
  ['name,email\n"Thornwick, Odile",o@mail.test', 'Thornwick'],
  [' id | surname\n----+---------\n  1 | Thornwick\n(1 row)', 'Thornwick'],
  ['id   surname\n1    Thornwick', 'Thornwick'],
  ['| Field | Value |\n|---|---|\n| Surname | Thornwick |\n| Plan | Gold |', 'Thornwick'],
  ['<table><tr><th>id</th><th>surname</th></tr><tr><td>1</td><td>Thornwick</td></tr></table>', 'Thornwick'],
  [
    {
      values: [
        ['id', 'plan', 'surname'],
        [1, 'gold', 'Thornwick'],
      ],
    },
    'Thornwick',
  ],
  [{ fields: [{ name: 'id' }, { name: 'ssn' }], data: [[1, 178051120]] }, '51120'],
  [{ contraseña: 'mossylantern' }, 'lantern'],
  [{ 비밀번호: 'mossylantern' }, 'lantern'],
  ["{'columns': ['id', 'surname'], 'rows': [(1, 'Thornwick'), (2, None)]}", 'Thornwick'],
  ['surname\nThornwick\nAshgrove', 'Ashgrove'],
  ['id,surname\n1,Thornwick,extra\n\n2,Ashgrove', 'Ashgrove'],
  ['Result: id,surname\n1,Thornwick', 'Thornwick'],
  ['Surname|Plan\nThornwick|Gold', 'Thornwick'],
  ['dob: 1972-08-23, or 23-Aug-72', '23-Aug'],
  ['Prénom : Odile', 'Odile'],
  ['密码：mossy42', 'mossy'],
  ['Mi teléfono es 612 345 678', '345'],
  ['Telefon: 030/23125479', '23125479'],
])('replaces the sensitive value in %j', (input, value) => {
  expect(redactCall(input).text).not.toContain(value);
});

test.each([
  'order_id,amount,email\nZX7100,38.25,\nZX7101,12,',
  'Please send your full name, email, and phone\nThen wait, relax, and enjoy',
  'first_name, last_name, dob\nare required',
  'docker run -u 1000:1000 -p 80:80 app; mysql -p shop; tool --password $SECRET; CACHE_KEY=products-page-2',
  'Your reservation DF89BM is a round trip flight in basic economy class',
  '[["Safety pin",1200],["Get Born",13]]',
  'Use the --password option to log in.',
  '{"boarding_pass":"BP12345","pass":"day ticket","cookies":"2 dozen","pins":2500,"secrets":3,"phones":1200}',
  '{"cookies":[{"flavor":"oatmeal","quantity":12}]}',
])('preserves %j', (text) => {
  expect(redactCall(text).text).toBe(text);
});

describe('a call follows from its conversation', () => {
  test('an IBAN has one valid pseudonym in every grouping', () => {
    const { text, args } = redactCall('nl91 abna 0417 1643 00', { iban: 'NL91ABNA0417164300' });
    expect(parseIban(text)).toBe(args.iban);
    expect(args.iban).toMatch(/^NL(?!91ABNA)/);
  });

  test.each([
    ['a regrouped passport number', 'It is XK 482 913', { passport: 'XK482913' }, '482'],
    ['a Japanese name', '山田花子です', { first_name: '花子', last_name: '山田' }, '花子'],
    ['a one-character surname', '我姓李', { last_name: '李' }, '李'],
    ['a password that is a word', 'try summer please', { password: 'summer' }, 'summer'],
    ['a short code', 'The code is 737 I think', { cvv: '737' }, '737'],
    ['a Polish inflection', 'dla Nowakowi', { last_name: 'Nowak' }, 'Nowak'],
    ['a value redacted only in the message', '4242 4242 4242 4242, ending in 4242', { digits: '4242' }, '4242'],
  ])('%s', (_name, input, original, value) => {
    const { text, args } = redactCall(input, original);
    expect(text + JSON.stringify(args)).not.toContain(value);
    for (const argument of Object.values(args)) expect(text.replaceAll(' ', '')).toContain(argument);
  });

  test('a Russian name keeps its case ending', () => {
    const { text, args } = redactCall('для Анны', { first_name: 'Анна' });
    expect(args.first_name).toMatch(/^(?!Анн)[А-Я][а-я]{2}а$/);
    expect(text).toBe(`для ${args.first_name.slice(0, 3)}ы`);
  });

  test.each([
    ['es', { dateStyle: 'long' }],
    ['fr', { dateStyle: 'long' }],
    ['ru', { dateStyle: 'long' }],
    ['ja', { dateStyle: 'long' }],
    ['de', { dateStyle: 'short' }],
  ])('a birth date in locale %s', (locale, options) => {
    const formatDate = (date) => new Date(date).toLocaleDateString(locale, { ...options, timeZone: 'UTC' });
    const { text, args } = redactCall(formatDate('1972-08-23'), { dob: '1972-08-23' });
    expect(args.dob).not.toBe('1972-08-23');
    expect(text).toBe(formatDate(args.dob));
  });

  test('an amount that equals the PIN stays, and the PIN does not', () => {
    const { text, args } = redactCall('Send 4800 to Bo. My PIN is 4800', { amount: 4800, pin: '4800' });
    expect(args).toEqual({ amount: 4800, pin: expect.not.stringContaining('4800') });
    expect(text).toBe(`Send 4800 to Bo. My PIN is ${args.pin}`);
  });

  test('a nested key that equals a password stays', () => {
    expect(redactCall('Hi', { password: 'locale', options: { locale: 'de' } }).args.options).toEqual({ locale: 'de' });
  });

  test('an ambiguous name is not guessed', () => {
    expect(() => redactCall('it is will and I will wait', { first_name: 'Will' })).toThrow(InconsistentRedactionError);
  });

  test('import names each trace that cannot be repaired, without its values', async () => {
    const { repository } = await createGatedRepository({ runs: 1 });
    const logs = ['1972-08-23', 'the twenty-third of August, 1972', 'August twenty-third 1972'].map((content) => ({
      messages: [
        { role: 'system', content: PROMPT },
        { role: 'user', content },
        createCall('get_order', { dob: '1972-08-23' }),
        { role: 'tool', tool_call_id: 'call_0', content: 'ok' },
        createReply('Done.'),
      ],
    }));
    repository.write({ 'log.jsonl': logs.map((log) => JSON.stringify(log)).join('\n') });
    const { stdout, stderr } = await repository.cli(['import', 'log.jsonl']);
    expect(stdout).toMatch(/Imported 1 trace.*argument `dob` of tool `get_order`.*log.jsonl:2, .*log.jsonl:3/s);
    expect(stdout + stderr).not.toMatch(/1972|August/);
  });
});
