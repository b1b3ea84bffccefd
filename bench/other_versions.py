"""Other versions of fastforest, as clones or wheels, run with this environment's dependencies."""

import compileall
import zipfile
from pathlib import Path


def import_root(path: Path, scratch: Path) -> Path:
    """The folder from which the version imports. A wheel is unpacked into `scratch`."""
    is_wheel = zipfile.is_zipfile(path)
    if is_wheel:
        with zipfile.ZipFile(path) as wheel:
            wheel.extractall(scratch)
        compileall.compile_dir(scratch, quiet=1)  # As pip does.
    root = scratch if is_wheel else path.resolve()
    if not (root / "fastforest" / "__init__.py").is_file():
        raise ValueError(f"{path} is neither a clone of fastforest nor a wheel of it.")
    return root
