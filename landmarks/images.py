"""Reading pictures into upright uint8 arrays, and cutting faces out of them."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import pillow_heif
from PIL import Image, UnidentifiedImageError

from landmarks.arrays import Array
from landmarks.errors import CuratorError
from landmarks.geometry import invert, transform

MAX_PIXELS = 150_000_000
_SUFFIXES_OF = {
    "JPEG": (".jpg", ".jpeg", ".jpe", ".jfif"),
    "PNG": (".png",),
    "WEBP": (".webp",),
    "BMP": (".bmp",),
    "TIFF": (".tif", ".tiff"),
    "PPM": (".pgm", ".ppm", ".pnm"),
    "AVIF": (".avif",),
    "HEIF": (".heic", ".heif"),
    "GIF": (".gif",),
    "JPEG2000": (".jp2",),
}
SUFFIXES = frozenset(suffix for suffixes in _SUFFIXES_OF.values() for suffix in suffixes)
_CODECS = tuple(_SUFFIXES_OF)
_BUT_FOR_HOT_PIXELS = 0.999
_FEWEST_LEVELS = 64  # of grey, that a deep picture keeps
_ORIENTATION_TAG = 0x0112
# EXIF orientation -> (transpose, then flip x, then flip y)
_ORIENTATIONS = {2: (0, 1, 0), 3: (0, 1, 1), 4: (0, 0, 1), 5: (1, 0, 0), 6: (1, 1, 0), 7: (1, 1, 1), 8: (1, 0, 1)}

pillow_heif.register_heif_opener()
warnings.filterwarnings("ignore", module=r"PIL\.")  # corrupt EXIF and large pictures are handled here


@dataclass(frozen=True)
class Picture:
    pixels: Array  # upright; (H, W) grey or (H, W, 3) RGB
    orientation: int = 1
    as_stored: bool = True  # the file holds just these pixels: 8-bit grey or RGB, and upright

    @property
    def turned(self) -> bool:
        return self.orientation in _ORIENTATIONS

    @property
    def size(self) -> tuple[int, int]:
        """The upright width and height."""
        return self.pixels.shape[1], self.pixels.shape[0]

    @property
    def to_upright(self) -> Array:
        """The (2, 3) map from the file's stored pixels to the upright picture."""
        transpose, *flips = _ORIENTATIONS.get(self.orientation, (0, 0, 0))
        axes = np.eye(2)[::-1] if transpose else np.eye(2)
        signs = np.where(flips, -1, 1)
        return np.column_stack([signs[:, None] * axes, np.where(flips, np.array(self.size) - 1, 0)])


def _orientation(image: Image.Image) -> int:
    try:
        return int(image.getexif().get(_ORIENTATION_TAG, 1))
    except Exception:  # corrupt EXIF must not cost the photo
        return 1


def from_deep(deep: Array) -> Array:
    """Cameras put 8, 10, 12 or 14 bits into 16-bit and float files, so the depth is the least that holds the values.

    A thermal camera's values lie in a narrow band far above zero. Where that would lose most of its levels, the band
    is stretched instead.
    """
    deep = np.nan_to_num(deep, posinf=0, neginf=0)
    sample = deep[::3, ::3]
    floor, peak = np.quantile(sample, [1 - _BUT_FOR_HOT_PIXELS, _BUT_FOR_HOT_PIXELS])
    if deep.dtype.kind == "f" and peak < 2:
        white = 1.0
    elif not (deep % 257).any():  # 8 bits, widened to 16
        white = 65535
    else:
        white = next((2**bits - 1 for bits in (8, 10, 12, 14, 16) if peak < 2**bits), peak)
    levels = (peak - floor) * 255 / white
    is_narrow = 0 < levels < _FEWEST_LEVELS and len(np.unique(sample)) > 2 * (levels + 2)
    black, white = (floor, peak) if is_narrow else (0, white)
    return np.asarray(np.rint((deep - np.float32(black)) * np.float32(255 / (white - black))).clip(0, 255), np.uint8)


def _is_deep_colour(image: Image.Image) -> bool:
    """Pillow keeps only the high byte of such a picture."""
    return image.mode[0] not in "IF" and image.format in ("PNG", "TIFF") and ";16" in str(getattr(image, "tile", ""))


def _eight_bit(image: Image.Image, data: bytes) -> Array:
    if image.mode[0] in "IF":
        return from_deep(np.asarray(image))
    is_deep = _is_deep_colour(image)
    image.load()
    if is_deep and (deep := cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)) is not None:
        return from_deep(deep[..., 2::-1] if deep.ndim == 3 else deep)
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    return np.asarray(image if image.mode == mode else image.convert(mode))


@contextmanager
def _opened(file: Path | io.BytesIO) -> Iterator[Image.Image]:
    try:
        with Image.open(file, formats=_CODECS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except Image.DecompressionBombError as error:
        raise CuratorError(f"more than the limit of {MAX_PIXELS // 10**6} megapixels") from error
    except UnidentifiedImageError as error:
        raise CuratorError("not a picture in a known format") from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, TypeError, IndexError, OverflowError) as error:
        raise CuratorError(f"damaged or truncated picture ({error})") from error


def is_picture(path: Path) -> bool:
    """By the file's first bytes, whatever its name."""
    try:
        with _opened(path):
            return True
    except CuratorError:
        return False


def blank_picture(path: Path) -> Picture:
    """A picture with the file's size and orientation but black pixels, from its header alone."""
    with _opened(path) as image:
        # Pillow has already turned a TIFF's size, and it would decode a whole PNG to look for EXIF at its end.
        orientation = _orientation(image) if image.format != "TIFF" and "exif" in image.info else 1
        is_transposed = _ORIENTATIONS.get(orientation, (0, 0, 0))[0]
        return Picture(np.broadcast_to(np.uint8(0), image.size if is_transposed else image.size[::-1]), orientation)


def picture_size(path: Path) -> tuple[int, int]:
    """The upright width and height, from the file's header."""
    return blank_picture(path).size


def decode_picture(data: bytes) -> Picture:
    """A file's picture in 8 bits, turned upright by its EXIF orientation."""
    if not data:
        raise CuratorError("the file is empty")
    with _opened(io.BytesIO(data)) as image:
        is_eight_bit = image.mode in ("L", "RGB") and not _is_deep_colour(image)
        pixels = _eight_bit(image, data)
        orientation = _orientation(image)
    transpose, flip_x, flip_y = _ORIENTATIONS.get(orientation, (0, 0, 0))
    pixels = pixels.swapaxes(0, 1) if transpose else pixels
    return Picture(
        np.ascontiguousarray(pixels[:: 1 - 2 * flip_y, :: 1 - 2 * flip_x]),
        orientation,
        is_eight_bit and orientation not in _ORIENTATIONS,
    )


def read_image(path: Path | str) -> Array:
    """An upright uint8 picture: (H, W) grey or (H, W, 3) RGB."""
    try:
        return decode_picture(Path(path).read_bytes()).pixels
    except CuratorError as error:
        raise CuratorError(f"{path}: {error}") from error


def encode_image(image: Array, suffix: str = ".jpg", quality: int = 90) -> bytes:
    """A grey (H, W) or RGB (H, W, 3) picture as a file's bytes. `quality` applies to .jpg only."""
    pixels = cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if image.ndim == 3 else image
    return cv2.imencode(suffix, pixels, [cv2.IMWRITE_JPEG_QUALITY, quality] if suffix == ".jpg" else [])[1].tobytes()


def to_grey(image: Array) -> Array:
    """A grey or RGB picture as (H, W)."""
    if image.ndim == 2:
        return image
    return np.ascontiguousarray(image[..., 0]) if image.shape[2] == 1 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)


def warp(image: Array, matrix: Array, size: int, grey: bool = False, border: int = cv2.BORDER_CONSTANT) -> Array:
    """A square cut by a picture-to-cut transform, by default black outside the picture, and free of aliasing."""
    scale = np.sqrt(abs(matrix[0, 0] * matrix[1, 1] - matrix[0, 1] * matrix[1, 0]))
    if scale < 0.67:
        corners = transform(invert(matrix), np.array([[0, 0], [size, 0], [0, size], [size, size]]))
        x0, y0 = np.floor(corners.min(0) - 1 / scale).clip(0).astype(int)
        x1, y1 = np.ceil(corners.max(0) + 1 / scale).clip(0).astype(int)
        step = round(1 / scale + 0.01)
        region = image[y0:y1, x0:x1]
        rows, columns = region.shape[0] // step, region.shape[1] // step
        if rows and columns:
            region = region[: rows * step, : columns * step]
            image = cv2.resize(to_grey(region) if grey else region, (columns, rows), interpolation=cv2.INTER_AREA)
            origin = transform(matrix, np.array([[x0, y0]]) + (step - 1) / 2)[0]
            matrix = np.column_stack([matrix[:, :2] * step, origin])
    cut = cv2.warpAffine(image, matrix.astype(np.float64), (size, size), flags=cv2.INTER_LINEAR, borderMode=border)
    return to_grey(cut) if grey else cut
