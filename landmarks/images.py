"""Reading pictures into upright uint8 arrays, and cutting faces out of them."""

import io
import warnings
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import pillow_heif
from PIL import Image

from landmarks.arrays import Array
from landmarks.errors import CuratorError
from landmarks.geometry import invert, transform

MAX_PIXELS = 150_000_000
SUFFIXES = frozenset([".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff", ".pgm", ".ppm", ".heic", ".heif"])
_CODECS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "PPM", "HEIF")
_ORIENTATION_TAG = 0x0112
# EXIF orientation -> (transpose, then flip x, then flip y)
_ORIENTATIONS = {2: (0, 1, 0), 3: (0, 1, 1), 4: (0, 0, 1), 5: (1, 0, 0), 6: (1, 1, 0), 7: (1, 1, 1), 8: (1, 0, 1)}

pillow_heif.register_heif_opener()
warnings.filterwarnings("ignore", module=r"PIL\.")  # corrupt EXIF and large pictures are handled here


@dataclass(frozen=True)
class Picture:
    pixels: Array  # upright; (H, W) grey or (H, W, 3) RGB
    orientation: int = 1
    plain: bool = True  # stored as it is here: 8-bit grey or RGB, and upright

    @property
    def turned(self) -> bool:
        return self.orientation in _ORIENTATIONS

    def from_stored(self, points: Array) -> Array:
        """Points given on the file's stored pixels, moved onto the upright picture."""
        transpose, *flips = _ORIENTATIONS.get(self.orientation, (0, 0, 0))
        moved = points[..., ::-1] if transpose else points
        return np.where(flips, np.array(self.pixels.shape[1::-1]) - 1 - moved, moved).astype(np.float32)


def _orientation(image: Image.Image) -> int:
    try:
        return int(image.getexif().get(_ORIENTATION_TAG, 1))
    except Exception:  # corrupt EXIF must not cost the photo
        return 1


def _eight_bit(image: Image.Image) -> Array:
    if image.mode[0] in "IF":
        deep = np.nan_to_num(np.asarray(image, np.float32))
        return np.rint(deep * (255 if deep.max() <= 1 and image.mode == "F" else 1 / 257)).clip(0, 255).astype(np.uint8)
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    return np.asarray(image if image.mode == mode else image.convert(mode))


def decode_picture(data: bytes) -> Picture:
    try:
        image = Image.open(io.BytesIO(data), formats=_CODECS)
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        pixels = _eight_bit(image)
    except Image.DecompressionBombError as error:
        raise CuratorError(f"more than the limit of {MAX_PIXELS // 10**6} megapixels") from error
    except Image.UnidentifiedImageError as error:
        raise CuratorError("not a picture in a known format" if data else "the file is empty") from error
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise CuratorError(f"damaged or truncated picture ({error})") from error
    orientation = _orientation(image)
    transpose, flip_x, flip_y = _ORIENTATIONS.get(orientation, (0, 0, 0))
    pixels = pixels.swapaxes(0, 1) if transpose else pixels
    return Picture(
        np.ascontiguousarray(pixels[:: 1 - 2 * flip_y, :: 1 - 2 * flip_x]),
        orientation,
        image.mode in ("L", "RGB") and orientation not in _ORIENTATIONS,
    )


def read_image(path: Path | str) -> Array:
    """An upright uint8 picture: (H, W) grey or (H, W, 3) RGB."""
    try:
        return decode_picture(Path(path).read_bytes()).pixels
    except CuratorError as error:
        raise CuratorError(f"{path}: {error}") from error


def encode_image(image: Array, suffix: str = ".jpg", quality: int = 90) -> bytes:
    pixels = cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if image.ndim == 3 else image
    return cv2.imencode(suffix, pixels, [cv2.IMWRITE_JPEG_QUALITY, quality] if suffix == ".jpg" else [])[1].tobytes()


def to_grey(image: Array) -> Array:
    if image.ndim == 2:
        return image
    return np.ascontiguousarray(image[..., 0]) if image.shape[2] == 1 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)


def warp(image: Array, matrix: Array, size: int, grey: bool = False) -> Array:
    """A square cut by a picture-to-cut transform, black outside the picture, averaged down to avoid aliasing."""
    scale = np.sqrt(abs(matrix[0, 0] * matrix[1, 1] - matrix[0, 1] * matrix[1, 0]))
    if scale < 0.67:
        corners = transform(invert(matrix), np.array([[0, 0], [size, 0], [0, size], [size, size]]))
        x0, y0 = np.floor(corners.min(0) - 1 / scale).clip(0).astype(int)
        x1, y1 = np.ceil(corners.max(0) + 1 / scale).clip(0).astype(int)
        step, region = round(1 / scale + 0.01), image[y0:y1, x0:x1]
        rows, columns = region.shape[0] // step, region.shape[1] // step
        if rows and columns:
            region = region[: rows * step, : columns * step]
            image = cv2.resize(to_grey(region) if grey else region, (columns, rows), interpolation=cv2.INTER_AREA)
            origin = transform(matrix, np.array([[x0, y0]]) + (step - 1) / 2)[0]
            matrix = np.column_stack([matrix[:, :2] * step, origin])
    cut = cv2.warpAffine(image, matrix.astype(np.float64), (size, size), flags=cv2.INTER_LINEAR)
    return to_grey(cut) if grey else cut
