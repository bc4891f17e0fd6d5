import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { type Browser, chromium } from 'playwright-core';

const EXECUTABLE_NAMES = ['chromium', 'chromium-browser', 'google-chrome'];

/** Launches the Chromium on PATH, headless, with background networking disabled. */
export function launchChromium(): Promise<Browser> {
  const executablePath = (process.env.PATH ?? '')
    .split(delimiter)
    .flatMap((directory) => EXECUTABLE_NAMES.map((name) => join(directory, name)))
    .find((path) => existsSync(path));
  if (!executablePath) throw new Error(`None of ${EXECUTABLE_NAMES.join(', ')} is on PATH. Install Chromium.`);
  return chromium.launch({
    executablePath,
    args: [
      '--disable-gpu',
      '--disable-lcd-text',
      '--disable-quic',
      '--disable-background-networking',
      '--disable-component-update',
      '--disable-sync',
    ],
  });
}
