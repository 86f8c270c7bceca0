"""Runs `ccjax label` in a process of its own."""

import json
import multiprocessing
import os
import socket
import urllib.request

from ccjax import main
from tests import piles
from tests.encoders.tiny import write_encoder

# Forked from a process that has done the imports, a server starts several times sooner.
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(["ccjax.commands.label", "chardet", "clevercsv", "pandas"])


def _serve(arguments, environment):
    os.environ.update(environment)
    import jax

    # The preloaded JAX has read its settings already.
    jax.config.update("jax_compilation_cache_dir", environment["JAX_COMPILATION_CACHE_DIR"])
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    main.run(arguments)


class Label:
    """A server that keeps its port over restarts."""

    def __init__(self, folder, *arguments):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url, self.workdir = f"http://127.0.0.1:{self.port}/", folder / "work"
        self._arguments = ["label", *arguments, "--workdir", self.workdir, "--port", self.port]
        kernels = os.environ.get("JAX_COMPILATION_CACHE_DIR", str(folder.parent / "kernels"))
        self._environment = {"CCJAX_CACHE": str(folder / "cache")}
        self._environment["JAX_COMPILATION_CACHE_DIR"] = kernels
        self._key = ""

    def start(self):
        self.process = _PROCESSES.Process(target=_serve, args=(self._arguments, self._environment))
        self.process.start()
        while True:
            try:
                self._key = ""
                self._key = self.call("info")["key"]
                return self
            except OSError:
                self.process.join(0.05)
                assert self.process.is_alive()

    def call(self, path, body=None):
        headers = {"Content-Type": "application/json", "X-Collection": self._key}
        content = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(f"{self.url}api/{path}", content, headers)
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(request, timeout=120) as reply:
            return json.load(reply)

    def kill(self):
        self.process.kill()
        self.process.join()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()


def serve(kind, folder, *flags):
    """A server of 36 items in three kinds."""
    if kind == "table":
        lines = [f"{row},<b>{at % 2}</b>" for at, row in enumerate(piles.rows())]
        table = piles.write_table(folder / "table.csv", lines, "x,y,<i>note</i>")
        return Label(folder, table, "--k=3", "--ignore_columns=<i>note</i>", *flags)
    media = piles.write_media(folder / "media", clips=kind == "videos")
    encoder = ["--encoder", write_encoder(folder / "encoder"), "--config.encoder.image_size=16"]
    return Label(folder, media, "--k=3", "--depth=off", *encoder, *flags)
