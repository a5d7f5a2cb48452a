"""Unlabelled photos."""

from labeling.formats.listing import Listing
from labeling.formats.records import PhotoRecord, Records


def label_files(listing: Listing) -> list[str]:
    return listing.pictures()


def read(listing: Listing, name: str) -> Records:
    yield PhotoRecord(name, listing.root / name)
