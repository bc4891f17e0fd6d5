"use strict";const e=`replaygate`;function t({uses:t,config:n,secrets:r,appSteps:i}){let a=[...(i??[]).map(e=>e.replaceAll(/^(?=.)/gm,`      `)),`      - uses: ${t}`,...n===`replaygate.yml`?[]:[`        with:`,`          config: ${JSON.stringify(n)}`],...r.length>0?[`        env:`]:[],...r.map(e=>`          ${e}: \${{ secrets.${e} }} # zizmor: ignore[secrets-outside-env]`)],o=`    steps:
      - uses: actions/checkout@9c091bb21b7c1c1d1991bb908d89e4e9dddfe3e0 # v7.0.0
        with:
          persist-credentials: false${i?`
          # Base, so that a PR's install scripts run only in the sandbox.
          ref: \${{ github.base_ref || github.event.merge_group.base_sha }}`:``}
${a.join(`
`)}`;return`name: replaygate

# No paths filter: it would leave the required check pending. A PR that affects nothing passes in seconds.
on:
  pull_request:
    types: [opened, synchronize, reopened, edited] # edited: the base branch may have changed
  push:
    branches: [main, master] # the default branch: samples base once for all PRs
  merge_group:
  issue_comment:
    types: [created]

permissions: {}

jobs:
  # Make this job a required check.
  ${e}:
    if: github.event_name != 'issue_comment'
    runs-on: ubuntu-latest
    concurrency:
      group: \${{ github.workflow }}-\${{ github.ref }}
      cancel-in-progress: true
    permissions:
      contents: read
      pull-requests: write # the comment
      statuses: write # keeps a command's verdict up to date
${o}

  # Answers "/replaygate accept" and "/replaygate run" from people with write permission.
  command:
    if: github.event.issue.pull_request && startsWith(github.event.comment.body, '/replaygate')
    runs-on: ubuntu-latest
    permissions:
      actions: write # reads the last run's samples, and re-runs a fork's failed check
      contents: write # commits acceptances
      pull-requests: write # the comment
      statuses: write # settles the required check
${o}
`}Object.defineProperty(exports,"n",{enumerable:!0,get:function(){return t}}),Object.defineProperty(exports,"t",{enumerable:!0,get:function(){return e}});