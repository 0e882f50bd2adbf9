name: kernel sweep
on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
    inputs:
      options:
        description: Further options, such as --reset-baselines
permissions:
  contents: read
concurrency: kernel-sweep
jobs:
  sweep:
    runs-on: ubuntu-24.04
    steps:
      - { uses: actions/checkout@v4, with: { submodules: true } }
      - uses: ./third_party/kernelgate
        with: { cases: kernels/cases.json, history: nights, options: "${{ inputs.options }}" }
