"""The order of `--help`: commands by the steps of the loop, and a long command's everyday options first."""

from typing import Any

from typer.core import TyperCommand, TyperGroup

STEPS = {
    "Everyday": ("adapt", "app", "track", "predict", "export-model", "status", "sample"),
    "1. Bring in data": ("import", "split", "dataset", "duplicates", "copies", "poses", "changes", "undo", "export"),
    "2. Label and review": ("label", "outliers", "review", "session", "scheme", "learn", "teacher"),
    "3. Train": ("train", "snapshot", "models", "promote", "rule", "retrain", "mean-face"),
    "4. Evaluate": ("evaluate", "compare", "experiment", "experiments", "terms"),
    "Upkeep": (
        *("jobs", "check", "backup", "restore", "relink"),
        *("rename-model", "delete-model", "delete", "user", "move-database"),
    ),
}
_TRAINING = ("--name", "--from", "--preset", "--dataset", "--scheme", "--points", "--target", "--steps")
# By the command's first word. Its other options are listed apart.
EVERYDAY_OPTIONS = {
    "import": ("--name", "--frames", "--split", "--domain", "--dry-run"),
    "export": ("--format", "--out", "--dataset", "--split"),
    "track": ("--out", "--overlay", "--failures-to", "--frames"),
    "label": ("--dataset", "--teacher", "--again"),
    "train": _TRAINING,
}


class Steps(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        placed = {name for names in STEPS.values() for name in names}
        others = [name for name in self.commands if name not in placed]
        column = max(map(len, self.commands))
        for title, names in {**STEPS, "Other commands": others}.items():
            commands = {name: self.commands[name] for name in names if name in self.commands}
            rows = [
                (name.ljust(column), command.get_short_help_str(limit=200))
                for name, command in commands.items()
                if not command.hidden
            ]
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)


class GroupedOptions(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        is_nested = ctx.parent and ctx.parent.parent
        everyday = EVERYDAY_OPTIONS.get(ctx.parent.info_name if is_nested else ctx.info_name)
        sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": [], "Rarely needed": []}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                is_rare = everyday and parameter.opts[0] not in (*everyday, "--json", "--help")
                is_argument = parameter.param_type_name == "argument"
                sections["Arguments" if is_argument else "Rarely needed" if is_rare else "Options"].append(record)
        for title, rows in sections.items():
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)
