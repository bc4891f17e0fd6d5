name: Example model
description: Serves the example agent's model on 127.0.0.1:8080 for the rest of the job

runs:
  using: composite
  steps:
    - uses: mamba-org/setup-micromamba@d7c9bd84e824b79d2af72a2d4196c7f4300d3476
    # Not the compiled kernels: they fit one processor, and runners differ.
    - uses: actions/cache@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ~/.cache/replaygate/*.gguf
        key: example-model-${{ hashFiles('scripts/model-server.sh', 'scripts/model/**') }}
    - shell: bash
      run: |
        THREADS=$(nproc) scripts/model-server.sh >"$RUNNER_TEMP/model.log" 2>&1 &
        until curl --silent --fail --output /dev/null http://127.0.0.1:8080/health; do
          kill -0 $! || { cat "$RUNNER_TEMP/model.log"; exit 1; }
          sleep 2
        done
