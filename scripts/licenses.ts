import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

function formatNotice(packageDirectory: string): string {
  const {
    name,
    version,
    license = 'no license stated',
    author,
  } = JSON.parse(readFileSync(join(packageDirectory, 'package.json'), 'utf8'));
  const texts = readdirSync(packageDirectory)
    .filter((file) => /^(licen[cs]e|copying|notice)/i.test(file))
    .sort()
    .map((file) => readFileSync(join(packageDirectory, file), 'utf8').replaceAll('\r', '').trim());
  const fallbackText = `The package comes with no license file.${author ? ` Its author is ${author.name ?? author}.` : ''}`;
  return `${name} ${version} (${license})\n\n${texts.join('\n\n') || fallbackText}\n`;
}

/** Returns the license notices of the packages that `modulePaths` are in. */
export function formatLicenses(modulePaths: string[]): string {
  const packageDirectories = modulePaths.flatMap((path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []);
  return [...new Set([...new Set(packageDirectories)].map(formatNotice))].sort().join(`\n${'-'.repeat(80)}\n\n`);
}
