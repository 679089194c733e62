# Publishes the image to GitHub's container registry, and tags a commit whose action.yml pins it.
name: release
on:
  workflow_dispatch:
permissions: {}
jobs:
  release:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/checkout@9c091bb21b7c1c1d1991bb908d89e4e9dddfe3e0 # v7.0.0
        with:
          persist-credentials: false
      - uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version-file: .python-version
      - env:
          GH_TOKEN: ${{ github.token }}
          IMAGE_REGISTRY: ${{ vars.IMAGE_REGISTRY }} # optional
        run: |
          gh auth setup-git
          python .github/scripts/release.py >> "$GITHUB_STEP_SUMMARY"
