import { runCalibration } from '../../commands/calibrate/run-calibration.ts';
import { findConfig } from '../../config/find-config.ts';
import { openWorkingTree } from '../../git/file-source.ts';
import { renderCalibration } from '../../report/calibration.ts';
import { printJson } from '../../util/terminal.ts';
import { buildModelOptions, type ModelFlags } from '../model-options.ts';
import { printErrorLines, shouldUseColor } from '../output.ts';

interface CalibrateFlags extends ModelFlags {
  samples?: number;
  store?: boolean;
  sandbox?: boolean;
}

export async function handleCalibrate(flags: CalibrateFlags): Promise<void> {
  const { root, path } = findConfig(process.cwd(), flags.config);
  const { samples, store, sandbox } = flags;
  const calibration = await runCalibration({
    ...buildModelOptions(flags),
    config: path,
    files: openWorkingTree(root),
    samples,
    store,
    app: { sandbox },
  });
  if (flags.json) printJson(calibration);
  else process.stdout.write(renderCalibration(calibration, shouldUseColor()));
  if (flags.json || !process.stdout.isTTY) printErrorLines(...calibration.problems);
  process.exitCode = calibration.verdict === 'protected' ? 0 : 2;
}
