"""What adapting came to, in sentences, for the command and the page."""

from typing import Any

from curator_app.wording.scores import figure, measure_name
from curator_app.workflows.adaptation.adapting import AdaptResult, Outcome, is_mostly_missed
from curator_app.workflows.adaptation.teaching import FEWEST_CORRECTIONS
from curator_app.workflows.evaluation.scoring import Measure
from landmarks.wording import counted

_SAME_DETECTOR = "An export is likely to miss any faces in them too, since adapting does not change the detector."


def compared(result: AdaptResult) -> str:
    """The fine-tuned student that the figures and the picture are of."""
    return result["model"] if result["is_adapted"] else str(result["other_version"])


def _gain(result: AdaptResult) -> str:
    row = result["held_out"]
    if not row or not row["first"] or row["second"] is None:
        return ""
    share = 1 - row["second"] / row["first"]
    target = "the teacher's points" if row["measure"] == Measure.AGREEMENT else "people's points"
    return (
        f"{compared(result)} is {abs(share):.0%} {'closer to' if share >= 0 else 'further from'} {target} than "
        f"{result['start']} on {counted(row['faces'], 'held-out face')}: the {measure_name(row['measure'])} goes from "
        f"{figure(row['first'])} to {figure(row['second'])}{row['unit']}."
    )


def _what_happened(result: AdaptResult) -> str:
    name = result["model"]
    other = result["other_version"]
    stays = f"{name} stays as it was." if result["version"] else f"For now, {name} is a copy of {result['start']}."
    match result["outcome"]:
        case Outcome.IMPROVED:
            return f"This new version is better than the last, which is kept as {other}." if other else ""
        case Outcome.UNCHANGED:
            return "No face or label is new, so nothing was trained."
        case Outcome.NOT_BETTER:
            return f"Fine-tuning gave no clear gain; its result is kept as {other}. {stays}"
        case Outcome.TEACHER_FAILS:
            found = counted(result["photos"] - result["no_face"], "photo")
            return (
                f"The teacher fails on this footage too: it doubts its labels in {result['unsure']:,} of the {found} "
                f"with a face, so nothing was trained on them. {stays}"
            )
    return f"There are too few new faces both to learn from and to hold some out, so nothing was trained. {stays}"


def _missed(result: AdaptResult) -> str:
    return f"The detector found no face in {result['missed']:,} of {counted(result['photos'], 'photo')}."


def answer(result: AdaptResult) -> str:
    """The outcome, with the gain over the start if there is one. If most photos had no face, that comes first."""
    parts = [_gain(result), _what_happened(result)]
    if result["outcome"] != Outcome.IMPROVED:
        parts.reverse()
    if is_mostly_missed(result["missed"], result["photos"]):
        parts = [_missed(result), _SAME_DETECTOR, *parts]
    return " ".join(filter(None, parts))


def notes(result: AdaptResult) -> list[str]:
    """What the figure does and does not show, and what could not be used."""
    said = []
    if result["held_out"] and result["held_out"]["measure"] == Measure.AGREEMENT:
        said.append("This is agreement with the teacher. It becomes a true error once people correct held-out faces.")
    if result["held_out"] and result["held_out_by_time"]:
        said.append("The held-out faces are a stretch of the same video, so the figure is for that person only.")
    if result["missed"] and not is_mostly_missed(result["missed"], result["photos"]):
        said.append(_missed(result))
    if problems := result["problems"]:
        first = f"{problems[0]['file']}: {problems[0]['cause']}"
        said.append(f"{counted(len(problems), 'file')} could not be used, such as {first}.")
    return said


def next_step(result: AdaptResult) -> str:
    """The one thing to do now."""
    match result["next"]:
        case "ship":
            return f"Ship it. {result['terms']}"
        case "correct":
            faces = counted(len(result["to_correct"]), "face")
            return f"Correct the {faces} that would teach most, and adapt again."
        case "draw":
            return (
                "Look at the photos with no face. If they do show faces, draw a box around at least "
                f"{FEWEST_CORRECTIONS}, correct their points, and adapt again."
            )
        case "detector":
            return (
                f"Train a detector on the dataset {result['model']}, and choose it when you export. "
                "It learns only from faces that people have corrected or accepted."
            )
    return "Adapt again with more footage: other people, poses or lights."


def worded(result: AdaptResult) -> dict[str, Any]:
    """The result with its sentences, as the command and Python give it."""
    return {"answer": answer(result), "notes": notes(result), "next_step": next_step(result), **result}
