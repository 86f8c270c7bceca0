"""The defaults, and nothing else. They are listed in ccjax/config.py and docs/configs.md.

python -m ccjax.main --config configs/default.py --config.data.source=PATH
"""

from ccjax.config import get_config

__all__ = ["get_config"]
