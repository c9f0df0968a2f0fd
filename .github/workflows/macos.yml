name: macOS

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  metal:
    runs-on: macos-15 # Apple silicon
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install
        run: pip install '.[lm,test]'
      # Without a GPU the check has nothing to compare and the GPU tests skip, so both would pass.
      - name: Require Metal
        id: metal
        run: python -c 'import mlx_argred; assert mlx_argred.backend() == "metal"'
      # Outside the checkout, so that it runs the installed package.
      - name: Check
        working-directory: ${{ runner.temp }}
        run: mlx-argred check
      - name: Test
        if: ${{ !cancelled() && steps.metal.outcome == 'success' }}
        run: python -m pytest
