// Measures agreement with labelled pairs of texts, by kind of difference: of the checks in code, a judge, and both.
import { parseArgs } from 'node:util';
import { markdownTable } from 'markdown-table';
import { checkTexts } from '../src/diff/check-texts.ts';
import { createSampler } from '../src/model/sampler.ts';
import { Judge, type JudgeModel } from '../src/replay/judge.ts';
import { parseIntegerFlag } from './flags.ts';
import { type LabelledPair, loadAirlinePairs, loadSummaryPairs } from './judge-pairs.ts';

const { values: flags } = parseArgs({
  options: {
    airline: { type: 'string', default: '../shared/corpus/airline' },
    summaries: { type: 'string', default: '../shared/judge-pairs/pairs.jsonl' },
    'airline-count': { type: 'string', default: '42' },
    // The number of SummEdits pairs of each label that the judge sees.
    'summary-count': { type: 'string', default: '18' },
    // Uses the pairs that are meant for tuning, in place of the held-out ones.
    tuning: { type: 'boolean', default: false },
    'code-only': { type: 'boolean', default: false },
    'base-url': { type: 'string', default: 'http://127.0.0.1:8080/v1' },
    model: { type: 'string', default: 'smollm3-3b-q4_0' },
  },
});
const airlineCount = parseIntegerFlag('--airline-count', flags['airline-count'], 0);
const split = flags.tuning ? 'tuning' : 'held-out';
const summaryCount = parseIntegerFlag('--summary-count', flags['summary-count'], 0);

// Every answer is cached, so a second run makes no model calls.
const sampler = createSampler({
  env: process.env,
  concurrency: 1,
  cacheDir: '.replaygate/judge',
  budget: { usd: 1, calls: 500 },
  prices: {},
});
const judge = new Judge(sampler);
const model: JudgeModel = {
  endpoint: { provider: 'openai-compatible', baseUrl: flags['base-url'] },
  model: flags.model,
  params: { temperature: 0 },
};

/** Prints how many of `pairs` each method classifies as labelled, and lists the disagreements on stderr. */
async function printAgreement(title: string, pairs: LabelledPair[], usesJudge: boolean): Promise<void> {
  const methods = usesJudge ? ['Code alone', 'Judge alone', 'Code, then judge'] : ['Code alone'];
  const agreementsByRow = new Map<string, boolean[][]>();
  for (const { id, expected, actual, isSame, kinds, history } of pairs) {
    const isSameByCode = !(await checkTexts({ path: '', expected, actual }, history));
    const isSameByJudge = usesJudge && (await judge.hasSameMeaning(model, expected, actual, 'bench'));
    const answers = usesJudge ? [isSameByCode, isSameByJudge, isSameByCode && isSameByJudge] : [isSameByCode];
    if ((usesJudge || isSame) && answers.at(-1) !== isSame)
      console.error(
        `${id}: labelled ${isSame ? 'same' : 'different'}, but ${isSameByCode ? 'the judge' : 'code'} disagrees`,
      );
    for (const row of isSame ? ['same'] : ['different', ...kinds.map((kind) => `different: ${kind}`)])
      agreementsByRow.set(row, [...(agreementsByRow.get(row) ?? []), answers.map((answer) => answer === isSame)]);
  }
  const rows = [...agreementsByRow]
    .sort(([left], [right]) => left.localeCompare(right))
    .map(([row, agreements]) => [
      row,
      String(agreements.length),
      ...methods.map((_, index) => String(agreements.filter((agreement) => agreement[index]).length)),
    ]);
  console.log(`${markdownTable([[title, 'Pairs', ...methods], ...rows])}\n`);
}

const summaryPairs = loadSummaryPairs(flags.summaries, split);
try {
  await printAgreement(
    'Airline replies',
    loadAirlinePairs(flags.airline, split).slice(0, airlineCount),
    !flags['code-only'],
  );
  await printAgreement(`SummEdits, ${split}`, summaryPairs, false);
  if (!flags['code-only']) {
    const validation = judge.validateModel(model).then(() => `The gate would use ${flags.model} as a judge.`);
    console.log(`${await validation.catch((error: Error) => error.message)}\n`);
    const subset = [true, false].flatMap((label) =>
      summaryPairs.filter(({ isSame }) => isSame === label).slice(0, summaryCount),
    );
    await printAgreement(`SummEdits, first ${summaryCount} of each label`, subset, true);
  }
} finally {
  await sampler.close();
}
