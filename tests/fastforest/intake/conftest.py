import pytest

from fastforest._intake import table


@pytest.fixture(params=["by cell", "by column"])
def by_cell_and_by_column(request, monkeypatch):
    """Short tables are read cell by cell, unless this turns the shortcut off."""
    if request.param == "by column":
        monkeypatch.setattr(table, "FEW_ROWS", 0)
