import io

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from landmarks.errors import CuratorError
from landmarks.geometry import transform
from landmarks.images import decode_picture, encode_image, picture_size

RAMP = np.dstack([np.add.outer(np.arange(48) * 2, np.arange(64) * 2)] * 3).astype(np.uint8)


def saved(image, codec, **options):
    file = io.BytesIO()
    image.save(file, codec, **options)
    return file.getvalue()


@pytest.mark.parametrize(
    ("codec", "mode"),
    [(codec, "RGB") for codec in ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "PPM", "HEIF", "AVIF", "GIF")]
    + [
        ("JPEG", "CMYK"),
        ("JPEG", "L"),
        ("PNG", "RGBA"),
        ("PNG", "LA"),
        ("PPM", "L"),
        ("PNG", "I;16"),
        ("TIFF", "I;16"),
        ("PPM", "I;16"),
    ],
)
def test_every_kind_of_picture_reads_alike(codec, mode):
    image = (
        Image.fromarray(RAMP[..., 0].astype(np.uint16) * 257) if mode == "I;16" else Image.fromarray(RAMP).convert(mode)
    )
    pixels = decode_picture(saved(image, codec)).pixels
    assert pixels.dtype == np.uint8
    assert np.abs(np.atleast_3d(pixels).astype(int) - RAMP).mean() < 2


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_turns_pixels_and_points_alike(orientation):
    marked, exif = np.zeros((20, 30), np.uint8), Image.Exif()
    marked[4, 7], exif[0x0112] = 255, orientation
    data = saved(Image.fromarray(marked), "PNG", exif=exif)
    picture = decode_picture(data)
    assert np.array_equal(picture.pixels, np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(data)))))
    x, y = transform(picture.to_upright, np.array([[7, 4]]))[0].astype(int)
    assert picture.pixels[y, x] == 255


def test_corrupt_exif_does_not_cost_the_photo():
    assert (
        decode_picture(saved(Image.fromarray(RAMP), "JPEG", exif=b"Exif\0\0MM\0*\xff\xff\xff\xffjunk")).pixels.shape
        == RAMP.shape
    )


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"hello", "not a picture"),
        (encode_image(RAMP)[:-200], "truncated"),
        (b"P5 20000 20000 255 ", "megapixels"),
    ],
    ids=["empty", "text", "truncated", "huge"],
)
def test_bad_pictures_name_their_cause(data, cause):
    with pytest.raises(CuratorError, match=cause):
        decode_picture(data)


@pytest.mark.parametrize(
    ("scale", "kind", "suffix"),
    [
        (4, np.uint16, ".png"),
        (16, np.uint16, ".tif"),
        (64, np.uint16, ".png"),
        (1, np.float32, ".tif"),
        (1 / 255, np.float32, ".tif"),
    ],
    ids=["10 bits", "12 bits", "14 bits", "float to 255", "float to 1"],
)
def test_deep_grey_pictures_keep_their_levels(scale, kind, suffix):
    deep = RAMP[..., 0].astype(kind) * kind(scale)
    deep[1, 1] = 65535  # a hot pixel
    pixels = decode_picture(cv2.imencode(suffix, deep)[1].tobytes()).pixels
    assert np.abs(pixels.astype(int) - RAMP[..., 0])[2:].max() <= 1


@pytest.mark.parametrize(
    ("floor", "step", "kind", "suffix"),
    [(29_800, 3.5, np.uint16, ".png"), (7_000, 9, np.uint16, ".tif"), (20, 0.07, np.float32, ".tif")],
    ids=["centikelvin", "14-bit counts", "degrees"],
)
def test_a_thermal_pictures_narrow_band_keeps_its_contrast(floor, step, kind, suffix):
    levels = np.arange(48 * 64).reshape(48, 64) % 220
    pixels = decode_picture(cv2.imencode(suffix, (floor + step * levels).astype(kind))[1].tobytes()).pixels
    assert np.abs(pixels - levels * 255 / 219).max() < 4


def test_a_dark_picture_that_loses_no_level_stays_dark():
    dark = 30 + RAMP[..., 0] // 8
    for deep in (dark.astype(np.uint16) * 257, dark.astype(np.uint16), dark.astype(np.float32) / 255):
        assert np.array_equal(decode_picture(cv2.imencode(".tif", deep)[1].tobytes()).pixels, dark)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_twelve_bits_in_colour(suffix):
    colour = RAMP // np.array([1, 2, 4], np.uint8)
    picture = decode_picture(cv2.imencode(suffix, colour[..., ::-1].astype(np.uint16) * 16)[1].tobytes())
    assert np.abs(picture.pixels.astype(int) - colour).max() <= 1 and not picture.as_stored


@pytest.mark.parametrize("codec", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIF"])
def test_the_header_gives_the_upright_size(tmp_path, codec):
    exif = Image.Exif()
    exif[0x0112] = 6
    (tmp_path / "a").write_bytes(data := saved(Image.fromarray(RAMP), codec, exif=exif.tobytes()))
    assert picture_size(tmp_path / "a") == decode_picture(data).pixels.shape[1::-1]
