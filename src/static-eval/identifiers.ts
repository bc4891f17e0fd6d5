/** By identifier, a digest of its definition in each scope that declares it. */
export type Definitions = Map<string, string[]>;

/** Matches a string literal, a member name or an identifier. Only an identifier is captured. */
const TOKEN = /"[^"\n]*"|'[^'\n]*'|\.[\p{L}\d_$]+|([\p{L}_$][\p{L}\d_$]*)/gu;

export function replaceIdentifiers(source: string, getReplacement: (name: string) => string): string {
  return source.replace(TOKEN, (token, name) => (name ? getReplacement(name) : token));
}

export function findIdentifiers(sources: Iterable<string>): Set<string> {
  return new Set([...sources].flatMap((source) => [...source.matchAll(TOKEN)].flatMap(([, name]) => name ?? [])));
}
