import { setOutput } from '@actions/core';
import { context } from '@actions/github';
import { runCalibration } from '../../commands/calibrate/run-calibration.ts';
import { openRevision } from '../../git/file-source.ts';
import { formatCalibrationHeadline, renderCalibration, renderCalibrationMarkdown } from '../../report/calibration.ts';
import { fetchCommit } from '../commits.ts';
import { uploadArtifact } from '../github/artifact.ts';
import { createOutputDirectory } from '../github/sample-cache.ts';
import type { ActionInputs } from '../inputs.ts';
import { logInfo, tryWithWarning, writeAnnotation, writeSummary } from '../log.ts';
import { saveReport } from '../publish.ts';

const EXIT_CODES = { protected: 0, 'under-protected': 1, undecided: 2 };

/** Checks whether the branch's unchanged config still makes the recorded decisions. */
export async function handleSchedule(inputs: ActionInputs): Promise<number> {
  fetchCommit(inputs, context.sha);
  const files = openRevision(inputs.root, context.sha);
  const calibration = await runCalibration({ ...inputs.models, config: inputs.config, files });
  const { verdict, problems, measured } = calibration;
  setOutput('verdict', verdict);
  logInfo(renderCalibration(calibration, false));
  await writeSummary(renderCalibrationMarkdown(calibration));
  const outputDirectory = createOutputDirectory(inputs);
  await tryWithWarning('write the report', () => saveReport(outputDirectory, calibration));
  const artifact = await uploadArtifact(inputs, outputDirectory);
  if (artifact) setOutput('report-url', artifact.url);
  if (verdict !== 'protected')
    writeAnnotation('error', [formatCalibrationHeadline(calibration), ...problems].join('. '));
  else if (measured?.counts.left)
    writeAnnotation('warning', 'Some decisions are no longer made as recorded: see the summary.');
  return EXIT_CODES[verdict];
}
