"""Chooses the reader for a specification file."""

from os import PathLike
from xml.parsers import expat

from kgwf.spec.source import Source, read_rdf

_YAWL_ROOT = "specificationSet"


class _RootFoundError(Exception):
    """Stops the parser at the first element, or at a DOCTYPE, before any entity is read."""


def read_source(path: str | PathLike[str]) -> Source:
    """Read a specification, written in RDF or in YAWL's XML, as triples."""
    if is_yawl(path):
        from kgwf.formats.yawl import read_yawl

        return read_yawl(path)
    return read_rdf(path)


def is_yawl(path: str | PathLike[str]) -> bool:
    """The root element decides, since RDF/XML files end in .xml too."""

    def stop(name: str, *_: object) -> None:
        raise _RootFoundError(name.rpartition(":")[2])

    parser = expat.ParserCreate()
    parser.StartElementHandler = parser.StartDoctypeDeclHandler = stop
    try:
        with open(path, "rb") as file:
            parser.Parse(file.read(65536).lstrip())
    except _RootFoundError as root:
        if root.args[0] == _YAWL_ROOT:
            return True
    except (OSError, ValueError, LookupError, expat.ExpatError):
        pass
    # A damaged .yawl file is best explained by the YAWL reader.
    return str(path).lower().endswith(".yawl")
