interface IndexRange {
  next: number;
  end: number;
}

/**
 * Runs `task` on every item, `concurrency` at a time. Each worker takes a range of consecutive items in order, so that
 * the provider's prompt cache holds the history of a trace's previous step. An idle worker takes half of the longest
 * remaining range. After the first error, no further task starts.
 */
export async function mapWithWorkStealing<Item, Result>(
  items: Item[],
  concurrency: number,
  task: (item: Item) => Promise<Result>,
): Promise<Result[]> {
  const results = new Array<Result>(items.length);
  const workerCount = Math.min(concurrency, items.length);
  const getBoundary = (index: number): number => Math.floor((index * items.length) / workerCount);
  const ranges = Array.from(
    { length: workerCount },
    (_, index): IndexRange => ({ next: getBoundary(index), end: getBoundary(index + 1) }),
  );
  const countRemaining = ({ next, end }: IndexRange): number => end - next;

  function stealWork(ownRange: IndexRange): boolean {
    const longest = ranges.reduce((best, range) => (countRemaining(range) > countRemaining(best) ? range : best));
    if (countRemaining(longest) === 0) return false;
    ownRange.end = longest.end;
    longest.end -= Math.ceil(countRemaining(longest) / 2);
    ownRange.next = longest.end;
    return true;
  }

  async function runWorker(ownRange: IndexRange): Promise<void> {
    while (countRemaining(ownRange) > 0 || stealWork(ownRange)) {
      const index = ownRange.next++;
      results[index] = await task(items[index] as Item);
    }
  }

  try {
    await Promise.all(ranges.map(runWorker));
  } finally {
    for (const range of ranges) range.end = range.next;
  }
  return results;
}
