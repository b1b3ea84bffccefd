"""Build a wheel that holds the compiled kernels, for this Python and the installed Numba.

Run it in an environment that has fastforest's dependencies and the `wheel` package.
"""

import argparse
import os
import platform
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
from check_reached import unreached
from numba.core.codegen import get_host_cpu_features

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from fastforest.kernels.jit.cache import folders, processors  # noqa: E402
from fastforest.kernels.jit.cache.processors import Processor  # noqa: E402

LEVELS = {"v3": [processors.AVX2], "v4": [processors.AVX512, processors.AVX512_FAST_GATHER]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=ROOT / "dist", help="the folder to write (default: dist)")
    parser.add_argument("--level", choices=LEVELS, help="only AVX2 (v3) or AVX-512 (v4) (default: both)")
    parser.add_argument("--only", metavar="TEXT", help="only the kernels of `fastforest warmup --only TEXT`")
    parser.add_argument("--jobs", type=int, default=joblib.cpu_count(), help="processes that compile")
    args = parser.parse_args()
    targets = [target for level in LEVELS if args.level in (None, level) for target in LEVELS[level]]
    is_x86 = platform.machine().lower() in ("x86_64", "amd64")
    if is_x86 and not can_run(targets[0]):
        parser.error(
            f"The first kernels are run as they are built, and this processor is no {targets[0].name}."
        )
    args.out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="fastforest-wheel-") as name:
        scratch = Path(name)
        plain = build_plain_wheel(scratch)
        if not is_x86:
            print(f"Kernels are prebuilt only for x86-64, so {shutil.copy(plain, args.out)} holds none.")
            return
        python("-m", "wheel", "unpack", plain, "--dest", scratch / "unpacked")
        (package,) = (scratch / "unpacked").iterdir()
        add_kernels(package, compile_kernels(package, targets, args.only, args.jobs))
        retag(package)
        python("-m", "wheel", "pack", package, "--dest-dir", args.out)


def can_run(target: Processor) -> bool:
    host = Processor("host", get_host_cpu_features())
    return any(other in processors.stand_ins(host) for other in (target, processors.AVX512))


def python(*words: object, **variables: str) -> None:
    subprocess.run([sys.executable, "-P", "-B", *map(str, words)], env=os.environ | variables, check=True)


def build_plain_wheel(scratch: Path) -> Path:
    """From a copy, since setuptools would pack whatever an earlier build left in the clone."""
    source, litter = scratch / "source", shutil.ignore_patterns("__pycache__", "kernels", "bench")
    for folder in ("fastforest", "kernels", "bench"):
        shutil.copytree(ROOT / folder, source / folder, ignore=litter)
    for file in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / file, source)
    python("-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", scratch, source)
    (wheel,) = scratch.glob("*.whl")
    return wheel


def compile_kernels(package: Path, targets: list[Processor], only: str | None, jobs: int) -> list[Path]:
    """Warm up for the first target, and compile the same forms for the others. Returns the files."""
    caches = package.parent / "caches"

    def compile_for(number: int, *words: object) -> None:
        python(
            *("-m", *words),
            PYTHONPATH=str(package),
            NUMBA_CACHE_DIR=str(caches / str(number)),
            NUMBA_CACHE_LOCATOR_CLASSES="",  # They could pass over that folder.
            NUMBA_CPU_NAME=targets[number].name,
            NUMBA_CPU_FEATURES=targets[number].features,
            NUMBA_DISABLE_INTEL_SVML="1",  # The user may not have that library.
        )

    compile_for(0, "fastforest", "warmup", "--jobs", jobs, *(["--only", only] if only else ["--all"]))
    module = "fastforest.kernels.jit.cache.prebuilding"
    with ThreadPoolExecutor(jobs) as pool:
        shares = [(number, share) for number in range(1, len(targets)) for share in range(jobs)]
        runs = [
            pool.submit(compile_for, number, module, caches / "0", share, jobs) for number, share in shares
        ]
        for run in runs:
            run.result()
    return list(caches.rglob(f"*{folders.SUFFIX}"))


def add_kernels(package: Path, files: list[Path]) -> None:
    if not files:
        sys.exit("No kernel was saved in fastforest's own form, which this version of Numba may not allow.")
    prebuilt = package / "fastforest" / "kernels" / folders.PREBUILT.name
    prebuilt.mkdir()
    for file in files:
        shutil.copy(file, prebuilt)
    print(f"{len(files)} compiled forms, {sum(file.stat().st_size for file in files) / 1e6:.1f} MB.")
    if missed := unreached(prebuilt):
        print("No step of warmup reached:", ", ".join(missed))


def retag(package: Path) -> None:
    """For this Python and system. The kernels link to no library of the system's, so any glibc will do."""
    version = f"cp{sysconfig.get_config_var('py_version_nodot')}"
    systems = {"linux": "manylinux_2_17_x86_64", "darwin": "macosx_11_0_x86_64", "win32": "win_amd64"}
    tag = f"{version}-{version}{getattr(sys, 'abiflags', '')}-{systems[sys.platform]}"
    (description,) = package.glob("*.dist-info/WHEEL")
    description.write_text(description.read_text("utf-8").replace("py3-none-any", tag), "utf-8")


if __name__ == "__main__":
    main()
