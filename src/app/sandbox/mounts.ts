import { existsSync, globSync, lstatSync, readlinkSync, realpathSync, statSync } from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { basename, delimiter, dirname, isAbsolute, join, resolve, sep } from 'node:path';
import { getOrCompute } from '../../util/get-or-compute.ts';

// The sandbox's root starts empty. A read-only mount of the host's root would expose its Unix sockets and credentials.

/** A bubblewrap file system option, without its dashes, and its operands. */
export interface Mount {
  type: 'bind' | 'ro-bind' | 'ro-bind-try' | 'tmpfs';
  source?: string;
  destination: string;
}

const SYSTEM_DIRECTORIES = ['/usr', '/bin', '/sbin', '/lib', '/lib32', '/lib64', '/nix/store', '/gnu/store'];
const SYSTEM_FILES = [
  '/sys/{devices/system/cpu,fs/cgroup}',
  '/etc/{alternatives,ca-certificates,crypto-policies,fonts,java*,perl,python*,php,ld.so.*,ld-musl*,*-release}',
  '/etc/{passwd,group,hosts,host.conf,nsswitch.conf,resolv.conf,gai.conf,services,protocols}',
  '/etc/{localtime,timezone,mime.types,debian_version}',
  '/etc/ssl/{certs,cert.pem,openssl.cnf}',
  '/etc/pki/{ca-trust,tls/certs,tls/cert.pem}',
];
/** The parts of an installation prefix that hold programs. The rest may hold credentials, as `~/.cargo` does. */
const PREFIX_ENTRIES =
  /^(bin|shims|lib|lib64|libexec|include|share|ssl|conda-meta|pyvenv\.cfg|versions?|installs|plugins|tools|pyenv\.d|Cellar|opt)$/;
/** Interpreters and environments that tools find without `PATH`, from the home directory. */
const HOME_TOOLCHAINS = [
  '.local/share/{uv/python,virtualenvs,mise/installs}',
  '.cache/{pypoetry/virtualenvs,node/corepack}',
  '{.tool-versions,.python-version,.rustup,go/pkg/mod}',
];
/** Variables that name certificates or libraries, without which an interpreter or an HTTP client does not start. */
const PATH_VARIABLE =
  /^(SSL_CERT_(FILE|DIR)|\w+_CA_(BUNDLE|CERTS)|PIP_(CERT|FIND_LINKS)|LD_LIBRARY_PATH|UV_PYTHON_INSTALL_DIR|TIKTOKEN_CACHE_DIR)$/;
/** Linux's limit on the symlinks in one path. */
const MAX_SYMLINKS = 40;

/** Whether `path` is `directory` or below it. Both are absolute and normalized. */
export function isInside(directory: string, path: string): boolean {
  return path === directory || path.startsWith(directory.endsWith(sep) ? directory : directory + sep);
}

/** Returns each path that the symlink `path` leads through, ending with its real path. */
function followSymlink(path: string): string[] {
  if (!existsSync(path)) return [];
  const hops: string[] = [];
  for (let hop = path; hops.length < MAX_SYMLINKS && lstatSync(hop, { throwIfNoEntry: false })?.isSymbolicLink();) {
    hop = resolve(dirname(hop), readlinkSync(hop));
    hops.push(hop);
  }
  return [...hops, realpathSync.native(path)];
}

const symlinkTargetsByDirectory = new Map<string, string[]>();

/** Returns the files outside the system that the symlinks in `directory` lead to. `/usr/bin` has hundreds of them. */
function listSymlinkTargets(directory: string): string[] {
  return getOrCompute(symlinkTargetsByDirectory, directory, () =>
    globSync('*', { cwd: directory, withFileTypes: true })
      .filter((entry) => entry.isSymbolicLink())
      .flatMap(({ name }) => followSymlink(join(directory, name)))
      .filter((path) => !SYSTEM_DIRECTORIES.some((system) => isInside(system, path)) && !path.startsWith('/etc/'))
      .filter((path) => statSync(path, { throwIfNoEntry: false })?.isFile()),
  );
}

/** Returns the host paths that the programs in `binDirectories` need: their prefixes, and their symlinks' targets. */
function listToolchainPaths(binDirectories: string[], isPrivate: (directory: string) => boolean): string[] {
  /** Returns the installation that `directory` belongs to, or else `path` alone. */
  const listInstallation = (directory: string, path: string): string[] => {
    const packageDirectory = /^.*?\/node_modules(?=\/)/.exec(directory)?.[0];
    if (packageDirectory) return [packageDirectory];
    const prefix = dirname(directory);
    if (!/^(s?bin|shims)$/.test(basename(directory)) || isPrivate(prefix)) return [path];
    // `~/.local/share` is the data of all the user's applications.
    const names = basename(prefix) === '.local' ? ['lib'] : globSync('*', { cwd: prefix });
    return [directory, ...names.filter((name) => PREFIX_ENTRIES.test(name)).map((name) => join(prefix, name))];
  };
  const directories = binDirectories.filter((directory) => isAbsolute(directory) && existsSync(directory));
  const targets = directories.flatMap((directory) => listSymlinkTargets(realpathSync.native(directory)));
  return [
    ...directories.flatMap((directory) => listInstallation(resolve(directory), directory)),
    ...[...new Set(targets)].flatMap((target) => listInstallation(dirname(target), target)),
  ];
}

/**
 * Returns the read-only mounts of the system, and of the toolchains that `env.PATH` and `pythonEnvironments` lead to.
 * None of them contains the home directory, the temporary directory or `root`, the checkout.
 */
export function mountToolchains(root: string, env: NodeJS.ProcessEnv, pythonEnvironments: string[]): Mount[] {
  const home = env.HOME || homedir();
  const isPrivate = (directory: string): boolean =>
    [home, root, tmpdir(), '/tmp', '/run', '/var/run'].some((path) => isInside(directory, path));
  const binDirectories = [
    ...(env.PATH ?? '').split(delimiter),
    dirname(process.execPath),
    ...pythonEnvironments.map((directory) => join(directory, 'bin')),
  ];
  const paths = [
    ...globSync(SYSTEM_FILES),
    ...globSync(HOME_TOOLCHAINS, { cwd: home }).map((path) => join(home, path)),
    ...Object.keys(env).flatMap((name) => (PATH_VARIABLE.test(name) && env[name]?.split(delimiter)) || []),
    ...listToolchainPaths(binDirectories, isPrivate),
    process.execPath,
  ].filter((path) => isAbsolute(path) && existsSync(path));
  const mountedPaths = [...SYSTEM_DIRECTORIES];
  for (const path of new Set(paths.map((path) => resolve(path)).sort())) {
    const isExcluded = isPrivate(realpathSync.native(path)) || isInside(root, path);
    if (!isExcluded && !mountedPaths.some((directory) => isInside(directory, path))) mountedPaths.push(path);
  }
  return mountedPaths.map((path) => ({ type: 'ro-bind-try', source: path, destination: path }));
}
