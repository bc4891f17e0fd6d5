import { createHash } from 'node:crypto';
import * as messages from '../messages.ts';
import type { Report, ReportDetails } from '../types.ts';
import { script, styles } from './assets.ts';
import { buildReportView } from './build-view.ts';
import { serializeView } from './serialize-view.ts';

export function formatHashSource(text: string): string {
  return `'sha256-${createHash('sha256').update(text).digest('base64')}'`;
}

/** Only this script and these styles may run; nothing may be fetched, and no string may become markup. */
const CONTENT_SECURITY_POLICY = [
  "default-src 'none'",
  `script-src ${formatHashSource(script)}`,
  `style-src ${formatHashSource(styles)}`,
  "base-uri 'none'",
  "form-action 'none'",
  "require-trusted-types-for 'script'",
].join('; ');

/** Yields the report as one self-contained page, in chunks. */
export function* renderHtml(
  report: Report,
  details: ReportDetails,
  accept = messages.formatCliAcceptHint,
): Generator<string> {
  yield `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${CONTENT_SECURITY_POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>replaygate</title>
<style>${styles}</style>
</head>
<body>
<noscript>This report needs JavaScript. Download it and open it in a browser.</noscript>
<script type="application/json" id="view">`;
  yield* serializeView(buildReportView(report, details, accept));
  yield `</script>
<script>${script}</script>
</body>
</html>
`;
}
