import { createHmac } from 'node:crypto';
import { brotliCompressSync, brotliDecompressSync, constants } from 'node:zlib';
import type { SavedReport } from '../commands/accept/build-acceptance.ts';
import type { Report } from '../report/types.ts';
import { stringifyJson, tryParseJson } from '../util/json.ts';
import type { Artifact } from './github/artifact.ts';

/** The data that `/replaygate accept` needs, embedded in the comment. */
export interface EmbeddedReport {
  suiteDir?: string;
  /** Omitted if it exceeds `MAX_DATA_LENGTH`. It is then the artifact's `report.json`, whose hash is `digest`. */
  report?: SavedReport;
  digest: string;
  artifact?: Artifact;
}

/** Half of GitHub's limit on the length of a comment. */
const MAX_DATA_LENGTH = 32_000;
const SIGNATURE_LINE = /<!-- replaygate-seal ([\w+/=]+) ([0-9a-f]{64}) -->\s*$/;

/** What a signature covers besides the data, and the key for it. Without a key the data is not authenticated. */
export interface SigningContext {
  /** Identifies the PR and the config. */
  scope: string;
  key: Buffer | undefined;
}

/** Returns the HMAC of `data`, which anyone with write permission can edit. Without `key`, it is only a checksum. */
function computeSignature({ scope, key }: SigningContext, data: string): string {
  return createHmac('sha256', key ?? '')
    .update(`${scope}\0${data}`)
    .digest('hex');
}

function toSavedReport({ config, candidate, changes, groups }: Report): SavedReport {
  return {
    config,
    candidate,
    changes: changes.map(({ id, title, tier, acceptable, defect, decisions }) => ({
      id,
      title,
      tier,
      acceptable,
      defect,
      decisions: decisions.map(({ ids, unanswered, hold, defectRules }) => ({ ids, unanswered, hold, defectRules })),
    })),
    groups,
  };
}

function compressReport(embeddedReport: EmbeddedReport): string {
  const params = { [constants.BROTLI_PARAM_QUALITY]: 6 };
  return brotliCompressSync(stringifyJson(embeddedReport), { params }).toString('base64');
}

/** Returns the comment's last line, and whether `/replaygate accept` can load the report from it. */
export function signReport(
  signing: SigningContext,
  report: Report,
  artifactFields: Pick<EmbeddedReport, 'digest' | 'artifact'>,
) {
  const embeddedReport = { ...artifactFields, suiteDir: report.suiteDir };
  const fullData = compressReport({ ...embeddedReport, report: toSavedReport(report) });
  const isWithinLimit = fullData.length <= MAX_DATA_LENGTH;
  const data = isWithinLimit ? fullData : compressReport(embeddedReport);
  return {
    line: `<!-- replaygate-seal ${data} ${computeSignature(signing, data)} -->`,
    isAcceptable: isWithinLimit || artifactFields.artifact !== undefined,
  };
}

export function verifyReport(signing: SigningContext, body: string): EmbeddedReport | undefined {
  const [, data, signature] = SIGNATURE_LINE.exec(body) ?? [];
  if (!data || signature !== computeSignature(signing, data)) return undefined;
  return tryParseJson(brotliDecompressSync(Buffer.from(data, 'base64')).toString()) as EmbeddedReport | undefined;
}
