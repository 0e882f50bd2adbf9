"""Makes a staged installation fit for a wheel, and adds the licences of what it holds.

finish_bundle.py CONDA_PREFIX STAGED_PREFIX PACKAGE...
"""

import json
import shutil
import sys
from pathlib import Path


def replace_links(folder: Path) -> None:
    """A wheel holds no links, so each library takes the name by which it is asked for."""
    for link, library in [(path, path.resolve()) for path in folder.iterdir() if path.is_symlink()]:
        library.replace(link)


def copy_licences(conda_prefix: Path, packages: list[str], folder: Path) -> None:
    records = (json.loads(file.read_text()) for file in conda_prefix.glob("conda-meta/*.json"))
    by_name = {record["name"]: record for record in records}
    for record in (by_name[name] for name in packages):
        licences = Path(record["extracted_package_dir"], "info/licenses")
        shutil.copytree(licences, folder / f"{record['name']}-{record['version']}")


if __name__ == "__main__":
    staged = Path(sys.argv[2])
    replace_links(staged / "lib/kernelgate/bundled")
    copy_licences(Path(sys.argv[1]), sys.argv[3:], staged / "share/doc/kernelgate/licences")
