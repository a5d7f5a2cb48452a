"""The queue, and the models that a waiting job names."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from filelock import FileLock

from curator_app import jobs
from curator_app.job_kinds import KINDS, function_at
from curator_app.workflows.datasets.correcting import correct_dataset
from curator_app.workflows.datasets.erasing import erase
from curator_app.workflows.datasets.exporting import ExportRequest
from curator_app.workflows.datasets.import_request import ImportRequest
from curator_app.workflows.labels.labelling import LabelRequest
from curator_app.workflows.models import managing, registry
from curator_app.workflows.shipping.shipping import ShipRequest
from db.faces import FaceFilter
from db.tally import dataset_names
from landmarks.errors import CuratorError
from tests import made_up
from tests.helpers import in_process, until
from tests.models.helpers import add, train
from training.model_file import weights_digest


def test_each_kind_has_its_functions():
    for kind in KINDS.values():
        assert all(callable(function_at(path)) for path in (kind.workflow, kind.trigger) if path)


def test_queued_jobs_run_in_order_whichever_worker_starts_first(empty, tmp_path):
    folder = made_up.write_folder(tmp_path / "in", [1])
    ids = [jobs.create(empty, ImportRequest(str(folder), name)) for name in "abc"]
    with ThreadPoolExecutor(3) as pool:
        with FileLock(empty.folder("jobs") / "turn.lock"):  # as a running job holds it
            workers = []
            for job_id in reversed(ids):
                workers.append(pool.submit(jobs.work, empty, job_id, queued=True))
                until(lambda job_id=job_id: jobs.get(empty, job_id).message)
            assert {job.state for job in jobs.active(empty)} == {"waiting"}
        for worker in workers:
            worker.result()
    with empty.read() as session:
        assert [name for _, name in sorted(dataset_names(session).items())] == ["a", "b", "c"]


def test_a_waiting_or_repeated_job_keeps_to_its_model_when_the_name_goes_to_another(small, tmp_path):
    first = registry.resolve(small, "mine").digest
    renamed, deleted = (jobs.create(small, ShipRequest("mine", None, str(tmp_path / f"{n}.lcm"))) for n in (1, 2))
    managing.rename_model(small, "mine", "old")
    train(small, "mine", changes={"seed": 1})
    jobs.work(small, renamed)
    assert weights_digest(tmp_path / "1.lcm") == first
    assert in_process(small.root, "jobs", "rerun", renamed)["model"] == "old"
    assert weights_digest(tmp_path / "1.lcm") == first
    managing.delete_model(small, "old")
    with pytest.raises(CuratorError, match="'mine' was deleted"):
        jobs.work(small, deleted)


def test_a_waiting_job_keeps_to_its_dataset_when_the_name_goes_to_another(empty, few_faces, tmp_path):
    add(empty, few_faces, "few")
    export = jobs.create(empty, ExportRequest("coco", str(tmp_path / "out"), FaceFilter(["few"])))
    label = jobs.create(empty, LabelRequest(["few"]))
    correct_dataset(empty, "few", name="old")
    add(empty, made_up.write_folder(tmp_path / "other", [50]), "few")
    assert jobs.work(empty, export)["faces"] == 9
    assert jobs.request_today(empty, jobs.get(empty, label)) == LabelRequest(["old"])
    erase(empty, "old")
    with pytest.raises(CuratorError, match="the dataset 'few' was deleted"):
        jobs.work(empty, label)
