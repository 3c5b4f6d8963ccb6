name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  all-checks:
    runs-on: ubuntu-latest
    container: debian:bookworm # the corpus pins packages of this release
    timeout-minutes: 60
    env:
      ELFGPU_CORPUS: /var/cache/elfgpu-corpus
    steps:
      - run: apt-get update -qq && apt-get install -qq --yes git python3 python3-venv
      - uses: actions/checkout@v4
      - uses: actions/cache@v4
        with:
          path: /var/cache/elfgpu-corpus
          key: corpus-small-${{ hashFiles('tests/data/corpus.tsv') }}
      - run: bash .ci/run

  versions:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        include:
          - { python: "3.11", target: test }
          - { python: "3.12", target: test }
          - { python: "3.13", target: test }
          - { python: "3.11", target: test-lowest }
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: make ${{ matrix.target }}
