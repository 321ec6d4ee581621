"""The library works, and is wholly typed, as a user installs it: outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import version
from pathlib import Path

import pytest

pytestmark = pytest.mark.install

ROOT = Path(__file__).parents[2]

FLOW = """
import sys
from dataclasses import dataclass

import agentic
from agentic import Runtime, draft
from agentic.testing import respond, scripted

@dataclass
class Joke:
    setup: str
    punchline: str

assert agentic.__file__.startswith(sys.prefix)
flow = draft(Joke, "Joke about this").map(lambda joke: joke.punchline.upper())
model = scripted([respond(Joke("Why?", "because"))])
print(Runtime(system_two=model).run_sync(flow, "penguins"))
"""


def run(*command, cwd, **options):
    done = subprocess.run(command, cwd=cwd, capture_output=True, encoding="utf-8", **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(folder, *requirements):
    """The interpreter of a new environment that holds `requirements` and nothing else."""
    run("uv", "venv", "--python", sys.executable, "venv", cwd=folder)
    python = folder / "venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    run("uv", "pip", "install", "--python", python, *requirements, cwd=folder)
    return python


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run("uv", "build", "--out-dir", folder, cwd=ROOT)
    (built,) = folder.glob("*.whl")
    return built


def test_it_runs_a_flow_when_installed_from_a_wheel(tmp_path, wheel):
    assert run(install(tmp_path, wheel), "-c", FLOW, cwd=tmp_path) == "BECAUSE\n"


def test_it_runs_a_flow_when_installed_from_a_git_url(tmp_path):
    # A repository of its own, so that the test covers what isn't committed yet.
    repository = tmp_path / "repository"
    shutil.copytree(ROOT / "src", repository / "src")
    for name in "pyproject.toml", "README.md", "LICENSE", ".gitignore":
        shutil.copy(ROOT / name, repository)
    settings = "-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=no"
    for command in ("init",), ("add", "."), ("commit", "--message", "Add the library"):
        run("git", *settings, *command, cwd=repository)
    python = install(tmp_path, f"typed-agentic @ git+{repository.as_uri()}")
    assert run(python, "-c", FLOW, cwd=tmp_path) == "BECAUSE\n"


def test_every_public_name_of_the_wheel_has_a_known_type(tmp_path, wheel):
    # A signature that names a package's type is known only where that package is installed.
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    packages = [name for extra in extras.values() for name in extra if not name.startswith("torch")]
    python = install(tmp_path, wheel, f"mypy=={version('mypy')}", *packages)
    # `--verifytypes` finds the package through the first Python on the path.
    path = os.pathsep.join([str(python.parent), os.environ["PATH"]])
    command = "pyright", "--verifytypes", "agentic", "--ignoreexternal", "--outputjson"
    done = subprocess.run(
        [sys.executable, "-m", *command],
        cwd=tmp_path,
        env={**os.environ, "PATH": path},
        capture_output=True,
        encoding="utf-8",
    )
    report = json.loads(done.stdout)["typeCompleteness"]
    assert Path(report["packageRootDirectory"]).is_relative_to(tmp_path)
    exported = [symbol for symbol in report["symbols"] if symbol["isExported"]]
    unknown = [symbol["name"] for symbol in exported if not symbol["isTypeKnown"]]
    assert not unknown, "\n".join(unknown)
    assert report["completenessScore"] == 1
