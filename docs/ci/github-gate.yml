name: kernel gate
on: pull_request
permissions:
  contents: read
env:
  CASES: kernels/cases.json
  KERNELGATE_SOURCE: third_party/kernelgate
jobs:
  gate:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          submodules: true
      - name: Build kernelgate
        run: |
          "$KERNELGATE_SOURCE/scripts/setup" build
          "$KERNELGATE_SOURCE/scripts/build"
          echo "$PWD/$KERNELGATE_SOURCE/build" >> "$GITHUB_PATH"
      - name: Gate
        run: kernelgate gate "$CASES" --base "origin/$GITHUB_BASE_REF" -o report.json --html report.html
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: kernel-gate
          path: report.*
