"""Which of a file's first rows is its header, and the names that it gives."""

import re
from collections import Counter
from itertools import takewhile

from .options import ReadOptions

SAMPLE_ROWS = 30
NUMBER = re.compile(r"\s*[-+]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?\s*")


def count_title_rows(rows: list[list[str]]) -> int:
    """Count the title rows above the header. A title fills at most half as many cells as the fullest row."""
    filled = [sum(map(bool, map(str.strip, row))) for row in rows]
    most = max(filled)
    widths = Counter(len(row) for row in reversed(rows) if row)
    is_narrow = len(rows[0]) < widths.most_common(1)[0][0]
    is_beside_index = most == 2 and not rows[0][0].strip()
    if is_narrow or (len(rows[0]) > 1 and not is_beside_index and (filled[0] == 1 or most > 4)):
        return next((place for place, count in enumerate(filled) if count > most / 2), 0)
    return 0


def count_comments(rows: list[list[str]], n_marked: int, options: ReadOptions) -> int:
    """How many of the first rows, which start with #, are comments and not the header or data."""
    if options.no_header or not n_marked:
        return len([*takewhile(lambda row: re.match(r"#[#\s]|\n", row[0]), rows[:n_marked])])
    last = max(place for place in range(n_marked) if rows[place][0].strip())
    has_numbers = [any(map(NUMBER.fullmatch, row)) for row in rows[n_marked:]]
    is_header_below = not has_numbers[0] and (any(has_numbers) or re.match(r"#[#\s]", rows[last][0]))
    return n_marked if is_header_below or len(rows[last]) != len(rows[n_marked]) else last


def spare_field(header: list[str], rows: list[list[str]], are_quoted: bool) -> int | None:
    """Where each row has one field more than the header: an empty last one, or a name for the row."""
    if {len(row) for row in rows} != {len(header) + 1}:
        return None
    if not any(row[-1].strip() for row in rows):
        return len(header)
    names = [row[0].strip() for row in rows]
    are_names = _counts_up(names) or are_quoted or not any(map(NUMBER.fullmatch, names))
    return 0 if are_names and len(set(names)) == len(names) > 1 else None


def column_names(rows: list[list[str]], options: ReadOptions) -> list[str]:
    if re.fullmatch(r"\S+(?: \d+:\S+)+ *", rows[0][0]) and len(rows[0]) == 1:
        raise ValueError("it is in LIBSVM's format. Convert it with sklearn.datasets.load_svmlight_file.")
    is_spaced = re.match(rf"(?:{NUMBER.pattern}\s){{2}}\s*[-+.\d]", rows[0][0])
    if is_spaced and len(rows[0]) <= 2 and not options.separator:
        flags = "--separator space" + " --no-header" * (not options.no_header)
        raise ValueError(f"its first line is numbers with spaces between them. Use {flags}.")
    if options.no_header:
        return [f"column_{position + 1}" for position in range(len(rows[0]))]
    if options.skip_rows is None and _is_like_data(rows[0], [row for row in rows[1:] if row]):
        raise ValueError(
            f"the header, which starts {rows[0][:3]}, looks like data. Use --no-header if it is, which names "
            "the columns column_1 and so on. If it is the header, say where with --skip-rows: 0 for line 1."
            + " If the file is one column with decimal commas, use --decimal ','."
            * (len(rows[0]) == 2)
        )
    names = [name.strip() or f"unnamed_{position + 1}" for position, name in enumerate(rows[0])]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        hint = "Rename them, or if that line is not the header, use --no-header or --skip-rows."
        raise ValueError(f"the header has {count} columns named {name!r}. {hint}")
    return names


def _counts_up(names: list[str]) -> bool:
    return any(names == [str(start + i) for i in range(len(names))] for start in (0, 1))


def _is_like_data(header: list[str], rows: list[list[str]]) -> bool:
    """Whether it has a number above every column of numbers, and above any text, a cell that recurs."""
    if _counts_up(header):  # As pandas names them.
        return False
    has_numbers, recurs = False, []
    for name, *cells in zip(header, *(row for row in rows if len(row) == len(header)), strict=True):
        if not any(map(NUMBER.fullmatch, cells)):
            recurs += [name in cells] * bool(name.strip())
        elif NUMBER.fullmatch(name):
            has_numbers = True
        elif name.strip() not in ("", "?", "NA"):
            return False
    return (any(recurs) or not recurs) if has_numbers else len(recurs) > 1 and all(recurs)
