"""The cache of compiled kernels. Each `load` stands for a new process, as it makes a new dispatcher."""

import errno
import importlib.util
import os
import sys
import time
from pathlib import Path

import numba
import pytest
from numba.core import caching, event
from numba.core.registry import cpu_target

from fastforest.kernels.jit.cache import entries, folders, notice, processors, sources, store
from fastforest.kernels.jit.cache.processors import AVX2, AVX512, AVX512_FAST_GATHER, Processor, stand_ins

SOURCE = "from fastforest.kernels.jit.compile import kernel\n@kernel\ndef triple(x):\n    return 3 * x\n"
MEMOS = (folders.writable, folders.readable, folders.prune, store.fits_numba, store._warn_unkept)


def forget(memos=(*MEMOS, sources.source_digest, sources._read)):
    for memo in memos:
        memo.cache_clear()


@pytest.fixture
def load(tmp_path, monkeypatch):
    """() -> whether a kernel, which must give the right answer, had to compile."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(folders, "PREBUILT", tmp_path / "prebuilt")
    (tmp_path / "tripling.py").write_text(SOURCE)

    def load():
        forget()
        spec = importlib.util.spec_from_file_location("tripling", tmp_path / "tripling.py")
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, "tripling", module)
        spec.loader.exec_module(module)
        assert module.triple(2) == 6
        return bool(module.triple.stats.cache_misses)

    yield load
    forget()


def the_entry():
    (path,) = folders.writable().iterdir()
    return path


def test_a_kernel_compiles_once_for_each_source_and_numba(load, tmp_path, monkeypatch):
    assert [load(), load()] == [True, False]
    (tmp_path / "tripling.py").write_text(SOURCE + "\n")
    assert [load(), load()] == [True, False]
    monkeypatch.setattr(numba, "__version__", "9.9")
    assert load()


def test_a_digest_covers_what_a_file_imports_through_others_and_no_more():
    names = {path.name for path in sources.sources_of(sources.FOLDER / "jit" / "gathers.py")}
    assert {"gathers.py", "vectors.py", "pointers.py", "compile.py"} <= names
    assert not names & {"node_reads.py", "store.py"}


@pytest.mark.parametrize(
    "damage", [lambda _: b"", lambda whole: whole[:-5], lambda whole: whole[:200] + bytes(50) + whole[250:]]
)
def test_a_damaged_file_is_compiled_again_and_replaced(load, damage):
    load()
    the_entry().write_bytes(damage(the_entry().read_bytes()))
    assert [load(), load()] == [True, False]


def test_a_full_disk_warns_and_leaves_nothing_behind(load, monkeypatch):
    def fill(path, _):
        path.touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill)
    with pytest.warns(RuntimeWarning, match="No space left on device"):
        assert load()
    assert list(folders.writable().iterdir()) == []


def test_a_read_only_cache_is_used_and_what_it_lacks_is_warned_of(load, tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EROFS, "Read-only file system")

    load()
    monkeypatch.setattr(caching.tempfile, "TemporaryFile", refuse)
    assert not load()
    (tmp_path / "tripling.py").write_text(SOURCE + "\n")
    with pytest.warns(RuntimeWarning, match="no folder is writable"):
        assert load()


def test_when_numbas_internals_change_its_plain_cache_serves(load, tmp_path, monkeypatch):
    assert store.fits_numba()
    monkeypatch.delattr(caching.NullCache, "save_overload")
    assert [load(), load()] == [True, False]
    assert list((tmp_path / "cache").rglob("*.nbi"))
    monkeypatch.setattr(entries, "source_digest", lambda _: "after a change to an imported file")
    assert load()


def test_only_what_is_long_unused_and_older_than_the_install_is_pruned(load, tmp_path, monkeypatch):
    folder, days = tmp_path / "cache", {"old": 50, "since": 35, "fresh": 5, "numba.py": 40, "other.txt": 90}
    folder.mkdir()
    for name, age in days.items():
        path = folder / (name if "." in name else name + folders.SUFFIX)
        path.touch()
        os.utime(path, (time.time() - age * 86_400,) * 2)
    monkeypatch.setattr(numba, "__file__", str(folder / "numba.py"))
    monkeypatch.setattr(sources, "FOLDER", folder)
    folders.prune(folder)
    assert {path.stem for path in folder.iterdir()} == {"since", "fresh", "numba", "other"}


def test_use_keeps_an_entry_young(load):
    load()
    os.utime(the_entry(), (0, 0))
    load()
    assert the_entry().stat().st_mtime > 0


def having(features):
    return Processor("any", ",".join(["-sse4a", *(f"+{feature}" for feature in features)]))


@pytest.mark.parametrize(
    ("processor", "expected"),
    [
        (Processor("generic"), []),
        (having(processors._V3_FEATURES - {"bmi2"}), []),
        (having(processors._V3_FEATURES), [AVX2]),
        (having(processors._V4_FEATURES - {"avx512bw"}), []),
        (having(processors._V4_FEATURES), [AVX512]),
        (having(processors._V4_FEATURES | {"avx512fp16"}), [AVX512_FAST_GATHER, AVX512]),
    ],
)
def test_prebuilt_code_needs_every_feature_of_its_level(processor, expected):
    assert stand_ins(processor) == expected


@pytest.mark.parametrize(("host", "compiles"), [(processors._V3_FEATURES, False), ({"avx"}, True)])
def test_a_prebuilt_kernel_loads_only_where_it_can_run(load, host, compiles, monkeypatch):
    monkeypatch.setattr(store, "_processor", lambda _: AVX2)
    load()
    folders.writable().rename(folders.PREBUILT)
    monkeypatch.setattr(store, "_processor", lambda _: having(host))
    assert load() == compiles


def test_llvm_spells_the_features_as_we_do():
    _, _, features = cpu_target.target_context.codegen().magic_tuple()
    if "sse2" not in features:
        pytest.skip("needs the features of an x86-64 processor")
    assert {feature[1:] for feature in features.split(",")} >= processors._V4_FEATURES


@pytest.mark.parametrize(("patience", "said"), [(60, ""), (0.2, "the split search")])
def test_only_a_long_wait_is_announced_and_only_once(patience, said, monkeypatch, capsys):
    monkeypatch.setattr(notice, "PATIENCE", patience)
    listener, function = notice._Notice(), lambda: None
    function.__module__ = "fastforest.kernels.search.sweeps.sweep"
    happening = event.Event("numba:compile", event.EventStatus.START, {"dispatcher": numba.njit(function)})
    for _ in range(2):
        listener.on_start(happening)
        listener._timer.join(10 if said else 0)
        listener.on_end(happening)
    line = f"fastforest: compiling kernels for {said}; later runs reuse them.\n"
    assert capsys.readouterr().err == (line if said else "")
