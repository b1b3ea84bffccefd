"""fastforest beside its peers on tables of plain numbers, and on the user's own files."""

import time
from collections.abc import Callable, Mapping
from functools import partial

from fastforest.bench.comparison import Comparison, memory
from fastforest.bench.datasets import catalogue
from fastforest.bench.datasets.catalogue import Entry
from fastforest.bench.engines import BASELINE, OURS, PEERS
from fastforest.bench.report import Section
from fastforest.bench.settings import Settings

# No peer takes much over half a minute on the quick tables, so this keeps the suite under two.
_QUICK_LAST_START = 75.0


def quick(settings: Settings) -> list[Section]:
    return _compare(settings, catalogue.QUICK, _QUICK_LAST_START if settings.peers is None else None)


def full(settings: Settings) -> list[Section]:
    sections = _compare(settings, catalogue.FULL)
    peaks = memory(sections[0].rows)
    return [*sections, peaks] if peaks.rows else sections


def small(settings: Settings) -> list[Section]:
    return _compare(settings, catalogue.SMALL)


def few_valued(settings: Settings) -> list[Section]:
    return _compare(settings, catalogue.FEW_VALUED)


def own_files(settings: Settings) -> list[Section]:
    paths = settings.files
    name: Callable = str if len({path.name for path in paths}) < len(paths) else lambda path: path.name
    return _compare(settings, {name(path): Entry(partial(catalogue.own_file, path), 100) for path in paths})


def _compare(
    settings: Settings, entries: Mapping[str, Entry], last_start: float | None = None
) -> list[Section]:
    start = time.perf_counter()
    peers = [PEERS[name] for name in settings.peers_beside(BASELINE.name, PEERS)]
    peers = [peer for peer in peers if settings.peers or not peer.only_on_request]
    comparison = Comparison(settings)
    with catalogue.tasks(settings, entries) as tasks:
        for task in tasks:
            for engine in [OURS, *peers[:1]]:
                comparison.add(engine, task)
        for peer in peers[1:]:
            if last_start is not None and time.perf_counter() - start > last_start and peer.version():
                comparison.figures.notes.append(f"{peer.name} skipped to save time: name it in --peers.")
                continue
            for task in tasks:
                comparison.add(peer, task)
    return comparison.sections()
