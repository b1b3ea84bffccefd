import os
import signal

import pytest

from fastforest.bench.isolate import Failed, run_isolated


def test_a_function_runs_in_another_process():
    assert run_isolated(os.getpid, jobs=1) != os.getpid()


def test_thread_limits_and_extra_variables_reach_the_child():
    assert run_isolated(os.getenv, "OMP_NUM_THREADS", jobs=3) == "3"
    assert run_isolated(os.getenv, "COLOUR", jobs=1, env={"COLOUR": "green"}) == "green"


@pytest.mark.parametrize(
    ("function", "argument", "message"),
    [
        (int, "seven", "ValueError: invalid literal"),
        (os._exit, 3, "exit status 3"),
        (os._exit, 0, "without a result"),
        (signal.raise_signal, signal.SIGTERM, "by a signal"),
    ],
)
def test_every_way_to_fail_is_named(function, argument, message):
    with pytest.raises(Failed, match=message):
        run_isolated(function, argument, jobs=1)
