"""A command's result as text for people. It leaves out zero counts and repeated rows, which `--json` has."""

from collections.abc import Mapping, Sequence

_MOST_ITEMS = 8  # of a list in one cell; --json has them all
_UNLIMITED = 10_000  # columns: a pipe gets each row on one line, for grep
_NOT_COUNTS = ("first", "last", "frame", "time", "seed", "yaw", "pitch", "roll", "index", "point", "stage")


def _says_nothing(key: object, value: object) -> bool:
    if isinstance(value, Mapping):
        return all(_says_nothing(*item) for item in value.items())
    is_zero_count = type(value) is int and value == 0 and key not in _NOT_COUNTS
    return is_zero_count or value in (None, [], "")


def _cell(value: object) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{key} {_cell(item)}" for key, item in value.items() if not _says_nothing(key, item))
    if isinstance(value, list | tuple):
        shown = ", ".join(map(_cell, value[:_MOST_ITEMS]))
        return f"{shown}, ... ({len(value)} in all)" if len(value) > _MOST_ITEMS else shown
    if value is None:
        return "-"
    text = f"{value:.4g}" if isinstance(value, float) else str(value)
    return "".join(letter if letter.isprintable() else "?" for letter in text)


def _without_repeats(rows: Sequence[Mapping[str, object]], columns: Sequence[str]) -> list[list[str]]:
    """The rows' cells. Rows with the very same figures, such as a dataset and its only domain, share one line."""
    lines: dict[object, tuple[list[str], list[str]]] = {}
    for row in rows:
        name, *cells = (_cell(row.get(column)) for column in columns)
        values = [row.get(column) for column in columns[1:]]
        has_figures = any(isinstance(value, float) for value in values)
        names, _ = lines.setdefault(repr(values) if has_figures else (name, *cells), ([], cells))
        names.append(name)
    return [[", ".join(dict.fromkeys(names)), *cells] for names, cells in lines.values()]


def _print_table(rows: Sequence[Mapping[str, object]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    keys = list(dict.fromkeys(key for row in rows for key in row))
    columns = [key for key in keys if not all(_says_nothing(key, row.get(key)) for row in rows)] or keys
    table = Table(*(Column(name.replace("_", " "), overflow="fold") for name in columns), box=None)
    for cells in _without_repeats(rows, columns):
        table.add_row(*cells)
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = _UNLIMITED
    console.print(table)


def _print_entry(title: str, value: object) -> None:
    if isinstance(value, Mapping) and value and all(isinstance(item, Mapping) for item in value.values()):
        value = [{"name": name, **item} for name, item in value.items()]
    if isinstance(value, list) and value and isinstance(value[0], Mapping):
        print(f"{title}:")
        _print_table(value)
    elif isinstance(value, list) and value and all(str(item).endswith(".") for item in value):
        print(f"{title}:", *dict.fromkeys(map(_cell, value)), sep="\n  ")  # sentences
    else:
        print(f"{title}: {_cell(value)}")


def print_result(result: Mapping[str, object] | Sequence[Mapping[str, object]]) -> None:
    """Print a mapping entry by entry, without the empty ones, or a list of rows as a table."""
    if isinstance(result, Mapping):
        told = {key: value for key, value in result.items() if not _says_nothing(key, value)}
        for key, value in told.items():
            _print_entry(key.replace("_", " "), value)
        if not told:
            print("Nothing to report.")
    elif result:
        _print_table(result)
    else:
        print("None.")
