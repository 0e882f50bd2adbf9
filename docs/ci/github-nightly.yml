name: kernel sweep
on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
permissions:
  contents: read
concurrency: kernel-sweep
env:
  CASES: kernels/cases.json
  KERNELGATE_SOURCE: third_party/kernelgate
jobs:
  sweep:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          submodules: true
      - name: Build kernelgate
        run: |
          "$KERNELGATE_SOURCE/scripts/setup" build
          "$KERNELGATE_SOURCE/scripts/build"
          echo "$PWD/$KERNELGATE_SOURCE/build" >> "$GITHUB_PATH"
      - uses: actions/cache/restore@v4
        with:
          path: nights
          key: kernel-nights-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: kernel-nights-
      - name: Sweep
        run: kernelgate sweep "$CASES" -o tonight.json --html sweep.html
      - name: Compare with earlier nights
        if: ${{ !cancelled() && hashFiles('tonight.json') != '' }}
        run: |
          mkdir -p nights
          last=$(find nights -name '*.json' | sort | tail -n 1)
          cp tonight.json "nights/$(date -u +%Y%m%dT%H%M%S.%N).json"
          kernelgate history nights --html trends.html
          if [ -n "$last" ]; then kernelgate diff "$last" tonight.json --html diff.html; fi
      - uses: actions/cache/save@v4
        if: ${{ !cancelled() }}
        with:
          path: nights
          key: kernel-nights-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: kernel-sweep
          path: |
            tonight.json
            *.html
