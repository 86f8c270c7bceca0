import io
import mimetypes

import numpy as np
import pytest
from PIL import Image

from ccjax import InputError, Session
from ccjax.web import Server, create_app
from tests import piles


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    """Own features, whose ids are files: 35 images and a clip."""
    folder = tmp_path_factory.mktemp("own")
    piles.write_media(folder, 35)
    piles.write_media(folder / "clips", 1, clips=True)
    ids = [f"{at:02}.png" for at in range(35)] + ["clips/00.avi"]
    np.savez(folder / "own.npz", X=np.loadtxt(piles.rows(), delimiter=","), ids=ids)
    with Session(folder / "own.npz", folder / "work") as session:
        yield session


@pytest.fixture
def client(session):
    client = create_app(session).test_client()
    client.key = client.environ_base["HTTP_X_COLLECTION"] = client.get("/api/info").json["key"]
    return client


def test_scripts_load_whatever_the_system_calls_them(session):
    mimetypes.add_type("text/plain", ".js")
    with create_app(session).test_client().get("/static/app.js") as response:
        assert response.mimetype == "text/javascript"


def test_own_features_show_their_files(client):
    still = Image.open(io.BytesIO(client.get(f"/media/{client.key}/1/large").data))
    assert np.abs(np.mean(still, axis=(0, 1)) - piles.COLOURS[1]).max() < 30
    loop = Image.open(io.BytesIO(client.get(f"/media/{client.key}/35/large").data))
    assert (loop.format, loop.n_frames, loop.info["loop"]) == ("WEBP", 3, 0)
    client.post("/api/export", json={"revision": client.get("/api/state").json["revision"]})
    assert "data:image/png" in client.get("/export/report.html").text


@pytest.mark.parametrize(
    "path",
    [
        "/media/KEY/36/small",
        "/media/KEY/-1/small",
        "/media/KEY/00.png/small",
        "/media/other/0/small",
        "/static/../app.py",
        "/export/..%2Fwork.db",
        "/api/clusters/999",
    ],
)
def test_nothing_but_the_items_is_served(client, path):
    assert client.get(path.replace("KEY", client.key)).status_code == 404


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "evil.example"},
        {"Host": "localhost.evil.example:8765"},
        {"Origin": "http://evil.example"},
        {"Origin": "http://localhost:9999"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_other_sites_can_neither_read_nor_post(client, session, headers):
    assert client.get("/api/state", headers=headers).status_code == 403
    assert client.get(f"/media/{client.key}/0/small", headers=headers).status_code == 403
    answer = {"a": 0, "b": 1, "same": True}
    assert client.post("/api/answer", json=answer, headers=headers).status_code == 403
    assert session.last_step is None


def test_a_token_is_needed_once_and_leaves_the_address(session):
    client = create_app(session, "secret").test_client()
    for path in ("/", "/api/state", "/static/app.js", "/?token=wrong", "/?token=é"):
        assert client.get(path).status_code == 403
    assert client.get("/?token=secret").status_code == 302
    assert client.get("/api/state").status_code == 200


def test_only_loopback_goes_without_a_token():
    with Server(port=0) as server:
        assert server.url.startswith("http://127.0.0.1:")
        assert "token" not in server.url
        with pytest.raises(InputError, match="Cannot listen"):
            Server(port=int(server.url.split(":")[2].strip("/")))
    with Server("0.0.0.0", 0) as server:
        assert "/?token=" in server.url


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        ("answer", {"a": 0, "b": 1}, 400),
        ("answer", {"a": 0, "b": 0, "same": True}, 400),
        ("answer", {"a": -1, "b": 1, "same": True}, 400),
        ("answer", {"a": 10**30, "b": 1, "same": True}, 400),
        ("answer", {"a": 0, "b": 1, "same": "no"}, 400),
        ("answer", [], 400),
        ("move", {"items": [[1]], "cluster": 0}, 400),
        ("move", {"items": [99], "cluster": 0}, 400),
        ("merge", {"cluster": 0, "into": 99}, 404),
        ("withdraw", {"answer": 99}, 400),
        ("undo", {"step": 99}, 409),
        ("name", {"cluster": 0, "name": "x" * 2_000_000}, 413),
    ],
)
def test_bad_requests_change_nothing(client, session, path, body, status):
    reply = client.post(f"/api/{path}", json=body)
    assert (reply.status_code, session.last_step) == (status, None)
    assert reply.json["error"]


def test_a_tab_from_before_the_data_changed_cannot_answer(client):
    answer = {"a": 0, "b": 1, "same": True}
    assert (
        client.post("/api/answer", json=answer, headers={"X-Collection": "old"}).status_code == 410
    )
