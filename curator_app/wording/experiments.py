"""What follows from an experiment's scores."""

from typing import cast

from curator_app.wording.scores import measure_name
from curator_app.workflows.evaluation.experiments import ExperimentResult, by_set
from landmarks.wording import joined
from training.cascade.settings import paper_sizes

_AS_GOOD = 1.05  # times the lowest error: about what another seed changes
Means = dict[str, float]  # on one test set, by variant


def _teacher_conclusion(means: Means) -> str:
    most = [name for name in means if name.startswith("LBF base + ")][-1]
    return (
        f"teacher labels take LBF from {means['LBF base']:.2f} to {means[most]:.2f} without GTX, and from "
        f"{means['LBF GTX']:.2f} to {means['LBF GTX + all']:.2f} with it"
    )


def _gtx_conclusion(means: Means) -> str:
    whole = means["all of GTX"]
    worst = max((name for name in means if name.startswith("without ")), key=means.__getitem__)
    if means[worst] > _AS_GOOD * whole:
        part = f"the part that matters most is {worst.removeprefix('without ')} ({means[worst]:.2f} without it)"
    else:
        part = "no single part stands out"
    return f"GTX takes ERT from {means['base']:.2f} to {whole:.2f}, and {part}"


def _leaves(name: str) -> int:
    sizes = paper_sizes(name)
    return int(sizes["stages"] * sizes["trees_per_point"] * 2 ** sizes["depth"])


def _size_conclusion(means: Means) -> str:
    best = min(means, key=means.__getitem__)
    enough = min((name for name in means if means[name] <= _AS_GOOD * means[best]), key=_leaves)
    smaller = (
        "no smaller one comes close" if enough == best else f"the smaller {enough} comes close ({means[enough]:.2f})"
    )
    return f"{best} does best ({means[best]:.2f}), and {smaller}"


def _pose_conclusion(means: Means) -> str:
    return (
        f"the joint fit from both starts puts {means['joint fit from both']:.0f}% of the faces close to their labels, "
        f"its classifiers alone {means['independent classifiers']:.0f}%, and the student {means['student']:.0f}%"
    )


_FINDINGS = {
    "teacher": _teacher_conclusion,
    "gtx": _gtx_conclusion,
    "sizes": _size_conclusion,
    "pose3d": _pose_conclusion,
}


def conclusions(result: ExperimentResult) -> list[str]:
    """A sentence for each test set."""
    sentences = []
    for scores in by_set(result["rows"]).values():
        if not (first := scores.get(result["rows"][0]["variant"])):
            continue
        finding = _FINDINGS[result["experiment"]]({name: cast(float, score["mean"]) for name, score in scores.items()})
        unit = f", in {first['unit']}" if result["preset"] else ""
        sentences.append(f"On {first['name']} ({measure_name(first['measure'])}{unit}), {finding}.")
    return sentences


def title_of(result: ExperimentResult) -> str:
    """Its date and its settings."""
    if not result["preset"]:
        return result["made"]
    return f"{result['made']}, preset {result['preset']}, trained on {joined(result['datasets']) or 'all datasets'}"
