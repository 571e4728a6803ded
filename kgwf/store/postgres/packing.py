"""Makes the payload of a frame from its deltas, and reads it.

It is compressed by Zstandard. Its first line has a 0 or a 1 for each delta, for whether that is
exact, and the rest is as in a folder's journal. A follower applies each frame just once, so it can
rely on an exact delta, and need never write the lines that come and go.
"""

from collections.abc import Sequence

from zstandard import ZstdCompressor, decompress

from kgwf.store import journal_format
from kgwf.store.backlog import Delta


class Packer:
    """Packs one frame at a time."""

    def __init__(self) -> None:
        self._compress = ZstdCompressor(level=-1).compress

    def __call__(self, deltas: Sequence[Delta], encoded: bytes) -> bytes:
        exact = b"".join([b"1" if delta.exact else b"0" for delta in deltas])
        return self._compress(b"%b\n%b" % (exact, encoded))


def unpack(payload: bytes) -> tuple[list[Delta], bytes]:
    """Give a frame's deltas, and their form in a folder's journal."""
    exact, _, encoded = decompress(payload).partition(b"\n")
    pairs = zip(journal_format.decode(encoded), exact.decode(), strict=True)
    return [delta._replace(exact=flag == "1") for delta, flag in pairs], encoded
