"""Lets pip package the tests' own build, since compiling it all again would take minutes."""

from conftest import BUILD

PROJECT = """cmake_minimum_required(VERSION 3.22)
project(prebuilt NONE)
install(SCRIPT [[{}/cmake_install.cmake]])
"""


def pip_environment(folder):
    """Variables under which pip uses the real pyproject.toml and install rules, offline."""
    folder.mkdir()
    (folder / "CMakeLists.txt").write_text(PROJECT.format(BUILD))
    return {
        "SKBUILD_CMAKE_SOURCE_DIR": str(folder),
        "PIP_NO_BUILD_ISOLATION": "0",  # which, in pip, means yes
        "PIP_NO_INDEX": "1",
        "PIP_NO_DEPS": "1",
        "PIP_NO_CACHE_DIR": "1",
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    }
