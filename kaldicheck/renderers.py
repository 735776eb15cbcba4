"""What the methods of Report call. The package's __init__ supplies them, since `render` builds on `findings`."""

from collections.abc import Callable
from typing import Any, Literal

RENDERERS: dict[Literal["text", "json"], Callable[[Any], str]] = {}
