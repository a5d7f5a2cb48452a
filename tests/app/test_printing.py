"""Help and printed results."""

import os
import subprocess

import pytest
import typer

from curator_app import cli
from curator_app.cli.help_layout import EVERYDAY_OPTIONS, STEPS
from curator_app.cli.printing import print_result
from tests import made_up
from tests.helpers import command

COMMANDS = typer.main.get_command(cli.app).commands


def help_of(capsys, *words):
    cli.app([*words, "--help"], standalone_mode=False)
    return capsys.readouterr().out


def test_every_command_is_listed_once_under_a_step(capsys):
    placed = [name for names in STEPS.values() for name in names if name in COMMANDS]
    assert sorted(placed) == sorted(name for name, own in COMMANDS.items() if not own.hidden)
    first_words = [line.split()[0] for line in help_of(capsys).splitlines() if line[:2] == "  " and line[2] != " "]
    assert first_words[-len(placed) :] == placed


@pytest.mark.parametrize("words", [["import"], ["track"], ["train", "lbf"]], ids=" ".join)
def test_everyday_options_come_first_and_none_is_lost(capsys, words):
    shown = COMMANDS[words[0]].commands[words[1]] if words[1:] else COMMANDS[words[0]]
    options = [parameter.opts[0] for parameter in shown.params if parameter.param_type_name == "option"]
    listed = [line.split()[0] for line in help_of(capsys, *words).splitlines() if line.startswith("  --")]
    everyday = [option for option in options if option in EVERYDAY_OPTIONS[words[0]]]
    assert listed[: len(everyday)] == everyday and sorted(listed) == sorted([*options, "--help"])


def test_zero_counts_are_left_out_but_other_zeros_stay(capsys):
    rows = [{"first": 0, "moved": 0, "faces": 0}, {"first": 0, "moved": 0, "faces": 2}]
    print_result({"images": 3, "kept": 0, "error": 0.0, "ok": False, "by": {"train": 0, "test": 1}, "runs": rows})
    assert capsys.readouterr().out.split() == (
        ["images:", "3", "error:", "0", "ok:", "False", "by:", "test", "1", "runs:", "first", "faces", *"0002"]
    )


def test_rows_with_the_same_figures_share_a_line_and_other_rows_do_not(capsys):
    print_result([{"name": name, "mean": mean} for name, mean in (("all", 4.5), ("dark", 5.0), ("300w", 4.5))])
    print_result([{"name": name, "faces": 3} for name in ("a", "b", "b")])
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert lines == [
        ["name", "mean"],
        ["all,", "300w", "4.5"],
        ["dark", "5"],
        ["name", "faces"],
        ["a", "3"],
        ["b", "3"],
    ]


def test_a_name_that_the_pipes_code_page_lacks_is_escaped(tmp_path):
    folder = made_up.write_folder(tmp_path / "in", range(1), labelled=False)
    (folder / "Łukasz 顔.jpg").write_text("no picture")
    arguments = command(tmp_path / "new", "import", folder, "--name", "e")
    done = subprocess.run(arguments, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert done.returncode == 0 and rb"\u0141ukasz \u9854.jpg" in done.stdout
