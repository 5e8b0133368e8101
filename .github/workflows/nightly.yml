# Written by `ci/nox -s generate`, from the templates in ci/fuzzgate/adopt/templates.
# The nightly, for other repositories to call. `fuzzgate init` writes the caller.
name: Reusable nightly

on:
  workflow_call:
    inputs:
      runner:
        description: The label of the runners.
        type: string
        default: "ubuntu-24.04"
      python:
        description: The Python version, 3.11 or later. By default, what the project requires.
        type: string
        default: ""
      lfs:
        description: Whether to check out Git LFS files.
        type: boolean
        default: false
      submodules:
        description: Whether to check out submodules, recursively.
        type: boolean
        default: true
      max-parallel:
        description: The most jobs that fuzz at one time.
        type: number
        default: 8
      retention-days:
        description: The most days to keep an artifact.
        type: number
        default: 90
      source:
        description: A pip URL of fuzzgate with a commit or a hash. By default, this workflow's commit.
        type: string
        default: ""
      seconds:
        description: How long to fuzz each target (default, as the catalog says)
        type: string
        default: ""
    secrets:
      FUZZGATE_BOT_TOKEN:
        required: false
      FUZZGATE_TRACKER_TOKEN:
        required: false
      ANTHROPIC_API_KEY:
        required: false

permissions: {}

env:
  # What builds fuzzgate. The lock of its other dependencies comes with it.
  FUZZGATE_BACKEND: |
    hatchling==1.33.0 \
        --hash=sha256:415290b84f464d2884303fca8974d38e7b85579069fab02a15db0828fbb1446d \
        --hash=sha256:4c422bd4d554fcff5de5b73e9596f85e41e9f97f7e553d8f7595ecb31a627bef
    packaging==26.4 \
        --hash=sha256:81383611a09c1bc0b08b76e0fd5829d7c6824c65b27a6aee339da133f4233ea2 \
        --hash=sha256:c4b671c41ddb9bf26e543c37723610d28fb6bf7affc4da17cf048d419d2c062a
    pathspec==1.1.1 \
        --hash=sha256:17db5ecd524104a120e173814c90367a96a98d07c45b2e10c2f3919fff91bf5a \
        --hash=sha256:a00ce642f577bf7f473932318056212bc4f8bfdf53128c78bbd5af0b9b20b189
    pluggy==1.7.0 \
        --hash=sha256:7dd7b0d8832ba3cb632c306926ded123429211b83641b35dc5c41ad2d34f9bec \
        --hash=sha256:d1eaa46ebb595891b860ab086b4d09c8588af65ebd4361b8e8f4bb8920b90ba8
    tomlkit==0.15.3 \
        --hash=sha256:a83ce6de3b648e68dd9b50aabadad749ba823eb58b1d026f3c0a283c4767a9c1 \
        --hash=sha256:b3c3020ec1a4bd469d12e31fb4da938e7f6ba758cdbec3fd9047db63120eaf81
    trove-classifiers==2026.9.21.13 \
        --hash=sha256:0a9ebc8d4e2f3e8a22848c5258033035bec17a3012ac3fea16dbaa764489eb71 \
        --hash=sha256:8b1ff4f9c191b1040b71c37f1e445ab99732911e3cd91de52838453a854d7a17
  # Every job installs fuzzgate itself, so nox need not do it again.
  NOX_SCRIPT_MODE: none

defaults:
  run:
    shell: bash

jobs:
  plan:
    name: plan
    runs-on: ${{ inputs.runner }}
    timeout-minutes: 30
    permissions:
      contents: read
      actions: read # earlier runs' artifacts
    outputs:
      python: ${{ steps.needs.outputs.python }}
      matrix: ${{ steps.plan.outputs.matrix }}
      corpora: ${{ steps.plan.outputs.corpora }}
      allotment: ${{ steps.plan.outputs.allotment }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          submodules: ${{ inputs.submodules && 'recursive' || 'false' }}
          lfs: ${{ inputs.lfs }}
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        id: python
        with:
          python-version: ${{ inputs.python || '3.12' }}
      - name: Restore fuzzgate
        id: venv
        uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: ${{ runner.temp }}/fuzzgate
          key: fuzz-venv@${{ inputs.runner }}@${{ steps.python.outputs.python-path }}@${{ inputs.source || format('git+https://github.com/{0}@{1}', fromJSON(toJSON(job)).workflow_repository, fromJSON(toJSON(job)).workflow_sha) }}
      - name: Install fuzzgate
        env:
          FUZZGATE_SOURCE: ${{ inputs.source || format('git+https://github.com/{0}@{1}', fromJSON(toJSON(job)).workflow_repository, fromJSON(toJSON(job)).workflow_sha) }}
          CACHED: ${{ steps.venv.outputs.cache-hit }}
        run: |
          venv="$RUNNER_TEMP/fuzzgate"
          echo "$venv/bin" >> "$GITHUB_PATH"
          [ "$CACHED" != true ] || exit 0
          if [[ $FUZZGATE_SOURCE == */@ ]]; then
            echo "::error::This runner does not tell a called workflow its own commit. Give the input 'source'."
            exit 1
          fi
          python -I -m venv "$venv"
          pip=("$venv/bin/pip" install --quiet --disable-pip-version-check)
          "${pip[@]}" --require-hashes --only-binary :all: -r /dev/stdin <<< "$FUZZGATE_BACKEND"
          "${pip[@]}" --no-deps --no-build-isolation --force-reinstall "$FUZZGATE_SOURCE"
          "${pip[@]}" --require-hashes --only-binary :all: -r "$venv"/lib/*/*/fuzzgate/requirements.lock
      - name: Save fuzzgate, before any of the project's code has run
        if: steps.venv.outputs.cache-hit != 'true'
        uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: ${{ runner.temp }}/fuzzgate
          key: ${{ steps.venv.outputs.cache-primary-key }}
      - name: Read what the project needs
        id: needs
        run: fuzzgate ci needs --reusable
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
      - name: Restore what earlier nights have shown
        continue-on-error: true
        uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: .fuzzgate/history
          key: fuzz-history@${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: fuzz-history@
      - name: Plan
        id: plan
        env:
          # A run with `seconds` fuzzes every target for that long.
          WITHIN_BUDGET: ${{ !inputs.seconds && 'true' || '' }}
          GITHUB_TOKEN: ${{ github.token }}
        run: nox -s fuzz_matrix -- --share-builds --nightly ${WITHIN_BUDGET:+--budget}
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
        id: inputs
        continue-on-error: true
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
    runs-on: ${{ inputs.runner }}
    timeout-minutes: 360
    permissions:
      contents: read
      actions: read # earlier runs' artifacts
    strategy:
      fail-fast: false
      max-parallel: ${{ inputs.max-parallel }}
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    env:
      FUZZGATE_JOB: ${{ matrix.job }}@${{ matrix.shard }}${{ github.run_attempt != '1' && format('@attempt{0}', github.run_attempt) || '' }}
      FUZZGATE_LEGS: ${{ matrix.legs }}
      FUZZGATE_PUBLISH: "false"
    steps:
      - name: Note the time
        run: touch "$RUNNER_TEMP/before-checkout"
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          submodules: ${{ inputs.submodules && 'recursive' || 'false' }}
          lfs: ${{ inputs.lfs }}
          fetch-depth: 100
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        id: python
        with:
          python-version: ${{ inputs.python || needs.plan.outputs.python }}
      - name: Restore fuzzgate
        id: venv
        uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: ${{ runner.temp }}/fuzzgate
          key: fuzz-venv@${{ inputs.runner }}@${{ steps.python.outputs.python-path }}@${{ inputs.source || format('git+https://github.com/{0}@{1}', fromJSON(toJSON(job)).workflow_repository, fromJSON(toJSON(job)).workflow_sha) }}
      - name: Install fuzzgate
        env:
          FUZZGATE_SOURCE: ${{ inputs.source || format('git+https://github.com/{0}@{1}', fromJSON(toJSON(job)).workflow_repository, fromJSON(toJSON(job)).workflow_sha) }}
          CACHED: ${{ steps.venv.outputs.cache-hit }}
        run: |
          venv="$RUNNER_TEMP/fuzzgate"
          echo "$venv/bin" >> "$GITHUB_PATH"
          [ "$CACHED" != true ] || exit 0
          if [[ $FUZZGATE_SOURCE == */@ ]]; then
            echo "::error::This runner does not tell a called workflow its own commit. Give the input 'source'."
            exit 1
          fi
          python -I -m venv "$venv"
          pip=("$venv/bin/pip" install --quiet --disable-pip-version-check)
          "${pip[@]}" --require-hashes --only-binary :all: -r /dev/stdin <<< "$FUZZGATE_BACKEND"
          "${pip[@]}" --no-deps --no-build-isolation --force-reinstall "$FUZZGATE_SOURCE"
          "${pip[@]}" --require-hashes --only-binary :all: -r "$venv"/lib/*/*/fuzzgate/requirements.lock
      - name: Save fuzzgate, before any of the project's code has run
        if: steps.venv.outputs.cache-hit != 'true'
        uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: ${{ runner.temp }}/fuzzgate
          key: ${{ steps.venv.outputs.cache-primary-key }}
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
      - name: Name the engines' caches
        id: caches
        run: fuzzgate ci caches
      - name: Cache the engines' tools and downloads
        id: tools
        if: steps.caches.outputs.key != ''
        uses: actions/cache@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: ${{ fromJSON(steps.caches.outputs.paths) }}
          key: fuzz-tools@${{ steps.caches.outputs.key }}
      - name: Install toolchains
        id: setup
        timeout-minutes: 30
        run: fuzzgate ci setup
      - name: Cache builds
        uses: actions/cache@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: .fuzzgate/build/*/work
          key: fuzz-build@${{ matrix.build }}@${{ steps.setup.outputs.compilers }}
      - name: Drop a build that another run made after this checkout
        # Its products would look newer than these sources.
        run: |
          late=$(find .fuzzgate/build -type f -newer "$RUNNER_TEMP/before-checkout" -print -quit 2> /dev/null || true)
          [ -z "$late" ] || rm -rf .fuzzgate/build
      - name: Fuzz
        # Triage ends before the step's limit, and the uploads before the job's.
        timeout-minutes: 315
        env:
          BUDGET: ${{ inputs.seconds }}
          FUZZGATE_SHARES: ${{ matrix.shares }}
          SEED: ${{ matrix.seed }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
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
          retention-days: ${{ inputs.retention-days < 14 && inputs.retention-days || 14 }}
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
    # Not `always()`, with which a job would survive Cancel.
    if: ${{ !cancelled() && needs.plan.result == 'success' }}
    runs-on: ${{ inputs.runner }}
    timeout-minutes: 180
    permissions:
      contents: read
      actions: read # earlier runs' artifacts
    strategy:
      fail-fast: false
      max-parallel: ${{ inputs.max-parallel }}
      matrix: ${{ fromJSON(needs.plan.outputs.corpora) }}
    env:
      FUZZGATE_LEGS: ${{ matrix.legs }}
    steps:
      - name: Note the time
        run: touch "$RUNNER_TEMP/before-checkout"
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          submodules: ${{ inputs.submodules && 'recursive' || 'false' }}
          lfs: ${{ inputs.lfs }}
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        id: python
        with:
          python-version: ${{ inputs.python || needs.plan.outputs.python }}
      - name: Restore fuzzgate
        id: venv
        uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: ${{ runner.temp }}/fuzzgate
          key: fuzz-venv@${{ inputs.runner }}@${{ steps.python.outputs.python-path }}@${{ inputs.source || format('git+https://github.com/{0}@{1}', fromJSON(toJSON(job)).workflow_repository, fromJSON(toJSON(job)).workflow_sha) }}
      - name: Install fuzzgate
        env:
          FUZZGATE_SOURCE: ${{ inputs.source || format('git+https://github.com/{0}@{1}', fromJSON(toJSON(job)).workflow_repository, fromJSON(toJSON(job)).workflow_sha) }}
          CACHED: ${{ steps.venv.outputs.cache-hit }}
        run: |
          venv="$RUNNER_TEMP/fuzzgate"
          echo "$venv/bin" >> "$GITHUB_PATH"
          [ "$CACHED" != true ] || exit 0
          if [[ $FUZZGATE_SOURCE == */@ ]]; then
            echo "::error::This runner does not tell a called workflow its own commit. Give the input 'source'."
            exit 1
          fi
          python -I -m venv "$venv"
          pip=("$venv/bin/pip" install --quiet --disable-pip-version-check)
          "${pip[@]}" --require-hashes --only-binary :all: -r /dev/stdin <<< "$FUZZGATE_BACKEND"
          "${pip[@]}" --no-deps --no-build-isolation --force-reinstall "$FUZZGATE_SOURCE"
          "${pip[@]}" --require-hashes --only-binary :all: -r "$venv"/lib/*/*/fuzzgate/requirements.lock
      - name: Save fuzzgate, before any of the project's code has run
        if: steps.venv.outputs.cache-hit != 'true'
        uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: ${{ runner.temp }}/fuzzgate
          key: ${{ steps.venv.outputs.cache-primary-key }}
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
      - name: Name the engines' caches
        id: caches
        run: fuzzgate ci caches
      - name: Cache the engines' tools and downloads
        id: tools
        if: steps.caches.outputs.key != ''
        uses: actions/cache@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: ${{ fromJSON(steps.caches.outputs.paths) }}
          key: fuzz-tools@${{ steps.caches.outputs.key }}
      - name: Install toolchains
        id: setup
        timeout-minutes: 30
        run: fuzzgate ci setup
      - name: Cache builds
        uses: actions/cache@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: .fuzzgate/build/*/work
          key: fuzz-build@${{ matrix.build }}@${{ steps.setup.outputs.compilers }}
      - name: Drop a build that another run made after this checkout
        # Its products would look newer than these sources.
        run: |
          late=$(find .fuzzgate/build -type f -newer "$RUNNER_TEMP/before-checkout" -print -quit 2> /dev/null || true)
          [ -z "$late" ] || rm -rf .fuzzgate/build
      - name: Prune
        if: matrix.fuzzed != ''
        timeout-minutes: 120
        env:
          FUZZGATE_LEGS: ${{ matrix.fuzzed }}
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
          retention-days: ${{ inputs.retention-days < 90 && inputs.retention-days || 90 }}
      - name: Say that tonight's inputs are missing
        if: always() && steps.download.outcome == 'failure'
        run: |
          echo "::error::A shard's corpus could not be downloaded. Run this job again within 3 days."
          exit 1

  report:
    name: report
    needs: [plan, fuzz, corpus]
    if: ${{ !cancelled() }}
    runs-on: ${{ inputs.runner }}
    timeout-minutes: 30
    permissions:
      contents: read
    outputs:
      attempt: ${{ github.run_attempt != '1' && format('@attempt{0}', github.run_attempt) || '' }}
      bisect: ${{ steps.bisect.outputs.legs }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        id: python
        with:
          python-version: ${{ inputs.python || '3.12' }}
      - name: Restore fuzzgate
        id: venv
        uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: ${{ runner.temp }}/fuzzgate
          key: fuzz-venv@${{ inputs.runner }}@${{ steps.python.outputs.python-path }}@${{ inputs.source || format('git+https://github.com/{0}@{1}', fromJSON(toJSON(job)).workflow_repository, fromJSON(toJSON(job)).workflow_sha) }}
      - name: Install fuzzgate
        env:
          FUZZGATE_SOURCE: ${{ inputs.source || format('git+https://github.com/{0}@{1}', fromJSON(toJSON(job)).workflow_repository, fromJSON(toJSON(job)).workflow_sha) }}
          CACHED: ${{ steps.venv.outputs.cache-hit }}
        run: |
          venv="$RUNNER_TEMP/fuzzgate"
          echo "$venv/bin" >> "$GITHUB_PATH"
          [ "$CACHED" != true ] || exit 0
          if [[ $FUZZGATE_SOURCE == */@ ]]; then
            echo "::error::This runner does not tell a called workflow its own commit. Give the input 'source'."
            exit 1
          fi
          python -I -m venv "$venv"
          pip=("$venv/bin/pip" install --quiet --disable-pip-version-check)
          "${pip[@]}" --require-hashes --only-binary :all: -r /dev/stdin <<< "$FUZZGATE_BACKEND"
          "${pip[@]}" --no-deps --no-build-isolation --force-reinstall "$FUZZGATE_SOURCE"
          "${pip[@]}" --require-hashes --only-binary :all: -r "$venv"/lib/*/*/fuzzgate/requirements.lock
      - name: Save fuzzgate, before any of the project's code has run
        if: steps.venv.outputs.cache-hit != 'true'
        uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: ${{ runner.temp }}/fuzzgate
          key: ${{ steps.venv.outputs.cache-primary-key }}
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
          FUZZGATE_ALLOTMENT: ${{ needs.plan.outputs.allotment }}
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
          retention-days: ${{ inputs.retention-days < 90 && inputs.retention-days || 90 }}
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
      - name: Restore what earlier nights have shown
        if: always() && (github.event_name == 'schedule' || github.ref == format('refs/heads/{0}', github.event.repository.default_branch))
        continue-on-error: true
        uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: .fuzzgate/history
          key: fuzz-history@${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: fuzz-history@
      - name: Add tonight
        id: history
        # Without a plan no leg has had its turn.
        if: always() && needs.plan.result == 'success' && (github.event_name == 'schedule' || github.ref == format('refs/heads/{0}', github.event.repository.default_branch))
        continue-on-error: true
        run: fuzzgate ci history
      - name: Save the history
        if: always() && steps.history.outputs.any == 'true'
        continue-on-error: true
        uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: .fuzzgate/history
          key: fuzz-history@${{ github.run_id }}-${{ github.run_attempt }}
      - name: See what there is to bisect
        id: bisect
        if: always() && (github.event_name == 'schedule' || github.ref == format('refs/heads/{0}', github.event.repository.default_branch))
        continue-on-error: true
        run: fuzzgate ci bisect-plan

  # It runs no target. It also runs after a failure, which a full quota may have caused.
  storage:
    name: storage
    needs: [corpus, report]
    if: ${{ !cancelled() && (github.event_name == 'schedule' || github.ref == format('refs/heads/{0}', github.event.repository.default_branch)) }}
    runs-on: ${{ inputs.runner }}
    timeout-minutes: 60
    permissions:
      contents: read
      actions: write # to delete artifacts
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        id: python
        with:
          python-version: ${{ inputs.python || '3.12' }}
      - name: Install fuzzgate
        env:
          FUZZGATE_SOURCE: ${{ inputs.source || format('git+https://github.com/{0}@{1}', fromJSON(toJSON(job)).workflow_repository, fromJSON(toJSON(job)).workflow_sha) }}
          CACHED: "false"
        run: |
          venv="$RUNNER_TEMP/fuzzgate"
          echo "$venv/bin" >> "$GITHUB_PATH"
          [ "$CACHED" != true ] || exit 0
          if [[ $FUZZGATE_SOURCE == */@ ]]; then
            echo "::error::This runner does not tell a called workflow its own commit. Give the input 'source'."
            exit 1
          fi
          python -I -m venv "$venv"
          pip=("$venv/bin/pip" install --quiet --disable-pip-version-check)
          "${pip[@]}" --require-hashes --only-binary :all: -r /dev/stdin <<< "$FUZZGATE_BACKEND"
          "${pip[@]}" --no-deps --no-build-isolation --force-reinstall "$FUZZGATE_SOURCE"
          "${pip[@]}" --require-hashes --only-binary :all: -r "$venv"/lib/*/*/fuzzgate/requirements.lock
      - name: Delete the artifacts that are not needed
        env:
          CORPUS: ${{ needs.corpus.result }}
          GITHUB_TOKEN: ${{ github.token }}
        run: fuzzgate ci storage --corpus "$CORPUS"

  # The only job that can push. It runs no target, and reads the report as untrusted data.
  bot:
    name: bot
    needs: [plan, report]
    if: ${{ !cancelled() && needs.plan.result == 'success' && (github.event_name == 'schedule' || github.ref == format('refs/heads/{0}', github.event.repository.default_branch)) }}
    runs-on: ${{ inputs.runner }}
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
        id: python
        with:
          python-version: ${{ inputs.python || '3.12' }}
      - name: Install fuzzgate
        env:
          FUZZGATE_SOURCE: ${{ inputs.source || format('git+https://github.com/{0}@{1}', fromJSON(toJSON(job)).workflow_repository, fromJSON(toJSON(job)).workflow_sha) }}
          CACHED: "false"
        run: |
          venv="$RUNNER_TEMP/fuzzgate"
          echo "$venv/bin" >> "$GITHUB_PATH"
          [ "$CACHED" != true ] || exit 0
          if [[ $FUZZGATE_SOURCE == */@ ]]; then
            echo "::error::This runner does not tell a called workflow its own commit. Give the input 'source'."
            exit 1
          fi
          python -I -m venv "$venv"
          pip=("$venv/bin/pip" install --quiet --disable-pip-version-check)
          "${pip[@]}" --require-hashes --only-binary :all: -r /dev/stdin <<< "$FUZZGATE_BACKEND"
          "${pip[@]}" --no-deps --no-build-isolation --force-reinstall "$FUZZGATE_SOURCE"
          "${pip[@]}" --require-hashes --only-binary :all: -r "$venv"/lib/*/*/fuzzgate/requirements.lock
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
          # GitHub signs commits for this token, but not for a personal one.
          FUZZGATE_SIGNING_TOKEN: ${{ github.token }}
          # Only for `bot.tracker`.
          FUZZGATE_TRACKER_TOKEN: ${{ secrets.FUZZGATE_TRACKER_TOKEN }}
        run: nox -s fuzz_bot -- .fuzzgate/post/inbox

  # Beside the bot, which does not wait for it.
  bisect:
    name: bisect
    needs: [plan, report]
    if: ${{ !cancelled() && needs.report.outputs.bisect != '' }}
    runs-on: ${{ inputs.runner }}
    timeout-minutes: 180
    continue-on-error: true
    permissions:
      contents: read
    outputs:
      any: ${{ steps.search.outputs.any }}
    env:
      FUZZGATE_LEGS: ${{ needs.report.outputs.bisect }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          submodules: ${{ inputs.submodules && 'recursive' || 'false' }}
          lfs: ${{ inputs.lfs }}
          fetch-depth: 0
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        id: python
        with:
          python-version: ${{ inputs.python || needs.plan.outputs.python }}
      - name: Restore fuzzgate
        id: venv
        uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: ${{ runner.temp }}/fuzzgate
          key: fuzz-venv@${{ inputs.runner }}@${{ steps.python.outputs.python-path }}@${{ inputs.source || format('git+https://github.com/{0}@{1}', fromJSON(toJSON(job)).workflow_repository, fromJSON(toJSON(job)).workflow_sha) }}
      - name: Install fuzzgate
        env:
          FUZZGATE_SOURCE: ${{ inputs.source || format('git+https://github.com/{0}@{1}', fromJSON(toJSON(job)).workflow_repository, fromJSON(toJSON(job)).workflow_sha) }}
          CACHED: ${{ steps.venv.outputs.cache-hit }}
        run: |
          venv="$RUNNER_TEMP/fuzzgate"
          echo "$venv/bin" >> "$GITHUB_PATH"
          [ "$CACHED" != true ] || exit 0
          if [[ $FUZZGATE_SOURCE == */@ ]]; then
            echo "::error::This runner does not tell a called workflow its own commit. Give the input 'source'."
            exit 1
          fi
          python -I -m venv "$venv"
          pip=("$venv/bin/pip" install --quiet --disable-pip-version-check)
          "${pip[@]}" --require-hashes --only-binary :all: -r /dev/stdin <<< "$FUZZGATE_BACKEND"
          "${pip[@]}" --no-deps --no-build-isolation --force-reinstall "$FUZZGATE_SOURCE"
          "${pip[@]}" --require-hashes --only-binary :all: -r "$venv"/lib/*/*/fuzzgate/requirements.lock
      - name: Save fuzzgate, before any of the project's code has run
        if: steps.venv.outputs.cache-hit != 'true'
        uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: ${{ runner.temp }}/fuzzgate
          key: ${{ steps.venv.outputs.cache-primary-key }}
      - name: Download the report
        id: download
        # What is missing is judged by a later step.
        continue-on-error: true
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: fuzz-report${{ needs.report.outputs.attempt }}
          merge-multiple: true
          path: .fuzzgate/post/inbox
      - name: Name the engines' caches
        id: caches
        run: fuzzgate ci caches
      - name: Cache the engines' tools and downloads
        id: tools
        if: steps.caches.outputs.key != ''
        uses: actions/cache@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: ${{ fromJSON(steps.caches.outputs.paths) }}
          key: fuzz-tools@${{ steps.caches.outputs.key }}
      - name: Install toolchains
        id: setup
        timeout-minutes: 30
        run: fuzzgate ci setup
      - name: Bisect the new findings
        id: search
        timeout-minutes: 130
        run: exec fuzzgate ci bisect .fuzzgate/post/inbox
      - name: Upload the results
        if: always()
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: fuzz-bisections${{ github.run_attempt != '1' && format('@attempt{0}', github.run_attempt) || '' }}
          path: .fuzzgate/post/bisections
          include-hidden-files: true
          if-no-files-found: ignore
          overwrite: true
          retention-days: 3

  # It runs no target, and reads the results as untrusted data.
  culprits:
    name: culprits
    needs: [bot, bisect]
    if: ${{ !cancelled() && needs.bisect.outputs.any == 'true' }}
    runs-on: ${{ inputs.runner }}
    timeout-minutes: 30
    continue-on-error: true
    permissions:
      contents: read
      issues: write # a comment that links the commit
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          fetch-depth: 0
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        id: python
        with:
          python-version: ${{ inputs.python || '3.12' }}
      - name: Install fuzzgate
        env:
          FUZZGATE_SOURCE: ${{ inputs.source || format('git+https://github.com/{0}@{1}', fromJSON(toJSON(job)).workflow_repository, fromJSON(toJSON(job)).workflow_sha) }}
          CACHED: "false"
        run: |
          venv="$RUNNER_TEMP/fuzzgate"
          echo "$venv/bin" >> "$GITHUB_PATH"
          [ "$CACHED" != true ] || exit 0
          if [[ $FUZZGATE_SOURCE == */@ ]]; then
            echo "::error::This runner does not tell a called workflow its own commit. Give the input 'source'."
            exit 1
          fi
          python -I -m venv "$venv"
          pip=("$venv/bin/pip" install --quiet --disable-pip-version-check)
          "${pip[@]}" --require-hashes --only-binary :all: -r /dev/stdin <<< "$FUZZGATE_BACKEND"
          "${pip[@]}" --no-deps --no-build-isolation --force-reinstall "$FUZZGATE_SOURCE"
          "${pip[@]}" --require-hashes --only-binary :all: -r "$venv"/lib/*/*/fuzzgate/requirements.lock
      - name: Download the results
        id: download
        # What is missing is judged by a later step.
        continue-on-error: true
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: fuzz-bisections*
          merge-multiple: true
          path: .fuzzgate/post/inbox
      - name: Link each issue to the commit that added its bug
        env:
          # The bot's own, or it might not know its issues.
          GITHUB_TOKEN: ${{ secrets.FUZZGATE_BOT_TOKEN || github.token }}
          FUZZGATE_TRACKER_TOKEN: ${{ secrets.FUZZGATE_TRACKER_TOKEN }}
        run: fuzzgate culprits .fuzzgate/post/inbox
