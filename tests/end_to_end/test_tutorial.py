"""The tutorial, followed from its own text."""

import os
import re
import sys
from pathlib import Path

from support.projects import started
from support.servers import eventually, free_port

TUTORIAL = Path(__file__).parents[2] / "docs/tutorial.md"
BLOCK = re.compile(r"(?:`(?P<file>[\w/.]+)`:\n\n)?```(?P<language>\w+)\n(?P<text>.*?)```", re.DOTALL)
# Run ids, times of day, durations, and the day of the reading.
VARYING = re.compile(r"\d{8}_\d{6}_\w{8}|\d\d:\d\d(:\d\d)?|[\d.]+ ?s\b|2027-\d\d-\d\d")


def pattern_of(line):
    return re.compile(".*?".join(map(re.escape, VARYING.sub("…", line).split("…"))) + "$", re.MULTILINE)


def lacking(shown, output):
    return [line for line in shown if not pattern_of(line).search(output)]


def follow(command, shown, folder, variables):
    with started(["sh", "-c", f"exec {command}"], folder, variables) as running:
        if command.startswith("ursid serve"):
            eventually(lambda: not lacking(shown, running.output) or running.process.poll() is not None)
        else:
            running.ends(1 if "✗" in "".join(shown) else 0)
        assert lacking(shown, running.output) == []


def test_the_tutorial_prints_what_it_shows(tmp_path):
    folder, port, commands = tmp_path / "home", str(free_port()), []
    variables = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    folder.mkdir()
    text = TUTORIAL.read_text().replace("$ ursid serve", "$ ursid serve --port 8080").replace("8080", port)
    for block in BLOCK.finditer(text):
        if block["language"] in ("sql", "python"):
            (folder / block["file"]).write_text(block["text"])
        for step in re.split(r"(?m)^\$ ", block["text"])[1:] if block["language"] == "console" else ():
            command, *shown = step.splitlines()
            commands.append(command)
            if command.startswith("cd "):
                folder /= command.removeprefix("cd ")
            else:
                follow(command, shown, folder, variables)
    assert commands[0] == "ursid init sales" and commands[-1].startswith("ursid serve")
