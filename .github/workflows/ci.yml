name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  checks:
    name: Tests, linters, bounds checks, a generic processor and the oldest dependencies
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: .ci/run

  wheel:
    name: Wheel and tests on ${{ matrix.system }}, Python ${{ matrix.python }}
    runs-on: ${{ matrix.system }}
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, windows-latest]
        python: ["3.11", "3.12", "3.13"]
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: ${{ matrix.python }}
      - run: python -m pip install ".[test]" wheel
      - run: python -m pytest -q -n auto
      - run: python .ci/build_wheel.py
      - name: Check that the wheel gives the same results as the source
        run: python .ci/check_wheel.py dist/*.whl
      - uses: actions/upload-artifact@v7
        with:
          name: wheel-${{ matrix.system }}-${{ matrix.python }}
          path: dist/*.whl
