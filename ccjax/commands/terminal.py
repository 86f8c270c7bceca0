"""Asks in a terminal, for where there is no browser."""

import shutil

from ccjax.base.errors import InputError
from ccjax.data import kinds
from ccjax.data.compare import differences
from ccjax.workdir import Session

_PROMPT = "Same kind? [y]es, [n]o, [s] unsure, [u]ndo, [q]uit: "
_ANSWERS = {"y": True, "yes": True, "n": False, "no": False, "s": None, "unsure": None}
_MOST_COLUMNS = 30


def converse(session: Session) -> None:
    """Reads a line per question, until `q`, the end of the input or the last question."""
    while pair := session.ask():
        print(f"\nQuestion {session.progress().n_answers + 1}\n{_describe(session, *pair)}")
        reply = _read_reply()
        if reply in ("q", "quit"):
            return
        try:
            if reply in _ANSWERS:
                n_set_aside = session.progress().n_set_aside
                session.tell(*pair, _ANSWERS[reply])
                _report(session, n_set_aside)
            else:
                step = session.undo()
                print(f"Undone: {_printable(step.summary)}" if step else "Nothing to undo.")
        except InputError as error:
            print(error)
    print("Nothing is left to ask.")


def _report(session: Session, n_set_aside_before: int) -> None:
    """Says at once when an answer is set aside, and every ten answers how far the work is."""
    progress, (n_ready, total) = session.progress(), session.counts
    if progress.n_set_aside > n_set_aside_before:
        print("Your answers conflict, so the weakest was set aside. ccjax export lists it.")
    if progress.n_answers % 10 == 0:
        print(
            f"{progress.n_clusters} clusters, {progress.n_doubtful:,} items in doubt,"
            f" {progress.accuracy:.0%} estimated to be right. {progress.advice}"
        )
        if n_ready < total:
            print(f"{n_ready:,} of {total:,} items are ready. The rest join while you answer.")


def _read_reply() -> str:
    while True:
        try:
            reply = input(_PROMPT).strip().lower()
        except EOFError:
            print()
            return "q"
        if reply in (*_ANSWERS, "u", "undo", "q", "quit"):
            return reply


def _describe(session: Session, i: int, j: int) -> str:
    collection, look = session.collection, kinds.look(session.collection)
    lines = [f"  {side}: {_printable(look.captions[item])}" for side, item in (("A", i), ("B", j))]
    if table := look.table:
        rows = [
            *zip(
                table.header, table.row(i), table.row(j), differences(collection, i, j), strict=True
            )
        ]
        if len(rows) > _MOST_COLUMNS:
            rows = sorted(rows, key=lambda row: -row[-1])[:_MOST_COLUMNS]
        width = min(24, max(8, (shutil.get_terminal_size().columns - 12) // 3))
        for *cells, gap in [("", "A", "B", 0), *rows]:
            text = " ".join(f"{_printable(cell):<{width}.{width}}" for cell in cells)
            lines.append(f"  {text} {'*' * (gap > 0) + '*' * int(4 * gap)}".rstrip())
    return "\n".join(lines)


def _printable(text: str) -> str:
    """Control characters in a file name or cell would be commands to the terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in text)
