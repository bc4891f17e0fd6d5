/** The limits that make a search take constant time. */
const MAX_VISITS_PER_SEARCH = 3000;
const MAX_VISITS_PER_FEATURE = 300;

/** An inverted index that retrieves the items that share the rarest features with a query. */
export class FeatureIndex<Item> {
  static readonly RESULT_COUNT = 12;
  private readonly itemsByFeature = new Map<string, Set<Item>>();
  private readonly postingsByItem = new Map<Item, Set<Item>[]>();
  private readonly demotedItems = new Set<Item>();

  constructor(items: Item[], listFeatures: (item: Item) => string[]) {
    for (const item of items) {
      const postings = Array.from(new Set(listFeatures(item)), (feature) => {
        const posting = this.itemsByFeature.get(feature) ?? new Set();
        this.itemsByFeature.set(feature, posting);
        return posting.add(item);
      });
      this.postingsByItem.set(item, postings);
    }
  }

  /** Returns at most `RESULT_COUNT` items, the best first. */
  findItems(features: string[]): Item[] {
    const postings = [...new Set(features)].flatMap((feature) => this.itemsByFeature.get(feature) ?? []);
    const scores = new Map<Item, number>();
    let visitCount = 0;
    for (const posting of postings.sort((left, right) => left.size - right.size)) {
      const weight = Math.log(1 + this.postingsByItem.size / posting.size);
      // A long posting adds to the items found so far. Its first items alone would get an arbitrary advantage.
      const isLong = posting.size > MAX_VISITS_PER_FEATURE;
      for (const item of isLong && scores.size > 0 ? scores.keys() : posting.values().take(MAX_VISITS_PER_FEATURE)) {
        if (posting.has(item)) scores.set(item, (scores.get(item) ?? 0) + weight);
        visitCount++;
      }
      if (visitCount > MAX_VISITS_PER_SEARCH) break;
    }
    const getPenalty = (item: Item): number => Number(this.demotedItems.has(item));
    return [...scores]
      .sort(([left, leftScore], [right, rightScore]) => rightScore - leftScore || getPenalty(left) - getPenalty(right))
      .slice(0, FeatureIndex.RESULT_COUNT)
      .map(([item]) => item);
  }

  /** Ranks `item` after the items that have the same features. */
  demoteItem(item: Item): void {
    this.demotedItems.add(item);
    for (const posting of this.postingsByItem.get(item) ?? []) if (posting.delete(item)) posting.add(item);
  }
}
