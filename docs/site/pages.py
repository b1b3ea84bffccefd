"""MkDocs hooks that add the pages which are not files in docs/: the README's like, and the API reference."""

import importlib
import re
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[2]
ROOT_PAGES = {
    "README.md": "index.md",
    "CHANGELOG.md": "changelog.md",
    "CONTRIBUTING.md": "contributing.md",
    "LICENSE": "licence.md",
}
PUBLIC_MODULES = ("fastforest", "fastforest.inspection", "fastforest.linear", "fastforest.plot")


def _public_names(module: str) -> list[str]:
    return importlib.import_module(module).__all__


def _reference_page(module: str, name: str) -> str:
    return f"reference/{module}.{name}.md"


def on_config(config: Any) -> None:
    sections = [
        {module: [{name: _reference_page(module, name)} for name in _public_names(module)]}
        for module in PUBLIC_MODULES
    ]
    config.nav.append({"API reference": sections})


def on_files(files: Files, config: Any) -> None:
    for source, page in ROOT_PAGES.items():
        text = (ROOT / source).read_text(encoding="utf-8").replace("](docs/", "](")
        files.append(File.generated(config, page, content=text))
    for module in PUBLIC_MODULES:
        for name in _public_names(module):
            files.append(
                File.generated(config, _reference_page(module, name), content=f"::: {module}.{name}")
            )


def on_page_markdown(markdown: str, **_: Any) -> str:
    """Links are written to work in the repository, where these pages lie above docs/."""
    for source, page in ROOT_PAGES.items():
        markdown = re.sub(rf"\]\((\.\./)?{re.escape(source)}", f"]({page}", markdown)
    return markdown
