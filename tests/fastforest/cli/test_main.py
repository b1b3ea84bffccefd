import os
import subprocess
import sys
import warnings
from types import SimpleNamespace

import pytest

from fastforest import __version__, _cli


@pytest.fixture
def run_as_command(monkeypatch):
    def run(action, *words):
        module = SimpleNamespace(__doc__="Try.", add_arguments=lambda parser: None, run=action)
        monkeypatch.setitem(sys.modules, "fastforest._cli.trial", module)
        monkeypatch.setattr(_cli, "COMMANDS", ("trial",))
        return _cli.main(["trial", *words])

    return run


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (ValueError("two\nlines"), 2, "fastforest: error: two lines\n"),
        (FileNotFoundError(2, "No such file", "t.csv"), 2, "fastforest: error: t.csv: No such file\n"),
        (ImportError("needs an extra"), 2, "fastforest: error: needs an extra\n"),
        (KeyboardInterrupt(), 130, ""),
    ],
)
def test_a_mistake_is_one_line(run_as_command, capsys, error, status, message):
    def fail(args):
        raise error

    assert run_as_command(fail) == status
    assert capsys.readouterr() == ("", message)


def test_an_unknown_flag_is_one_line(run_as_command, capsys):
    assert run_as_command(print, "--what") == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "--what" in line


def test_a_warning_is_one_line(run_as_command, capsys):
    assert run_as_command(lambda args: warnings.warn("take\ncare", stacklevel=1)) == 0
    assert capsys.readouterr().err == "fastforest: warning: take care\n"


def test_version(capsys):
    assert _cli.main(["--version"]) == 0
    assert capsys.readouterr().out == f"fastforest {__version__}\n"


def test_help_imports_nothing_heavy(pytestconfig):
    code = (
        "import sys; from fastforest._cli import main; from fastforest._reader import ReadOptions;"
        "main(['--help']); assert not {'numpy', 'polars'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], cwd=pytestconfig.rootpath).returncode == 0


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX pipes")
def test_a_closed_pipe_is_quiet(pytestconfig):
    read_end, write_end = os.pipe()
    os.close(read_end)
    command = [sys.executable, "-m", "fastforest", "--help"]
    result = subprocess.run(command, stdout=write_end, stderr=subprocess.PIPE, cwd=pytestconfig.rootpath)
    os.close(write_end)
    assert result.stderr == b"" and result.returncode in (0, 141)
