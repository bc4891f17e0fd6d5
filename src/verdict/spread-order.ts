const INVERSE_GOLDEN_RATIO = (Math.sqrt(5) - 1) / 2;

const isCoprime = (a: number, b: number): boolean => (b === 0 ? a === 1 : isCoprime(b, a % b));

/**
 * Returns `items` in a deterministic order in which every prefix is spread evenly over the input. Adjacent items
 * usually come from one trace, so a prefix of the input would be a biased sample.
 */
export function orderEvenly<Item>(items: Item[]): Item[] {
  let stride = Math.ceil(items.length * INVERSE_GOLDEN_RATIO);
  while (items.length > 0 && !isCoprime(stride, items.length)) stride++;
  const orderedItems = new Array<Item>(items.length);
  items.forEach((item, index) => {
    orderedItems[(index * stride) % items.length] = item;
  });
  return orderedItems;
}
