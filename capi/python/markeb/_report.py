"""Reports, which show themselves in a notebook."""

import html
import json
from collections.abc import Callable
from typing import Any

from markeb import _abi


class Report(dict[str, Any]):
    """The keys of "report.json"."""

    def __init__(self, text: bytes, make_page: Callable[[], bytes]) -> None:
        super().__init__(json.loads(text))
        self._make_page = make_page

    def _repr_html_(self) -> str:
        # In a frame, the page's styles and the notebook's stay apart.
        page = html.escape(_abi.decode(self._make_page()))
        style = "width: 100%; height: 40em; border: 0; resize: vertical"
        return f'<iframe title="markeb report" sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'
