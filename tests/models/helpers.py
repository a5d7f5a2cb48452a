import csv

import numpy as np

from curator_app.wording.scores import worded_comparison, worded_evaluation
from curator_app.workflows.datasets.import_request import ImportRequest
from curator_app.workflows.datasets.importing import import_dataset
from curator_app.workflows.evaluation.evaluating import EvaluateRequest, evaluations
from curator_app.workflows.training import students
from landmarks.files import write_whole
from landmarks.images import encode_image
from tests import made_up

ROUGH = {"stages": 2, "trees": 24, "views": 150, "samples": 600, "tree_samples": 300, "features": 16}


def train(workspace, name, method="ert", changes=None, **options):
    """A poor student, in a fraction of a second."""
    return students.train(
        workspace, students.StudentRequest(method, name, "fast", changes=ROUGH | (changes or {}), **options)
    )


def evaluate(workspace, name, **options):
    return worded_evaluation(*evaluations(workspace, EvaluateRequest([str(name)], **options)))


def compare(workspace, first, second, **options):
    return worded_comparison(*evaluations(workspace, EvaluateRequest([str(first), str(second)], **options)))


def add(workspace, path, name, **options):
    return import_dataset(workspace, ImportRequest(str(path), name, **options))


def write_csv(folder, labels):
    """Made-up faces' pictures, with the given points for each face's number. NaN is left empty."""
    for number in labels:
        write_whole(folder / f"p{number}.jpg", encode_image(made_up.face(number).image))
    count = len(next(iter(labels.values())))
    with (folder / "labels.csv").open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["file", *(f"{axis}{index}" for index in range(count) for axis in "xy")])
        for number, points in labels.items():
            rows.writerow([f"p{number}.jpg", *("" if np.isnan(value) else value for value in points.ravel())])
    return folder / "labels.csv"
