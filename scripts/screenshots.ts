import { mkdirSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { marked } from 'marked';
import { launchChromium } from './chromium.ts';

// Creates the README's two screenshots from the comment and the HTML report that `npm run demo` writes.

const [commentFile, reportFile, outputDirectory = 'docs/images'] = process.argv.slice(2);
if (!commentFile || !reportFile) {
  console.error(
    'Usage: npm run screenshots -- COMMENT.md REPORT.html [OUTPUT_DIRECTORY]\n`npm run demo` prints the two paths.',
  );
  process.exit(2);
}

const WIDTH_PX = 1280;
const MAX_HEIGHT_PX = 1200;

/** The frame of a pull request comment, and the colors that GitHub gives a `diff` block. */
const FRAME_CSS = `
  body { width: 840px; margin: 0; padding: 1px; background: #fff }
  .markdown-body { border: 1px solid #d1d9e0; border-radius: 6px; font-size: 14px; overflow: hidden }
  header { padding: 8px 16px; border-bottom: 1px solid #d1d9e0; background: #f6f8fa; color: #59636e }
  header b { color: #1f2328 }
  header small { padding: 1px 6px; border: 1px solid #d1d9e0; border-radius: 2em; font-size: 12px }
  article { padding: 16px 16px 0 }
  .markdown-body article > :first-child { margin-top: 0 }`;

const DIFF_CLASSES = new Map([
  ['-', 'pl-md'],
  ['+', 'pl-mi1'],
]);

function renderCommentPage(markdown: string): string {
  const stylesheetPath = createRequire(import.meta.url).resolve('github-markdown-css/github-markdown-light.css');
  // In comments, unlike files, GitHub keeps line breaks.
  const body = marked
    .parse(markdown, { async: false, gfm: true, breaks: true })
    .replace(/(?<=<code class="language-diff">)[^<]*/g, (lines) =>
      lines.replace(/^[-+].*/gm, (line) => `<span class="${DIFF_CLASSES.get(line.charAt(0))}">${line}</span>`),
    );
  return `<!doctype html><style>${readFileSync(stylesheetPath, 'utf8')}${FRAME_CSS}</style>
<div class="markdown-body"><header><b>github-actions</b> <small>bot</small> commented</header><article>${body}</article></div>`;
}

const commentHtml = renderCommentPage(readFileSync(commentFile, 'utf8'));
mkdirSync(outputDirectory, { recursive: true });
const browser = await launchChromium();
try {
  const page = await browser.newPage({ viewport: { width: WIDTH_PX, height: 860 }, offline: true });
  await page.setContent(commentHtml);
  await page.locator('body').screenshot({ path: join(outputDirectory, 'comment.png') });
  await page.goto(pathToFileURL(reportFile).href);
  // Extend the screenshot down to the line that caused the first change.
  const [cause] = await page.locator('.cause').all();
  const box = await cause?.boundingBox();
  if (box)
    await page.setViewportSize({
      width: WIDTH_PX,
      height: Math.min(Math.ceil(box.y + box.height) + 60, MAX_HEIGHT_PX),
    });
  await page.screenshot({ path: join(outputDirectory, 'report.png') });
} finally {
  await browser.close();
}
console.log(`Wrote comment.png and report.png to ${outputDirectory}.`);
