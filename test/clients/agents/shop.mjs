import { readFileSync } from 'node:fs';

export const prompt = readFileSync('prompt.md', 'utf8');
export const tools = JSON.parse(readFileSync('tools.json', 'utf8')).map((tool) => tool.function);

export function runTool(name, { order_id, amount }) {
  if (name === 'refund') return { order_id, refunded: amount };
  return { order_id, status: 'delivered', total: 25, email: 'ada.lovelace@example.com' };
}

/** All questions at once, so that their conversations interleave. */
export async function answerAll(answer) {
  console.log((await Promise.all(process.argv.slice(2).map(answer))).join('\n'));
}
