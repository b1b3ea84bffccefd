"""How a file is spelled."""

from dataclasses import dataclass

DROPPED = "to drop"  # The purpose of a column that must be in a file, but is not read.
# The options that take several values.
LISTS = ("missing", "categories", "numbers", "event_values", "censored_values")
SPACES = "space"  # The separator that is any run of spaces and tabs.


@dataclass(frozen=True)
class ReadOptions:
    """One field for each of the flags for reading files. None leaves it to the table."""

    separator: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    encoding: str = "utf-8"
    missing: tuple[str, ...] = ()
    skip_rows: int | None = None
    date_format: str | None = None
    categories: tuple[str, ...] = ()
    ignore_case: bool = False
    no_header: bool = False
    no_quotes: bool = False
    numbers: tuple[str, ...] = ()
    first_year: int | None = None
    event_values: tuple[str, ...] = ()
    censored_values: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "missing", tuple(word.strip() for word in self.missing))
        object.__setattr__(self, "separator", "\t" if self.separator in ("tab", "\\t") else self.separator)
        mark = self.separator
        if mark not in (None, SPACES) and (len(str(mark).encode()) != 1 or str(mark) in '"\r\n'):
            raise ValueError(
                f"--separator must be tab, space or one ASCII character but a quote, not {mark!r}."
            )
        if self.first_year is not None and not 100 <= self.first_year <= 9900:
            raise ValueError(f"--first-year must be a whole year, such as 1930, not {self.first_year}.")
        for name in set(self.numbers) & set(self.categories):
            raise ValueError(f"--number and --category cannot both name {name!r}.")
        if self.censored_values and not self.event_values:
            raise ValueError("--censored-value needs --event-value.")
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"--decimal must be '.' or ',', not {self.decimal!r}.")
        if self.thousands is not None and (len(self.thousands) != 1 or self.thousands.isalnum()):
            raise ValueError(f"--thousands must be one mark, such as ',', not {self.thousands!r}.")
        if self.thousands == (self.decimal or "."):
            raise ValueError(f"--thousands and --decimal cannot both be {self.thousands!r}.")
        if (self.skip_rows or 0) < 0:
            raise ValueError(f"--skip-rows cannot be negative, but is {self.skip_rows}.")
        try:
            "".encode(self.encoding)
        except LookupError:
            raise ValueError(f"--encoding {self.encoding!r} is not a known text encoding.") from None
