import os

import pytest

from mt_dnn.console.launch import is_main_process, launch_variables

SRUN = {"SLURM_STEP_NUM_TASKS": "8", "SLURM_PROCID": "5", "SLURM_LOCALID": "1", "SLURM_JOB_ID": "7"}
SRUN |= {"SLURM_STEP_ID": "0", "SLURM_STEP_NODELIST": "rack[3-4]gpu[07,12],cpu1", "SLURM_NTASKS": "8"}


@pytest.fixture
def launched(monkeypatch):
    return lambda variables: [monkeypatch.setenv(name, value) for name, value in variables.items()]


def test_sruns_tasks_meet_on_the_first_node(launched):
    launched(SRUN | {"WORLD_SIZE": "8"})  # which many scripts export
    place = {"RANK": "5", "LOCAL_RANK": "1", "WORLD_SIZE": "8", "MASTER_ADDR": "rack3gpu07", "MASTER_PORT": "20707"}
    assert launch_variables() == place and not is_main_process()
    launched({"MASTER_ADDR": "head", "SLURM_STEP_ID": "1"})
    assert launch_variables() == place | {"MASTER_ADDR": "head", "MASTER_PORT": "20708"}


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ({"RANK": "0", "WORLD_SIZE": "16"}, {"RANK": "0", "WORLD_SIZE": "16"}),  # srun torchrun
        ({"WORLD_SIZE": "1"}, {"WORLD_SIZE": "1"}),
    ],
)
def test_slurms_ranks_give_way(launched, more, expected):
    launched(SRUN | more)
    assert launch_variables() == expected and is_main_process()


def test_only_an_interactive_shell_itself_is_one_process(launched, monkeypatch):
    launched(SRUN | {"SLURM_PTY_PORT": "4", "RANK": "0"})  # a rank without a size places nothing
    for terminal, task, rank in ((True, 1, "0"), (False, 1, "5"), (True, os.getpid(), "5")):
        monkeypatch.setattr("mt_dnn.console.launch._has_terminal", lambda found=terminal: found)
        launched({"SLURM_TASK_PID": str(task)})
        assert launch_variables()["RANK"] == rank


def test_a_command_for_one_process_refuses_several(launched, run):
    launched(SRUN | {"SLURM_PROCID": "0"})
    for command in ("sweep", "fit", "export"):
        assert f"{command} runs in one process" in run(command, "x", fails=True).err


def test_a_batch_script_without_srun_is_one_process_and_says_so(launched, train):
    launched({"SLURM_NTASKS": "8", "SLURM_PROCID": "0"})
    assert "Put srun before it" in train("lasts", "--max_steps", 1).err
