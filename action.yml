name: lowercheck
description: Check that PyTorch models still lower cleanly through ExecuTorch, and say so on the pull request.
branding:
  icon: cpu
  color: orange

inputs:
  mode:
    description: >-
      `check` lowers the models. `merge` joins the results of shards. `comment` posts the results of a
      fork's pull request, under workflow_run.
    default: check
  config:
    description: The config's path. By default, lowercheck.yaml at the top of the workspace.
    default: ""
  python:
    description: >-
      The interpreter of the environment where the models run. By default `python`, or the project's .venv
      when `python` has no ExecuTorch. Set it for Poetry, conda or another environment that is not on the PATH.
    default: ""
  install:
    description: >-
      `auto` adds what the job lacks, of torch, ExecuTorch and Arm's tools. `light` adds only lowercheck and
      its light dependencies.
    default: auto
  args:
    description: More arguments for `lowercheck check`, such as `--target vulkan --jobs 2`.
    default: ""
  shard:
    description: The part of the models to check here, as I/N.
    default: ""
  name:
    description: Tells apart jobs that check the same config. Each name has its own comment, artifact and cache.
    default: ""
  compare:
    description: Whether to compare with the base commit.
    default: "true"
  fail-on:
    description: >-
      `failure` fails the job when a pair does not pass. `worse` also fails it when the change makes a pair
      worse than its base, or there is no base.
    default: failure
  comment:
    description: Whether to comment on the pull request.
    default: "true"
  token:
    description: Fetches the base commit and posts the comment.
    default: ${{ github.token }}
  author:
    description: The login that `token` posts as. Only a GitHub App's token needs it, as `SLUG[bot]`.
    default: ""

outputs:
  status:
    description: "`pass`, `fail`, or `error` when lowercheck could not do its job."
    value: ${{ steps.check.outputs.status || steps.merge.outputs.status || (inputs.mode != 'comment' && 'error') || '' }}
  failed:
    description: How many pairs of a model and a target did not pass.
    value: ${{ steps.check.outputs.failed || steps.merge.outputs.failed }}
  results:
    description: The path of the results, in JSON.
    value: ${{ steps.check.outputs.results || steps.merge.outputs.results }}
  page:
    description: The path of the HTML report.
    value: ${{ steps.check.outputs.page || steps.merge.outputs.page }}
  comment-url:
    description: The address of the comment, when there is one.
    value: ${{ steps.post.outputs.url || steps.relay.outputs.url }}

# -I and -P keep the checkout off Python's path, so that it cannot stand in for lowercheck.
runs:
  using: composite
  steps:
    - name: Install lowercheck without torch
      id: tools
      shell: bash
      env:
        PYTHON: ${{ inputs.python || 'python' }}
      run: '"$PYTHON" -I "$GITHUB_ACTION_PATH/checker/lowercheck/github/bootstrap.py"'

    - name: Read the inputs and find the base
      id: job
      shell: bash
      env:
        PYTHON: ${{ steps.tools.outputs.python }}
        GITHUB_TOKEN: ${{ inputs.token }}
        LOWERCHECK_MODE: ${{ inputs.mode }}
        LOWERCHECK_CONFIG: ${{ inputs.config }}
        LOWERCHECK_PYTHON: ${{ inputs.python }}
        LOWERCHECK_INSTALL: ${{ inputs.install }}
        LOWERCHECK_ARGS: ${{ inputs.args }}
        LOWERCHECK_SHARD: ${{ inputs.shard }}
        LOWERCHECK_NAME: ${{ inputs.name }}
        LOWERCHECK_COMPARE: ${{ inputs.compare }}
        LOWERCHECK_FAIL_ON: ${{ inputs.fail-on }}
        LOWERCHECK_COMMENT: ${{ inputs.comment }}
        LOWERCHECK_AUTHOR: ${{ inputs.author }}
      run: '"$PYTHON" -I -m lowercheck action prepare'

    - name: Add lowercheck to the job's environment
      id: install
      if: inputs.mode == 'check'
      shell: bash
      env:
        PYTHON: ${{ steps.tools.outputs.python }}
        JOB: ${{ steps.job.outputs.file }}
        GITHUB_TOKEN: "" # even if the workflow sets them for the whole job
        GH_TOKEN: ""
      run: '"$PYTHON" -I -m lowercheck action install "$JOB" "$GITHUB_ACTION_PATH"'

    - name: Restore the cache
      if: inputs.mode == 'check'
      continue-on-error: true
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.job.outputs.cache }}
        key: ${{ steps.job.outputs.cache-key }}
        restore-keys: ${{ steps.job.outputs.cache-prefix }}

    - name: Restore the base commit's results
      if: inputs.mode == 'check' && steps.job.outputs.base-prefix != ''
      continue-on-error: true
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.job.outputs.saved }}
        key: ${{ steps.job.outputs.base-prefix }}
        restore-keys: ${{ steps.job.outputs.base-prefix }}

    - name: Check the models
      id: check
      if: inputs.mode == 'check'
      shell: bash
      env:
        PYTHON: ${{ steps.install.outputs.python }}
        JOB: ${{ steps.job.outputs.file }}
        GITHUB_TOKEN: ""
        GH_TOKEN: ""
      run: '"$PYTHON" -P -m lowercheck action check "$JOB"'

    - name: Download the shards' results
      if: inputs.mode == 'merge'
      uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
      with:
        pattern: ${{ steps.job.outputs.shard-artifacts }}
        path: ${{ steps.job.outputs.shards }}

    - name: Merge the shards
      id: merge
      if: inputs.mode == 'merge'
      shell: bash
      env:
        PYTHON: ${{ steps.tools.outputs.python }}
        JOB: ${{ steps.job.outputs.file }}
      run: '"$PYTHON" -I -m lowercheck action merge "$JOB"'

    # The verdict is the exit status of the check or the merge. What follows runs either way.
    - name: Save the cache
      if: ${{ !cancelled() && steps.check.outputs.status != '' }}
      continue-on-error: true
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.job.outputs.cache }}
        key: ${{ steps.job.outputs.cache-key }}

    - name: Save the results for later changes to compare with
      if: ${{ !cancelled() && (steps.check.outputs.saved-key || steps.merge.outputs.saved-key) }}
      continue-on-error: true
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.job.outputs.saved }}
        key: ${{ steps.check.outputs.saved-key || steps.merge.outputs.saved-key }}

    - name: Upload the shard's results
      if: ${{ !cancelled() && steps.job.outputs.shard != '' }}
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: ${{ steps.job.outputs.artifact }}
        path: ${{ steps.job.outputs.upload }}
        if-no-files-found: error

    - name: Upload the results and the page
      if: ${{ !cancelled() && steps.job.outputs.shard == '' && (steps.check.outputs.results || steps.merge.outputs.results) }}
      continue-on-error: true
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: ${{ steps.job.outputs.artifact }}
        path: ${{ steps.job.outputs.upload }}
        overwrite: true # a job that is run again

    - name: Comment
      id: post
      if: ${{ !cancelled() && steps.job.outputs.post == 'true' }}
      continue-on-error: true
      shell: bash
      env:
        PYTHON: ${{ steps.tools.outputs.python }}
        JOB: ${{ steps.job.outputs.file }}
        GITHUB_TOKEN: ${{ inputs.token }}
      run: '"$PYTHON" -I -m lowercheck action post "$JOB"'

    - name: Comment for a fork
      id: relay
      if: inputs.mode == 'comment'
      shell: bash
      env:
        PYTHON: ${{ steps.tools.outputs.python }}
        JOB: ${{ steps.job.outputs.file }}
        GITHUB_TOKEN: ${{ inputs.token }}
      run: '"$PYTHON" -I -m lowercheck action relay "$JOB"'
