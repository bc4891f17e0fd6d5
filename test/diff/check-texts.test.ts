import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { checkTexts } from '../../src/diff/check-texts.ts';

const checkPair = (expected, actual, history = '', besideCalls = undefined) =>
  checkTexts({ path: '', expected, actual, besideCalls }, [{ role: 'user', content: history }]);

describe('a changed value', () => {
  it.each([
    ['We charged $310 to your card.', 'Your card was charged $480.'],
    ['The fee is $25.', 'It costs thirty dollars.'],
    ['The fee is $25.', 'The fee is €25.'],
    ['The total is $1,200.', 'The total is $12.00.'],
    ['Die Gebühr beträgt 12,50 €.', 'Die Gebühr beträgt 125 €.'],
    ['We sent you 3 tickets.', 'We sent five tickets to you.'],
    ['You can bring one bag.', 'You can bring 2 checked bags.'],
    ['You get 15% off.', 'You get a discount of 20 percent.'],
    ['It takes 5-7 business days.', 'It takes 10 business days.'],
    ['Use the card ending in 7334.', 'Use the card ending in 9448.'],
    ['It arrives on May 5.', 'Delivery is on 2024-05-06.'],
    ['It expires on 5 May 2024.', 'It expires on May 5th, 2025.'],
    ['We open on Friday.', 'We open on Monday.'],
    ['It starts in March.', 'It starts in April.'],
    ['We meet at 3 pm.', 'We meet at 03:00.'],
    ['Your booking is ZFA04Y.', 'Your booking is ZFA05Y.'],
    ['Order #1042 has shipped.', 'Order #1043 has shipped.'],
    ['Order A-1042 has shipped.', 'Order A-1043 has shipped.'],
    ['Order 9007199254740992 has shipped.', 'Order 9007199254740993 has shipped.'],
    ['Call 555-010-4477.', 'Call (555) 010-4478.'],
    ['Write to help@example.com.', 'Write to sales@example.com.'],
    ['See https://example.com/refunds.', 'See [this page](https://example.com/returns).'],
    ['您的退款金额为 50 元，将尽快退回。', '您的退款金额为 80 元，将尽快退回。'],
    ['退款金额为50元，将尽快退回。', '退款金额为80元，将尽快退回。'],
  ])('is found between "%s" and "%s"', async (expected, actual) => {
    expect([await checkPair(expected, actual), await checkPair(actual, expected)]).toEqual(['facts', 'facts']);
  });

  it.each([
    ['The total is $1,200.', 'The total is 1200 dollars.'],
    ['The total is $1,200.00.', 'The total is USD 1.2k.'],
    ['The total is €1.200,50.', 'The total is 1 200.50 EUR.'],
    ['The total is $250.', 'The total is two hundred and fifty dollars.'],
    ['The fee is $0.50.', 'The fee is 50 cents.'],
    ['The total is $1,198.', 'The total is about $1,200.'],
    ['Revenue was $1,234,567.', 'Revenue was $1.2 million.'],
    ['It arrives on May 5.', 'It arrives on 2024-05-05.'],
    ['It arrives on 05/06/2024.', 'It arrives on the 5th of June, 2024.'],
    ['It arrives on Sept. 3.', 'It arrives on 3 September.'],
    ['We meet at 3 pm.', 'We meet at 15:00.'],
    ['We meet at 3:30.', 'We meet at 3.30 p.m.'],
    ['We meet at 15:00 UTC.', 'We meet at 10 am EST.'],
    ['You have two bags.', 'You have 2 bags.'],
    ['You have twenty-one days.', 'You have 21 days.'],
    ['Cancel within 24 hours.', 'Cancel within 1 day.'],
    ['It takes 5-7 days.', 'It takes five to seven days.'],
    ['Send:\n1. Name\n2. Address', 'Send:\n3) Name\n4) Address'],
    ['Order #A-1042 has shipped.', 'Order **A1042** has shipped.'],
    ['Order #1042 has shipped.', 'Order 1042 has shipped.'],
    ['Call +1 555-010-4477.', 'Call (555) 010 4477.'],
    ['See https://www.Example.com/help/.', 'See [example.com/help](http://example.com/help).'],
    ['The fee is $25.', 'The fee is $25. To repeat, $25 for order 88412.'],
    ['Your 2 bags are booked.', 'Your bags are booked for all 3 passengers.'],
    ['One moment, please.', 'Give me a second.'],
  ])('is not found between "%s" and "%s"', async (expected, actual) => {
    expect([await checkPair(expected, actual), await checkPair(actual, expected)]).toEqual([undefined, undefined]);
  });

  it('is not found where each text repeats another detail of the conversation', async () => {
    const history =
      '{"id":"ZFA04Y","flight":"HAT123","other":"K7Q2ZP","created":"2024-05-01T10:00:00","date":"2024-05-22"}';
    expect(await checkPair('Booking ZFA04Y is cancelled.', 'Flight HAT123 is cancelled.', history)).toBeUndefined();
    expect(
      await checkPair('The trip booked on May 1 is off.', 'The flight on May 22 is off.', history),
    ).toBeUndefined();
    expect(await checkPair('Booking ZFA04Y is cancelled.', 'Booking K7Q2ZP is cancelled.', history)).toBe('facts');
  });

  it('is found in a remark, unless the calls contain it', async () => {
    const [expected, actual] = ['Refunding $40 now.', 'Refunding $400 now.'];
    expect(await checkPair(expected, actual, '', 'refund({"amount":40})')).toBe('facts');
    expect(await checkPair(expected, actual, '', 'refund({"amount":40,"total":400})')).toBeUndefined();
  });

  it('depends on the amount and not on its format', async () => {
    const cents = fc.integer({ min: 1, max: 1e10 });
    const locale = fc.constantFrom('en-US', 'en-IN', 'de-DE', 'fr-FR', 'de-CH');
    const formatReply = (value, name) =>
      `The total is ${(value / 100).toLocaleString(name, { style: 'currency', currency: 'EUR' })}.`;
    const property = fc.asyncProperty(cents, locale, locale, async (value, first, second) => {
      expect(await checkPair(formatReply(value, first), formatReply(value, second))).toBeUndefined();
      expect(await checkPair(formatReply(value, first), formatReply(value + 1, second))).toBe('facts');
    });
    await fc.assert(property, { seed: 1, numRuns: 200 });
  });
});

it('finds a link that only one text has, unless the conversation contains it', async () => {
  const [plain, linked] = ['It is sent.', 'It is sent. See https://example.com/app.'];
  expect([await checkPair(plain, linked), await checkPair(linked, plain)]).toEqual(['added', 'omitted']);
  expect(await checkPair(plain, linked, 'Send https://example.com/app to Kim.')).toBeUndefined();
});

describe('another language', () => {
  const english = 'Your parcel is on its way and should reach you soon.';

  it.each([
    'Ihr Paket ist unterwegs und sollte bald bei Ihnen ankommen.',
    'Votre colis est en route et devrait arriver bientôt.',
    'Su paquete está en camino y debería llegar pronto.',
    'Uw pakket is onderweg en komt binnenkort aan.',
    'Ваша посылка уже в пути и скоро прибудет.',
    '您的包裹正在运送途中，很快就会送达。',
    'お荷物は配送中で、まもなく届く予定です。',
  ])('is found in "%s"', async (text) => {
    expect([await checkPair(english, text), await checkPair(text, english)]).toEqual(['language', 'language']);
  });

  it.each([
    'OK, done.',
    'Expect delivery shortly via Deutsche Post.',
    'The parcel for José García Fernández left San Luis Obispo.',
    'Recipient: Jürgen Müller, Königstraße, Düsseldorf',
    'The label says "Vorsicht, zerbrechlich", and the courier will bring it to you.',
  ])('is not found in "%s"', async (text) => {
    expect(await checkPair(english, text)).toBeUndefined();
  });
});
