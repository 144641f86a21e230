"""torchrun, forked from a process that has done the imports, which would cost it and each rank seconds."""

import os
from pathlib import Path

from experiments.processes import process_context
from tests.support.helpers import Outcome

OPTIONS = ["--standalone", "--local_addr", "127.0.0.1", "--start_method", "fork", "--run_path"]
STREAMS = {1: Path("torchrun.out"), 2: Path("torchrun.err")}
SECONDS = 280


def _launch(arguments):
    from torch.distributed.run import main

    for number, path in STREAMS.items():
        with path.open("ab") as file:
            os.dup2(file.fileno(), number)
    main([*OPTIONS, *arguments])


def torchrun(*arguments):
    process = process_context().Process(target=_launch, args=(list(map(str, arguments)),))
    process.start()
    process.join(SECONDS)
    process.terminate()  # if it hangs; it passes the signal on to the ranks
    process.join()
    return Outcome(process.exitcode, *(path.read_text() for path in STREAMS.values()))
