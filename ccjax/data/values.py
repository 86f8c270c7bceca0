"""Numbers, dates and durations as people spell them. A cell that has a type keeps it."""

import datetime
import decimal
import functools
import math
import numbers
import re
import sys
import unicodedata
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import price_parser
import pytimeparse

# A cell's value under each of two conventions, NaN where one makes no sense, and its unit. The
# conventions are a decimal point or comma, the month or the day first, and h:mm or m:ss.
Reading = tuple[float, float, str]
_UNREAD: Reading = (np.nan, np.nan, "")

_NO_VALUE = re.compile(r"[\W_]*|n[./]?a\.?|nan|nat|<na>|null|#[a-z/0]+[!?]?")
_AMOUNT = re.compile(r"(\D{0,12}?)([.,]?\d(?:[\d.,' ]*\d)?)([eE][-+]?\d+)?(\D{0,16}[23]?)")
_REMARK = re.compile(r"(?<=[\d%]) ?(\([^()]*\)|\[\w+\])$")
_DIGITS = (
    re.compile(r"(\d*|[1-9]\d{0,2}(,\d\d)*([,' ]\d{3})+)(\.\d*)?"),
    re.compile(r"(\d*|[1-9]\d{0,2}([.' ]\d{3})+)(,\d+)?"),
)
_DECORATION = re.compile(r"[-+()<>=≤≥~≈*†‡ ]|^[.,]-*")
_TIMES = {"k": 1e3, "K": 1e3, "M": 1e6, "million": 1e6, "B": 1e9, "bn": 1e9, "billion": 1e9}
_UNIT = re.compile(r"[%‰°]?|°?[^\W\d_]{1,7}\.?[23]?(/[^\W\d_]{1,3}[23]?)?")
_CLOCK = re.compile(r"(-?\d+):([0-5]\d(?:\.\d+)?)")
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_YEAR, _TIME = r"(?:1[5-9]|2[01])\d\d", r"(?:(?:[t, ]+| at )\d\d?(?::\d\d| ?[ap]m).*)?"
_YEAR_LAST = re.compile(rf"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{{4}}|\d\d)({_TIME})")
_WORD = re.compile(
    r"[\u0e00-\u0eff\u3040-\u9fff]{2}|(?<!\S)[^\s\d_/@\\]*[^\W\d_][^\s\d_/@\\]*(?!\S)"
)
_DATE = re.compile(
    rf"(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|{_YEAR}(?:[-/]\d\d?|\d{{4}}t\d+z?)?|\d\d?[-/]{_YEAR}"
    rf"|(?:[a-z]{{3,9}},? )?(?:\d\d?(?:st|nd|rd|th)?[-./ ]*{_MONTH}|{_MONTH} \d\d?[a-z]{{0,2}})"
    rf"[-,/ ]*\d{{2,4}}|{_MONTH}[-, ]+{_YEAR}|{_YEAR}[- ]{_MONTH}(?:[- ]\d\d?)?){_TIME}"
)
_ISO_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}([T ][0-9:.+-]+Z?)?")
_MAY_BE_DATE = re.compile(rf"(?i){_YEAR}|{_MONTH}|\d[-/.] ?\d\d?[-/.]")
_WORDY_DATE = re.compile(rf"(?=.*{_YEAR}(?!\d))(?=.*[^\W\d]).{{7,45}}")
_LANGUAGES = ["en", "de", "fr", "es", "it", "pt", "nl", "pl", "sv", "tr", "ru", "ja", "zh"]
_WHOLE_DATES: Any = {"PARSERS": ["absolute-time"], "REQUIRE_PARTS": ["month", "year"]}
_WHOLE_DATES |= {"PREFER_DAY_OF_MONTH": "first", "TIMEZONE": "UTC"}
_WHOLE_DATES |= {"RETURN_AS_TIMEZONE_AWARE": True}
# Forms that the date libraries refuse or misread, and how to spell them instead.
_RESPELLINGS: list[tuple[re.Pattern[str], Any]] = [
    (re.compile(r"^q([1-4])[-/ ]?(\d{4})$"), r"\2q\1"),
    (re.compile(r"^(\d{4})[- ]?q([1-4])$"), lambda found: f"{found[1]}-{3 * int(found[2]) - 2}"),
    (re.compile(r"^(\d{4})m(\d\d)$"), r"\1-\2"),
    (re.compile(r"^(\d{4})[-/](00|1[3-9]|[2-9]\d|\d{4})$"), r"\1-07"),  # A season: 2019/20.
    (re.compile(rf"^({_MONTH})[- ]'?(\d\d)$"), r"1 \1 \2"),
    (re.compile(rf"^(\d\d?[- ]{_MONTH})$"), r"\1 2000"),
    (re.compile(rf"^(\w{{3}} {_MONTH} \d\d?)( \d\d:.*)( \d{{4}})$"), r"\1\3\2"),
    (re.compile(r" (?:gmt|utc)([-+]\d[\d:]*)(?: \(.*\))?$"), r" \1"),
]


def fold(text: str) -> str:
    """Text without the differences that typing makes: case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def name_key(name: str) -> str:
    """What is left of a column's name to compare: `Id A` and `id_a` are one name."""
    return re.sub(r"[\s_.\-]+", "", fold(name))


def plain_number(text: str) -> str:
    """Spells 12.0 as 12, and leaves all other text."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", text) if text.endswith("0") else text


def level(text: str) -> str:
    """A category's value, however it was typed: `Blue.` is `blue`, and `1.0` is `1`."""
    folded = plain_number(fold(text))
    return folded.removesuffix(".") if folded[-2:-1].isalnum() else folded


def first_spellings(labels: list[str]) -> dict[str, str]:
    """Maps each label to the first one that means the same: `cat` to `Cat`, `1.0` to `1`.

    Single letters keep their case, since `a` and `A` may well be two classes.
    """
    first: dict[str, str] = {}
    plain = {label: plain_number(label.strip()) for label in dict.fromkeys(labels)}
    return {
        label: first.setdefault(fold(text) if len(text) > 1 else text, text)
        for label, text in plain.items()
    }


def is_typed(cell: Any) -> bool:
    """Whether a cell is a number, a date or a duration by its type."""
    kinds = (numbers.Real, decimal.Decimal, datetime.date, datetime.timedelta)
    return isinstance(cell, kinds) and not isinstance(cell, bool | np.timedelta64)


def is_missing(folded: str) -> bool:
    """Whether folded text is a mark, such as `**` or `n/a`, that among numbers stands for none."""
    return bool(_NO_VALUE.fullmatch(folded))


def shape(folded: str) -> str:
    """What folded text looks like: `year`, `date`, `whole`, `number`, `word` or nothing."""
    if folded.isdigit():
        return "year" if len(folded) == 4 and "1800" <= folded < "2100" else "whole"
    if _DATE.fullmatch(folded) or _YEAR_LAST.fullmatch(folded):
        return "date"
    if amount(folded) is not _UNREAD or re.fullmatch(r"\d+:\d\d.{0,12}", folded):
        return "number"
    return "" if is_missing(folded) else "word"


def count_words(cell: str) -> int:
    """Chinese, Japanese and Thai have no spaces, so two of their letters count as a word."""
    return len(_WORD.findall(cell))


def amount(cell: Any) -> Reading:
    """Reads such forms as `1,234.5`, `1.234,5`, `$(3.00)`, `CHF 2.-`, `<0.1` and `4 kg`."""
    if not isinstance(cell, str):
        if isinstance(cell, int) and abs(cell) > sys.float_info.max:
            cell = np.inf
        is_number = isinstance(cell, numbers.Real | decimal.Decimal)
        return (float(cell), float(cell), "") if is_number else _UNREAD
    text = unicodedata.normalize("NFKC", cell).replace("\u2212", "-").replace("\u2019", "'")
    if not (match := _AMOUNT.fullmatch(_REMARK.sub("", text))):
        return (np.inf, np.inf, "") if fold(text).lstrip("+-") in ("inf", "infinity") else _UNREAD
    before, digits, exponent, after = match.groups("")
    factor, unit = _surroundings(before, after)
    point, comma = (
        factor * float(re.sub(rf"[^\d{mark}]", "", digits).replace(",", ".") + exponent)
        if factor and pattern.fullmatch(digits)
        else np.nan
        for mark, pattern in zip(".,", _DIGITS, strict=True)
    )
    return _UNREAD if math.isnan(point) and math.isnan(comma) else (point, comma, unit)


@functools.lru_cache(1024)
def _surroundings(before: str, after: str) -> tuple[float, str]:
    """The factor and the unit that the text around some digits stands for. 0: it is no amount."""
    before, after = before.replace("\u2013", "-"), after.replace("\u2013", "-")
    is_bracketed = "(" in before and ")" in after
    is_negative = is_bracketed or "-" in before or re.search(r"(?<![.,-])-\W*$", after)
    before, after = _DECORATION.sub("", before), _DECORATION.sub("", after)
    currency = price_parser.Price.fromstring(f"{before} 1 {after}").currency or ""
    if not re.fullmatch(rf"([A-Z]{{2,3}}(?=\$))?{re.escape(currency)}[$.]?|%?", before):
        return 0, ""
    rest = after.replace(currency, "", 1)
    times = _TIMES.get(rest.upper() if currency and len(rest) == 1 else rest)
    if times or not rest:
        return (times or 1) * (-1 if is_negative else 1), fold(
            currency or before or "thousands" * bool(times)
        )
    return bool(_UNIT.fullmatch(after)) * (-1 if is_negative else 1), fold(before + after)


def duration(cell: Any) -> Reading:
    """Reads such forms as `1:30`, `100:00:10`, `1h 5m`, `PT90S` and `3:04 PM`, in hours."""
    seconds: Any
    if isinstance(cell, datetime.timedelta):
        seconds = cell.total_seconds()
    elif clock := _CLOCK.fullmatch(text := fold(str(cell))):
        seconds = pytimeparse.parse(f"{clock[1]}m {clock[2]}s")
        return seconds / (3600 if "." in text else 60), seconds / 3600, ""
    elif re.fullmatch(r"[0-5]?[0-9](\.[0-9]+)?", text):  # As in 59.8 beside 1:00.3.
        return float(text) / 60, float(text) / 3600, ""
    elif clock := re.fullmatch(r"(\d\d?)((?::\d\d){0,2}) ?([ap])\.?m\.?", text):
        hour = int(clock[1]) % 12 + 12 * (clock[3] == "p")
        seconds = pytimeparse.parse(f"{hour}{clock[2] or ':00'}", granularity="minutes")
    elif re.fullmatch(r"pt?\d[\d.wdthms]+|[\d.]+ ?[mun]s", text):
        import pandas as pd

        seconds = pd.to_timedelta(text.upper() if "p" in text else text, errors="coerce")
        seconds = seconds.total_seconds()
    else:
        seconds = pytimeparse.parse(text[:60])
    return _UNREAD if seconds is None else (seconds / 3600, seconds / 3600, "")


def dates(cells: Sequence[Any]) -> list[Reading]:
    """Reads dates, with or without a time, as days since 1970 in UTC."""
    if all(isinstance(cell, str) and not _MAY_BE_DATE.search(cell) for cell in cells):
        return [_UNREAD] * len(cells)  # Spares a table without dates the import of pandas.
    import pandas as pd

    codes, distinct = pd.factorize(np.array([_date_orders(c) for c in cells], object).ravel())
    plain = np.array([d if is_typed(d) or _is_plain_date(d) else None for d in distinct], object)
    times = pd.to_datetime(plain, errors="coerce", utc=True, format="mixed")
    days = np.append((times - pd.Timestamp(0, tz="UTC").as_unit("s")) / pd.Timedelta("1D"), np.nan)
    for at in np.flatnonzero(np.isnan(days[:-1])):
        if _WORDY_DATE.fullmatch(text := str(distinct[at])) or plain[at]:
            import dateparser  # It knows other languages and time zones, but is far slower.

            time = dateparser.parse(text, languages=_LANGUAGES, settings=_WHOLE_DATES)
            days[at] = time.timestamp() / 86400 if time else np.nan
    return [(first, second, "") for first, second in days[codes].reshape(-1, 2).tolist()]


def _is_plain_date(text: str) -> bool:
    """Whether pandas reads it rightly, which it does not with a time zone such as EST."""
    return bool(_DATE.fullmatch(text.lower())) and not re.search(r" [A-Z]{2,3}(?<!GM)T$", text)


def _date_orders(cell: Any) -> tuple[Any, Any]:
    """A date in a form that allows one reading, if the month comes first and if the day does."""
    if not isinstance(cell, str):
        return (cell, cell) if isinstance(cell, datetime.date) else (None, None)
    if _ISO_DATE.fullmatch(cell):
        return cell, cell
    text = fold(cell)
    for pattern, spelling in _RESPELLINGS:
        text = pattern.sub(spelling, text)
    if not (match := _YEAR_LAST.fullmatch(text)):
        return (text.upper(),) * 2
    a, mark, b, year, time = match.groups()
    year = year if len(year) == 4 else ("19" if year > "68" else "20") + year
    month_first, day_first = (
        f"{year}-{month:0>2}-{day:0>2}{time.upper()}" if int(month) <= 12 else None
        for month, day in ((a, b), (b, a))
    )
    # Nobody who writes dates with dots puts the month first.
    return None if mark == "." and day_first else month_first, day_first


READERS: dict[str, Callable[[Sequence[Any]], list[Reading]]] = {
    "number": lambda cells: list(map(amount, cells)),
    "date": dates,
    "duration": lambda cells: list(map(duration, cells)),
}
