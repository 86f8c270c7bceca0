"""Keeps other web pages, and without the token other machines, away from the collection."""

import hmac
import ipaddress
from urllib.parse import urlsplit

import flask

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}


def is_loopback(host: str) -> bool:
    """Whether a host name or address can only mean this machine."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def protect(app: flask.Flask, token: str | None) -> None:
    """Checks every request: for the token if there is one, and else for a loopback Host."""

    @app.before_request
    def check() -> flask.Response | None:
        request = flask.request
        own_origins = (f"http://{request.host}", f"https://{request.host}")
        if request.headers.get("Origin", own_origins[0]) not in own_origins:
            flask.abort(403, "Other sites may not use this page.")
        from_elsewhere = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
        if from_elsewhere and request.path != "/":  # A link to the page itself is harmless.
            flask.abort(403, "Other sites may not use this page.")
        if token is None:
            # A hostile site can point its own name at 127.0.0.1, but cannot hide that name.
            if not is_loopback(urlsplit(own_origins[0]).hostname or ""):
                flask.abort(403, "Open this page as localhost or 127.0.0.1.")
            return None

        cookie = f"ccjax-{request.environ['SERVER_PORT']}"
        given = request.args.get("token") or request.cookies.get(cookie, "")
        if not hmac.compare_digest(given.encode(errors="replace"), token.encode()):
            flask.abort(403, "Open the address that ccjax printed, with its token.")
        if "token" in request.args and request.path == "/":
            response = flask.make_response(flask.redirect("."))
            response.set_cookie(cookie, token, httponly=True, samesite="Lax")
            return response
        return None

    @app.after_request
    def restrict(response: flask.Response) -> flask.Response:
        response.headers.update(_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response
