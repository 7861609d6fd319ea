"""Opening the zip files that .npz and .xlsx are. Nothing is ever extracted by name."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def zip_errors() -> Iterator[None]:
    try:
        yield
    except zipfile.BadZipFile as error:
        raise ValueError(error) from error


def pieces(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    """A member's bytes. Reading them to the end verifies the checksum."""
    with zip_errors(), archive.open(member) as file:
        while piece := file.read(2**22):
            yield piece


def members(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    found = archive.infolist()
    # Only deflate is unpacked in bounded steps.
    if any(each.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for each in found):
        raise ValueError("an unusual compression method")
    return found
