# shellcheck shell=bash
# Sourced by every script: moves to the repository's root, and finds what scripts/setup installs.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."

tools="${XDG_CACHE_HOME:-$HOME/.cache}/kernelgate-dev"
venv="$tools/venv"
conda_prefix="$tools/conda"
export KERNELGATE_BUILD="${KERNELGATE_BUILD:-$PWD/build}"
export KERNELGATE_JOBS="${KERNELGATE_JOBS:-$(nproc)}"

use_installed_tools() {
  if [[ -d $conda_prefix/conda-meta ]]; then
    export PATH="$conda_prefix/bin:$PATH"
    export CMAKE_PREFIX_PATH="$conda_prefix${CMAKE_PREFIX_PATH:+:$CMAKE_PREFIX_PATH}"
  fi
  PATH="$venv/bin:$PATH:$tools/actionlint/bin"
}

# Installs what these groups lack.
require() {
  scripts/setup "$@"
  use_installed_tools
}

# Options for CMake follow.
configure() {
  local first_time=()
  if [[ ! -f $KERNELGATE_BUILD/CMakeCache.txt ]]; then first_time=(-G Ninja); fi
  cmake -S . -B "$KERNELGATE_BUILD" --log-level=WARNING "${first_time[@]}" "$@" >&2
}

# Arguments are for pytest, which runs the C++ tests too.
run_tests() {
  python -m pytest -q --numprocesses="$((KERNELGATE_JOBS < 4 ? KERNELGATE_JOBS : 4))" "$@"
}

use_installed_tools
