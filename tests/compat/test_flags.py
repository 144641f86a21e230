"""Upstream's command lines."""

import shutil

import pytest
import yaml

from mt_dnn.compat.flags import translate
from mt_dnn.compat.scripts import PREDICT, PREPRO, TRAIN
from mt_dnn.run.folder import saved_config
from tests.support.helpers import python, read_json, read_lines, write_tasks

# Every flag of upstream's train.py that takes a value and does not name a file or a task, with its default.
DEFAULTS = """
    encoder_type 1 batch_size_eval 8 grad_accumulation_step 1 seed 2018 optimizer adamax warmup 0.1 scheduler_type 0
    global_grad_clipping 1.0 max_seq_len 512 mix_opt 0 ratio 0 bin_size 64 bin_grow_ratio 0.5 adv_alpha 1 adv_k 1
    adv_step_size 1e-5 adv_noise_var 1e-5 adv_epsilon 1e-6 adv_p_norm inf adv_norm_level 0 log_per_updates 500
    model_ckpt checkpoints/model_0.pt save_per_updates 10000 tensorboard_logdir tensorboard_logdir update_bert_opt 0
    fp16_opt_level O1 local_rank -1 world_size 1 backend nccl cuda False transformer_cache .cache tokenizer none
    dataloader_num_workers 2 dropout_w 0.000 bert_dropout_p 0.1 num_hidden_layers -1 max_answer_len 10 mkd_opt 0
    adv_opt 0 answer_opt 1 grad_clipping 0 weight_decay 0 momentum 0 adam_eps 1e-6 warmup_schedule warmup_linear
    dropout_p 0.1 pooler_actf tanh mtl_opt 0 init_ratio 1 name farmer bert_model_type bert-base-uncased
    masked_lm_prob 0.15 short_seq_prob 0.2 max_predictions_per_seq 128 master_addr localhost master_port 6600
    mem_cum_type simple answer_num_turn 5 answer_mem_drop_p 0.1 answer_att_hidden_size 128 answer_att_type bilinear
    answer_rnn_type gru answer_sum_att_type bilinear answer_merge_opt 1 answer_mem_type 1 answer_dropout_p 0.1
    multi_step_lr 10,20,30 lr_gamma 0.5 ema_opt 0 ema_gamma 0.995 label_size 3 log_file mt-dnn-train.log
""".split()  # noqa: SIM905
SWITCHES = """
    bin_on adv_train debug save_per_updates_on glue_format_on tensorboard multi_gpu_on do_padding vb_dropout
    data_sort_on do_lower_case answer_weight_norm_on dump_state_on have_lr_scheduler
""".split()  # noqa: SIM905


def settings(run_folder):
    return yaml.safe_load((run_folder / "config.yml").read_text())


@pytest.mark.parametrize("joined", [False, True])
def test_every_training_flag_parses_and_the_dead_ones_share_a_line(train, tmp_path, joined):
    pairs = list(zip(DEFAULTS[::2], DEFAULTS[1::2], strict=True))
    words = [word for name, value in pairs for word in ([f"--{name}={value}"] if joined else [f"--{name}", value])]
    outcome = train("lasts", *words, *(f"--{name}" for name in SWITCHES))
    (line,) = [line for line in outcome.err.splitlines() if "MT-DNN flags" in line]
    assert all(f"--{name}" in line for name in ("adv_opt", "multi_gpu_on", "model_ckpt", "tokenizer", "lr_gamma"))
    assert "torchrun" in line
    assert not any(f"--{name}" in line for name in ("optimizer", "scheduler_type", "local_rank", "cuda"))
    saved = settings(tmp_path / "run")
    assert (saved["optimizer"], saved["scheduler_type"], saved["device"]) == ("adamax", "linear", "cpu")


@pytest.mark.parametrize(
    ("script", "given", "ours"),
    [
        (TRAIN, "--train_dataset a --test_dataset=b --epoch 2", "--train_datasets a --test_datasets=b --epochs 2"),
        (TRAIN, "--scheduler_type 1 --scheduler_type=2", "--scheduler_type cosine --scheduler_type constant"),
        (TRAIN, "--scheduler_type ms --local-rank=0 --local_rank 1 --mkd-opt 1", "--mkd_opt 1"),
        (TRAIN, "--cuda --cuda True --cuda 0", "--device cuda --device cuda --device cpu"),
        (TRAIN, "--batch_size 4 --save_per_updates 9", "--batch_size 4 --save_per_updates 9"),
        (TRAIN, "--virtual_teacher --lookahead_k 5 --epochs 2", "--adv_method alice --epochs 2"),
        (TRAIN, "--adv_method pgd --virtual_teacher", "--adv_method alice --adv_method pgd"),
        (TRAIN, "--vat_eps 1e-4 --vat_alpha=2", "--adv_alpha 2 --adv_rule authors --adv_step_size 1e-4"),
        (PREDICT, "--prep_input=a.json --task t --with_l", "--input a.json --task t --with_label"),
        (PREPRO, "--model roberta --roberta_path x --do_lower_case", "--model FacebookAI/roberta-base"),
    ],
)
def test_upstream_spellings(script, given, ours):
    assert translate(script, given.split()).argv == ours.split()


@pytest.mark.parametrize("script", [PREPRO, TRAIN, PREDICT])
def test_our_flags_pass_through(script):
    words = [word for name in script.settings.model_fields for word in (f"--{name}", "cosine")]
    words += ["--model", "m", "--config", "c.yml", "--no_calibrate", "--help", "-h"]
    flags = translate(script, words)
    assert (flags.argv, flags.extras, flags.unused) == (words, {}, [])


@pytest.mark.slow
def test_help_is_clean_and_needs_no_torch():
    code = "import sys; from mt_dnn.cli import main\ntry: main(['train', '--help'])\nfinally: print(*sys.modules)"
    words = python("-c", code).out.split()
    assert "--adv_method" in words
    assert not {"torch", "transformers", "--answer_opt", "--encoder_type", "--cuda"} & set(words)


@pytest.mark.parametrize(
    ("given", "named"),
    [
        ("--adv_p_norm l1", "L1 norm"),
        ("--adv_norm_level 1", "whole sentence"),
        ("--encoder_type 4", "SAN encoder"),
        ("--encoder_type=9", "generation"),
        ("--optimizer radam", "RAdam"),
        ("--lookahead", "--weight_average"),
        ("--vat_max_layer 2", "--adv_max_layer"),
        ("--dropout_w 0.1", "word dropout"),
        ("--dropout_w some", "should be a number"),
        ("--encode_mode", "Predictor.embed"),
        ("--batch 4", "--batch_size, --batch_size_eval"),
        ("--adv_opt --epochs 1", "--adv_opt needs a value"),
        ("--lr 1e-5", "--lr"),
    ],
)
def test_what_is_missing_or_unclear_stops_and_is_named(run, given, named):
    assert named in run("train", *given.split(), fails=True).err


def test_san_counts_only_with_answer_opt(train, tmp_path):
    tasks = write_tasks(tmp_path / "data", ["lasts"])
    tasks.write_text(tasks.read_text().replace("}", ", enable_san: true}"))
    assert "SAN answer head" in train("lasts", "--answer_opt", 1, fails=True).err
    assert train("lasts").err.count("the plain head is used") == 1


@pytest.mark.parametrize(
    ("flags", "rule"),
    [
        ("--adv_step_size 1e-3", "mtdnn"),
        ("--adv_epsilon 0.05", "relative"),
        ("--adv_epsilon 1e-6 --adv_rule relative", "relative"),
    ],
)
def test_upstreams_sizes_imply_its_rule(train, tmp_path, flags, rule):
    assert f"{rule} rule" in train("lasts", "--adv_train", *flags.split()).out
    assert saved_config(tmp_path / "run").adv_rule == rule


def test_save_per_updates_on_alone_means_every_10000(train, tmp_path):
    train("lasts", "--save_per_updates_on")
    assert saved_config(tmp_path / "run").save_interval == 10000


def test_prepro_takes_dead_flags(run, tiny, tmp_path):
    tasks = write_tasks(tmp_path / "data", ["lasts"])
    outcome = run("prepro", f"--model={tiny()}", "--root", "data", "--task", tasks, "--workers", 4, "--do_lower")
    assert "no effect: --workers, --do_lower." in outcome.err
    assert (tmp_path / "data/tiny-roberta/lasts_train.json").is_file()


@pytest.mark.slow
def test_task_id_and_epoch_files_find_our_models(run, train, preprocess, tmp_path):
    train("lasts,amount", "--epochs", 3, "--learning_rate", 0)  # no epoch beats the first
    preprocess()

    def predict(checkpoint, *flags, fails=False):
        rows = "data/tiny-roberta/amount_dev.json"
        return run("predict", "--checkpoint", checkpoint, "--prep_input", rows, *flags, fails=fails)

    assert "stands for run/best" in predict("run/model_0.pt", "--task_id", 1, "--score", "s.json").text
    assert read_json(tmp_path / "s.json") == read_json(tmp_path / "run/amount_dev_scores_epoch_0.json")
    assert "stands for run/last" in predict("run/model_2.pt", "--task", "amount", "--task_id", 1).err
    assert "Pass run for the best, from epoch 0, or run/last" in predict("run/model_1.pt", fails=True).err
    assert "no such file" in predict("elsewhere/model_1.pt", fails=True).err
    assert "0 for lasts, 1 for amount" in predict("run", "--task_id", 2, fails=True).err
    assert "Drop one" in predict("run", "--task", "amount", "--task_id", 0, fails=True).err
    assert "labels of 'amount' answer" in predict("run", "--task", "stsb", "--task_id", 1).err


@pytest.mark.slow
def test_model_ckpt_in_our_run(train, tmp_path):
    train("lasts")
    assert "Resuming after update 3" in train("lasts", "--resume", "--model_ckpt", "run/model_0.pt").out
    assert "continuing with the head" in train("lasts", "--resume", "--model_ckpt", "run/model_0.pt", out="b").out
    assert read_lines(tmp_path / "b/metrics.jsonl")
    shutil.rmtree(tmp_path / "run/last")
    assert "stands for run/best" in train("lasts", model="run/model_0.pt", out="c").out
    (tmp_path / "run/results.json").unlink()
    assert "has not finished an epoch" in train("lasts", model="run/model_0.pt", out="d", fails=True).err


def test_a_prefix_of_an_upstream_flag_and_of_one_of_ours_is_refused(run):
    assert "could mean --weight_average, --weight_decay" in run("train", "--weight", 0.99, fails=True).err
    assert translate(TRAIN, ["--weight_d", "0.1"]).argv == ["--weight_decay", "0.1"]
