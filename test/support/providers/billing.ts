import { stringifyJson } from '../../../src/util/json.ts';
import { computeHash } from '../../../src/util/text.ts';

const MIN_CACHEABLE_TOKENS = 1024;
const LOOKBACK_BLOCK_COUNT = 20;
const CACHE_TTL_MS = 5 * 60_000;

/**
 * Simulates Anthropic's prompt cache, at four characters a token. An entry is written at each breakpoint, is found from
 * a breakpoint at most 20 blocks later, is readable once its response starts, and expires five minutes after its last
 * use.
 */
export function createBilling() {
  const expiries = new Map();
  const bill = {
    listed: 0,
    billed: 0,
    /** What the input cost, as a share of its list price. */
    share: () => bill.billed / bill.listed,
    charge(model, blocks) {
      let prefix = { key: model, tokens: 0 };
      const prefixes = blocks.map(({ block, isMarked }, index) => {
        const text = stringifyJson(block);
        prefix = {
          index,
          isMarked,
          key: computeHash(prefix.key, text),
          tokens: prefix.tokens + Math.ceil(text.length / 4),
        };
        return prefix;
      });
      const breakpoints = prefixes.filter(({ isMarked, tokens }) => isMarked && tokens >= MIN_CACHEABLE_TOKENS);
      const hit = breakpoints
        .flatMap(({ index }) => prefixes.slice(Math.max(0, index - LOOKBACK_BLOCK_COUNT + 1), index + 1))
        .findLast(({ key }) => expiries.get(key) > Date.now());
      const input = prefix.tokens;
      const cacheRead = hit?.tokens ?? 0;
      const cacheWrite = (breakpoints.at(-1)?.tokens ?? 0) - cacheRead;
      bill.listed += input;
      bill.billed += input + 0.25 * cacheWrite - 0.9 * cacheRead;
      const store = () => {
        for (const { key } of hit ? [hit, ...breakpoints] : breakpoints) expiries.set(key, Date.now() + CACHE_TTL_MS);
      };
      return { usage: { input, cacheRead, cacheWrite }, store };
    },
  };
  return bill;
}
