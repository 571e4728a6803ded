"""Explains the usual mistakes in Turtle. The parser says where it stopped, but seldom why."""

import re

from kgwf.vocab import PREFIXES

# These hints are keyed by the text at which the parser stopped.
_AT = {
    "[“”‘’]": 'text needs straight quotes, as in "text"',
    "```": "remove the ``` lines, which belong to Markdown",
    r"//|/\*|--": "a comment begins with #",
    r"(?:True|False|TRUE|FALSE)\b": "write true and false in lower case",
    r"[?$]\w": 'an expression goes in quotes, as in wf:when "?amount > 1000"',
    "=": "write a property and its value with only a space between them",
}
# These hints are keyed by the parser's own words.
_FOR = {
    "Unexpected end": "finish the last statement with a dot, and close each [ and each quote",
    "A dot is expected": "just before this, put ; to go on with the same subject, "
    "a comma between two values, or a dot to end the statement",
    "a is not a valid RDF object": "the statement before this one must end with a dot, not with ;",
    "Line jumps are not allowed": 'a quote is missing; text of several lines goes within """',
    "blank node property lists should end": "just before this, a ; or a ] is missing",
    "is not a valid RDF object": "text goes in quotes, and a node has a prefix, as in :approve",
}


def with_prefix_remedy(message: str) -> str:
    """Add advice on declaring prefixes reliably to an error about an expression's prefix."""
    if not (found := re.search(r"unknown prefix '([^':]*):'", message)):
        return message
    return (
        f"{message.partition(' Declare it,')[0]} Declare it with @prefix in Turtle. Other syntaxes "
        "and tools drop a prefix that only an expression uses, so it is safer to give the workflow "
        f'`wf:prefix [ wf:name "{found[1]}" ; wf:namespace <…> ]`'
    )


def explain(message: str, text: str, line: int, column: int) -> str:
    """Return the parser's message for a place in a text, with the likely remedy."""
    if match := re.fullmatch(r"The prefix (.*): has not been declared", message):
        namespace = PREFIXES.get(match[1], "https://example.org/mine#")
        return f"{message}; add `@prefix {match[1]}: <{namespace}> .` at the top"
    row = "".join(text.split("\n", line)[line - 1 : line])
    before, rest = row[: column - 1], row[column - 1 :]
    remedies = [remedy for start, remedy in _AT.items() if re.match(start, rest)]
    if before.endswith('"') and rest[:1].isalnum():
        remedies.append("""within "…", put strings in single quotes, as in "?risk = 'high'\"""")
    remedies += [remedy for words, remedy in _FOR.items() if words in message]
    return f"{message}; {remedies[0]}" if remedies else message
