"""This process's place among those that torchrun or Slurm's srun has started together."""

import os
import re

from data_utils.errors import InputError


def _has_terminal() -> bool:
    try:
        os.close(os.open("/dev/tty", os.O_RDONLY))
    except OSError:
        return False
    return True


def _in_interactive_shell() -> bool:
    """The tasks of an srun that is typed there inherit the shell's variables, but not its terminal."""
    is_the_task = os.environ.get("SLURM_TASK_PID") == str(os.getpid())
    return "SLURM_PTY_PORT" in os.environ and not is_the_task and _has_terminal()


def launch_variables() -> dict[str, str]:
    """The variables that torchrun sets. Under srun, they follow from Slurm's, unless WORLD_SIZE=1 says otherwise.

    Only a job step counts. A batch script and an interactive shell also have a number of tasks, but are one process.
    """
    given, tasks = os.environ, os.environ.get("SLURM_STEP_NUM_TASKS", "1")
    is_placed = ("RANK" in given and "WORLD_SIZE" in given) or given.get("WORLD_SIZE") == "1"
    if tasks == "1" or is_placed or _in_interactive_shell():
        return {name: given[name] for name in ("RANK", "LOCAL_RANK", "WORLD_SIZE") if name in given}
    first_node = re.sub(r"\[(\d+)[^]]*]", r"\1", given["SLURM_STEP_NODELIST"]).split(",")[0]  # of gpu[07-09,12],cpu1
    port = 20_000 + (int(given["SLURM_JOB_ID"]) * 101 + int(given["SLURM_STEP_ID"])) % 10_000  # a node has several jobs
    return {
        "RANK": given["SLURM_PROCID"],
        "LOCAL_RANK": given["SLURM_LOCALID"],
        "WORLD_SIZE": tasks,
        "MASTER_ADDR": given.get("MASTER_ADDR", first_node),
        "MASTER_PORT": given.get("MASTER_PORT", str(port)),
    }


def is_main_process() -> bool:
    return launch_variables().get("RANK", "0") == "0"


def process_count() -> int:
    return int(launch_variables().get("WORLD_SIZE", "1"))


def refuse_several_processes(command: str) -> None:
    if process_count() > 1:
        raise InputError(f"{command} runs in one process. Start it without torchrun, or with srun --ntasks 1.")
