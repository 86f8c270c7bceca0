from pathlib import Path

import pytest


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
