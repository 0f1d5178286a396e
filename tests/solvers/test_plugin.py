"""The example plugin, installed as a user would install it."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "solver_plugin"


def test_the_example_plugin_installs_decodes_and_passes_the_contract(tmp_path):
    def python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        command = [sys.executable, "-m", *arguments]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    shutil.copytree(EXAMPLE, tmp_path / "source")
    offline = ["--no-index", "--no-deps", "--no-build-isolation"]
    python("pip", "install", *offline, "--target", "site", "./source")

    (tmp_path / "rules.mln").write_text("Pick(item)\nCOUNT(i: Pick(i)) <= 1.\n")
    instance = {"id": "a", "scores": {"Pick": [["x", 1], ["y", 2]]}}
    (tmp_path / "in.jsonl").write_text(json.dumps(instance))
    answer = json.loads(python("jointie", "decode", "rules.mln", "in.jsonl", "--solver", "scipy"))
    assert (answer["status"], answer["true"]) == ("optimal", {"Pick": [["y"]]})

    shutil.copy(EXAMPLE / "test_contract.py", tmp_path)
    assert "passed" in python("pytest", "-q", "test_contract.py")
