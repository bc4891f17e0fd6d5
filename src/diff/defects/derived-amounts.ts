import { extractValues, parseNumberReadings } from '../text-values.ts';

/** A number after a key such as `"price":`, in JSON, YAML or a Python repr; or an object of numbers, for `"prices":`. */
const KEYED_AMOUNT =
  /(?:amount|price|total|cost|fee|fare|refund|balance|charge|paid|payment|tax|shipping|discount|credit|cents|usd)s?\w{0,20}\\?["']?\s{0,3}[:=]\s{0,3}(\{[^{}]{0,200}\}|\[[\d.,\s]{0,200}\]|\\?["']?-?\d+(?:\.\d+)?)/gi;
/** A number that is not part of an id, a date or a time. Unlike `extractValues`, it splits `[100,200]` and CSV rows. */
const PLAIN_NUMBER = /(?<![\w.]|\w-|\d:)\d+(?:\.\d+)?(?!\w|[-:.]\d)/g;
const PERCENTAGE = /(\d{1,3}(?:\.\d{1,3})?) ?(?:%|per ?cent)/gi;
/** A multiplier up to this one may be the length of a list. A larger one must be a number in the context. */
const MAX_UNSTATED_MULTIPLIER = 5;
const MAX_MULTIPLIER = 100;
/** The most adjacent amounts in one sum, as for the items of an order. */
const MAX_TERM_COUNT = 20;
/** The sums of any three amounts cover most numbers once there are more amounts than this. */
const MAX_TRIPLE_OPERAND_COUNT = 8;
/** Only the latest amounts are combined, which bounds the time for a long context. */
const MAX_OPERAND_COUNT = 500;
/** A smaller whole number without a currency is a count, so it is not converted between cents and units. */
const MIN_CONVERTED_NUMBER = 10;

const toHundredths = (amount: number): number => Math.round(Math.abs(amount) * 100);

/** Returns the amounts of money in `text`, in hundredths. Those after a key are in order, so a list's are adjacent. */
function listOperands(text: string, proseAmounts: number[]): number[] {
  const keyedAmounts = [...text.matchAll(KEYED_AMOUNT)].flatMap(([, value = '']) => value.match(PLAIN_NUMBER) ?? []);
  return [...keyedAmounts.map(Number), ...proseAmounts].map(toHundredths).filter(Boolean).slice(-MAX_OPERAND_COUNT);
}

/** Returns the sums of up to `MAX_TERM_COUNT` adjacent `operands`. */
function listAdjacentSums(operands: number[]): number[] {
  return operands.flatMap((_, startIndex) => {
    let sum = 0;
    return operands.slice(startIndex, startIndex + MAX_TERM_COUNT).map((operand) => (sum += operand));
  });
}

/**
 * Returns a predicate for whether `context` states an amount, or has amounts from which it follows: as a sum, a
 * difference, a multiple, a half or a stated percentage. Cents and whole units are interchangeable.
 */
export function createAmountMatcher(context: string): (text: string) => boolean {
  const values = extractValues(context);
  const readings = [...values.flatMap((value) => value.readings), ...(context.match(PLAIN_NUMBER) ?? [])];
  const statedNumbers = new Set(readings.map((reading) => toHundredths(Number(reading))));
  const proseAmounts = values.flatMap((value) => (value.kind === 'amount' ? value.readings.map(Number) : []));
  const operands = listOperands(context, proseAmounts);
  const distinctOperands = new Set(operands);
  const adjacentSums = new Set(listAdjacentSums(operands));
  const rates = new Set([0.5, ...Array.from(context.matchAll(PERCENTAGE), ([, percent]) => Number(percent) / 100)]);
  const factors = [...rates].flatMap((rate) => [rate, 1 - rate, 1 + rate]);

  const isMultiplier = (multiplier: number): boolean =>
    Number.isInteger(multiplier) &&
    multiplier <= (statedNumbers.has(toHundredths(multiplier)) ? MAX_MULTIPLIER : MAX_UNSTATED_MULTIPLIER);
  const isSumOrDifference = (target: number): boolean =>
    distinctOperands
      .values()
      .some((operand) => distinctOperands.has(Math.abs(target - operand)) || distinctOperands.has(target + operand));
  const followsFrom = (operand: number, target: number): boolean =>
    isMultiplier(target / operand) ||
    factors.some((factor) => Math.abs(operand * factor - target) < 1) ||
    (distinctOperands.size <= MAX_TRIPLE_OPERAND_COUNT &&
      (isSumOrDifference(Math.abs(target - operand)) || isSumOrDifference(target + operand)));
  const isDerived = (target: number): boolean =>
    adjacentSums.has(target) ||
    isSumOrDifference(target) ||
    distinctOperands.values().some((operand) => followsFrom(operand, target));
  const isConvertible = (amount: number): boolean =>
    (amount >= MIN_CONVERTED_NUMBER || !Number.isInteger(amount)) && statedNumbers.has(toHundredths(amount));

  return (text) =>
    parseNumberReadings(text).some((signedAmount) => {
      const amount = Math.abs(signedAmount);
      const convertedAmounts = Number.isInteger(amount) ? [amount * 100, amount / 100] : [amount * 100];
      return (
        amount === 0 ||
        statedNumbers.has(toHundredths(amount)) ||
        convertedAmounts.some(isConvertible) ||
        [amount, ...convertedAmounts].map(toHundredths).some(isDerived)
      );
    });
}
