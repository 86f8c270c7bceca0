"""The page on which a person answers and corrects. It shows a `Session`, and decides nothing."""

from ccjax.web.app import create_app
from ccjax.web.server import Server

__all__ = ["Server", "create_app"]
