import pytest

from ccjax import config as configs
from tests import piles
from tests.encoders.tiny import write_encoder


@pytest.fixture(autouse=True)
def _own_folders(tmp_path, monkeypatch):
    monkeypatch.setenv("CCJAX_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def table(tmp_path):
    return piles.write_table(tmp_path / "table.csv")


@pytest.fixture
def tiny(tmp_path):
    """Settings with an encoder that needs no download."""
    config = configs.get_config()
    config.encoder.name, config.encoder.image_size = write_encoder(tmp_path / "encoder"), 16
    config.learn.depth, config.n_clusters = "off", 3
    return config
