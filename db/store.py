"""The image store: files named by the SHA-256 of their bytes, or left where they are and linked."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from landmarks.arrays import Array
from landmarks.errors import CuratorError
from landmarks.files import write_whole
from landmarks.images import decode_picture


def digest_of(data: bytes) -> str:
    """SHA-256, in hexadecimal."""
    return hashlib.sha256(data).hexdigest()


@dataclass(frozen=True)
class StoredImage:
    """Enough to read a picture, in any process that sees the same folders."""

    path: Path
    digest: str

    @classmethod
    def of(cls, root: Path, image: Any) -> "StoredImage":
        """`image` is a row with a digest and a link."""
        return cls(Path(image.link) if image.link else stored_path(root, image.digest), image.digest)

    def data(self) -> bytes:
        """The file's bytes. A file that cannot be read, or has changed since its import, is an error."""
        try:
            data = self.path.read_bytes()
        except OSError as error:
            raise CuratorError(
                f"cannot read the image {self.path} ({error.strerror}); import it again, or relink its dataset"
            ) from error
        if digest_of(data) != self.digest:
            raise CuratorError(f"the image {self.path} has changed since it was imported; put the original back")
        return data

    def pixels(self) -> Array:
        """The upright picture: uint8, (H, W) or RGB (H, W, 3)."""
        return decode_picture(self.data()).pixels


def stored_path(root: Path, digest: str) -> Path:
    """Where a workspace keeps the picture with this digest."""
    return root / f"images/{digest[:2]}/{digest}"


def keep(root: Path, data: bytes, digest: str) -> None:
    """Store a picture, mending a copy that has been lost or damaged."""
    path = stored_path(root, digest)
    if not path.exists() or path.read_bytes() != data:
        write_whole(path, data)
