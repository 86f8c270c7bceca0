"""One self-contained HTML page that shows a clustering."""

from ccjax.report.page import write

__all__ = ["write"]
