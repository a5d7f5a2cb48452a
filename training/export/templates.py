"""The text that goes out with a model."""

from pathlib import Path
from typing import Any

from jinja2 import StrictUndefined, Template


def render(template: str, /, **values: Any) -> str:
    text = (Path(__file__).parent / template).read_text("utf-8")
    return Template(text, undefined=StrictUndefined, keep_trailing_newline=True, trim_blocks=True).render(values)
