name: replaygate refresh

on:
  schedule:
    - cron: "43 4 * * 1"
  workflow_dispatch:

permissions: {}

concurrency:
  group: ${{ github.workflow }}

jobs:
  refresh:
    runs-on: ubuntu-latest
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@9c091bb21b7c1c1d1991bb908d89e4e9dddfe3e0 # v7.0.0
        with:
          persist-credentials: false
      - uses: actions/checkout@9c091bb21b7c1c1d1991bb908d89e4e9dddfe3e0 # v7.0.0
        with:
          repository: OWNER/replaygate
          ref: REF
          path: .replaygate-cli
          persist-credentials: false
      - uses: actions/setup-node@48b55a011bda9f5d6aeb4c2d9c7362e8dae4041e # v6.4.0
        with:
          node-version: 26
          package-manager-cache: false
      - name: Refresh the suite from production
        env:
          LANGFUSE_PUBLIC_KEY: ${{ secrets.LANGFUSE_PUBLIC_KEY }} # zizmor: ignore[secrets-outside-env]
          LANGFUSE_SECRET_KEY: ${{ secrets.LANGFUSE_SECRET_KEY }} # zizmor: ignore[secrets-outside-env]
        run: |
          mv .replaygate-cli "$RUNNER_TEMP/cli"
          replaygate() { node "$RUNNER_TEMP/cli/dist/cli.js" "$@"; }
          replaygate suite refresh --from langfuse --since 7d
          replaygate suite pick --from langfuse --since 7d --count 5
          replaygate suite prune --yes
      - name: Open or update the pull request
        env:
          # A token with write access to contents and pull requests. A PR by GITHUB_TOKEN would not start the gate.
          GH_TOKEN: ${{ secrets.REFRESH_TOKEN }} # zizmor: ignore[secrets-outside-env]
          BRANCH: replaygate/refresh
        run: |
          git add baseline-traces
          if git diff --cached --quiet; then exit 0; fi
          git -c user.name='github-actions[bot]' -c user.email='41898282+github-actions[bot]@users.noreply.github.com' \
            commit -m 'Refresh the traces from production'
          gh auth setup-git
          git push --force origin "HEAD:refs/heads/$BRANCH"
          if [ -z "$(gh pr list --head "$BRANCH" --json number --jq '.[].number')" ]; then
            gh pr create --head "$BRANCH" --base "$GITHUB_REF_NAME" --title 'Refresh the traces from production' \
              --body 'Check that each new trace shows correct behaviour and holds no private data.'
          fi
