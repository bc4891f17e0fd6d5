/** Returns `name` in lower case without separators. SDKs and servers spell one parameter in several ways. */
export function normalizeParameterName(name: string): string {
  return name.toLowerCase().replace(/[_-]/g, '');
}

/** Returns the normalized names in the whitespace-separated `list`. */
export function buildNameSet(list: string): Set<string> {
  return new Set(list.split(/\s+/).map(normalizeParameterName));
}
