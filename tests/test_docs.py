"""Runs each page's `python` and `console` blocks, in order, in a fresh folder.

The folder has a copy of examples/ only if the page names it.

A `$ ` line goes to bash. It must succeed, unless an `error:` is shown under it or it ends in
`# exit N`. What is shown under it must also be what it prints.

A page that uses $DATABASE gets a store in PostgreSQL, and free ports for its servers.
"""

import doctest
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from cli.inprocess import clean_environment, invoke
from postgres import free_port
from support import EXAMPLES, ROOT

from kgwf import Engine
from kgwf.cli.declaring import all_commands

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^( *)```(python|console)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
FENCED = re.compile(r"^```.*?^```$", re.MULTILINE | re.DOTALL)
VARYING = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+Z|\b[0-9a-f]{8,64}\b|\bPT[\d.]+S\b")

# Bash does all but the work of `kgwf` itself, which it asks of this process through two pipes.
# Only `kgwf serve … &` is a process of its own.
PRELUDE = r"""
set -a -o pipefail
source "$1/variables"
trap 'export -p > "$exchange/variables"' EXIT
exchange=$1 requests=$2 replies=$3
kgwf() {
    local call=$exchange/$BASHPID status
    if [[ $1 == serve ]]; then
        echo "$BASHPID" >> "$exchange/servers"
        exec python -m kgwf "$@" {requests}>&- {replies}<&-
    fi
    cat > "$call.in"
    env -0 > "$call.env"
    printf '%s\0' "$PWD" "$@" > "$call.args"
    echo "$call" >&"$requests"
    read -r status <&"$replies"
    cat "$call.err" >&2
    cat "$call.out"
    return "$status"
}
export -n exchange requests replies
export -fn kgwf
cd "$PWD"
"""


class Shell:
    """Variables and the working folder last from one command to the next."""

    def __init__(self, folder, exchange):
        self.exchange = exchange
        exchange.mkdir()
        (exchange / "variables").write_text(f"PWD={shlex.quote(str(folder))}")
        self.environment = clean_environment()
        self.environment["TMPDIR"] = str(exchange)
        self.environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def run(self, command):
        (requests, asking), (hearing, replies) = os.pipe(), os.pipe()
        printed = self.exchange / "printed"
        with printed.open("wb") as sink, open(requests) as asked, open(replies, "w", 1) as answer:
            bash = subprocess.Popen(
                ["bash", "-c", PRELUDE + command, "bash", self.exchange, f"{asking}", f"{hearing}"],
                stdin=subprocess.DEVNULL,
                stdout=sink,
                stderr=sink,
                env=self.environment,
                pass_fds=(asking, hearing),
            )
            os.close(asking)
            os.close(hearing)
            for call in asked:
                print(self._serve(call.strip()), file=answer)
        return bash.wait(), printed.read_text("utf-8")

    def close(self):
        """End the servers that a page has left running, as when it fails midway."""
        servers = self.exchange / "servers"
        for pid in servers.read_text().split() if servers.exists() else ():
            with suppress(OSError):
                if str(self.exchange).encode() in Path(f"/proc/{pid}/environ").read_bytes():
                    os.kill(int(pid), signal.SIGKILL)

    def _serve(self, call):
        def words(ending):
            return Path(f"{call}.{ending}").read_text("utf-8").split("\0")[:-1]

        folder, *arguments = words("args")
        environment = dict(pair.split("=", 1) for pair in words("env"))
        result = invoke(arguments, folder, Path(f"{call}.in").read_bytes(), environment)
        Path(f"{call}.out").write_bytes(result.out.encode())
        Path(f"{call}.err").write_bytes(result.err.encode())
        return result.status


def is_whole(command):
    if heredoc := re.search(r"<<-? *['\"]?(\w+)", command.split("\n")[0]):
        return command.endswith("\n" + heredoc[1])
    try:
        shlex.split(command, comments=True)
    except ValueError:  # an open quote, or a backslash at the end
        return False
    return True


def commands(block):
    """Each command, with the lines that are shown under it."""
    found = []
    for line in block.splitlines():
        if found and not is_whole(found[-1][0]):
            found[-1][0] += "\n" + line.removeprefix("> ")
        elif line.startswith("$ "):
            found.append([line[2:], []])
        else:
            assert found, f"a console block begins with `$ `, not with: {line}"
            found[-1][1].append(line)
    return found


def is_shown(shown, printed):
    """Ids and times differ from run to run, and `…` stands for anything."""

    def plain(text):
        return " ".join(VARYING.sub("#", text).split())

    pattern = ".*".join(re.escape(part.strip()) for part in plain(shown).split("…"))
    return re.fullmatch(pattern, plain(printed)) is not None


def run_console(block, shell):
    for command, shown in commands(block):
        stated = re.search(r"# exit (\d+)$", command)
        refused = any(line.startswith("error:") for line in shown)
        status, printed = shell.run(command)
        assert status == (int(stated[1]) if stated else int(refused)), f"$ {command}\n{printed}"
        if shown:
            assert is_shown("\n".join(shown), printed), f"$ {command}\n{printed}"


def run_python(block, names, place, line):
    if not block.startswith(">>>"):
        exec(compile("\n" * line + block, place, "exec"), names)
        return
    test = doctest.DocTestParser().get_doctest(block, {}, place, place, line)
    test.globs = names
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    assert runner.run(test, clear_globs=False).failed == 0


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda p: p.name
)
def test_a_page_runs(page, tmp_path, monkeypatch, require, request):
    require(shutil.which("bash"), "bash")
    folder = tmp_path / "reader"
    text = page.read_text("utf-8")
    folder.mkdir()
    if "examples/" in text:
        shutil.copytree(EXAMPLES, folder / "examples")
    monkeypatch.chdir(folder)
    if page.name == "tutorial.md":  # its reader has come from the README, and has a store already
        with Engine(".kgwf") as engine:
            engine.load("examples/invoice.ttl")
            engine.launch("invoice", {"amount": 250})
    shell, names = Shell(folder, tmp_path / "exchange"), {"__name__": "__main__"}
    if "$DATABASE" in text:
        require(shutil.which("curl"), "curl")
        shell.environment["DATABASE"] = request.getfixturevalue("postgres").url()
        for port in set(re.findall(r"--port (\d+)", text)):
            text = re.sub(rf"(?<=[ :]){port}\b", str(free_port()), text)
    try:
        for match in BLOCK.finditer(text):
            block = re.sub(f"(?m)^{match[1]}", "", match[3])
            if match[2] == "console":
                run_console(block, shell)
            else:
                run_python(block, names, str(page), text.count("\n", 0, match.start(3)))
    finally:
        shell.close()
        for engine in [each for each in names.values() if isinstance(each, Engine)]:
            engine.close()


@pytest.mark.parametrize(
    "block",
    [
        "$ kgwf validate nothing.ttl",
        "$ kgwf validate nothing.ttl | cat",
        "$ kgwf --version\nerror: none",
        "$ kgwf --version\nkgwf 0",
        "$ WORD=a\n$ echo $WORD\nb",
    ],
)
def test_a_wrong_block_fails(block, tmp_path):
    with pytest.raises(AssertionError):
        run_console(block, Shell(tmp_path, tmp_path / "exchange"))


def test_each_command_is_in_the_reference():
    text = (ROOT / "docs/cli.md").read_text("utf-8")
    assert [name for name in all_commands() if not re.search(rf"`(kgwf )?{name}[ `]", text)] == []


def test_each_method_is_in_the_reference():
    text = (ROOT / "docs/api.md").read_text("utf-8")
    methods = [name for name in dir(Engine) if not name.startswith("_")]
    assert [name for name in methods if not re.search(rf"[`.]{name}\(", text)] == []


def test_the_index_lists_each_page_once():
    index = ROOT / "docs/README.md"
    listed = re.findall(r"\]\(([\w-]+\.md)\)", index.read_text("utf-8"))
    assert sorted(listed) == sorted(p.name for p in index.parent.glob("*.md") if p != index)


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", FENCED.sub("", page.read_text("utf-8")))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    def leads_somewhere(file, anchor):
        target = page.parent / file if file else page
        return target.exists() and (not anchor or anchor in anchors(target))

    prose = re.sub(r"`[^`\n]*`", "", FENCED.sub("", page.read_text("utf-8")))
    links = re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)", prose)
    assert [link for link in links if not leads_somewhere(*link)] == []


def test_the_readme_shows_the_examples_as_they_are():
    blocks = re.findall(r"(?s)```turtle\n(.*?)```", (ROOT / "README.md").read_text("utf-8"))
    files = ["screening.ttl", "screening_suppliers.ttl", "invoice.ttl"]
    for shown, file in zip(blocks, files, strict=True):
        assert shown in (EXAMPLES / file).read_text("utf-8")
