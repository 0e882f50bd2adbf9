name: kernel gate
on: pull_request
permissions:
  contents: read
jobs:
  gate:
    runs-on: ubuntu-24.04
    steps:
      - { uses: actions/checkout@v4, with: { submodules: true } }
      - uses: ./third_party/kernelgate
        with: { cases: kernels/cases.json }
