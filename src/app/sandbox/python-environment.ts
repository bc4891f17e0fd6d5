import { globSync, lstatSync, readFileSync } from 'node:fs';
import { delimiter, dirname, join, relative, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { z } from 'zod';
import { tryParseJson } from '../../util/json.ts';
import type { AppRunOptions } from '../types.ts';
import type { Variables } from './environment.ts';
import { isInside } from './mounts.ts';
import type { PreparedArm } from './prepare-arm.ts';

/** A `direct_url.json` of a package that was installed from a directory, and not as editable. */
const copiedProjectSchema = z.object({
  url: z.url({ protocol: /^file$/ }),
  dir_info: z.object({ editable: z.literal(false).optional() }),
});

/** Returns the source directories that `pip install .` or the like copied into `environment`. */
export function listCopiedProjects(environment: string): string[] {
  return globSync('{lib/*,Lib}/site-packages/*.dist-info/direct_url.json', { cwd: environment })
    .map((path) => join(environment, path))
    .filter((file) => lstatSync(file).isFile())
    .flatMap((file) => copiedProjectSchema.safeParse(tryParseJson(readFileSync(file, 'utf8'))).data ?? [])
    .map(({ url }) => resolve(fileURLToPath(url)));
}

/** Returns the environment among `directories` that is nearest above `configDirectory`, or else the only one. */
function selectEnvironment(directories: string[], configDirectory: string): string | undefined {
  const environments = directories.filter((path) => /(^|\/)\.?venv$/.test(path));
  const ancestors = environments.filter((path) => isInside(resolve('/', dirname(path)), resolve('/', configDirectory)));
  const [nearest] = ancestors.toSorted((first, second) => dirname(second).length - dirname(first).length);
  return nearest ?? (environments.length === 1 ? environments[0] : undefined);
}

/**
 * Returns the variables that activate the repository's environment among `directories`, unless the user's own one
 * applies, and a `PYTHONPATH` that leads to the arm's code.
 */
export function buildPythonVariables(arm: PreparedArm, options: AppRunOptions, directories: string[]): Variables {
  const { settings, appRoot, exported } = arm;
  const { root } = exported;
  const isUserEnvironment = settings.VIRTUAL_ENV && !options.needsSetup;
  const path = isUserEnvironment ? undefined : selectEnvironment(directories, options.configDirectory);
  const checkoutEnvironment = path ? join(root, path) : settings.VIRTUAL_ENV;
  // A copy of the project in `site-packages` would be the same code on both arms, so the arm's source shadows it.
  const copiedSources = (checkoutEnvironment && !options.needsSetup ? listCopiedProjects(checkoutEnvironment) : [])
    .filter((directory) => isInside(root, directory))
    .flatMap((directory) => [join(directory, 'src'), directory]);
  const PYTHONPATH = [...(settings.PYTHONPATH?.split(delimiter) ?? []), ...copiedSources]
    .map((entry) => (isInside(root, entry) ? join(appRoot, relative(root, entry)) : entry))
    .join(delimiter);
  if (!path) return { PYTHONPATH };
  const binDirectory = join(appRoot, path, process.platform === 'win32' ? 'Scripts' : 'bin');
  return { PYTHONPATH, VIRTUAL_ENV: join(appRoot, path), PATH: [binDirectory, settings.PATH].join(delimiter) };
}
