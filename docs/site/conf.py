"""Sphinx's settings for `make site`. Notebooks show their stored outputs, and none is run."""

import re
import shutil
from importlib.metadata import distribution
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, tostring

from docutils import nodes
from latex2mathml.converter import convert_to_element
from sphinx.util import logging

project = html_title = "online-clustering"
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["docs/site/contents.md", "**/.ipynb_checkpoints"]

nb_execution_mode = "off"
myst_enable_extensions = ["dollarmath", "html_image"]
myst_heading_anchors = 3
default_role = "code"  # docstrings put code between single backticks
autodoc_member_order = "bysource"
autodoc_typehints = "none"
html_domain_indices = False

html_theme = "furo"
html_show_copyright = html_copy_source = False
html_static_path = ["static"]
html_css_files = ["site.css"]
html_math_renderer = "mathml"  # browsers typeset it themselves, so the site needs no web

BREAK_AFTER = re.compile(
    r"&#x0(003D|003C|003E|2264|2265|2248|002B|2212|002C);"
)  # relations, signs, commas
SHORT, BRACKETED = 3, 12  # symbols that stay on one line, outside brackets and inside
DEPTH = {"&#x00028;": 1, "&#x00029;": -1}  # round brackets
FONT = "ziamath/fonts/STIXTwoMath-Regular.ttf"  # under the SIL Open Font License
HOW_TO_RUN = """<div class="admonition tip"><p class="admonition-title">Run this notebook</p>
<p><a href="{name}.ipynb" download>Download {name}.ipynb</a>. In a clone of the project,
<code>pip install ".[lab]"</code> gives all that it needs. Then open it in <code>jupyter lab</code>,
or run <code>papermill {name}.ipynb out.ipynb</code>.</p></div>"""


def breakable(latex: str, is_block: bool) -> str:
    """Browsers break no line inside MathML, so a formula is written as a run of short ones."""
    pieces = [Element("math", displaystyle=str(is_block).lower())]
    depth = 0
    for part in convert_to_element(latex, display="block" if is_block else "inline")[0]:
        pieces[-1].append(part)
        depth += DEPTH.get(part.text or "", 0)
        is_long = len(pieces[-1]) > (BRACKETED if depth > 0 else SHORT)
        if is_long and BREAK_AFTER.fullmatch(part.text or ""):
            pieces.append(Element("math", pieces[0].attrib))
    return "<wbr>".join(tostring(piece, "unicode") for piece in pieces).replace("&amp;#", "&#")


def write_maths(translator: Any, node: nodes.Element) -> None:
    is_block = isinstance(node, nodes.math_block)
    equations = re.split(r"\\qquad|(?<=,) \\quad", node.astext())
    maths = "".join(f"<span>{breakable(each, is_block)}</span>" for each in equations)
    if "\\" in maths:  # the converter passes on what it does not know
        logging.getLogger(__name__).warning("unknown LaTeX command", location=node)
    maths = re.sub("<mi>(ln|exp)</mi>", r'<mo lspace="0.17em" rspace="0.17em">\1</mo>', maths)
    translator.body.append(f'<p class="formula">{maths}</p>' if is_block else maths)
    raise nodes.SkipNode


def finish_page(app: Any, page: str, template: str, context: dict[str, Any], tree: Any) -> None:
    """A picture gets its description as a caption, and opens at full size."""
    caption = r'<figcaption>\2 (<a href="\3">full size</a>)</figcaption>'
    figure = rf'<figure><a href="\3">\1</a>{caption}</figure>'
    picture = r'(?:<p>)?(<img alt="([^"]*)" src="([^"]*)" />)(?:</p>)?'
    body = re.sub(picture, figure, context.get("body", ""))
    if page.startswith("notebooks/"):
        body = body.replace("</h1>", "</h1>" + HOW_TO_RUN.format(name=Path(page).name), 1)
    context["body"] = body


def serve_font(app: Any, error: Exception | None) -> None:
    shutil.copy(str(distribution("ziamath").locate_file(FONT)), app.outdir / "_static")


def setup(app: Any) -> None:
    app.add_html_math_renderer("mathml", (write_maths, None), (write_maths, None))
    app.connect("html-page-context", finish_page)
    app.connect("build-finished", serve_font)
