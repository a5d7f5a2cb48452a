"""What the Import page shows of an import: its preview, the files that fail the check, and its result."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import streamlit as st

from curator_app.ui.downloads import download_link
from curator_app.ui.undo import undo_button
from curator_app.ui.widgets import Visit, pictures, plain, table
from curator_app.wording.imports import added, change_sentences
from curator_app.workflows.datasets.import_preview import Preview, StoppedFile
from curator_app.workflows.datasets.undoing import find_change
from db.faces import FaceFilter
from labeling.formats import FORMATS
from labeling.formats.records import Remedy
from labeling.formats.tables import write_rows
from landmarks.wording import counted, joined

# By the request's field names.
FIELD_TITLES = {
    "split": "Split",
    "format": "Format",
    "scheme": "Scheme",
    "read_as": "Read the numbers as",
    "boxes": "Your detector's boxes",
    "subject": "Subject",
    "made_by": "Predicted by",
    "terms": "Terms of use",
    "link": "Link the images instead of copying them",
}
_PICTURE_WIDTH = 205
_CAUSES_SHOWN = 3
_ROWS_SHOWN = 500


def _with_remedies(problem: Mapping[str, Any]) -> str:
    remedies = [
        f"“{FIELD_TITLES[remedy['option']]}” to {remedy['value']} to {remedy['effect']}"
        for remedy in problem["remedies"]
    ]
    return f"{problem['cause']}. Set {', or '.join(remedies)}" if remedies else str(problem["cause"])


def _problems(problems: Sequence[Mapping[str, Any]], key: str) -> None:
    if not problems:
        return
    rows = [(problem["file"], _with_remedies(problem)) for problem in problems]
    first_file = {cause: file for file, cause in reversed(rows)}
    lines = [
        plain(f"{first_file[cause]}{f' and {count - 1:,} more' if count > 1 else ''}: {cause}.")
        for cause, count in Counter(cause for _, cause in rows).most_common(_CAUSES_SHOWN)
    ]
    st.warning("\n- ".join([f"{counted(len(problems), 'problem')}:", *lines]))
    with st.expander("Every problem"):
        table([{"file": file, "cause": cause} for file, cause in rows[:_ROWS_SHOWN]])
        download_link("Download the list", lambda: write_rows([("file", "cause"), *rows]), "problems.csv", key)


def _notes(notes: list[str]) -> None:
    if notes:
        st.info("\n\n".join(map(plain, notes)))


def show_result(visit: Visit, result: dict[str, Any]) -> None:
    """Draw what a finished import added, with its notes, its problems and a button to undo it."""
    if result["change"] and not find_change(visit.workspace, result["change"]):
        undo_button(visit, result["change"])  # it says that the import is undone
        return
    name = result["dataset"]
    target = f" into {name}" if name in visit.datasets else ""  # predictions alone make no dataset
    st.success(plain(f"Imported{target}: {added(result)}."))
    with st.container(horizontal=True, vertical_alignment="center"):
        if faces := visit.total("faces", [name]):
            visit.faces_link(f"See its {counted(faces, 'face')}", FaceFilter([name]))
        if visit.total("not_searched", [name]) or visit.total("unlabelled", [name]):
            visit.link("label", "Have the teacher label them")
        undo_button(visit, result["change"])
    _notes(result["notes"] + change_sentences(result))
    _problems(result["problems"], "imported")


def _stopped_file(stopped: StoppedFile, number: int, take: Callable[[Remedy], None]) -> None:
    """Each way forward stands over the labels that it would give."""
    problem = stopped.problem
    st.error(plain(f"{problem.file}: {problem.cause}."))
    remedies = list(enumerate(problem.remedies))
    rows = [(remedies[:1], stopped.as_proposed), (remedies[1:], stopped.as_read)]
    for offered, drawn in rows if stopped.as_proposed else [(remedies, stopped.as_read)]:
        with st.container(horizontal=True):
            for index, remedy in offered:
                st.button(remedy.effect.capitalize(), f"remedy-{number}-{index}", on_click=take, args=(remedy,))
        pictures(drawn, _PICTURE_WIDTH)


def headline(found: Preview, frames: int) -> str:
    """What the import will add, in the words of its result."""
    summary = found.summary
    parts = [added({**summary["effects"], "predictions": summary["predictions"]})] if summary["photos"] else []
    if summary["videos"]:
        parts.append(f"up to {counted(frames, 'frame')} of {counted(summary['videos'], 'video')}")
    return f"Found {'; '.join(parts) or 'nothing to import'}"


def show_preview(found: Preview, options: dict[str, Any], take: Callable[[Remedy], None]) -> None:
    """`options` are the settings that have been given, and `take` applies a remedy."""
    summary = found.summary
    facts = [f"Format: {joined([FORMATS[name].title for name in summary['format'].split(' and ')])}."]
    if summary["schemes"]:
        facts.append(f"Points: {joined(summary['schemes'])}.")
    elif summary["photos"]:
        facts.append("No points yet: label them next.")
    if summary["boxes_used"]:
        facts.append(f"{counted(summary['boxes_used'], 'box comes', 'boxes come')} from a table.")
    facts += [f"{FIELD_TITLES[name]}: {'yes' if value is True else value}." for name, value in options.items()]
    st.caption(plain(" ".join(facts)))
    if changes := change_sentences(summary["effects"]):
        st.warning("\n- ".join(["This import changes what is stored, and can be undone.", *map(plain, changes)]))
    for number, stopped in enumerate(found.stopped):
        _stopped_file(stopped, number, take)
    _notes(summary["notes"])
    shown = {(stopped.problem.file, stopped.problem.cause) for stopped in found.stopped}
    _problems([one for one in summary["problems"] if (one["file"], one["cause"]) not in shown], "previewed")
    pictures(found.pictures, _PICTURE_WIDTH)
