"""The labels of a video's frames. Reading and choosing frames is tested in tests/video."""

import shutil

from landmarks.video import VideoFile
from tests import made_up
from tests.formats.saved import scene, surveyed, write_video


def test_300vw_takes_each_labels_own_frame_and_closes_the_video(reader, folder, tmp_path, monkeypatch):
    write_video(folder / "001/vid.avi", [scene(number)[0] for number in range(4)])
    for number in (1, 2, 4, 99):
        made_up.write_pts(folder / f"001/annot/{number}.pts", scene(number - 1)[1])
    closed, close = [], VideoFile.close
    monkeypatch.setattr(VideoFile, "close", lambda video: closed.append(close(video)))
    found = surveyed(reader, shutil.make_archive(tmp_path / "vw", "zip", folder))
    assert [photo.name[-5] for photo in found.photos] == ["1", "2", "4"] and not found.notes
    assert [photo.frame.video_time for photo in found.photos] == [0, 0.04, 0.12]
    assert found.causes == "vid.avi has no frame 99"
    assert len(closed) == 1
