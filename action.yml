name: kernelgate
description: Gates a change to compute kernels, or runs their nightly sweep.
inputs:
  cases:
    description: Case files, separated by spaces. Shell patterns are expanded.
    required: true
  history:
    description: A folder for earlier nights, which makes this the nightly sweep. It is kept in the cache.
    default: ""
  package:
    description: The path or URL of a kernelgate wheel or tarball. Without one, this action's source is built once and cached.
    default: ""
  base:
    description: The commit that a gate compares with, if not the one that the change is based on. Give a whole hash, or a name that the checkout has.
    default: ""
  options:
    description: Further options for gate or sweep, separated by spaces and without quotes.
    default: ""
  artifact:
    description: The name under which the report and pages are uploaded. Each job of a matrix needs its own.
    default: kernelgate-${{ github.job }}
runs:
  using: composite
  steps:
    - name: Install the package
      if: inputs.package != ''
      shell: bash
      env:
        PACKAGE: ${{ inputs.package }}
      run: |
        folder=$(mktemp -d "$RUNNER_TEMP/kernelgate.XXXXXX")
        case $PACKAGE in
          *://*) curl --fail --silent --show-error --location -o "$folder/package" "$PACKAGE" ;;
          *) cp -- "$PACKAGE" "$folder/package" ;;
        esac
        case $PACKAGE in
          *.whl | *.whl\?*) unzip -q "$folder/package" -d "$folder" && echo "$folder"/*.data/data/bin ;;
          *) tar -xzf "$folder/package" -C "$folder" && echo "$folder"/*/bin ;;
        esac >>"$GITHUB_PATH"

    - name: Name the build
      id: source
      if: inputs.package == ''
      shell: bash
      run: |
        key=$("$GITHUB_ACTION_PATH/scripts/cached-build" --key)
        echo "key=$key" >>"$GITHUB_OUTPUT"
    - uses: actions/cache/restore@v4
      id: build
      if: inputs.package == ''
      with:
        path: ${{ runner.temp }}/kernelgate-build
        key: kernelgate-build-${{ steps.source.outputs.key }}
    - name: Build unless it is cached
      if: inputs.package == ''
      shell: bash
      run: |
        "$GITHUB_ACTION_PATH/scripts/cached-build" "$RUNNER_TEMP/kernelgate-build" >>"$GITHUB_PATH"
    # Now, since a job that fails saves no cache at its end.
    - uses: actions/cache/save@v4
      if: inputs.package == '' && steps.build.outputs.cache-hit != 'true'
      with:
        path: ${{ runner.temp }}/kernelgate-build
        key: kernelgate-build-${{ steps.source.outputs.key }}

    - name: Gate
      if: inputs.history == ''
      shell: bash
      env:
        CASES: ${{ inputs.cases }}
        BASE: ${{ inputs.base }}
        EVENT_BASE: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha || github.event.before }}
        OPTIONS: ${{ inputs.options }}
      run: |
        read -rd '' -a options <<<"$OPTIONS" || true
        # The event's base may be older than the one that GitHub has merged the change into.
        if [[ -z $BASE && $GITHUB_REF == refs/pull/*/merge && $(git rev-parse HEAD) == "$GITHUB_SHA" ]]; then
          BASE=$(git cat-file commit HEAD | sed -n '2s/^parent //p')
        fi
        BASE=${BASE:-$EVENT_BASE}
        if [[ $BASE =~ ^0*$ ]]; then
          echo "this event has no commit to compare with; give the action a base or a history" >&2
          exit 2
        fi
        # shellcheck disable=SC2086
        kernelgate gate $CASES --base "$BASE" --fetch "${options[@]}" \
          -o kernelgate-results/report.json --html kernelgate-results/report.html

    - uses: actions/cache/restore@v4
      id: earlier
      if: inputs.history != ''
      with:
        path: ${{ inputs.history }}
        key: ${{ inputs.artifact }}:nights:${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: "${{ inputs.artifact }}:nights:"
        lookup-only: true
    # A download that fails would otherwise pass for a first night.
    - uses: actions/cache/restore@v4
      id: nights
      if: inputs.history != ''
      with:
        path: ${{ inputs.history }}
        key: ${{ inputs.artifact }}:nights:${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: "${{ inputs.artifact }}:nights:"
        fail-on-cache-miss: ${{ steps.earlier.outputs.cache-matched-key != '' }}
    - name: Sweep
      if: inputs.history != ''
      shell: bash
      env:
        CASES: ${{ inputs.cases }}
        HISTORY: ${{ inputs.history }}
        OPTIONS: ${{ inputs.options }}
      run: |
        read -rd '' -a options <<<"$OPTIONS" || true
        status=0
        # shellcheck disable=SC2086
        kernelgate sweep $CASES --history "$HISTORY" "${options[@]}" \
          -o kernelgate-results/report.json --html kernelgate-results/report.html || status=$?
        kernelgate history "$HISTORY" --html kernelgate-results/trends.html || true
        exit "$status"
    # If they were not restored, an empty folder must not become the latest.
    - uses: actions/cache/save@v4
      if: ${{ !cancelled() && steps.nights.outcome == 'success' }}
      with:
        path: ${{ inputs.history }}
        key: ${{ inputs.artifact }}:nights:${{ github.run_id }}-${{ github.run_attempt }}

    - uses: actions/upload-artifact@v4
      if: ${{ !cancelled() }}
      with:
        name: ${{ inputs.artifact }}
        path: kernelgate-results
        overwrite: true
