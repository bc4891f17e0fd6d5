interface PullRequestBranch {
  ref: string;
  sha: string;
  /** Null once a fork is deleted. */
  repo?: { full_name: string } | null;
}

/** The fields of a pull request that both the event payload and the API have. */
export interface PullRequest {
  number: number;
  user?: { login: string } | null;
  head: PullRequestBranch;
  base: PullRequestBranch;
}
