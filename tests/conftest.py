import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

# No test may download a model, or use one that happens to be on this machine.
os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_CACHE=os.devnull)


@pytest.fixture(scope="session")
def sentence_encoder(tmp_path_factory):
    from tests.encoders.tiny import write_sentence_encoder

    return write_sentence_encoder(tmp_path_factory.mktemp("sentences"))


@pytest.fixture(autouse=True)
def tiny_default_for_texts(monkeypatch, sentence_encoder):
    for name in ("ENGLISH", "MULTILINGUAL"):
        monkeypatch.setattr(f"ccjax.encoders.sentences.{name}", sentence_encoder)


@pytest.fixture(autouse=True)
def same_arithmetic_on_every_processor(monkeypatch):
    monkeypatch.setattr("ccjax.base.devices.has_bfloat16", lambda: False)


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real labelled data, which is not part of the repository."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data sets are not beside this checkout")
    return folder


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    """Runs a script, in a folder, under the release that wrote workdirs of format 1."""
    code = tmp_path_factory.mktemp("released")
    archive = ["git", "-C", Path(__file__).parents[1], "archive", "f726f82"]
    if not shutil.which("git") or (tar := subprocess.run(archive, capture_output=True)).returncode:
        pytest.skip("this checkout does not have the project's history")
    subprocess.run(["tar", "-x", "-C", code], input=tar.stdout, check=True)

    def run(folder, *arguments):
        environment = os.environ | {"PYTHONPATH": str(code), "CCJAX_CACHE": str(folder / "cache")}
        subprocess.run([sys.executable, *arguments], cwd=folder, env=environment, check=True)

    run.code = code
    return run
