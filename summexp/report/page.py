"""Self-contained HTML pages. They hold no scripts or outside resources, because MLflow shows them in a sandbox."""

import base64
import io
import warnings
from functools import cache
from typing import TYPE_CHECKING

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# One control character in a label would blank the whole picture.
_NOT_IN_XML = bytes(code for code in range(32) if code not in b"\t\n\r")


@cache
def _environment() -> Environment:
    return Environment(
        loader=PackageLoader("summexp.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def render(template_name: str, **values: object) -> str:
    """Fill a file of templates/. Every value is escaped, except what `figure_html` returns."""
    return _environment().get_template(template_name).render(**values)


def figure_html(fig: "Figure", description: str = "") -> Markup:
    """An <img> that holds a `matplotlib.figure.Figure` as SVG.

    Labels stay text: "$" starts no formula, and the browser's fonts draw them, so any script shows.
    """
    from matplotlib import rc_context
    from matplotlib.text import Text

    for text in fig.findobj(Text):
        text.set_parse_math(False)
    svg = io.BytesIO()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "summexp"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font|Matplotlib currently does not support")
        fig.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return Markup('<img class="figure" alt="{}" src="data:image/svg+xml;base64,{}">').format(
        description, base64.b64encode(svg.getvalue().translate(None, _NOT_IN_XML)).decode()
    )
