"""Compile the kernels now, so that no later fit has to wait.

They are kept on disk, in NUMBA_CACHE_DIR if that is set. Run it in an image, and on each cluster machine.
"""

import argparse
import contextlib
import io
import sys
import warnings

from fastforest._cli._common import count


def add_arguments(parser: argparse.ArgumentParser) -> None:
    which = parser.add_mutually_exclusive_group()
    which.add_argument(
        "--all",
        action="store_true",
        help="also the rarer ones: other criteria, sparse tables, several outputs, inspection",
    )
    which.add_argument(
        "--only", metavar="TEXT", help="only the steps whose names, as printed, hold this text"
    )
    parser.add_argument(
        "--jobs", type=count, metavar="N", help="processes that compile (default: one a core)"
    )


def run(args: argparse.Namespace) -> None:
    import joblib

    from fastforest._cli._exercises import COMMON, EVERY
    from fastforest.kernels.jit.cache import folders, store

    folder = folders.writable() if store.fits_numba() else "Numba's cache"
    if folder is None:
        raise ValueError("No folder for compiled kernels is writable. Name one in NUMBA_CACHE_DIR.")
    steps = [step for step in (EVERY if args.all or args.only else COMMON) if (args.only or "") in step]
    if not steps:
        raise ValueError(f"No step has {args.only!r} in its name. They are: {'; '.join(EVERY)}.")
    # Processes, because Numba compiles under one lock. Each finds on disk what the others have finished.
    n_jobs = min(args.jobs or joblib.cpu_count(), len(steps))
    parallel = joblib.Parallel(n_jobs, batch_size=1, return_as="generator_unordered")
    print(f"Compiling in {len(steps)} steps, {n_jobs} at a time.", file=sys.stderr, flush=True)
    with warnings.catch_warnings():
        # Compiling makes a process grow, so loky may replace it between two steps. Nothing is lost.
        warnings.filterwarnings("ignore", "A worker stopped")
        for number, step in enumerate(parallel(map(joblib.delayed(_take), steps)), 1):
            print(f"[{number}/{len(steps)}] {step}", file=sys.stderr, flush=True)
    print(f"The kernels are ready, in {folder}")


def _take(step: str) -> str:
    from fastforest._cli._exercises import EVERY
    from fastforest.kernels.jit.cache.store import UnkeptKernelsWarning

    # Other warnings and notices are about the tiny tables, which are not the user's.
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stderr(io.StringIO()):
        warnings.simplefilter("error", UnkeptKernelsWarning)
        try:
            EVERY[step]()
        except UnkeptKernelsWarning as warning:
            raise ValueError(str(warning)) from None
    return step
