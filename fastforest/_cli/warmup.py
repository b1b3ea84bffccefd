"""Compile the kernels now, so that no later fit has to wait.

They are kept on disk, in NUMBA_CACHE_DIR if that is set. Run it in an image, and on each cluster machine.
"""

import argparse
import sys
import warnings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--all",
        action="store_true",
        help="also the rarer ones: other criteria, sparse tables, several outputs, inspection",
    )


def run(args: argparse.Namespace) -> None:
    from numba.core.caching import NullCache

    from fastforest._cli._exercises import COMMON, RARE
    from fastforest.kernels.trees.traversal import traverse

    cache = traverse._cache  # type: ignore[attr-defined]
    if isinstance(cache, NullCache):
        raise ValueError("No folder for compiled kernels is writable. Name one in NUMBA_CACHE_DIR.")
    exercises = COMMON | RARE if args.all else COMMON
    for number, (topic, exercise) in enumerate(exercises.items(), 1):
        print(f"[{number}/{len(exercises)}] {topic}", file=sys.stderr, flush=True)
        with warnings.catch_warnings(action="ignore"):  # About the tiny tables, which are not the user's.
            exercise()
    print(f"The kernels are ready, in {cache.cache_path}")
