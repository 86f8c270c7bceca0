"""The package's metadata lives in pyproject.toml."""

import setuptools

setuptools.setup()
