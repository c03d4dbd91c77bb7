"""Self-contained HTML pages. They load nothing from outside, because MLflow shows them in a sandbox."""

import base64
import hashlib
import io
import re
import warnings
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")  # one in a label would blank the whole picture


@cache
def _environment() -> Environment:
    return Environment(
        loader=PackageLoader("summexp.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def render(template_name: str, script_name: str = "", **values: object) -> str:
    """Fill a file of templates/. Every value is escaped, and the named script is the only one that may run."""
    script = (files("summexp.report") / "templates" / script_name).read_text("utf-8") if script_name else ""
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return _environment().get_template(template_name).render(script=Markup(script), script_digest=digest, **values)


def figure_svg(fig: "Figure") -> str:
    """Labels stay text: "$" starts no formula, and the browser's fonts draw them, so any script shows."""
    from matplotlib import rc_context
    from matplotlib.text import Text

    for text in fig.findobj(Text):
        text.set_parse_math(False)
    svg = io.StringIO()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "summexp"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font|Matplotlib currently does not support")
        fig.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return _NOT_IN_XML.sub("", svg.getvalue())


def image_source(svg: str) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"
