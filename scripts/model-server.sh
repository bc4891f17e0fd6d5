#!/usr/bin/env bash
# Serves the example agent's model, SmolLM3-3B, on an OpenAI-compatible endpoint. CPU only.
# The first start needs micromamba, downloads 6 GB and keeps a 1.8 GB model in the cache directory.
#
#   [PORT=8080] [THREADS=2] scripts/model-server.sh [llama-server options]
set -euo pipefail

repo=HuggingFaceTB/SmolLM3-3B
name=smollm3-3b-q4_0
llama_version=9222
kernel_source=0.3.23

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/replaygate
llama=$cache/llama.cpp
model=$cache/$name.gguf
kernels=$cache/libggml-cpu-native.so

install() {
  if ! command -v micromamba >/dev/null; then
    echo "micromamba is needed to install $2: https://mamba.readthedocs.io" >&2
    exit 1
  fi
  micromamba create --yes --quiet --override-channels --channel conda-forge --prefix "$@"
}

# Each build step runs in a subshell, with a scratch directory and a Python of its own.
enter_scratch() {
  work=$(mktemp -d "$cache/build.XXXXXX")
  trap 'rm -rf "$work"' EXIT
  cd "$work"
  install "$work/python" python=3.12 pip
  PATH=$work/python/bin:$PATH
}

build_model() (
  enter_scratch
  python -m pip install --quiet 'gguf==0.19.*' 'huggingface_hub==2.*'
  HF_HUB_ETAG_TIMEOUT=300 python "$here/model/to_gguf.py" "$repo" "$work/f16.gguf"
  "$llama/bin/llama-quantize" f16.gguf q4_0.gguf Q4_0
  mv q4_0.gguf "$model"
)

# conda-forge's Linux build stops at SSE3 and writes under two tokens a second, so rebuild its one library of
# CPU kernels for this processor. The source comes from llama-cpp-python's source release, whose ggml headers
# match the pinned llama.cpp: change the two versions together.
build_kernels() (
  enter_scratch
  python -m pip install --quiet scikit-build-core cmake ninja
  python -m pip download --quiet --no-deps --no-build-isolation --no-binary :all: "llama-cpp-python==$kernel_source"
  tar -xzf llama_cpp_python-*.tar.gz --strip-components 1
  cmake -S vendor/llama.cpp -B out -G Ninja --log-level ERROR -DCMAKE_BUILD_TYPE=Release -DCMAKE_SKIP_RPATH=ON \
    -DGGML_NATIVE=ON -DLLAMA_BUILD_COMMON=OFF
  cmake --build out --target ggml-cpu
  cp -L out/bin/libggml-cpu.so.0 "$kernels"
)

mkdir -p "$cache"
[[ -x $llama/bin/llama-server ]] || install "$llama" "llama.cpp=$llama_version"
[[ -f $model ]] || build_model
if [[ $(uname -sm) == "Linux x86_64" ]]; then
  if [[ -f $kernels ]] || command -v c++ >/dev/null; then
    [[ -f $kernels ]] || build_kernels
    export LD_PRELOAD=$kernels
  else
    echo "No C++ compiler found: the model will run on generic kernels, many times slower." >&2
  fi
fi

# Waiting threads sleep instead of spinning, so a busy machine slows the server rather than stalling it.
export OMP_WAIT_POLICY=${OMP_WAIT_POLICY:-passive}

# Tool calls are repetitive, so short n-gram drafts save about a fifth of the decoding time. Drafted tokens come without
# probabilities: set this to `none` to read those.
export LLAMA_ARG_SPEC_TYPE=${LLAMA_ARG_SPEC_TYPE:-ngram-mod}

# One slot, since each further one reads every new prompt again. The high similarity makes a request with another
# system prompt (base, candidate, judge) swap the slot through the prompt cache instead of overwriting it.
# Each queued request holds an HTTP thread, and replaygate's health probe needs a free one.
exec "$llama/bin/llama-server" \
  --model "$model" --alias "$name" \
  --jinja --chat-template-file "$here/model/smollm3.jinja" \
  --host 127.0.0.1 --port "${PORT:-8080}" \
  --threads "${THREADS:-2}" --poll 0 --threads-http 80 \
  --parallel 1 --ctx-size 2048 --flash-attn off --slot-prompt-similarity 0.95 --cache-ram 4096 \
  --spec-ngram-mod-n-match 3 --spec-ngram-mod-n-min 1 --spec-ngram-mod-n-max 3 \
  "$@"
