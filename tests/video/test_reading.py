"""The one reader and writer of video."""

from contextlib import closing

import av
import cv2
import numpy as np
import pytest

from landmarks.errors import CuratorError
from landmarks.video import WebmWriter, open_video
from tests import made_up
from tests.video.footage import read_clip, write_clip

PICTURE = cv2.resize(made_up.face(1).image, (128, 96))


def panning(count):
    return [np.roll(PICTURE, 3 * number, axis=1) for number in range(count)]


def difference(first, second):
    assert first.shape == second.shape
    return np.abs(first.astype(int) - second).mean()


@pytest.mark.parametrize(
    ("name", "codec", "pixel_format"),
    [
        ("a.mp4", "libx264", "yuv420p"),
        ("a.h264", "libx264", "yuv420p"),
        ("a.mts", "libx264", "yuv420p"),
        ("a.flv", "libx264", "yuv420p"),
        ("a.mpg", "mpeg2video", "yuv420p"),
        ("a.wmv", "wmv2", "yuv420p"),
        ("av1.mkv", "libsvtav1", "yuv420p10le"),
        ("a:b %d 顔.avi", "mjpeg", "yuvj420p"),
        ("raw.avi", "rawvideo", "bgr24"),
    ],
)
def test_a_healthy_file_gives_every_frame_with_its_time(tmp_path, name, codec, pixel_format):
    pictures = panning(12)
    frames, video = read_clip(write_clip(tmp_path / name, pictures, codec, pixel_format))
    assert [frame.number for frame in frames] == list(range(12))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(12) / 25, abs=0.002)
    assert (video.damage, video.gaps) == (None, []) and all(frame.is_intact for frame in frames)
    assert difference(frames[7].pixels, pictures[7]) < 12
    assert difference(frames[7].grey, cv2.cvtColor(pictures[7], cv2.COLOR_RGB2GRAY)) < 12


@pytest.mark.parametrize("is_mirrored", [False, True])
@pytest.mark.parametrize("quarters", range(4))
def test_a_rotated_file_is_upright(tmp_path, quarters, is_mirrored):
    def rotate(stream):
        stream.set_display_rotation(90 * quarters, hflip=is_mirrored)

    frames, _ = read_clip(write_clip(tmp_path / "a.mp4", [PICTURE] * 2, prepare=rotate))
    shown = np.rot90(PICTURE, quarters)[:, :: -1 if is_mirrored else 1]
    assert difference(frames[1].pixels, shown) < 6
    assert frames[1].grey.shape == shown.shape[:2]


def test_hdr_is_tone_mapped(tmp_path):
    """PQ's code for 10 nits is 0.3, which shown as it is would be a flat grey with no white."""

    def as_pq(stream):
        stream.codec_context.color_trc = 16
        stream.codec_context.color_primaries = 9

    codes = np.repeat([[0.06, 0.3, 0.58]], 64, 0).repeat(32, 1)  # 0.1, 10 and 203 nits, which is HDR's white
    clip = write_clip(tmp_path / "a.mp4", [np.uint8(255 * codes)], "libx264", "yuv420p10le", prepare=as_pq)
    (frame,), _ = read_clip(clip)
    dark, middle, white = frame.pixels[32, 16::32, 1]
    assert dark < 25 < middle < 110 and white > 170


def test_a_thermal_cameras_narrow_band_is_stretched(tmp_path):
    grey = cv2.cvtColor(PICTURE, cv2.COLOR_RGB2GRAY)
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        stream = container.add_stream("ffv1", 25, width=128, height=96, pix_fmt="gray16le")
        container.mux(stream.encode(av.VideoFrame.from_ndarray(29_000 + 4 * grey.astype(np.uint16), "gray16le")))
        container.mux(stream.encode())
    (frame,), _ = read_clip(tmp_path / "a.mkv")
    assert difference(frame.grey, grey) < 15 and (frame.pixels[..., 1] == frame.grey).all()


@pytest.mark.parametrize("name", ["sar2.mp4", "sar43.mp4"])
def test_pixels_are_made_square(data, name):
    folder = data / "odd-files/video-non-square"
    assert difference(read_clip(folder / name)[0][5].pixels, read_clip(folder / "base.mp4")[0][5].pixels) < 3


def test_interlaced_frames_are_the_clips_own(data):
    frames, video = read_clip(data / "odd-files/video-interlaced-cv50/clip.mts")
    progressive = read_clip(data / "odd-files/video-non-square/base.mp4")[0]
    assert len(frames) == 10 and not video.damage
    assert difference(frames[0].pixels, progressive[0].pixels) < 6


def test_sound_that_outlasts_the_picture_is_no_damage(data):
    frames, video = read_clip(data / "odd-files/video-long-audio/clip.mkv")
    assert (len(frames), frames[0].time, video.damage) == (50, 0, None)


def test_a_trimmed_clip_is_no_damage(data):
    frames, video = read_clip(data / "video/obama.mp4")
    assert (len(frames), video.damage) == (55, None)


@pytest.mark.parametrize(
    ("name", "decoded", "gaps"), [("hole.mp4", 51, [(16, 18), (23, 23)]), ("cut.mp4", 16, [(16, 54)])]
)
def test_real_damage_is_read_past_and_placed(data, name, decoded, gaps):
    frames, video = read_clip(data / "odd-files/video-damaged" / name)
    assert (len(frames), [gap[:2] for gap in video.gaps]) == (decoded, gaps)
    assert all(frame.time == pytest.approx(frame.number / 25) for frame in frames)
    assert [frame.number for frame in frames if frame.is_intact][:17] != list(range(17))
    assert f"{decoded} of its 55" in video.damage


@pytest.mark.parametrize(("name", "codec"), [("a.avi", "mjpeg"), ("a.mkv", "libx264")])
def test_a_file_that_is_cut_short_says_so(tmp_path, name, codec):
    clip = write_clip(tmp_path / name, panning(60), codec, "yuvj420p", g="5")
    clip.write_bytes(clip.read_bytes()[: clip.stat().st_size // 2])
    frames, video = read_clip(clip)
    assert 10 < len(frames) < 40 and video.gaps[-1].last == 59 and video.damage


def test_recordings_that_were_joined_have_one_clock(tmp_path):
    clip = write_clip(tmp_path / "a.h264.ts", panning(5))
    clip.write_bytes(2 * clip.read_bytes())
    assert [frame.time for frame in read_clip(clip)[0]] == pytest.approx(np.arange(10) / 25)


@pytest.mark.parametrize("seed", range(12))
def test_spoilt_bytes_give_frames_in_order_or_a_plain_error(tmp_path, seed):
    rng = np.random.default_rng(seed)
    clip = write_clip(tmp_path / f"a.{['mp4', 'mkv', 'avi', 'mts'][seed % 4]}", panning(20), bf="2")
    content = np.frombuffer(clip.read_bytes(), np.uint8).copy()
    content[rng.integers(0, len(content), 30)] = rng.integers(0, 256, 30)
    clip.write_bytes(content.tobytes())
    try:
        frames, _ = read_clip(clip)
    except CuratorError as error:
        assert clip.name in str(error)
    else:
        assert (np.diff([[frame.number, frame.time] for frame in frames], axis=0) > 0).all()
        assert all(frame.pixels.shape[:2] == frame.grey.shape for frame in frames)


@pytest.mark.parametrize(("content", "words"), [(None, "no video at"), (b"", "not a video"), (b"hello", "not a video")])
def test_what_is_no_video_is_refused(tmp_path, content, words):
    if content is not None:
        (tmp_path / "a.mp4").write_bytes(content)
    with pytest.raises(CuratorError, match=words):
        open_video(tmp_path / "a.mp4")


def test_written_frames_keep_their_times(tmp_path):
    times = [0, 0.04, 0.08, 0.5, 1.2]
    with closing(WebmWriter(tmp_path / "a.webm", 64)) as writer:
        for seconds in times:
            writer.add(PICTURE, seconds, 0.1)
    frames, _ = read_clip(tmp_path / "a.webm")
    assert [frame.time for frame in frames] == times
    assert difference(frames[-1].pixels, cv2.resize(PICTURE, (64, 48), interpolation=cv2.INTER_AREA)) < 8
    with av.open(str(tmp_path / "a.webm")) as container:
        assert container.duration / av.time_base == pytest.approx(1.3)
