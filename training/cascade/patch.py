"""A native student's view of a face: a small normalised patch, in four planes.

The planes (sharp, soft, vertical edges, horizontal edges) share one uint32 a pixel, so one read samples all four.
"""

import math

import numpy as np

from landmarks.arrays import Array
from training.kernels import kernel

PLANES = 4
FACE_SHARE = 0.625  # of a patch's side that the box takes
COARSE_STEP = 1.5  # picture pixels to a patch pixel, from which two spaced taps alias less than interpolation
f32, u8, u16, u32 = np.float32, np.uint8, np.uint16, np.uint32


@kernel
def _taps(centre: float, step: float, size: int, limit: int) -> Array:
    """For each patch pixel along an axis: two picture pixels and their weights in 16ths, 0 outside the picture."""
    taps = np.empty((4, size), np.uint32)
    for i in range(size):
        position = centre + (i - (size - 1) / 2) * step
        if step < COARSE_STEP:
            first = int(np.floor(position))
            second, weight = first + 1, int((position - first) * 16 + 0.5)
        else:
            first, second, weight = (
                int(np.floor(position - step / 4 + 0.5)),
                int(np.floor(position + step / 4 + 0.5)),
                8,
            )
        taps[0, i], taps[1, i] = min(max(first, 0), limit - 1), min(max(second, 0), limit - 1)
        taps[2, i], taps[3, i] = (16 - weight) * (0 <= first < limit), weight * (0 <= second < limit)
    return taps


@kernel
def _grey(red: int, green: int, blue: int) -> np.uint16:
    """In 16 bits throughout, which doubles the pixels in a SIMD register."""
    return u16(u16(u16(77) * u16(red)) + u16(u16(150) * u16(green)) + u16(u16(29) * u16(blue)) + u16(128)) >> u16(8)


@kernel
def _add_row(pixels: Array, channels: int, weight: np.uint16, line: Array) -> None:
    if channels == 1:
        for i in range(len(line)):
            line[i] += weight * pixels[i]
    else:
        for i in range(len(line)):
            line[i] += weight * _grey(pixels[3 * i], pixels[3 * i + 1], pixels[3 * i + 2])


@kernel
def cut(image: Array, x: float, y: float, step: float, size: int) -> Array:
    """Flat grey levels, times 256, of a patch centred on (x, y) in an (H, W, 1 or 3) picture."""
    height, width, channels = image.shape
    columns = _taps(x, step, size, width)
    rows = _taps(y, step, size, height)
    left = columns[0, 0]
    firsts, seconds = columns[0] - left, columns[1] - left
    first_weights, second_weights = columns[2], columns[3]
    flat = image.reshape(-1)
    line = np.empty(np.int64(seconds[-1]) + 1, u16)
    levels = np.empty(size * size, u16)
    for row in range(size):
        line[:] = 0
        for tap in range(2):
            _add_row(flat[(rows[tap, row] * width + left) * channels :], channels, u16(rows[2 + tap, row]), line)
        out = levels[row * size :]
        for i in range(size):
            out[i] = first_weights[i] * line[firsts[i]] + second_weights[i] * line[seconds[i]]
    return levels


@kernel
def _rolled_taps(centre: float, step: float, cosine: float, sine: float, size: int) -> Array:
    """A picture axis in 16ths of a pixel: two taps for each step along it, and what each step across it adds."""
    taps = np.empty((3, size), np.int64)
    for i in range(size):
        offset = (i - (size - 1) / 2) * step
        position = centre + cosine * offset
        if step < COARSE_STEP:
            taps[0, i] = np.floor(16 * position + 0.5)
            taps[1, i] = taps[0, i] + 16
        else:
            taps[0, i] = np.floor(16 * (position - step / 4 + 0.5))
            taps[1, i] = np.floor(16 * (position + step / 4 + 0.5))
        taps[2, i] = np.floor(16 * sine * offset + 0.5)
    return taps


@kernel
def cut_rolled(image: Array, x: float, y: float, step: float, size: int, roll: float) -> Array:
    """As `cut`, which is faster, with a face that is rolled by so many degrees set upright."""
    height, width, channels = image.shape
    cosine, sine = np.cos(np.radians(roll)), np.sin(np.radians(roll))
    xs = _rolled_taps(x, step, cosine, sine, size)
    ys = _rolled_taps(y, step, cosine, -sine, size)
    flat = image.reshape(-1)

    def level(column: int, row: int) -> np.int64:
        if np.uint64(column) >= np.uint64(width) or np.uint64(row) >= np.uint64(height):  # negative ones too
            return np.int64(0)
        at = np.uint64((row * width + column) * channels)
        return np.int64(flat[at] if channels == 1 else _grey(flat[at], flat[at + u32(1)], flat[at + u32(2)]))

    levels = np.empty(size * size, u16)
    for row in range(size):
        for column in range(size):
            left, right = xs[0, column] + xs[2, row], xs[1, column] + xs[2, row]
            top, bottom = ys[0, row] + ys[2, column], ys[1, row] + ys[2, column]
            across, down = (left & 15, top & 15) if step < COARSE_STEP else (8, 8)
            upper = (16 - across) * level(left >> 4, top >> 4) + across * level(right >> 4, top >> 4)
            lower = (16 - across) * level(left >> 4, bottom >> 4) + across * level(right >> 4, bottom >> 4)
            levels[row * size + column] = (16 - down) * upper + down * lower
    return levels


@kernel
def tone(levels: Array, size: int, normalise: bool) -> Array:
    """Levels to bytes: standardised on the middle of the face, with the extremes squeezed rather than clipped."""
    grey = np.empty(size * size, u8)
    if not normalise:
        for i in range(size * size):
            grey[i] = (levels[i] + 128) >> 8
        return grey
    margin, total, squares = size * 9 // 32, 0, 0
    for row in range(margin, size - margin):
        line = levels[row * size + margin :]
        for i in range(size - 2 * margin):
            total += line[i]
            squares += line[i] * line[i]
    count = (size - 2 * margin) ** 2
    mean = f32(total / count)
    knee = f32(2.5 * np.sqrt(max(squares / count - (total / count) ** 2, 0.0)) + 128)
    for i in range(size * size):
        level = f32(levels[i]) - mean
        grey[i] = np.int32(f32(128) + f32(127) * level / (abs(level) + knee))
    return grey


@kernel
def _smooth(source: Array, target: Array, reach: int) -> None:
    """[1 2 1] with its taps `reach` apart. Rows run into each other only in the margin, where no face is."""
    count = len(source) - 2 * reach
    middle, after, out = source[reach:], source[2 * reach :], target[reach:]
    for i in range(count):
        # (a + 2b + c + 2) // 4 as two means, which stay within bytes and so run twice as fast
        outer = u8((source[i] & after[i]) + ((source[i] ^ after[i]) >> 1))
        out[i] = (outer + middle[i] + 1) >> 1
    for i in range(reach):
        target[i], out[count + i] = source[i], middle[count + i]


@kernel
def _blur(plane: Array, spare: Array, size: int, reach: int) -> None:
    _smooth(plane, spare, reach)
    _smooth(spare, plane, reach * size)


@kernel
def _edges(plane: Array, spare: Array, size: int, reach: int) -> Array:
    edges = np.zeros(len(plane), u8)
    after, out = plane[2 * reach :], edges[reach:]
    for i in range(len(plane) - 2 * reach):
        out[i] = min(u8(max(plane[i], after[i]) - min(plane[i], after[i])), u8(63)) * 4
    _blur(edges, spare, size, 1)
    _blur(edges, spare, size, 2)
    return edges


@kernel
def planes(grey: Array, size: int) -> Array:
    """A flat grey patch as (size, size) uint32, whose four bytes are sharp, soft, and edges across and down."""
    count = size * size
    spare, sharp = np.empty(count, u8), np.empty(count, u8)
    _smooth(grey, spare, 1)
    _smooth(spare, sharp, size)
    across = _edges(sharp, spare, size, 1)
    down = _edges(sharp, spare, size, size)
    soft = sharp.copy()
    _blur(soft, spare, size, 2)
    _blur(soft, spare, size, 3)
    packed = np.empty(PLANES * count, u8)
    for i in range(count):
        packed[4 * i], packed[4 * i + 1], packed[4 * i + 2], packed[4 * i + 3] = sharp[i], soft[i], across[i], down[i]
    return packed.view(u32).reshape(size, size)


def cut_face(image: Array, box: tuple[float, float, float, float], roll: float, size: int) -> Array:
    """The levels, for `tone`, of the upright patch around a box in a grey, RGB or RGBA image. `roll` is in degrees."""
    x0, y0, x1, y1 = box
    pixels = image.reshape(*image.shape[:2], -1)
    left = top = 0
    if not pixels.flags.c_contiguous or pixels.shape[2] == 4:  # copy only what the patch can reach
        reach = max(x1 - x0, y1 - y0) / FACE_SHARE
        left, top = max(0, int(x0 - reach)), max(0, int(y0 - reach))
        pixels = np.ascontiguousarray(pixels[top : int(y1 + reach) + 2, left : int(x1 + reach) + 2, :3])
    pixels.flags.writeable = False  # of this view alone: one compiled kernel then serves every caller
    step = math.sqrt((x1 - x0) * (y1 - y0)) / (FACE_SHARE * size)
    place = ((x0 + x1) / 2 - left, (y0 + y1) / 2 - top, step, size)
    return cut_rolled(pixels, *place, roll) if roll else cut(pixels, *place)
