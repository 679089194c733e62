# Builds the action from the commit under test and runs it on the examples.
# That is a pull request's own code, so it never runs on an event that gives a fork a write token.
name: examples
on:
  push:
    branches: [main]
  pull_request:
    types: [opened, synchronize, reopened, edited]
  pull_request_review:
    types: [submitted, dismissed]
  merge_group:
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:
permissions: {}
jobs:
  audit:
    if: (github.event.action != 'edited' || github.event.changes.base) && github.event.review.state != 'commented'
    runs-on: ubuntu-latest
    timeout-minutes: 20
    permissions:
      contents: read
      issues: write
      pull-requests: write
      statuses: write
    steps:
      - uses: actions/checkout@9c091bb21b7c1c1d1991bb908d89e4e9dddfe3e0 # v7.0.0
        with:
          persist-credentials: false
      - uses: ./ # zizmor: ignore[self-repository] actionlint does not know the $/ form
        with:
          path: examples
