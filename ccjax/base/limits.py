"""The largest inputs that ccjax takes. Anything beyond is refused before it fills the memory."""

from ccjax.base.errors import InputError

ITEMS = 10_000_000
CLUSTERS = 1_000
COLUMNS = 100_000
CELLS = 200_000_000
ARRAY_VALUES = 4_000_000_000
SPARSE_CELLS = 1_000_000_000
TABLE_BYTES = 2_000_000_000
IMAGE_PIXELS = 250_000_000
VIDEO_PIXELS = 8192 * 8192
VIDEO_FRAMES = 2_000_000
IMAGE_SIZE = 1024
N_FRAMES = 256
NAME_LETTERS = 200


def check(count: int, limit: int, what: str) -> None:
    """Refuses a count above its limit; `what` is a plural such as "rows in a.csv"."""
    if count > limit:
        raise InputError(f"Too many {what}: {count:,}, and the limit is {limit:,}.")
