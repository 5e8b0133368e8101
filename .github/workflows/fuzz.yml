# Written by `fuzzgate init`, which updates it unless it has been edited (d5947bab1958).
# The gate. Make `fuzz-gate` a required check. Targets and budgets are in fuzz/targets.yml.
name: Fuzz

on:
  pull_request:
  merge_group:
  push:
    branches: ["main"]

concurrency:
  group: fuzz-${{ github.event_name }}-${{ github.event.pull_request.number || github.sha }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

permissions: {}

env:
  FUZZGATE_SOURCE: "."
  # Every job installs fuzzgate itself, so nox need not do it again.
  NOX_SCRIPT_MODE: none

defaults:
  run:
    shell: bash

jobs:
  plan:
    name: plan
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      contents: read
    outputs:
      matrix: ${{ steps.plan.outputs.matrix }}
    env:
      FUZZGATE_JOB: +plan${{ github.run_attempt != '1' && format('@attempt{0}', github.run_attempt) || '' }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          submodules: recursive
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.12"
      - name: Install fuzzgate
        run: python -m pip install --quiet --disable-pip-version-check "$FUZZGATE_SOURCE"
      - name: Fetch the base
        id: base
        timeout-minutes: 15
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: fuzzgate ci base
      - name: Restore the lists of what each leg reads
        continue-on-error: true
        uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: .fuzzgate/post/reads
          key: fuzz-reads@${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: fuzz-reads@
      - name: Gather the lists
        id: reads
        continue-on-error: true
        run: fuzzgate ci reads
      - name: Plan
        id: plan
        env:
          BASE: ${{ steps.base.outputs.base }}
        run: nox -s fuzz_matrix -- --out fuzz-out ${BASE:+--base "$BASE"}
      - name: Pack
        if: always()
        run: fuzzgate ci pack report
      - name: Upload the report of the unaffected legs
        if: always()
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: fuzz-leg@${{ env.FUZZGATE_JOB }}
          path: .fuzzgate/post/report
          include-hidden-files: true
          if-no-files-found: ignore
          overwrite: true
          retention-days: 14

  fuzz:
    name: fuzz ${{ matrix.job }}
    needs: plan
    # GitHub refuses an empty matrix.
    if: >-
      needs.plan.outputs.matrix != '{"include": []}'
    runs-on: ubuntu-latest
    timeout-minutes: 360
    permissions:
      contents: read
      actions: read # earlier runs' artifacts
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    env:
      FUZZGATE_JOB: ${{ matrix.job }}${{ github.run_attempt != '1' && format('@attempt{0}', github.run_attempt) || '' }}
      FUZZGATE_LEGS: ${{ matrix.legs }}
      FUZZGATE_PUBLISH: "false"
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          submodules: recursive
      # At once: a build that another run saves later would look newer than these sources.
      - name: Cache builds
        uses: actions/cache@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: .fuzzgate/build/*/work
          key: fuzz-build@${{ matrix.job }}@${{ matrix.build }}
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.12"
      - name: Install fuzzgate
        run: python -m pip install --quiet --disable-pip-version-check "$FUZZGATE_SOURCE"
      - name: Fetch the base
        id: base
        timeout-minutes: 15
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: fuzzgate ci base
      - name: Restore the corpus
        uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: .fuzzgate/post/corpus
          key: fuzz-corpus@${{ matrix.group }}@${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: fuzz-corpus@${{ matrix.group }}@
      - name: Unpack the corpus
        id: unpack
        env:
          FUZZGATE_GROUP: ${{ matrix.group }}
          GITHUB_TOKEN: ${{ github.token }}
        run: fuzzgate ci unpack
      - name: Install toolchains
        timeout-minutes: 30
        run: fuzzgate ci setup
      - name: Fuzz
        timeout-minutes: ${{ matrix.minutes }}
        env:
          BASE: ${{ steps.base.outputs.base }}
        run: |
          read -ra legs <<< "$FUZZGATE_LEGS"
          # To stop a step, the runner signals only its first process.
          exec nox -s "fuzz_target(${legs[0]})" -- "${legs[@]:1}" ${BASE:+--base "$BASE"}
      - name: Pack
        if: always()
        run: fuzzgate ci pack report
      - name: Upload the evidence
        if: always()
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: fuzz-leg@${{ env.FUZZGATE_JOB }}
          path: .fuzzgate/post/report
          include-hidden-files: true
          if-no-files-found: ignore
          overwrite: true
          retention-days: 14

  # A skipped job counts as a passed check, so this one always runs, and judges the others.
  gate:
    name: fuzz-gate
    needs: [plan, fuzz]
    if: always()
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.12"
      - name: Install fuzzgate
        run: python -m pip install --quiet --disable-pip-version-check "$FUZZGATE_SOURCE"
      - name: Download the evidence
        id: download
        # What is missing is judged by a later step.
        continue-on-error: true
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: fuzz-leg@*
          merge-multiple: true
          path: .fuzzgate/post/inbox
      - name: Verdict
        env:
          PLAN: ${{ needs.plan.result }}
          FUZZ: ${{ needs.fuzz.result }}
        run: nox -s fuzz_report -- .fuzzgate/post/inbox --job "plan=$PLAN" --job "fuzz=$FUZZ"
      - name: Pack
        if: always()
        run: fuzzgate ci pack report candidates
      - name: Upload the report
        if: always()
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: fuzz-report${{ github.run_attempt != '1' && format('@attempt{0}', github.run_attempt) || '' }}
          path: .fuzzgate/post/report/merged
          include-hidden-files: true
          if-no-files-found: ignore
          overwrite: true
          retention-days: 90
      - name: Hand old and flaky failures to the nightly
        if: always()
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: fuzz-candidates
          path: .fuzzgate/post/candidates
          include-hidden-files: true
          if-no-files-found: ignore
          overwrite: true
          retention-days: 7
      - name: Restore the lists of what each leg reads
        if: always() && github.event_name == 'push'
        continue-on-error: true
        uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: .fuzzgate/post/reads
          key: fuzz-reads@${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: fuzz-reads@
      - name: Gather the lists
        id: reads
        if: always() && github.event_name == 'push'
        continue-on-error: true
        run: fuzzgate ci reads
      - name: Save the lists
        if: always() && steps.reads.outputs.any == 'true'
        continue-on-error: true
        uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: .fuzzgate/post/reads
          key: fuzz-reads@${{ github.run_id }}-${{ github.run_attempt }}
