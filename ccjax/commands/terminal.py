"""Asks in a terminal, for where there is no browser."""

import re
import shutil
import textwrap
from collections.abc import Callable
from itertools import zip_longest

from ccjax.base.errors import InputError
from ccjax.data import kinds
from ccjax.data.compare import differences, telling_columns
from ccjax.workdir import Session

_VERDICTS = {"y": True, "yes": True, "n": False, "no": False, "s": None, "unsure": None}
_COMMANDS = {"u": "undo", "undo": "undo", "q": "quit", "quit": "quit"}
_MOST_COLUMNS = 30
_SCREEN, _OFFERED_KINDS, _BRIEF_COLUMNS = 10, 9, 6

# What is shown, the prompt, and what a reply does. That returns False if it is not understood.
Form = tuple[str, str, Callable[[str], bool]]


def converse(session: Session, mixed: bool = False) -> None:
    """Reads a line per question, until `q`, the end of the input or the last question."""
    while (
        question := session.ask_many(_SCREEN)
        if mixed
        else (pair := session.ask()) and (pair[0], [pair[1]])
    ):
        form: Callable[..., Form] = _screen if len(question[1]) > 1 else _pair
        form = form if question[1] else _kind
        shown, prompt, obey = form(session, question[0], *question[1])
        before = session.progress()
        print(f"\nQuestion {before.n_answers + 1}\n{shown}")
        try:
            reply = _read_line(prompt)
            while reply.lower() not in _COMMANDS and not obey(reply):
                reply = _read_line(prompt)
            if (command := _COMMANDS.get(reply.lower())) == "quit":
                return
            if command:
                step = session.undo()
                print(f"Undone: {_printable(step.summary)}" if step else "Nothing to undo.")
            else:
                _report(session, before.n_set_aside)
        except InputError as error:
            print(error)
    print("Nothing is left to ask.")


def _pair(session: Session, i: int, j: int) -> Form:
    def obey(reply: str) -> bool:
        if reply.lower() in _VERDICTS:
            session.tell(i, j, _VERDICTS[reply.lower()])
        elif reply in ("0", "9"):
            session.tell_label(i if reply == "0" else j, None)
        return reply.lower() in (*_VERDICTS, "0", "9")

    prompt = "Same kind? [y]es, [n]o, [s] unsure, [0] A is junk, [9] B is"
    return _comparison(session, i, j), prompt, obey


def _screen(session: Session, item: int, *others: int) -> Form:
    def obey(reply: str) -> bool:
        form = re.fullmatch(r"(?i)(s)|none|(all)?\s*(?:but)?([\d\s,]*)", reply)
        numbers = {int(number) for number in re.findall(r"\d+", reply)}
        if not (reply and form and numbers <= {*range(1, len(others) + 1)}):
            return False
        verdicts = (
            None if form[1] else (at + 1 in numbers) != bool(form[2]) for at in range(len(others))
        )
        session.tell_many((item, other, same) for other, same in zip(others, verdicts, strict=True))
        return True

    lines = [
        _brief(session, f"{at}." if at else "Like", each) for at, each in enumerate((item, *others))
    ]
    return (
        "\n".join(lines),
        "Which are that kind? Such as 1 4, all, all but 2, none, [s] unsure",
        obey,
    )


def _kind(session: Session, item: int) -> Form:
    view = session.overview()
    offered = {str(at + 1): c for at, c in enumerate(view.likeliest(item)[:_OFFERED_KINDS])}

    def obey(reply: str) -> bool:
        if (cluster := offered.get(reply)) is None:
            if reply:
                session.tell_label(item, {"0": None, "s": ""}.get(reply.lower(), reply))
        elif cluster in view.names:
            session.tell_label(item, view.names[cluster])
        else:
            session.tell(item, view.cover(cluster, [item]), True)
        return bool(reply)

    lines = [_brief(session, "Item", item)]
    lines += [
        _brief(session, f"{key}. {_printable(view.title(c))}, such as", view.cover(c, [item]))
        for key, c in offered.items()
    ]
    return "\n".join(lines), "Which kind? A number, a name, [0] junk, [s] unsure", obey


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


def _read_line(prompt: str) -> str:
    try:
        return input(f"{prompt}, [u]ndo, [q]uit: ").strip()
    except EOFError:
        print()
        return "q"


def _brief(session: Session, lead: str, item: int) -> str:
    look = kinds.look(session.collection)
    parts = [look.captions[item]]
    if table := look.table:
        columns = sorted(
            telling_columns(session.collection, [item], session.overview().items)[:_BRIEF_COLUMNS]
        )
        parts += [f"{table.header[at]}: {table.row(item)[at]}" for at in columns]
    return _wrapped(f"{lead} {_printable(', '.join(parts))}")


def _wrapped(text: str) -> str:
    width = max(shutil.get_terminal_size().columns, 20)
    return textwrap.fill(text, width, initial_indent="  ", subsequent_indent="     ")


def _comparison(session: Session, i: int, j: int) -> str:
    collection, look = session.collection, kinds.look(session.collection)
    lines = [
        _wrapped(f"{side}: {_printable(look.captions[item])}")
        for side, item in (("A", i), ("B", j))
    ]
    if table := look.table:
        rows = [
            *zip(
                table.header, table.row(i), table.row(j), differences(collection, i, j), strict=True
            )
        ]
        if len(rows) > _MOST_COLUMNS:
            rows = sorted(rows, key=lambda row: -row[-1])[:_MOST_COLUMNS]
        room = max(shutil.get_terminal_size().columns - 12, 24)
        name_width = min(max(len(row[0]) for row in rows) + 1, room // 4)
        value_width = min(
            max(len(cell) for row in rows for cell in row[1:3]) + 1, (room - name_width) // 2
        )
        widths = name_width, value_width, value_width
        for *cells, gap in [("", "A", "B", 0), *rows]:
            wrapped = map(textwrap.wrap, map(_printable, cells), widths)
            for at, parts in enumerate(zip_longest(*wrapped, fillvalue="")):
                stars = "*" * ((gap > 0) + int(4 * gap)) * (at == 0)
                lines.append(f"  {' '.join(map(str.ljust, parts, widths))} {stars}".rstrip())
    return "\n".join(lines)


def _printable(text: str) -> str:
    """Control characters in a file name or cell would be commands to the terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in text)
