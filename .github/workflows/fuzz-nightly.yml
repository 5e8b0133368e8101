# Written by `fuzzgate init`, which updates it unless it has been edited (968be3d8acda).
# Deep fuzzing, which blocks nothing. Targets, budgets and shards are in fuzz/targets.yml.
name: Fuzz nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
    inputs:
      seconds:
        description: How long to fuzz each target (default, `deep_seconds` of the catalog)
        required: false

# One night at a time, so that each starts from the corpus of the last.
concurrency:
  group: fuzz-nightly-${{ github.ref }}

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
    timeout-minutes: 30
    permissions:
      contents: read
      actions: read # earlier runs' artifacts
    outputs:
      matrix: ${{ steps.plan.outputs.matrix }}
      corpora: ${{ steps.plan.outputs.corpora }}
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
      - name: Plan
        id: plan
        run: nox -s fuzz_matrix -- --nightly
      - name: Fetch the gate's old and flaky failures
        continue-on-error: true
        timeout-minutes: 15
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: fuzzgate ci candidates
      - name: Pack
        if: always()
        run: fuzzgate ci pack candidates
      - name: Hand them to the shards
        if: always()
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: fuzz-inputs
          path: .fuzzgate/post/candidates
          include-hidden-files: true
          if-no-files-found: ignore
          overwrite: true
          retention-days: 3

  fuzz:
    name: fuzz ${{ matrix.job }} (${{ matrix.shard }})
    needs: plan
    runs-on: ubuntu-latest
    timeout-minutes: 360
    permissions:
      contents: read
      actions: read # earlier runs' artifacts
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    env:
      FUZZGATE_JOB: ${{ matrix.job }}@${{ matrix.shard }}${{ github.run_attempt != '1' && format('@attempt{0}', github.run_attempt) || '' }}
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
      - name: Fetch the bot's unmerged findings
        continue-on-error: true
        timeout-minutes: 15
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: fuzzgate ci findings
      - name: Download the gate's failures
        id: download
        # What is missing is judged by a later step.
        continue-on-error: true
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: fuzz-inputs
          merge-multiple: true
          path: .fuzzgate/post/inbox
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
        # Triage ends before the step's limit, and the uploads before the job's.
        timeout-minutes: 315
        env:
          BUDGET: ${{ inputs.seconds }}
          SEED: ${{ matrix.seed }}
        run: |
          read -ra legs <<< "$FUZZGATE_LEGS"
          # To stop a step, the runner signals only its first process.
          exec nox -s fuzz_deep -- "${legs[@]}" --seed "$SEED" ${BUDGET:+--seconds "$BUDGET"} \
            --candidates .fuzzgate/candidates --within 18000
      - name: Pack
        if: always()
        run: fuzzgate ci pack report shard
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
      - name: Upload the shard's corpus
        if: always()
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: fuzz-shard@${{ matrix.group }}@${{ env.FUZZGATE_JOB }}
          path: .fuzzgate/post/shard
          include-hidden-files: true
          if-no-files-found: ignore
          overwrite: true
          retention-days: 3

  corpus:
    name: corpus ${{ matrix.job }}
    needs: [plan, fuzz]
    if: always() && needs.plan.result == 'success'
    runs-on: ubuntu-latest
    timeout-minutes: 180
    permissions:
      contents: read
      actions: read # earlier runs' artifacts
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.corpora) }}
    env:
      FUZZGATE_LEGS: ${{ matrix.legs }}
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
      - name: Download the shards' corpora
        id: download
        # What is missing is judged by a later step.
        continue-on-error: true
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: fuzz-shard@${{ matrix.group }}@*
          merge-multiple: true
          path: .fuzzgate/post/inbox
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
      - name: Prune
        timeout-minutes: 120
        run: |
          read -ra legs <<< "$FUZZGATE_LEGS"
          # To stop a step, the runner signals only its first process.
          exec fuzzgate corpus prune "${legs[@]}"
      - name: Pack
        id: pack
        if: always() && steps.unpack.outcome == 'success'
        run: fuzzgate ci pack corpus
      - name: Save the corpus
        if: always() && steps.pack.outcome == 'success'
        uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: .fuzzgate/post/corpus
          key: fuzz-corpus@${{ matrix.group }}@${{ github.run_id }}-${{ github.run_attempt }}
      - name: Keep a copy, for when the cache is evicted
        if: always() && steps.pack.outcome == 'success' && steps.unpack.outputs.whole == 'true'
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: fuzz-corpus@${{ matrix.group }}
          path: .fuzzgate/post/corpus
          include-hidden-files: true
          if-no-files-found: ignore
          overwrite: true
          retention-days: 90
      - name: Say that tonight's inputs are missing
        if: always() && steps.download.outcome == 'failure'
        run: |
          echo "::error::A shard's corpus could not be downloaded. Run this job again within 3 days."
          exit 1

  report:
    name: report
    needs: [plan, fuzz, corpus]
    if: always()
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
    outputs:
      attempt: ${{ github.run_attempt != '1' && format('@attempt{0}', github.run_attempt) || '' }}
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
          FUZZ: ${{ needs.fuzz.result }}
          CORPUS: ${{ needs.corpus.result }}
        run: >-
          nox -s fuzz_report -- .fuzzgate/post/inbox --nightly
          --job "fuzz=$FUZZ" --job "corpus=$CORPUS"
      - name: Pack
        if: always()
        run: fuzzgate ci pack report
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
      - name: Restore the lists of what each leg reads
        if: always() && (github.event_name == 'schedule' || github.ref == format('refs/heads/{0}', github.event.repository.default_branch))
        continue-on-error: true
        uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: .fuzzgate/post/reads
          key: fuzz-reads@${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: fuzz-reads@
      - name: Gather the lists
        id: reads
        if: always() && (github.event_name == 'schedule' || github.ref == format('refs/heads/{0}', github.event.repository.default_branch))
        continue-on-error: true
        run: fuzzgate ci reads
      - name: Save the lists
        if: always() && steps.reads.outputs.any == 'true'
        continue-on-error: true
        uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: .fuzzgate/post/reads
          key: fuzz-reads@${{ github.run_id }}-${{ github.run_attempt }}

  # The only job that can write. It runs no target, and reads the report as untrusted data.
  bot:
    name: bot
    needs: [plan, report]
    if: >-
      !cancelled() && needs.plan.result == 'success' && (github.event_name == 'schedule'
      || github.ref == format('refs/heads/{0}', github.event.repository.default_branch))
    runs-on: ubuntu-latest
    timeout-minutes: 60
    concurrency:
      group: fuzz-bot
    permissions:
      contents: write # the branch with reproducers and records
      issues: write # one issue for each bug
      pull-requests: write # the pull request of that branch
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          fetch-depth: 0
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.12"
      - name: Install fuzzgate
        run: python -m pip install --quiet --disable-pip-version-check "$FUZZGATE_SOURCE"
      - name: Download the report
        id: download
        # What is missing is judged by a later step.
        continue-on-error: true
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: fuzz-report${{ needs.report.outputs.attempt }}
          merge-multiple: true
          path: .fuzzgate/post/inbox
      - name: File the findings
        env:
          # With a personal access token, the checks of the bot's pull request need no approval.
          GITHUB_TOKEN: ${{ secrets.FUZZGATE_BOT_TOKEN || github.token }}
          # Only for `bot.tracker`.
          FUZZGATE_TRACKER_TOKEN: ${{ secrets.FUZZGATE_TRACKER_TOKEN }}
        run: nox -s fuzz_bot -- .fuzzgate/post/inbox
