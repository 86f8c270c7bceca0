"""Numbers, dates and missing values as people spell them."""

import re
import unicodedata
from typing import NamedTuple

import numpy as np

_MISSING = {"", "na", "n/a", "n.a.", "nan", "nat", "<na>", "null", "none", "?", "-", "--", "."}
_MISSING |= {"\u2013", "\u2014", "missing", "unknown", "#n/a", "#div/0!", "#value!", "#ref!"}
_MISSING |= {"#num!", "#name?", "#null!"}

_AMOUNT = re.compile(
    r"(?P<sign>[-+(]?)(?P<currency>[$€£¥₹]?) ?(?P<inner_sign>-?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?)(?P<exponent>e[-+]?\d+)?"
    r"(?: ?(?P<unit>[%$€£¥₹]|°?[^\W\d_]{1,5}[23]?(?:/[^\W\d_]{1,3}[23]?)?|°))?(?P<tail>[-)]?)"
)
_DIGITS = {
    ".": re.compile(r"(\d*|[1-9]\d{0,2}(,\d\d)*([,' ]\d{3})+)(\.\d*)?"),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}([.' ]\d{3})+)(,\d+)?"),
}
_CLOCK = re.compile(r"(\d{1,3}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"(?:[t, ]+\d{1,2}:\d\d.*)?"
_YEAR_LAST = re.compile(rf"(\d\d?)([-/.])(\d\d?)\2(?:\d{{4}}|\d\d){_TIME}")
_DATE = re.compile(
    rf"(?:\d{{4}}([-/.])\d\d?\1\d\d?|\d\d?[-. ]+{_MONTH}[-, ]+\d{{2,4}}"
    rf"|{_MONTH} \d\d?,? \d{{4}}){_TIME}"
)


class Amount(NamedTuple):
    """A number under each decimal mark (NaN where that mark makes no sense), and its unit."""

    with_point: float
    with_comma: float
    unit: str = ""


def fold(text: str) -> str:
    """Text without the differences that typing makes: case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def name_key(name: str) -> str:
    """What is left of a column's name to compare: `Id A` and `id_a` are one name."""
    return re.sub(r"[\s_.\-]+", "", fold(name))


def plain_number(text: str) -> str:
    """Spells 12.0 as 12, and leaves all other text."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", text)


def is_missing(folded: str) -> bool:
    """Whether folded text stands for no value."""
    return folded in _MISSING


def amount(folded: str) -> Amount | None:
    """Reads such forms as `1,234.5`, `1.234,5`, `(12)`, `$3`, `4 kg` and `1:30`."""
    if folded.lstrip("+-") in ("inf", "infinity", "∞"):
        return Amount(np.inf, np.inf)
    if clock := _CLOCK.fullmatch(folded):
        hours, minutes, seconds = map(float, clock.groups("0"))
        hours += minutes / 60 + seconds / 3600
        return Amount(hours, hours, unit=":")
    match = _AMOUNT.fullmatch(folded.replace("\u2212", "-").replace("\u2019", "'"))
    if not match or (match["sign"] == "(") != (match["tail"] == ")"):
        return None
    sign = -1 if match["sign"] == "-" or match["inner_sign"] or match["tail"] else 1
    digits, exponent = match["digits"], match["exponent"] or ""
    readings = [
        sign * float(re.sub(rf"[^\d{mark}]", "", digits).replace(",", ".") + exponent)
        if pattern.fullmatch(digits)
        else np.nan
        for mark, pattern in _DIGITS.items()
    ]
    if np.isnan(readings).all():
        return None
    return Amount(readings[0], readings[1], match["currency"] + (match["unit"] or ""))


def is_date(folded: str) -> bool:
    """Whether folded text has the shape of a date, with or without a time."""
    return bool(_DATE.fullmatch(folded) or _YEAR_LAST.fullmatch(folded))


def is_value(folded: str) -> bool:
    """Whether folded text is a number or a date."""
    return amount(folded) is not None or is_date(folded)


def depends_on_order(date: str) -> bool:
    """Whether a date changes when its day and month are taken for each other."""
    match = _YEAR_LAST.fullmatch(date)
    return match is not None and int(match[1]) != int(match[3])


def date_orders(dates: list[str]) -> set[bool]:
    """The values of "the day comes first" that fit all the dates."""
    parts = [match for date in dates if (match := _YEAR_LAST.fullmatch(date))]
    orders = set()
    if all(int(match[3]) <= 12 for match in parts):
        orders.add(True)
    if all(int(match[1]) <= 12 for match in parts):
        orders.add(False)
    # Nobody who writes dates with dots puts the month first.
    return {True} if True in orders and parts and parts[0][2] == "." else orders


def days(dates: list[str], day_first: bool) -> np.ndarray:
    """Days since 1970 in UTC, and NaN for dates that do not exist."""
    import pandas as pd

    result = np.full(len(dates), np.nan)
    spelled = np.array([date.upper() for date in dates], object)
    year_last = np.array([bool(_YEAR_LAST.fullmatch(date)) for date in dates], bool)
    for rows, first in ((year_last, day_first), (~year_last, False)):
        times = pd.to_datetime(spelled[rows], "coerce", first, utc=True, format="mixed")
        result[rows] = (times - pd.Timestamp(0, tz="UTC").as_unit("s")) / pd.Timedelta(days=1)
    return result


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
