import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Browser } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { launchChromium } from '../../scripts/chromium.ts';
import { createTempDirectory } from '../support/repository.ts';

let browser: Browser;
beforeAll(async () => {
  browser = await launchChromium();
});
afterAll(() => browser.close());

/** Opens the page from a file, as a reader does. Any request, script error or policy violation fails the test. */
export async function openPage(html, { fragment = '', width = 1280, colorScheme = 'light' } = {}) {
  const file = join(createTempDirectory(), 'report.html');
  writeFileSync(file, html);
  const url = pathToFileURL(file).href;
  const page = await browser.newPage({ viewport: { width, height: 800 }, colorScheme, offline: true });
  page.setDefaultTimeout(15_000);
  page.devtools = await page.context().newCDPSession(page);
  await page.devtools.send('Performance.enable');
  const errors = [];
  page.on('request', (request) => request.url().startsWith(url) || errors.push(request.url()));
  page.on('pageerror', (error) => errors.push(error.message));
  page.on('console', (message) => errors.push(message.text()));
  onTestFinished(async () => {
    await page.close();
    expect(errors).toEqual([]);
  });
  await page.goto(url + fragment);
  return page;
}

/** Returns a polling assertion on the texts of the elements that match `selector`. */
export const expectTexts = (page, selector) =>
  expect.poll(() => page.locator(selector).allTextContents(), { timeout: 10_000 });

export const getOpenDecisionId = (page) => page.locator('dialog[open] h2 code').textContent();

export async function pressKeys(page, ...keys) {
  for (const key of keys) await page.keyboard.press(key);
}
