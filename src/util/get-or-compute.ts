/** The methods that `Map` and `WeakMap` share. */
interface KeyValueCache<Key, Value> {
  has(key: Key): boolean;
  get(key: Key): Value | undefined;
  set(key: Key, value: Value): unknown;
}

/** Returns the value of `key` in `cache`. If there is none, stores the result of `computeValue` first. */
export function getOrCompute<Key, Value>(cache: KeyValueCache<Key, Value>, key: Key, computeValue: () => Value): Value {
  if (!cache.has(key)) cache.set(key, computeValue());
  return cache.get(key) as Value;
}
