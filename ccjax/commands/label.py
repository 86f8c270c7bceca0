"""`ccjax label`: a person sorts a collection, on a page or in the terminal."""

import contextlib
import logging
import os
import shlex
import signal
import sys
from pathlib import Path

from ml_collections import ConfigDict
from threadpoolctl import threadpool_limits

from ccjax.base.errors import InputError
from ccjax.commands import default_workdir
from ccjax.commands.terminal import converse
from ccjax.web import Server
from ccjax.workdir import Session

_log = logging.getLogger(__name__)


def run(
    config: ConfigDict,
    workdir: Path | None,
    port: int | None,
    host: str | None,
    terminal: bool,
    mixed: bool,
    constraints: Path | None,
    labels: Path | None,
    follow: str | None,
) -> None:
    """Asks until the person stops, and says how to go on."""
    source = config.data.source
    workdir = workdir or default_workdir(source)
    if workdir.resolve().is_relative_to(Path(source).expanduser().resolve()):
        raise InputError(f"The workdir {workdir} must not lie inside the data.")
    with (
        contextlib.nullcontext() if terminal else Server(host, port) as server,
        # BLAS threads spin while they wait for each other, which would starve the questions.
        threadpool_limits(max(1, (os.cpu_count() or 1) // 2), "blas"),
    ):
        # Piped answers come without thinking time, and should give the same result each time.
        background = not terminal or sys.stdin.isatty()
        session = Session(
            source,
            workdir,
            config,
            constraints=constraints,
            labels=labels,
            follow=follow,
            background=background,
        )
        previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            progress = session.progress()
            resumed = f", with {progress.n_answers:,} answers so far" if progress.n_answers else ""
            _log.info("The work is saved in %s%s.", workdir, resumed)
            if progress.n_set_aside:
                _log.info("Set aside, as other answers contradict them: %d.", progress.n_set_aside)
            with contextlib.suppress(KeyboardInterrupt):
                if server:
                    print(f"Open {server.url} in a browser. Ctrl-C stops.", flush=True)
                    server.serve(session)
                else:
                    converse(session, mixed)
        finally:
            signal.signal(signal.SIGTERM, previous_handler)
            session.close(wait=False)
    print(
        "\nSaved. Run the same command to go on, or get the results with\n"
        f"  ccjax export {shlex.quote(str(workdir))} --out results",
        flush=True,
    )
    if session.is_busy:  # A training can take minutes, and a thread cannot be interrupted.
        os._exit(0)
