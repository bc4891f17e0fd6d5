import { existsSync, mkdirSync, readdirSync, realpathSync, symlinkSync, writeFileSync } from 'node:fs';
import { isAbsolute, join, posix, relative, sep } from 'node:path';
import { copyBuildOutput, type FileExport } from './export-files.ts';

// Installed dependencies point back into the checkout: workspace symlinks, editable installs. An export that followed
// them would run the checkout's code for both commits, and hide every edit to that code.

const MANIFEST = /(^|\/)(package\.json|pyproject\.toml|setup\.(py|cfg)|requirements[^/]*\.txt)$/;
const VIRTUAL_ENVIRONMENTS = ['.venv', 'venv'];

/** Runs after the `.pth` files, so it covers path entries and import hooks, in any environment. */
const SITE_CUSTOMIZE = `
import importlib.machinery, importlib.util, os, sys

ROOT, TREE = os.environ["REPLAYGATE_CHECKOUT"], os.environ["REPLAYGATE_EXPORT"]
PREFIXES = [os.path.realpath(prefix) + os.sep for prefix in (sys.prefix, sys.base_prefix, TREE)]

def map_path(path):
    real = os.path.realpath(path) + os.sep
    is_installed = any(real.startswith(prefix) and not (ROOT + os.sep).startswith(prefix) for prefix in PREFIXES)
    if not os.path.isabs(path) or not real.startswith(ROOT + os.sep) or is_installed or "site-packages" in real:
        return path
    return os.path.normpath(TREE + real[len(ROOT):])

class ExportFinder:
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        for finder in sys.meta_path:
            spec = finder is not cls and hasattr(finder, "find_spec") and finder.find_spec(name, path, target)
            if not spec:
                continue
            origin = map_path(spec.origin) if spec.has_location else spec.origin
            if origin != spec.origin:
                return importlib.util.spec_from_file_location(name, origin) if os.path.exists(origin) else None
            locations = list(spec.submodule_search_locations or [])
            if locations != [map_path(location) for location in locations]:
                spec.submodule_search_locations = [map_path(location) for location in locations]
            return spec

sys.path[:] = [map_path(path) for path in sys.path if path != os.path.dirname(__file__)]
sys.meta_path.insert(0, ExportFinder)
shadowed = importlib.machinery.PathFinder.find_spec("sitecustomize")
if shadowed:
    shadowed.loader.exec_module(importlib.util.module_from_spec(shadowed))
`;

/** Mirrors `directory`, a node_modules, with symlinks. Returns the workspace paths that were redirected to `tree`. */
function linkNodeModules(root: string, tree: string, directory: string): string[] {
  mkdirSync(join(tree, directory), { recursive: true });
  return readdirSync(join(root, directory), { withFileTypes: true }).flatMap((entry) => {
    const path = join(directory, entry.name);
    if (entry.isDirectory() && /^(@|\.bin$)/.test(entry.name)) return linkNodeModules(root, tree, path);
    if (!existsSync(join(root, path))) return [];
    const target = entry.isSymbolicLink() ? relative(root, realpathSync.native(join(root, path))) : path;
    const isWorkspace = !isAbsolute(target) && !target.split(sep).some((name) => /^(\.\.|node_modules)$/.test(name));
    symlinkSync(isWorkspace ? join(tree, target) : join(root, path), join(tree, path), 'junction');
    return isWorkspace ? [target.replaceAll(sep, '/')] : [];
  });
}

/** Links the checkout's installed dependencies into an export. Returns the variables that a command needs there. */
export function linkDependencies(
  exported: FileExport,
  configDirectory: string,
  tempDirectory: string,
): NodeJS.ProcessEnv {
  const { root, tree, paths } = exported;
  const manifests = paths.filter((path) => MANIFEST.test(path));
  mkdirSync(join(tree, configDirectory), { recursive: true });
  const ancestors = configDirectory.split('/').map((_, index, names) => names.slice(0, index + 1).join('/'));
  const isMissing = (path: string): boolean => existsSync(join(root, path)) && !existsSync(join(tree, path));
  const env: NodeJS.ProcessEnv = { REPLAYGATE_CHECKOUT: root, REPLAYGATE_EXPORT: tree };
  const workspaces = new Set<string>();
  for (const directory of new Set(['.', ...ancestors, ...manifests.map(posix.dirname)])) {
    const nodeModules = join(directory, 'node_modules');
    if (isMissing(nodeModules)) for (const path of linkNodeModules(root, tree, nodeModules)) workspaces.add(path);
    for (const path of VIRTUAL_ENVIRONMENTS.map((name) => join(directory, name)).filter(isMissing)) {
      symlinkSync(join(root, path), join(tree, path), 'junction');
      // `uv run` would otherwise reinstall the project into the checkout's environment, from the temporary export.
      env.UV_NO_SYNC = '1';
    }
  }
  copyBuildOutput(exported, [...workspaces]);
  env.PYTHONPATH = join(tempDirectory, 'python');
  mkdirSync(env.PYTHONPATH);
  writeFileSync(join(env.PYTHONPATH, 'sitecustomize.py'), SITE_CUSTOMIZE);
  return env;
}
