"""A Griffe extension: an estimator's docstring is put together on import, so its source does not show it."""

import importlib
import inspect
from typing import Any

import griffe

ASSEMBLED = ("fastforest._estimators.", "fastforest.linear.")


class ImportedDocstrings(griffe.Extension):
    def on_class(self, *, cls: griffe.Class, loader: griffe.GriffeLoader, **_: Any) -> None:
        if cls.path.startswith(ASSEMBLED):
            text = inspect.getdoc(getattr(importlib.import_module(cls.module.path), cls.name))
            options = {"parser": loader.docstring_parser, "parser_options": loader.docstring_options}
            cls.docstring = griffe.Docstring(text or "", parent=cls, **options)
