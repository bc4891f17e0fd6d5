import { computeHash } from '../../util/text.ts';
import type { LazyReportView, ReportView } from './view.ts';

/** V8 hashes a very long string by its length alone, so prompts of equal length would collide in a Map. */
const MAX_KEY_LENGTH = 10_000;

/**
 * Yields JSON Lines: the overview, then each trace, so that a large suite is never in memory twice. Strings are interned:
 * each line has the strings that are new, and its object with every string replaced by its index.
 */
export function* serializeView({ traces, ...overview }: LazyReportView): Generator<string> {
  const indices = new Map<string, number>();
  let textCount = 0;
  const serializeLine = (part: object): string => {
    const texts: string[] = [];
    const shape = JSON.stringify(part, (name, value: unknown) => {
      if (typeof value !== 'string') return value;
      const key = value.length > MAX_KEY_LENGTH ? computeHash(value) : value;
      let index = indices.get(key);
      if (index === undefined) {
        index = textCount++;
        texts.push(value);
        // Every decision has an id, which no other trace repeats.
        if (name !== 'id') indices.set(key, index);
      }
      return String(index);
    });
    // Without a `<`, nothing can end the script element that holds this.
    return `[${JSON.stringify(texts).replaceAll('<', '\\u003c')},${shape}]`;
  };
  yield serializeLine(overview);
  for (const trace of traces) yield `\n${serializeLine(trace)}`;
}

export function deserializeView(serialized: string): ReportView {
  const lines = serialized.split('\n').map((line): [string[], object] => JSON.parse(line));
  const texts = lines.flatMap(([added]) => added);
  const [overview, ...traces] = lines.map(([, part]) => part);
  const view = { ...overview, traces } as ReportView;
  // This is several times faster than a `JSON.parse` reviver.
  const restoreTexts = (container: Record<string, unknown>): void => {
    for (const key of Object.keys(container)) {
      const value = container[key];
      if (typeof value === 'string') container[key] = texts[Number(value)];
      else if (typeof value === 'object' && value) restoreTexts(value as Record<string, unknown>);
    }
  };
  restoreTexts(view as ReportView & Record<string, unknown>);
  return view;
}
