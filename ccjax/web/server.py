"""Serves the page with waitress."""

import logging
import secrets
import socket
from typing import Self

import waitress

from ccjax.base.errors import InputError
from ccjax.web.app import MOST_REQUEST_BYTES, create_app
from ccjax.web.guard import is_loopback
from ccjax.workdir import Session

_USUAL_PORT = 8765


class Server:
    """Takes its port when made, so that a busy one is found before any slow work.

    Args:
      host: The address to listen on. Beyond loopback, every request needs a token.
      port: By default 8765, or any free one if that is taken.

    Attributes:
      url: The page's address, with the token if there is one.
    """

    def __init__(self, host: str | None = None, port: int | None = None) -> None:
        host = host or "127.0.0.1"
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        for candidate in (_USUAL_PORT, 0) if port is None else (port,):
            try:
                self._socket = socket.create_server((host, candidate), family=family)
                break
            except OSError as error:
                problem = error.strerror
        else:
            raise InputError(f"Cannot listen on {host}, port {port}: {problem}.")
        self._token = None if is_loopback(host) else secrets.token_urlsafe(24)
        name = socket.gethostname() if host in ("0.0.0.0", "::") else host
        name = f"[{name}]" if ":" in name else name
        query = f"?token={self._token}" if self._token else ""
        self.url = f"http://{name}:{self._socket.getsockname()[1]}/{query}"

    def serve(self, session: Session) -> None:
        """Serves until Ctrl-C."""
        # A gallery asks for more pictures at once than there are threads, which is no fault.
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        waitress.create_server(
            create_app(session, self._token),
            sockets=[self._socket],
            threads=8,
            max_request_body_size=MOST_REQUEST_BYTES,
            ident="ccjax",
        ).run()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.close()
