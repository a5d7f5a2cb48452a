"""Which frames an import keeps, and in which split."""

import shutil

import numpy as np
import pytest
from sqlalchemy import select

from curator_app.workflows.datasets.import_preview import dry_run, preview
from curator_app.workflows.datasets.importing import ImportRequest, import_dataset
from db.splits import held_out_by_time
from db.tables.faces import Face, Photo
from db.workspace import Workspace
from labeling import load_pipeline
from labeling.frames import choosing
from labeling.frames.traits import TRAITS, Reason, Sighting
from landmarks.errors import CuratorError
from landmarks.video import open_video
from tests import made_up
from tests.helpers import in_process
from tests.pipeline import acting
from tests.video.footage import placed, with_moving_window, write_clip


def imported(workspace, path, name="set", **options):
    return import_dataset(workspace, ImportRequest(str(path), name, **options))


def photos(workspace):
    with workspace.read() as session:
        return session.execute(select(*Photo.__table__.columns).order_by(Photo.id)).all()


def is_by_time(workspace):
    with workspace.read() as session:
        return held_out_by_time(session, {photo.dataset_id for photo in photos(workspace)})


def slides(path, numbers, hold=2):
    """Made-up faces, each held for some frames."""
    return write_clip(path, (placed(made_up.face(number).image) for number in numbers for _ in range(hold)))


@pytest.fixture(scope="module")
def long_clip(tmp_path_factory):
    return slides(tmp_path_factory.mktemp("footage") / "long.mp4", range(30))


def test_a_still_face_that_blinks_gives_its_shut_eyes(empty, tmp_path):
    face = made_up.face(2)
    shares, _ = acting.script([acting.QUICK] * 5)
    clip = write_clip(tmp_path / "a.mp4", (placed(frame) for frame, _ in acting.acted(face.image, face.points, shares)))
    imported(empty, clip)
    kept = {shares[round(25 * photo.video_time)]: photo for photo in photos(empty)}
    assert {0, 1} <= set(kept) and len(photos(empty)) <= 5
    assert kept[1].chosen_for in (Reason.SHUT_EYES, Reason.EYES)
    assert (kept[1].video, kept[1].name) == ("a.mp4", f"a.mp4/{round(25 * kept[1].video_time) + 1:06}.jpg")


def test_a_frozen_face_beside_a_moving_window_gives_one_frame(empty, tmp_path):
    clip = write_clip(tmp_path / "a.mp4", with_moving_window(placed(made_up.face(1).image), 300))
    assert imported(empty, clip, link=True)["images"] == 1
    assert len(list((empty.root / "images").glob("*/*"))) == 1  # a frame has no file to link to


def test_a_small_face_is_watched_too(empty, tmp_path):
    frame = placed(made_up.face(1, side=96).image, (1280, 720), (200, 300))
    imported(empty, write_clip(tmp_path / "a.mp4", with_moving_window(frame, 20)))
    assert [photo.chosen_for for photo in photos(empty)] == [Reason.FIRST]


def test_a_newcomer_beside_a_frozen_face_is_noticed(empty, tmp_path):
    alone = placed(made_up.face(1).image, (520, 270))
    both = placed(made_up.face(2).image, at=(270, 10), ground=alone)
    imported(empty, write_clip(tmp_path / "a.mp4", [alone, both, both, both], times=[0, 1000, 4000, 8000]))
    assert max(photo.video_time for photo in photos(empty)) >= 1


def test_frames_with_no_face_are_few_unless_all_are_such(empty, tmp_path):
    faceless = list(with_moving_window(np.full((270, 480, 3), 90, np.uint8), 12))
    assert imported(empty, write_clip(tmp_path / "thermal.mp4", faceless), "thermal", frames=5)["images"] == 5
    assert {photo.chosen_for for photo in photos(empty)} == {Reason.NO_FACE}
    mixed = write_clip(
        tmp_path / "mixed.mp4", [*(placed(made_up.face(number).image) for number in range(3)), *faceless]
    )
    imported(empty, mixed, "mixed", frames=20)
    reasons = [photo.chosen_for for photo in photos(empty)[5:]]
    assert len(reasons) == 4 and sum(reason in (Reason.NO_FACE, Reason.LOST) for reason in reasons) == 1


def test_one_budget_covers_videos_of_one_name_in_several_paths(tmp_path):
    clips = [slides(tmp_path / f"{day}/clip.mp4", range(6 * at, 6 * at + 6)) for at, day in enumerate(["mon", "tue"])]
    result = in_process(tmp_path / "new", "import", *clips, "--name", "week", "--frames", 9)
    assert result["images"] == 9
    assert {photo.video for photo in photos(Workspace(tmp_path / "new"))} == {"clip.mp4", "tue/clip.mp4"}


def test_more_footage_adds_only_what_is_new(empty, tmp_path):
    assert imported(empty, slides(tmp_path / "a.mp4", range(4)))["images"] == 4
    assert imported(empty, slides(tmp_path / "b.mp4", [3, 7, 1, 0], hold=3))["images"] == 1
    assert photos(empty)[-1].name == "b.mp4/000004.jpg"
    again = imported(empty, slides(tmp_path / "c.mp4", [2, 7], hold=5))
    assert (again["images"], again["change"]) == (0, None) and again["notes"]


def test_importing_twice_adds_nothing_and_a_larger_budget_adds_the_rest(empty, long_clip, tmp_path):
    renamed = shutil.copy(long_clip, tmp_path / "renamed.mp4")
    added = [
        imported(empty, clip, frames=count)["images"] for clip, count in ((long_clip, 8), (renamed, 8), (long_clip, 12))
    ]
    assert added == [8, 0, 4]
    assert all(photo.subject.startswith("long.mp4") for photo in photos(empty))


def test_one_clip_is_held_out_by_stretches_of_time(empty, long_clip):
    imported(empty, long_clip)
    splits = [photo.split for photo in photos(empty)]
    start = splits.index("validation")
    assert splits.count("validation") == 3 and splits[start : start + 3] == ["validation"] * 3
    assert is_by_time(empty)

    # The same clip as another dataset's test faces must not be trained on.
    assert imported(empty, long_clip, "again", split="test", frames=30)["images"] == len(splits)
    assert {photo.subject for photo in photos(empty)[len(splits) :]} == {photo.subject for photo in photos(empty)}


def test_enough_videos_are_held_out_whole(empty, tmp_path):
    for at in range(4):
        slides(tmp_path / f"in/{at}.mp4", range(4 * at, 4 * at + 4), hold=1)
    imported(empty, tmp_path / "in")
    assert all(photo.subject == photo.video for photo in photos(empty))
    assert len({photo.video for photo in photos(empty) if photo.split == "validation"}) == 1
    assert not is_by_time(empty)


def test_a_stated_subject_or_split_is_never_cut(empty, long_clip):
    imported(empty, long_clip, "a", subject="ann", frames=12)
    assert {(photo.subject, photo.split) for photo in photos(empty)} == {("ann", "train")}


def test_a_clip_is_not_lost_to_the_validation_of_a_larger_dataset(empty, tmp_path):
    imported(empty, made_up.write_folder(tmp_path / "in", range(100, 130)), "photos", split="train")
    imported(empty, slides(tmp_path / "a.mp4", range(10)))
    assert sum(photo.split == "train" for photo in photos(empty) if photo.video) >= 7
    with empty.read() as session:
        assert not session.scalars(select(Face.id).where(Face.leaks)).all()


def test_the_preview_counts_videos_and_a_dry_run_their_frames(empty, long_clip):
    request = ImportRequest(str(long_clip), "set", frames=7)
    shown = preview(empty, request, 4)
    assert (shown.summary["videos"], len(shown.pictures)) == (1, 1)
    assert dry_run(empty, request)["effects"]["images"] == 7 and not photos(empty)


def test_bad_videos_are_listed_and_the_rest_go_in(empty, tmp_path):
    slides(tmp_path / "in/good.mp4", range(2))
    (tmp_path / "in/junk.mp4").write_text("hello")
    cut = write_clip(tmp_path / "in/cut.avi", [placed(made_up.face(5).image)] * 20, "mjpeg", "yuvj420p")
    cut.write_bytes(cut.read_bytes()[: cut.stat().st_size // 2])
    result = imported(empty, tmp_path / "in")
    assert [problem["file"] for problem in result["problems"]] == ["cut.avi", "junk.mp4"]
    assert {photo.video for photo in photos(empty)} == {"cut.avi", "good.mp4"}


def test_wrong_requests_are_refused(empty, long_clip, tmp_path):
    with pytest.raises(CuratorError, match="at least 1"):
        imported(empty, long_clip, frames=0)
    with pytest.raises(CuratorError, match="by themselves"):
        imported(empty, long_clip, more_paths=[str(made_up.write_folder(tmp_path / "in", range(2)))])


def test_the_pool_is_bounded_and_keeps_what_is_rare():
    rng = np.random.default_rng(0)
    pool = choosing._Pool(50)
    for number in range(2000):
        traits = np.zeros(TRAITS, np.float32)
        traits[:3] = rng.normal(0, 4, 3)
        traits[3] = 30 * (number == 700)
        pool.offer(Sighting(traits), lambda number=number: choosing.KeptFrame("a", number, 0, None))
        assert len(pool.entries) < 50
    assert 700 in [frame.number for frame in choosing._Cover(pool.entries, []).pick(3)]


def test_unchanged_frames_are_not_looked_at(tmp_path):
    pipeline = load_pipeline(smoothing=0)
    looks, track = [], pipeline.track
    pipeline.track = lambda image: looks.append(1) or track(image)
    chooser = choosing.FrameChooser(pipeline, 10, tmp_path)
    with open_video(slides(tmp_path / "a.mp4", range(3), hold=50)) as video:
        for frame in video:
            chooser.watch("a", frame)
    assert len(chooser.choose()) == 3 and len(looks) <= 8
