name: nightly

on:
  schedule:
    - cron: "0 1 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency: nightly

jobs:
  properties:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: make test-properties
      - run: make test-unit NO_RACE_PACKAGES="./coordinator/engine ./test/golden"

  experiments:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache/restore@v4
        with:
          path: runs/nightly
          key: nightly-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: nightly-
      - run: make deps
      # It stops short of the job's six hours, so that the history is saved and the next night resumes.
      - run: sudo env HEDDLE=bin/heddle timeout 330m scripts/nightly.sh runs/nightly
      - if: always()
        run: sudo chown -R "$USER" runs
      - if: always()
        uses: actions/cache/save@v4
        with:
          path: runs/nightly
          key: nightly-${{ github.run_id }}-${{ github.run_attempt }}
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: nightly
          path: runs/nightly
