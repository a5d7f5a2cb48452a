"""An installed copy runs the whole loop from another folder, beside a user's own `db.py` and `training/`."""

import os
import shutil
import subprocess
import sys
import sysconfig
import urllib.error
import urllib.request

import pytest

from tests.app.docs import blocks, write_docs_data
from tests.helpers import ROOT, SMALLEST, running_app

PACKAGES = ("curator_app", "db", "labeling", "landmarks", "training")


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A copy of the working tree, in which a build can leave its files."""
    folder = tmp_path_factory.mktemp("repository")
    for name in PACKAGES:
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copyfile(ROOT / name, folder / name)
    return folder


def install(source, repository, python):
    """Either way a wheel is built. uv is the quicker at it."""
    if source == "wheel":
        uv = [sys.executable, "-m", "uv", "pip", "install", "--system-certs"]
        return subprocess.run([*uv, "--quiet", "--no-deps", "--python", python, repository], check=True)
    for arguments in ("init -q", "add .", "-c user.name=test -c user.email=test@example.invalid commit -qm test"):
        subprocess.run(["git", *arguments.split()], cwd=repository, check=True)
    pip = [sys.executable, "-m", "pip", "--quiet", "--python", python, "install", "--no-deps", "--no-compile"]
    return subprocess.run([*pip, "--ignore-installed", f"git+{repository.as_uri()}"], check=True)


@pytest.mark.parametrize("source", ["wheel", pytest.param("git", marks=pytest.mark.slow)])
def test_an_installed_copy(template, repository, tmp_path, source):
    environment, project = tmp_path / "environment", tmp_path / "project"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    # The dependencies are this environment's; a plain path does not bring its editable install along.
    (next(environment.glob("lib/*/site-packages")) / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    install(source, repository, environment / "bin/python")
    # numba's cache goes by the source's contents, so the installed copy need not compile the kernels again.
    installed = next(environment.glob("lib/*/site-packages"))
    for kernel in ROOT.glob("training/**/__pycache__/*.nb[ic]"):
        (installed / kernel.relative_to(ROOT)).parent.mkdir(exist_ok=True)
        shutil.copyfile(kernel, installed / kernel.relative_to(ROOT))
    write_docs_data(project)

    def run(program, *arguments, path=""):
        command = [environment / "bin" / program, *arguments]
        return subprocess.run(
            command, cwd=project, capture_output=True, text=True, env=os.environ | {"PYTHONPATH": path}
        )

    tiny = f"from training.cascade import settings\nsettings.PRESETS['fast'] |= {SMALLEST}\n"
    (project / "loop.py").write_text(f"{tiny}print(settings.__file__)\n{blocks('docs/python.md', 'python')[0]}")
    done = run("python", "loop.py")
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith(str(installed)) and "Trained after" in done.stdout
    assert (project / "after.lcm").exists() and list((project / "night-coco").rglob("*.json"))

    (project / "training").mkdir()
    for name in ("db.py", "training/__init__.py"):
        (project / name).write_text("raise SystemExit('the wrong module')")
    assert (
        "db.py hides Landmark Curator's package `db`" in run("python", "-c", "from curator_app import Curator").stderr
    )
    # Each of these reads files of the package that are no Python.
    for arguments in ("evaluate after --report report.html", "export-model after --format onnx --out onnx"):
        done = run("curator", *arguments.split(), path=".")
        assert done.returncode == 0, done.stderr
    ours = [path.relative_to(repository) for name in PACKAGES for path in (repository / name).rglob("*")]
    assert [path for path in ours if not (installed / path).exists()] == []
    if source == "wheel":
        with running_app("workspace", launcher=[environment / "bin/curator"], cwd=project) as url:
            assert b"class Editor" in urllib.request.urlopen(f"{url}/ui/editor.js").read()
            with pytest.raises(urllib.error.HTTPError, match="400"):
                urllib.request.urlopen(urllib.request.Request(url, headers={"Host": "other.example"}))
