import pytest

from tests.support.helpers import python

PROGRAM = """
import multiprocessing, os, time
from mt_dnn.console.signals import stop_requests, stop_when_closed

def work(lifeline, ready):
    stop_when_closed(lifeline)
    with stop_requests() as signals:
        time.sleep(0.1)
        print("working" if not signals else "stopped early", flush=True)
        ready.close()
        deadline = time.monotonic() + 20
        while not signals and time.monotonic() < deadline:
            time.sleep(0.01)
        print("saved" if signals else "orphaned", flush=True)

if __name__ == "__main__":
    (lifeline, held), (waiting, ready) = multiprocessing.Pipe(False), multiprocessing.Pipe(False)
    multiprocessing.get_context("spawn").Process(target=work, args=(lifeline, ready)).start()
    ready.close()
    multiprocessing.connection.wait([waiting])
    os._exit(9)
"""


@pytest.mark.slow
def test_a_worker_gets_to_save_when_its_parent_dies_without_a_word(tmp_path):
    (tmp_path / "parent.py").write_text(PROGRAM)
    outcome = python(tmp_path / "parent.py")
    assert (outcome.status, outcome.out.split()) == (9, ["working", "saved"]), outcome.err
