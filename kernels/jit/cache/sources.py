"""Digests of source files. Numba's own cache misses a change to a callee in another file."""

import functools
import hashlib
import re
from pathlib import Path

PACKAGE = "fastforest.kernels"
FOLDER = Path(__file__).parents[2]
_IMPORT = re.compile(rf"^ *from {PACKAGE}([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


@functools.cache
def source_digest(path: Path) -> str:
    """Hash a file and every kernel file that it imports, directly or not."""
    return hashlib.sha256("".join(_read(source)[0] for source in sources_of(path)).encode()).hexdigest()


def sources_of(path: Path) -> list[Path]:
    sources = [path]
    seen = {path}
    for source in sources:
        sources += [other for other in _read(source)[1] if other not in seen]
        seen.update(_read(source)[1])
    return sources


@functools.cache
def _read(path: Path) -> tuple[str, list[Path]]:
    """Read a file's text and list the kernel files it imports, less this package's, which shape no code."""
    text = path.read_text("utf-8")
    imported = dict.fromkeys(home for statement in _IMPORT.findall(text) for home in _homes(*statement))
    return text, [home for home in imported if home.parent != Path(__file__).parent]


@functools.cache
def _homes(module: str, names: str) -> list[Path]:
    """The files that `from module import names` reads."""
    stem = FOLDER.joinpath(*module.split("."))
    if stem.with_suffix(".py").is_file():
        return [stem.with_suffix(".py")]
    modules = [stem / f"{name}.py" for name in re.findall(r"\w+", names)]
    return [path if path.is_file() else stem / "__init__.py" for path in modules]
