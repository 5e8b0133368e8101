# Written by `ci/nox -s generate`, from the templates in ci/fuzzgate/adopt/templates.
# Keeps one comment on each pull request, with the gate's verdict. `fuzzgate init` writes the caller.
name: Reusable comment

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
      source:
        description: A pip URL of fuzzgate with a commit or a hash. By default, this workflow's commit.
        type: string
        default: ""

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
  comment:
    name: comment
    if: >-
      contains(fromJSON('["success", "failure"]'), github.event.workflow_run.conclusion)
      && github.event.workflow_run.event == 'pull_request'
    runs-on: ${{ inputs.runner }}
    timeout-minutes: 15
    concurrency:
      group: fuzz-comment-${{ github.event.workflow_run.head_sha }}
    permissions:
      contents: read
      actions: read # that run's report
      pull-requests: write # the comment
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
        # What is missing is judged by the next step.
        continue-on-error: true
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: fuzz-report${{ github.event.workflow_run.run_attempt > 1 && format('@attempt{0}', github.event.workflow_run.run_attempt) || '' }}
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}
          path: .fuzzgate/post/inbox
      - name: Comment
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: |
          "$RUNNER_TEMP/fuzzgate/bin/fuzzgate" comment .fuzzgate/post/inbox
