import pytest

from ccjax import data


@pytest.fixture
def load(tmp_path):
    """Loads a table from its text."""

    def load(text, codec="utf-8", name="table.csv", **options):
        (tmp_path / name).write_bytes(text.encode(codec))
        return data.load(tmp_path / name, **options)

    return load
