/** Returns the items that share the most common key. Of equally large groups, the first is returned. */
export function findLargestGroup<Item>(items: Item[], getKey: (item: Item) => string | undefined): Item[] {
  return Map.groupBy(items, getKey)
    .values()
    .reduce<Item[]>((largest, group) => (group.length > largest.length ? group : largest), []);
}
