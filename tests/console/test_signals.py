import signal

import pytest

from mt_dnn.console.signals import Stopped, stop_on_warning, stop_requests


@pytest.fixture
def handled():
    """What SIGUSR2's own handler has seen."""
    seen, before = [], {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGUSR2)}
    signal.signal(signal.SIGUSR2, lambda *_: seen.append("requeued"))
    yield seen
    for number, handler in before.items():
        signal.signal(number, handler)


@pytest.mark.parametrize(("number", "expected"), [("SIGUSR2", ["saved", "requeued"]), ("SIGTERM", ["saved"])])
def test_a_job_is_requeued_only_after_a_warning_and_its_save(handled, number, expected):
    with pytest.raises(Stopped), stop_on_warning(signal.SIGUSR2), stop_requests() as signals:
        signal.raise_signal(getattr(signal, number))
        handled.append("saved")
        raise Stopped("", signals[0])
    assert handled == expected
