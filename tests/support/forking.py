"""Processes that are forked from one that has done the imports, which would cost each of them seconds."""

import os
import sys
from pathlib import Path

from experiments.processes import process_context
from tests.support.helpers import ROOT, Outcome

STREAMS = {1: Path("forked.out"), 2: Path("forked.err")}
SECONDS = 280


def _redirected(function, *arguments):
    for number, path in STREAMS.items():
        with path.open("ab") as file:
            os.dup2(file.fileno(), number)
    function(*arguments)


def _forked(function, *arguments):
    process = process_context().Process(target=_redirected, args=(function, *arguments))
    process.start()
    process.join(SECONDS)
    process.terminate()  # if it hangs
    process.join()
    return Outcome(process.exitcode, *(path.read_text() for path in STREAMS.values()))


def _torchrun(arguments):
    from torch.distributed.run import main

    main(["--standalone", "--local_addr", "127.0.0.1", "--start_method", "fork", "--run_path", *arguments])


def torchrun(*arguments):
    return _forked(_torchrun, list(map(str, arguments)))


def _run_on(site, script):
    for name in [name for name in sys.modules if name.split(".")[0] in ("mt_dnn", "data_utils", "task_defs")]:
        del sys.modules[name]
    sys.path[:] = [str(site), *(path for path in sys.path if Path(path).resolve() != ROOT)]
    exec(script, {})


def run_on(site, script):
    """Run a script that imports our packages anew, from the folder `site`."""
    return _forked(_run_on, site, script)
