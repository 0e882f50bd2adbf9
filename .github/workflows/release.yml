name: release
on:
  push:
    tags: ["v*"]
  workflow_dispatch:
permissions:
  contents: read
jobs:
  build:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: scripts/release
      - uses: actions/upload-artifact@v4
        with: { name: packages, path: dist }

  try:
    needs: build
    runs-on: ubuntu-24.04
    container: almalinux:8 # glibc 2.28
    steps:
      - uses: actions/download-artifact@v4
        with: { name: packages }
      - run: dnf install -y gcc tar gzip python3.11-pip
      - name: Gate the starter kernel with each package
        run: |
          tar -xzf kernelgate-*.tar.gz
          python3.11 -m venv wheel
          wheel/bin/pip install ./kernelgate-*.whl
          wheel/bin/kernelgate init mine
          for command in wheel/bin/kernelgate kernelgate-*/bin/kernelgate; do
            "$command" gate mine/cases.json --original builtin:matmul_simple --no-timing
          done

  publish:
    needs: try
    if: github.ref_type == 'tag'
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with: { name: packages }
      - name: Attach them to a release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          test -f "kernelgate-${GITHUB_REF_NAME#v}-linux-x86_64.tar.gz" # the tag is the version
          sha256sum kernelgate-* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes kernelgate-* SHA256SUMS
