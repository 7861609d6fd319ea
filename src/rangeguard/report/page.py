"""Turns a template and figures into one HTML file that needs nothing else."""

import io
import warnings
from collections.abc import Callable
from importlib.metadata import version

import jinja2
import matplotlib.style
from markupsafe import Markup
from matplotlib.figure import Figure

from rangeguard.core.files import StrPath, atomic_write
from rangeguard.core.wording import counted, percent
from rangeguard.report.style import PAGE_STYLE

FULL_WIDTH, HALF_WIDTH = 9.0, 4.4
"""Figure widths in inches at which the text of all figures comes out the same size."""


def write_page(template: str, path: StrPath, **context: object) -> None:
    """Fill a template of this package, escaping every value but embedded figures."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("rangeguard.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"percent": percent, "thousands": "{:,}".format}
    templates.globals["some"] = counted
    html = templates.get_template(template).render(version=version("rangeguard"), **context)
    with atomic_write(path) as file:
        # A file name need not be valid Unicode.
        file.write(html.encode(errors="replace"))


def embed(draw: Callable[[Figure], object], width: float, height: float) -> Markup:
    """Call `draw` on a new figure in the page's style, and return it as inline SVG."""
    with matplotlib.style.context(PAGE_STYLE, after_reset=True), warnings.catch_warnings():
        # Matplotlib only measures the text; the browser has fonts for it.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure((width, height), layout="constrained")
        draw(figure)
        svg = io.StringIO()
        no_metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(svg, format="svg", dpi=170, metadata=no_metadata)
    text = svg.getvalue()
    return Markup(text[text.index("<svg") :])
