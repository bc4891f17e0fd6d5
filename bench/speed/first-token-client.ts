// The agent that `record` wraps. It streams each request directly from the model and then through the proxy.
import { writeFileSync } from 'node:fs';

const [directUrl = '', callCount = '0', outputFile = ''] = process.argv.slice(2);

async function measureFirstTokenMs(baseUrl: string, content: string): Promise<number> {
  const body = JSON.stringify({ model: 'm', stream: true, messages: [{ role: 'user', content }] });
  const startMs = performance.now();
  const reader = (await fetch(`${baseUrl}/chat/completions`, { method: 'POST', body })).body?.getReader();
  await reader?.read();
  const elapsedMs = performance.now() - startMs;
  while (reader && !(await reader.read()).done);
  return elapsedMs;
}

const overheadsMs: number[] = [];
for (let index = 0; index < Number(callCount); index++) {
  const content = `${index}${' word'.repeat(4000)}`;
  overheadsMs.push(
    -(await measureFirstTokenMs(directUrl, content)) +
      (await measureFirstTokenMs(process.env.OPENAI_BASE_URL ?? '', content)),
  );
}
overheadsMs.sort((a, b) => a - b);
const formatQuantile = (quantile: number): string | undefined =>
  overheadsMs[Math.floor(quantile * overheadsMs.length)]?.toFixed(1);
writeFileSync(outputFile, `first token +${formatQuantile(0.5)} ms (95th percentile +${formatQuantile(0.95)})`);
