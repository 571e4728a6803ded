"""Lists what a program can rely on: Python names, flags, routes, terms and named queries.

At a release, keep what `python tests/formats/released/surface.py` prints as surface-N.txt. Such a
file is never made again. A line that ends in "is required" is a duty of the caller, and any other
is a promise to the caller.
"""

import dataclasses
import inspect
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import typer
from rdflib import Graph, Namespace

import kgwf
from kgwf import workers
from kgwf.cli.app import app
from kgwf.remote import locating

ROOT = Path(kgwf.__file__).parent.parent
WF = Namespace("https://w3id.org/kgwf#")


def of_function(name, function):
    yield name
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        if each.name in ("self", "cls") or each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            continue
        yield f"{name}({each.name})"
        if each.kind != each.KEYWORD_ONLY:
            yield f"{name}({each.name}) at {place}"
        if each.default is each.empty:
            yield f"{name}({each.name}) is required"
        elif isinstance(each.default, bool | int | str):
            yield f"{name}({each.name}) is {each.default!r} by default"


def of_class(name, kind):
    yield name
    yield from (f"{name} is a {b.__name__}" for b in kind.__mro__[1:] if b.__name__ in kgwf.__all__)
    if dataclasses.is_dataclass(kind):
        yield from (f"{name}.{field.name}" for field in dataclasses.fields(kind))
    for member, value in inspect.getmembers(kind):
        if inspect.isfunction(value) and (member == "__init__" or member[0] != "_"):
            yield from of_function(f"{name}.{member}", value)
        elif isinstance(value, property) and member[0] != "_":
            yield f"{name}.{member}"


def python():
    named = {name: getattr(kgwf, name) for name in kgwf.__all__}
    named |= {f"workers.{name}": getattr(workers, name) for name in ("Dispatcher", "register")}
    for name, value in named.items():
        yield from (of_class if inspect.isclass(value) else of_function)(name, value)


def flags():
    program = typer.main.get_command(app)
    commands = {f"kgwf {n}": program.get_command(None, n) for n in program.list_commands(None)}
    for name, command in {"kgwf": program, **commands}.items():
        yield name
        arguments = [each for each in command.params if each.param_type_name == "argument"]
        for each in command.params:
            words = [f"<{arguments.index(each) + 1}>"] if each in arguments else each.opts
            yield from (f"{name} {word}" for word in [*words, *each.secondary_opts])
            if each.required:
                yield f"{name} {words[0]} is required"


def openapi():
    with TemporaryDirectory() as store:
        command = [sys.executable, "-m", "kgwf", "serve", "--store", store, "--port", "0"]
        with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE) as server:
            try:
                server.stdout.readline()
                found = locating.find(Path(store))
                headers = {"Authorization": f"Bearer {found.token}"}
                return httpx.get(f"{found.url}/openapi.json", headers=headers).json()
            finally:
                server.kill()


def routes():
    for path, methods in openapi()["paths"].items():
        for method, route in methods.items():
            yield (name := f"{method.upper()} {path}")
            yield from (f"{name} ?{each['name']}" for each in route.get("parameters", ()))
            body = route.get("requestBody", {}).get("content", {}).get("application/json", {})
            schema = body.get("schema", {})
            yield from (f"{name} <{each}>" for each in schema.get("properties", ()))
            yield from (f"{name} <{each}> is required" for each in schema.get("required", ()))
    for file in (ROOT / "kgwf/server/pages").glob("*.py"):
        for path, post in re.findall(r'@page\("(.*?)"(, post=True)?', file.read_text("utf-8")):
            yield f"{'POST' if post else 'GET'} {path}"


def vocabulary():
    for file in (ROOT / "ontology").glob("*.ttl"):
        yield from (
            term.replace(WF, "wf:") for term in Graph().parse(file).subjects() if term in WF
        )
    for query in kgwf.named_queries():
        yield f"query {query.name}"
        yield from (f"query {query.name}({each.name})" for each in query.parameters)


def surface():
    return {*python(), *flags(), *routes(), *vocabulary()}


if __name__ == "__main__":
    print(*sorted(surface()), sep="\n")
