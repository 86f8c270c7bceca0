"""Progress bars for steps long enough to make someone wonder."""

from collections.abc import Iterable
from typing import Any

import tqdm


def bar(
    description: str, items: Iterable[Any] | None = None, *, total: int | None = None, unit: str
) -> tqdm.tqdm:
    """A bar on stderr that appears after two seconds, and only on a terminal."""
    return tqdm.tqdm(items, description, total, leave=False, unit=unit, delay=2, disable=None)
