"""The page's routes: each parses a request, and calls the session or a view."""

import mimetypes
import types
from typing import Any

import flask
from werkzeug.exceptions import HTTPException

from ccjax.base.errors import InputError
from ccjax.data import stills
from ccjax.report import export
from ccjax.web import guard, previews
from ccjax.web.items import Describer, Json
from ccjax.web.views import Views
from ccjax.workdir import Objection, Session, Stale
from ccjax.workdir.overview import NoSuchCluster

MOST_REQUEST_BYTES = 1_000_000
_MOST_OBJECTIONS = 24
_LARGEST_SCREEN = 24

# The session's methods that the page may call, and the types of their arguments.
_CORRECTIONS: dict[str, dict[str, Any]] = {
    "name": {"cluster": int, "name": str},
    "confirm": {"cluster": int, "items": list, "overrule": bool | None},
    "move": {"items": list, "cluster": int | None, "overrule": bool | None, "grow": bool | None},
    "merge": {"cluster": int, "into": int, "overrule": bool | None},
    "split": {"first": list, "second": list, "overrule": bool | None, "grow": bool | None},
    "revise": {"answer": int, "same": bool, "overrule": bool | None},
    "withdraw": {"answer": int},
}
_STATIC_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


def create_app(session: Session, token: str | None = None) -> flask.Flask:
    """The page for a session. Without a token it answers only to loopback names."""
    # Windows' registry may call these plain text, and a browser then loads no module or style.
    for suffix, kind in _STATIC_TYPES.items():
        mimetypes.add_type(kind, suffix)
    app = flask.Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = MOST_REQUEST_BYTES
    guard.protect(app, token)
    pictures = previews.Previews(session.collection)
    shown = Describer(session.collection, pictures)
    views = Views(session, shown)
    app.get("/", endpoint="page")(lambda: app.send_static_file("index.html"))
    _add_readers(app, session, views)
    _add_writers(app, session, views)
    _add_refusals(app, views)

    @app.before_request
    def refuse_other_collections() -> None:
        """A tab left open across a restart may number the items differently."""
        request = flask.request
        expected = request.headers.get("X-Collection", "")
        if (expected or request.method == "POST") and expected != shown.key:
            flask.abort(410, "The collection has changed. Reload the page.")

    @app.get("/media/<key>/<int:item>/<any(small, tile, large):size>")
    def media(key: str, item: int, size: str) -> flask.Response:
        is_item = key == shown.key and session.has_item(item)
        if not (is_item and stills.exists(session.collection, item)):
            flask.abort(404)
        content = pictures.encode(item, size)
        headers = {"Cache-Control": "private, max-age=3600"}
        return flask.Response(content, headers=headers, mimetype=previews.content_type(content))

    return app


def _most() -> int | None:
    """How many items the page has room for on a screen; None if it keeps to pairs."""
    return min(max(flask.request.headers.get("X-Most-Others", 0, int), 0), _LARGEST_SCREEN) or None


def _add_readers(app: flask.Flask, session: Session, views: Views) -> None:
    def offset() -> int:
        return flask.request.args.get("offset", 0, int)

    def known(item: int) -> int:
        return item if session.has_item(item) else flask.abort(404)

    for view in (views.info, views.progress, views.covers, views.map):
        app.get(f"/api/{view.__name__}")(view)
    app.get("/api/clusters/<int:number>/halves")(views.halves)
    app.get("/api/state", endpoint="state")(lambda: views.state(_most()))
    app.get("/api/upcoming", endpoint="upcoming")(lambda: views.upcoming(_most()))
    app.get("/api/items/<int:item>", endpoint="item")(lambda item: views.item(known(item)))
    app.get("/api/kinds/<int:item>", endpoint="kinds")(lambda item: views.which_kind(known(item)))

    @app.get("/api/review")
    def review() -> Json:
        return views.review(min(max(flask.request.args.get("most", 1, int), 1), _LARGEST_SCREEN))

    @app.get("/api/found")
    def found() -> Json:
        like = flask.request.args.get("like", None, int)
        return views.found(
            flask.request.args.get("words", ""), like if like is None else known(like), offset()
        )

    @app.get("/api/clusters")
    def clusters() -> Json:
        return views.clusters(offset())

    @app.get("/api/clusters/<int(signed=True):number>")
    def cluster(number: int) -> Json:
        return views.cluster(number, flask.request.args.get("order", ""), offset())

    @app.get("/api/answers")
    def answers() -> Json:
        return views.answers(flask.request.args.get("only", ""), offset())


def _add_writers(app: flask.Flask, session: Session, views: Views) -> None:
    @app.post("/api/answer")
    def answer() -> Json:
        session.tell(*_arguments({"a": int, "b": int, "same": bool | None}).values())
        return views.state(_most())

    @app.post("/api/screen")
    def screen() -> Json:
        fields = {"item": int | None, "same": list, "different": list, "unsure": list, "junk": list}
        item, same, different, unsure, junk = _arguments(fields).values()
        verdicts = ((True, same), (False, different), (None, unsure))
        session.tell_many(
            [(item, other, v) for v, others in verdicts for other in others], junk=junk
        )
        return views.state(_most())

    @app.post("/api/label")
    def label() -> Json:
        session.tell_label(**_arguments({"item": int, "name": str | None}))
        return views.state(_most())

    @app.post("/api/kinds")
    def add_kinds() -> Json:
        session.add_kinds(_arguments({"names": str})["names"].split(","))
        return views.state(_most())

    @app.post("/api/undo")
    def undo() -> Json:
        session.undo(**_arguments({"step": int}))
        return views.state(_most())

    @app.post("/api/refresh")
    def refresh() -> Json:
        session.refresh()
        return views.state(_most())

    @app.post(f"/api/<any({', '.join(_CORRECTIONS)}):action>")
    def correct(action: str) -> Json:
        arguments = _arguments(_CORRECTIONS[action])
        with session.lock:
            before = session.overview()
            outcome = getattr(session, action)(**arguments)
            moved = before.labels != session.overview().labels
        if action == "merge":
            moved[before.labels == arguments["cluster"]] = False
        for items in (value for value in arguments.values() if isinstance(value, list)):
            moved[items] = False
        return views.state(_most()) | {"outcome": outcome, "followed": int(moved.sum())}

    if session.workdir is None:
        return
    folder = session.workdir.resolve() / "export"

    @app.post("/api/export")
    def write_files() -> Json:
        revision = _arguments({"revision": int})["revision"]
        with session.lock:
            if revision != session.revision:
                raise Stale("The clusters have changed since they were shown.")
            view = session.overview()
        names = export.write(view, session.config, session.workdir, folder)
        return views.state(_most()) | {"folder": str(folder), "files": names}

    @app.get("/export/<name>")
    def download(name: str) -> flask.Response:
        if name not in (*export.FILES, export.ROWS):
            flask.abort(404)
        return flask.send_from_directory(folder, name, as_attachment=True)


def _add_refusals(app: flask.Flask, views: Views) -> None:
    @app.errorhandler(HTTPException)
    def refuse_request(error: HTTPException) -> tuple[Json, int]:
        return {"error": error.description}, error.code or 500

    @app.errorhandler(InputError)
    def refuse_step(error: InputError) -> tuple[Json, int]:
        reply: Json = {"error": str(error)}
        if isinstance(error, Objection):
            shown = [views.entry(entry) for entry in error.entries[:_MOST_OBJECTIONS]]
            reply |= {"objections": shown, "total": len(error.entries)}
        return reply, {Objection: 409, Stale: 409, NoSuchCluster: 404}.get(type(error), 400)


def _arguments(kinds: dict[str, Any]) -> Json:
    """The request's fields, if they have exactly these types. Lists hold item numbers."""
    body = flask.request.get_json()
    if not isinstance(body, dict):
        flask.abort(400, "Expected a JSON object.")
    for name, kind in kinds.items():
        value = body.get(name)
        allowed = kind.__args__ if isinstance(kind, types.UnionType) else (kind,)
        is_missing = name not in body and name not in ("overrule", "grow")
        if is_missing or type(value) not in allowed:
            flask.abort(400, f"The field {name} is missing or has the wrong type.")
        if isinstance(value, list) and any(type(item) is not int for item in value):
            flask.abort(400, f"The field {name} must list item numbers.")
    return {name: body.get(name) for name in kinds}
