#!/usr/bin/env bash
# The suites that need more than Node and git. Programs that are not on the PATH come from conda-forge.
#
#   test/forge/run.sh act|gitea
set -euo pipefail
cd "$(dirname "$0")/../.."

cache=${XDG_CACHE_HOME:-$HOME/.cache}/replaygate/forge
PATH=$PATH:$cache/act/bin:$cache/gitea/bin

provide() {
  local suite=$1
  shift
  command -v "$@" | wc -l | grep -qx " *$#" && return
  micromamba create --yes --quiet --override-channels --channel conda-forge --prefix "$cache/$suite" "$@"
}

case ${1:-} in
act)
  provide act act actionlint zizmor
  # act runs an Action with whichever node it finds, and runners use 24.
  if [[ $(node --version) != v24.* ]]; then
    [[ -x $cache/node/bin/node ]] ||
      micromamba create --yes --quiet --override-channels --channel conda-forge --prefix "$cache/node" nodejs=24
    PATH=$cache/node/bin:$PATH
  fi
  export GITHUB_OPENAPI=${GITHUB_OPENAPI:-$cache/openapi/node_modules/@octokit/openapi/generated/api.github.com.json}
  [[ -f $GITHUB_OPENAPI ]] || npm install --silent --prefix "$cache/openapi" @octokit/openapi@24.0.0
  # act runs the jobs on this machine, so they get a network with nothing but loopback.
  exec unshare --map-root-user --net sh -c \
    'ip link set lo up && exec node_modules/.bin/vitest run --config test/forge/vitest.config.ts workflows openapi'
  ;;
gitea)
  provide gitea gitea
  exec node_modules/.bin/vitest run --config test/forge/vitest.config.ts gitea
  ;;
*)
  echo "Usage: $0 act|gitea" >&2
  exit 2
  ;;
esac
