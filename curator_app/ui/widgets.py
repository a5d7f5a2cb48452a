"""What several pages share."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from curator_app.ui.addresses import review_address
from curator_app.ui.glossary import GLOSSARY
from curator_app.workflows.models import registry
from curator_app.workflows.models.kinds import STUDENTS
from curator_app.workflows.overview import Status, status
from db.faces import FaceFilter
from db.tally import CachedTally
from db.workspace import Workspace
from landmarks.errors import CuratorError, describe
from landmarks.vocabulary import ModelKind

_kept_tally = cache(CachedTally)


@dataclass
class Visit:
    """One run of a page, for one person."""

    workspace: Workspace
    name: str
    is_admin: bool
    pages: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def state(self) -> Status:
        return status(self.workspace, _kept_tally(self.workspace.engine))

    @property
    def datasets(self) -> Mapping[str, Mapping[str, Any]]:
        return self.state["datasets"]

    def total(self, what: str, datasets: Sequence[str] = ()) -> int:
        """The sum of one count, such as "faces", over these datasets or over all."""
        return sum(counts[what] for name, counts in self.datasets.items() if not datasets or name in datasets)

    def link(self, page: str, label: str, **address: str) -> None:
        """Draw a link to a page, if the visitor may open it. `address` is its query."""
        if page in self.pages:
            st.page_link(self.pages[page], label=label, icon=":material/arrow_forward:", query_params=address)

    def button_to(self, page: str, label: str, primary: bool = False, icon: str | None = None, **address: str) -> None:
        """Draw a button that opens a page. `address` is its query."""
        if st.button(label, type="primary" if primary else "secondary", icon=icon, key=f"to-{page}-{label}"):
            st.switch_page(self.pages[page], query_params=address)

    def faces_link(self, label: str, where: FaceFilter) -> None:
        """A count that leads to its faces."""
        if "review" in self.pages:
            st.page_link(
                self.pages["review"], label=label, icon=":material/grid_view:", query_params=review_address(where)
            )

    def needs_data(self) -> bool:
        """Say so, if there is nothing to work on yet."""
        if not self.datasets:
            st.info("There are no faces here yet.")
            self.link("import", "Import a dataset or photos")
        return not self.datasets

    def pick_datasets(self, key: str) -> list[str]:
        """Draw a choice of datasets, and return the names chosen. None chosen means all."""
        return st.multiselect("Datasets", with_chosen(self.datasets, key), placeholder="All", key=key, select_all=False)

    def model_names(self, *shipped: str) -> list[str]:
        """Students and fitters here, the champion first, then the named shipped models."""
        own = [model.name for model in registry.list_models(self.workspace, *STUDENTS, ModelKind.POSE3D)]
        return [*sorted(own, key=lambda name: name != self.state["champion"]), *shipped]

    def free_name(self, stem: str) -> str:
        """The first of `stem-1`, `stem-2` and so on that no model has as its name."""
        return next(name for number in range(1, 10**6) if (name := f"{stem}-{number}") not in self.state["models"])


def plain(text: object) -> str:
    """Text that Streamlit's Markdown shows as it is. The word joiner keeps it from making links and emoji."""
    return (
        re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", str(text))
        .replace(r"\:", "\\:\u2060")
        .replace(r"\@", "\\@\u2060")
        .replace("www", "w\u2060ww")
    )


def refuse(reason: str, place: DeltaGenerator | None = None) -> None:
    """A reason often begins with a name, whose case matters, so it gets an opening instead of a capital."""
    sentence = reason if reason[:1].isupper() else f"That cannot be done: {reason}"
    (place or st).error(plain(sentence if sentence.endswith((".", "?")) else f"{sentence}."))


@contextmanager
def refusals(place: DeltaGenerator | None = None) -> Iterator[None]:
    """Shows a refusal on the spot, and lets the rest of the page be drawn.

    Fragments, dialogs and callbacks run outside their page, so each that can be refused has this as a decorator.
    """
    try:
        yield
    except (CuratorError, OSError) as error:
        refuse(describe(error), place)


def upload_form(key: str) -> DeltaGenerator:
    """For an upload and its button. Only the browser knows of a file on its way, and there a form's button waits."""
    return st.form(key, border=False, enter_to_submit=False)


def action_button(label: str, key: str, refusal: str = "", primary: bool = True) -> bool:
    """A button that acts on what is on the screen. Draw the fields first, then act under `if action_button(...)`.

    Text typed without Enter reaches the server only with the click. So a callback's arguments, a `disabled` flag and
    a changing key would all date from before it. This button is always enabled, and shows `refusal` if there is one.
    """
    is_pressed = st.button(label, key=key, type="primary" if primary else "secondary")
    if is_pressed and refusal:
        refuse(refusal)
    return is_pressed and not refusal


def tooltip(*terms: str) -> str:
    """What these words of the glossary mean, for a widget's `help`."""
    return "\n\n".join(GLOSSARY[term] for term in terms)


def with_chosen(options: Iterable[str], key: str) -> list[str]:
    """A widget's options, with what it holds. If that were dropped once deleted, a click would act on other things."""
    chosen = st.session_state.get(key) or []
    return list(dict.fromkeys([*options, *([chosen] if isinstance(chosen, str) else chosen)]))


def warn_of_missing(what: str, name: str) -> None:
    """Warn that there is no dataset, model or other `what` of this name."""
    st.warning(plain(f"There is no {what} '{name}'. It may have been renamed or deleted."))


def name_input(place: DeltaGenerator, label: str, usual: str) -> str:
    """Draw a text field, and return what was typed, or `usual` if it is blank."""
    # A widget with no key forgets its value when an argument changes, as the placeholder does here.
    return place.text_input(label, placeholder=usual, key=label).strip() or usual


def path_input(place: DeltaGenerator, label: str, **options: Any) -> str:
    """Without the quotes that a file manager puts around a copied path."""
    typed: str = place.text_input(label, **options)
    return typed.strip().strip("\"'")


def table(rows: Sequence[dict[str, Any]], **options: Any) -> None:
    """Draw rows as a table, with floats rounded to three decimals."""
    shown = [
        {key.replace("_", " "): round(value, 3) if isinstance(value, float) else value for key, value in row.items()}
        for row in rows
    ]
    st.dataframe(shown, hide_index=True, placeholder="", **options)


def pictures(items: Sequence[tuple[str, bytes]], width: int = 150) -> None:
    """Draw a row of (caption, encoded picture) pairs, each `width` pixels wide."""
    with st.container(horizontal=True, gap="small"):
        for caption, picture in items:
            st.image(picture, plain(caption) or None, width=width)
