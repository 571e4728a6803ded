"""The process in which Saxon runs XQuery: one JSON request a line in, one JSON reply a line out.

It is started as a script and imports nothing of kgwf. Saxon cannot be interrupted, so a query that
runs too long ends the whole process.
"""

import contextlib
import faulthandler
import json
import os
import sys
from typing import Any

_FEATURES = {
    "allowedProtocols": "none",  # no URI is opened, of any scheme
    "allow-external-functions": "false",  # which also hides the environment
}
_ELEMENT, _DOCUMENT = 1, 9


def _item(saxon: Any, item: Any, form: str | None) -> tuple[str, str]:
    """The kind of an item, and its text: an element as a whole, as its content or as its text."""
    if item.is_atomic:
        return item.get_atomic_value().primitive_type_name.rpartition("}")[2], item.string_value
    if not item.is_node:
        raise ValueError("the result is a map, an array or a function")
    node = item.get_node_value()
    if node.node_kind == _DOCUMENT and node.children:
        node = node.children[0]
    if node.node_kind != _ELEMENT:
        return "string", node.string_value
    plain = all(child.node_kind != _ELEMENT for child in node.children)
    if plain and form not in ("element", "xml"):
        return "string", node.string_value
    serializer = saxon.new_xpath_processor()
    serializer.set_context(xdm_item=node)
    markup = serializer.evaluate_single(
        "serialize(.)" if form == "element" else "serialize(node())"
    )
    return "xml", markup.string_value


def _run(saxon: Any, query: str, document: str | None, form: str | None) -> list[tuple[str, str]]:
    processor = saxon.new_xquery_processor()
    processor.set_query_base_uri("urn:kgwf:xquery")
    if document is not None:
        processor.set_context(xdm_item=saxon.parse_xml(xml_text=document, encoding="UTF-8"))
    result = processor.run_query_to_value(query_text=query, encoding="UTF-8")
    size = 0 if result is None else result.size
    return [_item(saxon, result.item_at(index), form) for index in range(size)]


def main(seconds: float, memory: int) -> None:
    with contextlib.suppress(ImportError, OSError, ValueError):
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever Saxon prints is no reply
    import saxonche

    saxon = saxonche.PySaxonProcessor(license=False)
    for feature, value in _FEATURES.items():
        saxon.set_configuration_property(f"http://saxon.sf.net/feature/{feature}", value)
    for line in sys.stdin:
        faulthandler.dump_traceback_later(seconds, exit=True)
        reply: dict[str, object]
        try:
            reply = {"items": _run(saxon, *json.loads(line))}
        except (saxonche.PySaxonApiError, ValueError) as error:
            reply = {"error": str(error)}
        faulthandler.cancel_dump_traceback_later()
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    main(float(sys.argv[1]), int(sys.argv[2]))
