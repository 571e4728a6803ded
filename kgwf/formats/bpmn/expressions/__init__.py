"""Turns the conditions, values and scripts of a BPMN file into kgwf's expressions.

Start with `value` below, which tells the language of a text. `python_scripts` splits a script into
assignments. The rules of each language are in `kgwf.expressions.dialects`.
"""

import ast
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from kgwf.errors import ExpressionError
from kgwf.expressions import compile_expression
from kgwf.expressions.dialects import juel, python, translate
from kgwf.expressions.dialects.terms import UntranslatableError
from kgwf.formats.bpmn.expressions import python_scripts, xpath
from kgwf.text import brief

__all__ = [
    "Language",
    "Translation",
    "UntranslatableError",
    "condition",
    "language_of",
    "script",
    "value",
]

Language = Literal["feel", "juel", "python"]
_LANGUAGES: tuple[Language, ...] = ("python", "feel", "juel")
_DELIMITER = re.compile(r"[$#]\{")


@dataclass(frozen=True)
class Translation:
    text: str  # a kgwf expression
    variables: frozenset[str]
    when: str = ""  # of a script's assignment that is made only if this holds

    @property
    def wanted(self) -> frozenset[str]:
        """The variables to ask someone for."""
        return compile_expression(self.text).wanted


def language_of(declared: str) -> Language | None:
    """Return the language that an attribute such as `scriptFormat` names, if it is not blank."""
    words = re.findall("[a-z]+", declared.lower())
    if not declared.strip():
        return None
    for language in _LANGUAGES:
        if language in words:
            return language
    if {"uel", "el"} & set(words):
        return "juel"
    if "jython" in words:  # in which 1 / 2 is 0
        raise UntranslatableError("it is in Jython, whose rules are those of Python 2")
    raise UntranslatableError(f"its language is {brief(declared)}, and not FEEL, JUEL or Python")


def value(
    text: str, language: Language | None = None, usual: Language | None = None
) -> Translation:
    """Translate an expression. `language` is the one it declares, and `usual` that of its tool."""
    return _by_language(_translation, text.strip(), language, usual)


def condition(
    text: str, language: Language | None = None, usual: Language | None = None
) -> Translation:
    """Translate an expression that decides. Only Python takes any value for true or false."""

    def decision(language: Language, text: str) -> Translation:
        if language == "python":
            tree = python.parse(_one_line(text), "eval").body
            text = ast.unparse(tree) if _is_boolean(tree) else f"bool(({ast.unparse(tree)}))"
            text = ast.unparse(ast.parse(text))
        return _translation(language, text)

    return _by_language(decision, text.strip(), language, usual)


def script(
    text: str, language: Language | None = None, usual: Language | None = None
) -> list[tuple[str, Translation]]:
    """Translate a script into assignments, each of which sees those before it."""
    language = language or _marked(text.strip(), usual) or "python"
    if language == "feel":
        raise UntranslatableError("it is in FEEL, and names no variable for its result")
    if language == "juel":
        return [(name, _translation("juel", source)) for name, source in juel.assignments(text)]
    return [(line.name, _assigned(line)) for line in python_scripts.assignments(text)]


def _assigned(line: python_scripts.Line) -> Translation:
    made = _translation("python", line.source)
    if not line.test:
        return made
    test = condition(line.test, "python")
    return Translation(made.text, made.variables | test.variables, test.text)


def _is_boolean(node: ast.expr) -> bool:
    if isinstance(node, ast.BoolOp):
        return all(map(_is_boolean, node.values))
    return isinstance(node, ast.Compare) or isinstance(getattr(node, "op", None), ast.Not)


def _one_line(text: str) -> str:
    return f"({text}\n)" if "\n" in text else text


def _marked(text: str, usual: Language | None) -> Language | None:
    if text.startswith("="):
        return "feel"
    marked = _DELIMITER.match(text) or (usual != "python" and _DELIMITER.search(text))
    return "juel" if marked else None


def _by_language(
    read: Callable[[Language, str], Translation],
    text: str,
    language: Language | None,
    usual: Language | None,
) -> Translation:
    if language := language or _marked(text, usual):
        return read(language, text)
    if xpath.MARK in text:
        return read("feel", xpath.as_feel(text))
    found: dict[Language, Translation] = {}
    refusals = {}
    # JUEL has its delimiters, so bare text is not in it just because the tool uses it.
    for each in sorted(_LANGUAGES, key=lambda each: each != usual or each == "juel"):
        try:
            translation = read(each, text)
        except UntranslatableError as error:
            refusals[each] = str(error)
            continue
        # These would be names in FEEL, but are more likely prose or Python's constants.
        odd = sorted(n for n in translation.variables if " " in n or n in ("True", "False", "None"))
        if odd and "`" not in text:
            refusals[each] = f"{brief(odd[0])} is a name only if the text begins with ="
        else:
            found[each] = translation
    if not found:
        reasons = f"as Python, {refusals['python']}; as FEEL, {refusals['feel']}"
        raise UntranslatableError(f"it names no language, and {reasons}")
    if {"python", "feel"} <= found.keys() and usual not in ("python", "feel"):
        nodes = ast.walk(python.parse(_one_line(text), "eval"))
        if any(isinstance(node, ast.Subscript) for node in nodes):
            raise UntranslatableError(
                "it names no language, and positions count from 0 in Python but from 1 in FEEL"
            )
    return next(iter(found.values()))


def _translation(language: Language, text: str) -> Translation:
    if language == "feel":
        text = text.removeprefix("=").strip()
    elif language == "python":
        text = _one_line(text)
    elif not _DELIMITER.search(text):
        text = f"${{{text}}}"
    variables = translate(language, text).variables
    plain = '"' in text and text.isprintable() and not re.search(r"['\\]", text)
    quoted = f"'{text}'" if plain else json.dumps(text, ensure_ascii=False)
    try:
        return Translation(compile_expression(f"wf:{language}({quoted})").text, variables)
    except ExpressionError as error:
        cause = str(error).rstrip(".")
        raise UntranslatableError(cause[0].lower() + cause[1:]) from None
