"""When the teacher is taught from corrections."""

from dataclasses import replace

from curator_app import Curator
from curator_app.workflows.adaptation.teaching import LabelCoverage
from landmarks.vocabulary import Source, Verdict
from tests import made_up
from tests.helpers import rows_of


def test_correcting_some_faces_does_not_hide_that_the_teacher_fails_on_the_rest(empty, tmp_path):
    Curator(empty.root).import_dataset(made_up.write_folder(tmp_path / "cab", range(10)), name="cab")
    rows = rows_of(empty)

    def labels(confidence, no_face=0):
        by_teacher = {"source": Source.TEACHER, "verdict": Verdict.UNREVIEWED, "confidence": confidence}
        return LabelCoverage(len(rows) + no_face, no_face, rows[:7] + [replace(row, **by_teacher) for row in rows[7:]])

    assert not labels(0.2).teacher_fails
    assert labels(0.2).needs_teaching
    assert labels(0.9, no_face=8).needs_teaching
    assert not labels(0.9, no_face=1).needs_teaching
