"""The `ccjax` program. It parses the command line, and imports only the command that runs."""

import atexit
import difflib
import gc
import importlib
import logging
import os
import signal
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from absl import app, flags
from absl import logging as absl_logging
from ml_collections import ConfigDict

from ccjax import config as configs
from ccjax.base.errors import InputError
from ccjax.base.files import refuse_overwriting


class Command(NamedTuple):
    """How a module of `ccjax.commands` is called.

    Attributes:
      summary: One line for `--help`.
      arguments: The positional arguments. DATA becomes the setting `data.source`, and DATA...
        the list `sources`; any other is passed to the module's `run` as a path, under its name in
        lower case.
      required: Flags that must be given, passed to `run` by name.
      optional: Flags passed to `run` by name, as None (or False) when not given.
    """

    summary: str
    arguments: tuple[str, ...] = ()
    required: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()


COMMANDS = {
    "label": Command(
        "Sort DATA by answering questions on a page. Run it again to go on.",
        ("DATA",),
        optional=(
            "workdir",
            "port",
            "host",
            "terminal",
            "mixed",
            "constraints",
            "labels",
            "follow",
        ),
    ),
    "cluster": Command(
        "Cluster DATA in one shot, under known pairs or labels.",
        ("DATA",),
        ("out",),
        ("constraints", "labels"),
    ),
    "export": Command(
        "Write the labels, answers and report of a workdir.",
        ("WORKDIR",),
        ("out",),
        ("links", "copy", "min_confidence", "parquet"),
    ),
    "predict": Command("Put new items into a workdir's clusters.", ("WORKDIR", "DATA"), ("out",)),
    "decode": Command("Write images or videos as a portable frame tensor.", ("DATA",), ("out",)),
    "embed": Command(
        "Write the features of DATA as a .npz file.", ("DATA",), ("out",), ("weights", "hosts")
    ),
    "compare": Command(
        "Run methods on labelled data, and write their curves and a figure. It resumes.",
        ("DATA...",),
        ("out",),
        ("methods", "seeds", "error_rate", "no_count", "junk"),
    ),
    "simulate": Command(
        "Answer from the data's true labels and report. --config alone does this.",
        optional=("workdir", "hosts"),
    ),
}

# Flags that are short for a setting: the setting's key, the value's name and the help.
_SHORTCUTS = {
    "k": ("n_clusters", "N", "How many kinds there are. Estimated when left out."),
    "kinds": ("kinds", "A,B", "Names to start the clusters of images, clips or texts from."),
    "seed": ("seed", "N", "Seed of every random choice."),
    "budget": ("budget", "N", "The most questions that true labels answer."),
    "method": (
        "method",
        "NAME",
        "default, thesis, siamese, npu, minmax, or the name of a clusterer.",
    ),
    "encoder": (
        "encoder.name",
        "NAME",
        "A name such as resnet18 or siglip2, a Hub id, or a folder.",
    ),
    "depth": ("learn.depth", "NAME", f"How much learns: {', '.join(configs.DEPTHS)}."),
    "id_column": ("data.id_column", "NAME", "The table column that names the rows."),
    "label_column": ("data.label_column", "NAME", "The table column of true classes."),
    "ignore_columns": ("data.ignore_columns", "A,B", "Table columns to leave out."),
    "column_types": ("data.column_types", "A=T", "What columns hold: zip=category,day=day_first."),
    "header_row": ("data.header_row", "N", "The row that names a table's columns; 0 for none."),
    "sheet": ("data.sheet", "NAME", "The sheet of a workbook."),
    "encoding": ("data.text_encoding", "NAME", "Of text that is not Unicode, such as cp1251."),
}

# Flags of single commands: the value's name (None for a switch), its type and the help.
_OPTIONS: dict[str, tuple[str | None, type, str]] = {
    "out": ("PATH", Path, "Where to write the result."),
    "workdir": ("DIR", Path, "Where the work is kept. The default is ./NAME.ccjax."),
    "constraints": ("FILE", Path, "Known pairs, with columns id_a,id_b,same."),
    "labels": ("FILE", Path, "Known classes, with columns id,label."),
    "follow": ("WHAT", str, "ids or content: what answers stay with, if ccjax asks."),
    "weights": ("FILE", Path, "Learned weights, as a run leaves them in its workdir."),
    "port": ("P", int, "The port of the page."),
    "host": ("ADDRESS", str, "Listen beyond this machine. The page then needs a token."),
    "hosts": ("SPEC", str, "Share the work: auto, or COORDINATOR:PORT,COUNT,INDEX."),
    "links": (None, bool, "Also make a folder of links for each cluster."),
    "copy": (None, bool, "Also copy the files into a folder for each kind."),
    "min_confidence": ("P", float, "Link or copy only what is confirmed, or this sure."),
    "parquet": (None, bool, "Also write the tables as Parquet."),
    "mixed": (None, bool, "In the terminal, also ask for kinds and show screens."),
    "terminal": (None, bool, "Ask in the terminal, without a browser."),
    "methods": ("A,B", str, "Such as default,npu,minmax,labels,random+kmeans,FILE.py:FUNCTION."),
    "seeds": ("N", int, "How many runs of each method, from --seed on. The default is 3."),
    "error_rate": ("P", float, "The share of answers that are wrong."),
    "no_count": (None, bool, "Do not tell the methods how many classes there are."),
    "junk": ("CLASS", str, "The true class of items that are of no kind."),
}

_ALLOCATIONS_BETWEEN_COLLECTIONS = 50_000
_KEYS = list(configs.flatten(configs.get_config()))
FLAGS = flags.FLAGS


def _define_flags() -> None:
    flags.DEFINE_string("config", None, "A Python file whose get_config() gives the settings.")
    for key in _KEYS:
        flags.DEFINE_string(f"config.{key}", None, f"Overrides the setting {key}.")
    for name, (_, _, text) in _SHORTCUTS.items():
        flags.DEFINE_string(name, None, text)
    for name, (_, kind, text) in _OPTIONS.items():
        if kind is bool:
            flags.DEFINE_bool(name, False, text)
        elif kind is float:
            flags.DEFINE_float(name, None, text)
        elif kind is int:
            flags.DEFINE_integer(name, None, text, lower_bound=0, upper_bound=65535)
        else:
            flags.DEFINE_string(name, None, text)


_define_flags()


def _spelled(option: str) -> str:
    return f"--{option} {_OPTIONS[option][0] or ''}".strip()


def _synopsis(name: str) -> str:
    command = COMMANDS[name]
    required = [_spelled(option) for option in command.required]
    optional = [f"[{_spelled(option)}]" for option in command.optional]
    return " ".join(["ccjax", name, *command.arguments, *required, *optional])


def _help(names: Sequence[str]) -> str:
    used = {option for name in names for option in COMMANDS[name].required}
    used |= {option for name in names for option in COMMANDS[name].optional}
    rows = {_spelled(option): _OPTIONS[option][2] for option in _OPTIONS if option in used}
    rows |= {f"--{name} {value}": text for name, (_, value, text) in _SHORTCUTS.items()}
    rows["--config FILE"] = FLAGS["config"].help
    rows["--config.KEY=VALUE"] = "Overrides any setting, such as --config.encoder.image_size=96."
    lines = [
        "Sort videos, images, texts or table rows by answering same-or-different questions.",
        "",
    ]
    for name in names:
        lines += [f"  {_synopsis(name)}", f"      {COMMANDS[name].summary}"]
    lines += ["", "Flags:", *(f"  {flag:<22}{text}" for flag, text in rows.items())]
    lines += [
        "",
        "DATA is a table, a folder of images, videos or texts, a file of one text per line,",
    ]
    lines += [
        "a .npy or .npz file, a folder written by `ccjax decode`, sklearn:digits or tfds:NAME."
    ]
    return "\n".join(lines)


def _did_you_mean(word: str, known: Sequence[str], prefix: str = "") -> str:
    close = difflib.get_close_matches(word, known, n=1)
    return f"Did you mean {prefix}{close[0]}?" if close else "See ccjax --help."


def _parse(argv: list[str]) -> list[str]:
    """Parses the flags and returns the other words, the program's name first."""
    if len(argv) == 1 or argv[1] == "help" or {"-h", "--help"} & set(argv):
        print(_help([word for word in argv[1:] if word in COMMANDS][:1] or list(COMMANDS)))
        sys.exit(0)
    FLAGS.unparse_flags()
    try:
        return FLAGS(argv)
    except flags.UnrecognizedFlagError as error:
        known = ["config", *_SHORTCUTS, *_OPTIONS, *(f"config.{key}" for key in _KEYS)]
        name = error.flagname
        hint = _did_you_mean(f"config.{name}" if name in _KEYS else name, known, "--")
        raise InputError(f"There is no flag --{name}. {hint}") from None
    except flags.Error as error:
        raise InputError(str(error)) from None


def _settings() -> ConfigDict:
    """The defaults, changed by the config file and then by flags."""
    config = configs.get_config() if FLAGS.config is None else configs.read(FLAGS.config)
    keys = {f"config.{key}": key for key in _KEYS}
    keys |= {name: key for name, (key, _, _) in _SHORTCUTS.items()}
    for name, key in keys.items():
        if FLAGS[name].present:
            configs.override(config, key, str(FLAGS[name].value))
    configs.check(config)
    return config


def _options(name: str, words: Sequence[str]) -> dict[str, Any]:
    """The arguments and flags of one command, by name."""
    command = COMMANDS[name]
    usage = f"Usage: {_synopsis(name)}"
    if len(words) < len(command.arguments):
        raise InputError(f"{command.arguments[len(words)]} is missing.\n{usage}")
    options: dict[str, Any]
    if command.arguments == ("DATA...",):
        options = {"sources": list(words)}
    elif len(words) > len(command.arguments):
        raise InputError(f"{words[len(command.arguments)]!r} is one argument too many.\n{usage}")
    else:
        options = {
            argument.lower(): word if argument == "DATA" else Path(word).expanduser()
            for argument, word in zip(command.arguments, words, strict=True)
        }
    for option, (_, kind, _) in _OPTIONS.items():
        value: Any = FLAGS[option].value
        if option in command.required and not value:
            raise InputError(f"{_spelled(option)} is missing.\n{usage}")
        if option in command.required + command.optional:
            is_path = kind is Path and value is not None
            options[option] = Path(value).expanduser() if is_path else value
        elif FLAGS[option].present:
            raise InputError(f"ccjax {name} does not take --{option}.\n{usage}")
    return options


def _keep_compiled_kernels() -> None:
    """Lets a second run skip compilation. JAX reads these when a command imports it."""
    from ccjax.data import cache_dir

    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(cache_dir() / "kernels"))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")


def _collect_seldom() -> None:
    """Imports make many lasting objects. Searching them for garbage takes half a second."""
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)


def _show_messages() -> None:
    """Prints ccjax's messages as plain lines, and only the warnings of other libraries."""
    FLAGS["logtostderr"].value = True
    absl_logging.get_absl_handler().setFormatter(logging.Formatter("%(message)s"))
    logging.getLogger().setLevel(logging.WARNING)
    logging.getLogger("ccjax").setLevel(logging.INFO)


def _repeat_lost_interrupt(lost: Any) -> None:
    """Python drops a Ctrl-C that lands in a garbage collector's callback, and JAX has one."""
    if lost.exc_type is KeyboardInterrupt:
        threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
    else:
        sys.__unraisablehook__(lost)


def _main(argv: Sequence[str]) -> None:
    _show_messages()
    configured = FLAGS.config is not None or FLAGS["config.data.source"].present
    if len(argv) == 1 and not configured:
        raise InputError(f"Give --config FILE, or one of the commands {', '.join(COMMANDS)}.")
    name, *words = argv[1:] or ["simulate"]
    if name not in COMMANDS:
        raise InputError(f"There is no command {name!r}. {_did_you_mean(name, list(COMMANDS))}")
    options = _options(name, words)
    config = _settings()
    if "data" in options:
        config.data.source = options.pop("data")
    if "out" in options:
        refuse_overwriting(options["out"], FLAGS.config)
    _keep_compiled_kernels()
    if hosts := options.pop("hosts", None):
        importlib.import_module("ccjax.base.hosts").join(hosts)
    importlib.import_module(f"ccjax.commands.{name}").run(config, **options)


def run(arguments: Sequence[str] | None = None) -> None:
    """Runs the program on `arguments`, by default the command line's, and exits."""
    argv = ["ccjax", *(sys.argv[1:] if arguments is None else map(str, arguments))]
    if arguments is None:  # Otherwise the process is someone else's.
        _collect_seldom()
    usual_hook, sys.unraisablehook = sys.unraisablehook, _repeat_lost_interrupt
    try:
        app.run(_main, argv, flags_parser=_parse)
    except (InputError, OSError) as error:  # A full disk or a read-only folder is no bug either.
        print(f"ccjax: {error}", file=sys.stderr)
        sys.exit(1)
    except MemoryError:
        print("ccjax: The memory is full. Try fewer items or columns.", file=sys.stderr)
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        sys.unraisablehook = usual_hook


if __name__ == "__main__":
    run()
