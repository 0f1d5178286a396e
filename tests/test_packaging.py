import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

from hatchling.builders.sdist import SdistBuilder
from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parent.parent


def test_a_wheel_built_from_the_sdist_holds_every_file_and_finds_its_manifests(tmp_path):
    [sdist] = SdistBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with tarfile.open(sdist) as archive:
        archive.extractall(tmp_path / "source", filter="data")
    [source] = (tmp_path / "source").iterdir()
    [wheel] = WheelBuilder(str(source)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        shipped = set(archive.namelist())
        archive.extractall(tmp_path / "site")
    folders = (ROOT / "jointie" / inside for inside in ("", "mln", "solvers"))
    files = (path for folder in folders for path in folder.rglob("*.*"))
    sources = {
        path.relative_to(ROOT).as_posix() for path in files if "__pycache__" not in path.parts
    }
    manifests = {f"jointie/experiments/{path.name}" for path in ROOT.glob("experiments/*.toml")}
    assert sources | manifests <= shipped
    assert not any("experiments/results" in name for name in shipped)
    assert {name.split("/")[0] for name in shipped if ".dist-info" not in name} == {"jointie"}

    command = [sys.executable, "-m", "jointie", "run", "ilp-vs-mln-sampel"]
    done = subprocess.run(command, cwd=tmp_path / "site", capture_output=True, text=True)
    assert "did you mean 'ilp-vs-mln-sample'" in done.stderr
