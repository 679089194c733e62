name: split-gate
description: Audit a data split against its contract, and block merges that contradict it.
branding:
  icon: git-branch
  color: blue
inputs:
  token:
    description: >-
      Reads the repository, and writes the status, the comment and the tracking issue.
      If an owner is a team, it must also read the organization's members.
    default: ${{ github.token }}
  path:
    description: The directory to search for contracts, or one contract, relative to the repository.
    default: .
  context:
    description: The name of the commit status. Give each use of the action in one repository its own.
    default: split-gate
  comment:
    description: Whether to keep the report in a comment on the pull request.
    default: "true"
  fail-on-hold:
    description: Whether HOLD also fails the job. The status blocks the merge either way.
    default: "true"
  stores:
    description: "The stores that contracts may name, as YAML, such as `lake: {url: s3://bucket/prefix/}`."
    default: ""
  engine:
    description: >-
      A Spark Connect address, sc://HOST:PORT, for audits of the default branch.
      It needs the extra `spark`, which the action's image lacks.
    default: ""
outputs:
  verdict:
    description: ACCEPT, HOLD or ERROR. Empty if the event required no audit.
  result:
    description: The path of the result as JSON.
  html:
    description: The path of the HTML report.
  sarif:
    description: The path of the result as SARIF, for code scanning.
  violations:
    description: The path of a CSV file with every violating row. Empty if no split is affected.
runs:
  using: docker
  image: Dockerfile
