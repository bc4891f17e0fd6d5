# Gates the example agent with this commit's own Action.
name: replaygate

# No paths filter: it would leave the required check pending.
on:
  pull_request:
    types: [opened, synchronize, reopened, edited] # edited: the base branch may have changed
  merge_group:
  issue_comment:
    types: [created]

permissions: {}

jobs:
  # Make this job a required check.
  replaygate:
    if: github.event_name != 'issue_comment'
    runs-on: ubuntu-latest
    concurrency:
      group: ${{ github.workflow }}-${{ github.ref }}
      cancel-in-progress: true
    permissions:
      contents: read
      pull-requests: write # the comment
      statuses: write # keeps a command's verdict up to date
    steps:
      - uses: actions/checkout@9c091bb21b7c1c1d1991bb908d89e4e9dddfe3e0 # v7.0.0
        with:
          persist-credentials: false
      - uses: ./.github/actions/example-model
      - uses: ./
        with:
          concurrency: 1

  # Answers "/replaygate accept" and "/replaygate run" from people with write permission.
  command:
    if: github.event.issue.pull_request && startsWith(github.event.comment.body, '/replaygate')
    runs-on: ubuntu-latest
    permissions:
      actions: write # reads the last run's samples, and re-runs a fork's failed check
      contents: write # commits acceptances
      pull-requests: write # the comment
      statuses: write # settles the required check
    steps:
      - uses: actions/checkout@9c091bb21b7c1c1d1991bb908d89e4e9dddfe3e0 # v7.0.0
        with:
          persist-credentials: false
      - uses: ./.github/actions/example-model
      - uses: ./
        with:
          concurrency: 1
