"""The values that variables hold, and the ways in which data becomes one.

Start with `terms`, which has the classes of values and their canonical form in RDF. `datatypes`
fits given data to a declared type, `json_form` converts Python objects to JSON's data, and
`user_input` reads what people type on a command line or into a form.
"""

from kgwf.values.durations import Duration, Hours
from kgwf.values.files import File
from kgwf.values.languages import LangString, TaggedString, with_tag
from kgwf.values.terms import (
    BASE_TYPES,
    NULL,
    Iri,
    Json,
    Value,
    Xml,
    decode,
    encode,
    json_text,
    lexical,
    sparql_text,
    to_python,
    unless_null,
)

__all__ = [
    "BASE_TYPES",
    "NULL",
    "Duration",
    "File",
    "Hours",
    "Iri",
    "Json",
    "LangString",
    "TaggedString",
    "Value",
    "Xml",
    "decode",
    "encode",
    "json_text",
    "lexical",
    "sparql_text",
    "to_python",
    "unless_null",
    "with_tag",
]
