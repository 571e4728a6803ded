"""Replays the runs recorded on the Java engine, from the XML and from the converted Turtle.

usage: replay_corpus.py [NAME_PART ...]

The corpus belongs to others, and lies beside the checkout. Without it there is nothing to do.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from kgwf.formats.yawl import convert

CORPUS = Path(__file__).resolve().parents[3] / "shared" / "yawl"


def replay(names):
    """The exit status and the report of each of the two replays, which run side by side."""
    command = [sys.executable, CORPUS / "replay.py", *names]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with tempfile.TemporaryDirectory() as folder, subprocess.Popen(command, **pipes) as from_xml:
        for trace in (CORPUS / "traces").glob("*.json"):
            if not names or any(part in trace.stem for part in names):
                spec = CORPUS / "specs" / json.loads(trace.read_text("utf-8"))["spec"]
                Path(folder, f"{trace.stem}.ttl").write_text(convert(spec)[0], "utf-8")
        from_turtle = subprocess.run([*command, "--turtle", folder], **pipes)
        report = from_xml.communicate()[0]
    return {
        "XML": (from_xml.returncode, report),
        "Turtle": (from_turtle.returncode, from_turtle.stdout),
    }


def main():
    if not CORPUS.is_dir():
        print(f"{CORPUS} is not there: no YAWL runs to replay")
        return 0
    results = replay(sys.argv[1:])
    for form, (_, report) in results.items():
        print(f"From {form}: {report}", end="")
    return int(any(status for status, _ in results.values()))


if __name__ == "__main__":
    sys.exit(main())
