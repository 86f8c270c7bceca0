"""Readers for tables, arrays and folders of media, and the frame cache. Nothing here needs JAX."""

from ccjax.data.collection import Collection
from ccjax.data.constraint_files import read_labels, read_pairs
from ccjax.data.encoding import TableEncoding
from ccjax.data.frame_cache import FrameCache, cache_dir
from ccjax.data.portable import save_frames
from ccjax.data.safe_csv import write_csv
from ccjax.data.sources import load

__all__ = [
    "Collection",
    "FrameCache",
    "TableEncoding",
    "cache_dir",
    "load",
    "read_labels",
    "read_pairs",
    "save_frames",
    "write_csv",
]
