/** The name of the required check: the gate's job, and the commit status that replaces it where no job can run. */
export const CHECK_NAME = 'replaygate';

const CHECKOUT_ACTION = 'actions/checkout@9c091bb21b7c1c1d1991bb908d89e4e9dddfe3e0 # v7.0.0';

/** The Action reads the PR from git, so with base checked out, none of the PR's code runs outside the sandbox. */
const BASE_REF_LINES = `
          # Base, so that a PR's install scripts run only in the sandbox.
          ref: \${{ github.base_ref || github.event.merge_group.base_sha }}`;

interface WorkflowOptions {
  uses: string;
  config: string;
  /** The names of the variables that hold the providers' keys. */
  secrets: string[];
  /** For a config with `app`, the steps that install its dependencies and the sandbox, as YAML. */
  appSteps?: string[];
}

/** Returns the documented workflow. */
export function renderWorkflow({ uses, config, secrets, appSteps }: WorkflowOptions): string {
  const stepLines = [
    ...(appSteps ?? []).map((step) => step.replaceAll(/^(?=.)/gm, '      ')),
    `      - uses: ${uses}`,
    ...(config === 'replaygate.yml' ? [] : ['        with:', `          config: ${JSON.stringify(config)}`]),
    ...(secrets.length > 0 ? ['        env:'] : []),
    // A GitHub environment would post a deployment on every PR, and cannot restrict branches if every PR is tested.
    ...secrets.map((name) => `          ${name}: \${{ secrets.${name} }} # zizmor: ignore[secrets-outside-env]`),
  ];
  const steps = `    steps:
      - uses: ${CHECKOUT_ACTION}
        with:
          persist-credentials: false${appSteps ? BASE_REF_LINES : ''}
${stepLines.join('\n')}`;

  return `name: replaygate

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
  ${CHECK_NAME}:
    if: github.event_name != 'issue_comment'
    runs-on: ubuntu-latest
    concurrency:
      group: \${{ github.workflow }}-\${{ github.ref }}
      cancel-in-progress: true
    permissions:
      contents: read
      pull-requests: write # the comment
      statuses: write # keeps a command's verdict up to date
${steps}

  # Answers "/replaygate accept" and "/replaygate run" from people with write permission.
  command:
    if: github.event.issue.pull_request && startsWith(github.event.comment.body, '/replaygate')
    runs-on: ubuntu-latest
    permissions:
      actions: write # reads the last run's samples, and re-runs a fork's failed check
      contents: write # commits acceptances
      pull-requests: write # the comment
      statuses: write # settles the required check
${steps}
`;
}
