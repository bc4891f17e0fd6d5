import { markdownTable } from 'markdown-table';

export const formatPercent = (rate: number) => `${(rate * 100).toFixed(1)}%`;

export function printTable(title: string, header: string[], rows: string[][]): void {
  console.log(`\n${title}\n\n${markdownTable([header, ...rows], { alignDelimiters: false })}`);
}
