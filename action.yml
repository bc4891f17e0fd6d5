name: replaygate
description: Replays an agent's recorded runs against a pull request's prompts, and blocks when its decisions change
branding:
  icon: rewind
  color: purple

inputs:
  github-token:
    description: Fetches base, comments, and commits acceptances
    default: ${{ github.token }}
  config:
    description: The config's path from the repository's root
    default: replaygate.yml
  concurrency:
    description: Model calls at a time. By default as many as the provider takes, up to 64
  judge:
    description: MODEL or PROVIDER/MODEL to compare free text, whatever the config says
  base-url:
    description: An endpoint to use in place of every agent's base-url
  allowed-urls:
    description: Base URLs that a pull request may move an agent to, one a line
  shard:
    description: I/N, such as 2/4. Screens that share of the suite, for a later job with `merge`
  merge:
    description: Set to true to confirm what this run's shards screened, and give the verdict
    default: "false"
  check-name:
    description: The required check, which `/replaygate` commands settle. It must be the name of the gate's job
    default: replaygate

outputs:
  verdict:
    description: pass, unaffected, regression or undecided. For a drift check, protected, under-protected or undecided
  regressions:
    description: How many confirmed changes block
  report:
    description: The path of the JSON report
  page:
    description: The path of the HTML report, where there is anything to show
  report-url:
    description: The artifact that holds both, where one was uploaded

runs:
  using: node24
  main: dist/action.js
  post: dist/action.js
  post-if: always()
