"""Text that every interface may show uses no one interface's words."""

import ast
import re

import pytest

from tests.helpers import ROOT

OPTIONS_AND_COMMANDS = r"(^|[ (`])--[a-z]| -w\b|`curator "
PAGES = r"\b[A-Z][a-z]+ (page|tab|button)\b"


def texts_in(folder):
    """(place, text) for each string in the code, but for docstrings."""
    for path in (ROOT / folder).rglob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        for node in nodes:
            if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in docstrings:
                yield f"{path.name}:{node.lineno}", node.value


@pytest.mark.parametrize("folder", ["curator_app/workflows", "db", "labeling", "training", "landmarks"])
def test_shared_code_names_no_option_command_or_page(folder):
    assert [place for place, text in texts_in(folder) if re.search(f"{OPTIONS_AND_COMMANDS}|{PAGES}", text)] == []


def test_pages_name_no_option_or_command():
    assert [place for place, text in texts_in("curator_app/ui") if re.search(OPTIONS_AND_COMMANDS, text)] == []
