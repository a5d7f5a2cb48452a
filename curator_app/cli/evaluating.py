"""Commands that measure models."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from curator_app.cli.common import (
    Datasets,
    ModelName,
    Scheduler,
    command,
    model_or_file,
    progress_bar,
    run_job,
    workspace,
)

if TYPE_CHECKING:
    from curator_app.wording.scores import WordedComparison, WordedEvaluation
    from curator_app.workflows.evaluation.evaluating import Evaluation
    from curator_app.workflows.evaluation.experiments import ExperimentResult, TimeEstimate
    from curator_app.workflows.evaluation.scoring import ScoreRow, VerdictRow

Normalise = Annotated[
    str | None, Option(help="What errors are a percentage of: pupil (the usual), ocular, box, outline or midline.")
]
EndToEnd = Annotated[
    bool | None,
    Option(
        "--end-to-end/--from-boxes",
        help="Whether our models find the faces themselves. They do by default against imported predictions.",
        show_default=False,
    ),
]
Reports = Annotated[list[Path] | None, Option("--report", help="Also write a .html or a .csv report.")]


def score_lines(rows: "list[ScoreRow]") -> list[dict[str, Any]]:
    """A table of one model's scores, for people."""
    from curator_app.wording.scores import measure_and_unit, without_repeats

    return [
        {
            "set": row["name"],
            "faces": row["faces"],
            "mean": row["mean"],
            "failures": f"{row['failure_rate']:.1f}% above {row['failure_above']:g}",
            **({"missed": row["missed"]} if any(other["missed"] for other in rows) else {}),
            "measure": measure_and_unit(row),
        }
        for row in without_repeats(rows)
    ]


def verdict_lines(rows: "list[VerdictRow]") -> list[dict[str, Any]]:
    """A table of two models' scores, for people."""
    from curator_app.wording.scores import figure, measure_and_unit, without_repeats

    any_missed = any(any(row["missed"]) for row in rows)
    return [
        {
            "set": row["name"],
            "faces": row["faces"],
            "means": f"{figure(row['first'])} -> {figure(row['second'])}",
            "95% interval": f"{figure(row['low'])} to {figure(row['high'])}",
            **({"missed": " -> ".join(map(str, row["missed"]))} if any_missed else {}),
            "verdict": row["verdict"],
            "measure": measure_and_unit(row),
        }
        for row in without_repeats(rows)
    ]


def _evaluations(
    names: list[str], datasets: list[str] | None, by: str | None, end_to_end: bool | None, reports: list[Path] | None
) -> "list[Evaluation]":
    """Also writes the reports."""
    from curator_app.workflows.evaluation.evaluating import EvaluateRequest, evaluations
    from curator_app.workflows.evaluation.reports import check_report_name, write_report
    from training.metrics import Normaliser

    for report in reports or []:
        check_report_name(report)
    models = [model_or_file(name) for name in names]
    request = EvaluateRequest(models, datasets, Normaliser(by) if by else None, end_to_end)
    with progress_bar() as progress:
        found = evaluations(workspace(), request, progress)
    for report in reports or []:
        write_report(report, found)
    return found


def _evaluation_lines(result: "WordedEvaluation") -> dict[str, Any]:
    return {
        "result": result["answer"],
        "sets": score_lines(result["sets"] + result["domains"]),
        "milliseconds a face": result.get("milliseconds"),
        "megabytes": result["megabytes"],
        "notes": result["notes"],
    }


@command("evaluate", brief=_evaluation_lines)
def evaluate(
    model: ModelName,
    datasets: Datasets = None,
    normalise: Normalise = None,
    end_to_end: EndToEnd = None,
    reports: Reports = None,
) -> "WordedEvaluation":
    """Measure a model on the test faces that it did not train on. A dlib .dat or an OpenCV LBF file works too."""
    from curator_app.wording.scores import worded_evaluation

    return worded_evaluation(*_evaluations([model], datasets, normalise, end_to_end, reports))


def _comparison_lines(result: "WordedComparison") -> dict[str, Any]:
    from curator_app.wording.scores import change_in_words

    return {
        "result": f"{result['answer']} {change_in_words(result['overall'])}",
        "sets": verdict_lines(result["sets"]),
        "differences": result["differences"],
        "most harmed": result["most_harmed"],
        "notes": result["notes"],
    }


@command("compare", brief=_comparison_lines)
def compare(
    first: ModelName,
    second: ModelName,
    datasets: Datasets = None,
    normalise: Normalise = None,
    end_to_end: EndToEnd = None,
    reports: Reports = None,
    fail_if_worse: Annotated[
        bool, Option("--fail-if-worse", help="Exit with an error if the second is clearly worse on any test set.")
    ] = False,
) -> dict[str, Any]:
    """Say whether the second model is better than the first, on the same test faces and points."""
    from curator_app.wording.scores import worded_comparison

    compared = worded_comparison(*_evaluations([first, second], datasets, normalise, end_to_end, reports))
    if not fail_if_worse:
        return dict(compared)
    problems = [compared["answer"]] if compared["verdict"].loses else []
    return {**compared, "ok": not problems, "problems": problems}


@command("experiment")
def experiment(
    kind: Annotated[str, Argument(help="teacher, gtx, sizes or pose3d. `curator experiments` gives their questions.")],
    preset: str = "fast",
    datasets: Datasets = None,
    scheduler: Scheduler = None,
    estimate: Annotated[bool, Option("--estimate", help="Only say how long it would take.")] = False,
) -> "list[dict[str, Any]] | TimeEstimate":
    """Answer a question by training several students, none of which becomes a model of the workspace."""
    from curator_app.wording.experiments import conclusions
    from curator_app.wording.models import duration_in_words
    from curator_app.workflows.evaluation import experiments

    request = experiments.ExperimentRequest(kind, preset, datasets, scheduler)
    expected = experiments.estimate(workspace(), request)
    if estimate:
        return expected
    print(f"{expected['question']} This takes {duration_in_words(expected['seconds'])}.", file=sys.stderr)
    result = run_job(request)
    print(*conclusions(result), sep="\n", file=sys.stderr)
    return experiments.as_table(result)


def _experiment_lines(results: "list[ExperimentResult]") -> dict[str, list[str]]:
    from curator_app.wording.experiments import conclusions, title_of
    from curator_app.workflows.evaluation.questions import QUESTIONS

    return {
        f"{kind}: {question.title}": [
            f"{title_of(result)}. {' '.join(conclusions(result))}" for result in results if result["experiment"] == kind
        ]
        or ["Not run yet."]
        for kind, question in QUESTIONS.items()
    }


@command("experiments", brief=_experiment_lines)
def list_experiments() -> "list[ExperimentResult]":
    """List the experiments' questions, and their results so far with the date and the settings."""
    from curator_app.workflows.evaluation.experiments import kept_results

    return kept_results(workspace())
