"""Sphinx's settings for `make site`. Notebooks show their stored outputs, and none is run."""

import re
from typing import Any

from docutils import nodes
from latex2mathml.converter import convert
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

html_theme = "furo"
html_show_copyright = html_copy_source = False
html_math_renderer = "mathml"  # browsers typeset it themselves, so the site needs no web


def write_maths(translator: Any, node: nodes.Element) -> None:
    is_block = isinstance(node, nodes.math_block)
    maths = convert(node.astext(), display="block" if is_block else "inline")
    if "\\" in maths:  # the converter passes on what it does not know
        logging.getLogger(__name__).warning("unknown LaTeX command", location=node)
    maths = re.sub("<mi>(ln|exp)</mi>", r'<mo lspace="0.17em" rspace="0.17em">\1</mo>', maths)
    translator.body.append(f'<p style="overflow: auto hidden">{maths}</p>' if is_block else maths)
    raise nodes.SkipNode


def setup(app: Any) -> None:
    app.add_html_math_renderer("mathml", (write_maths, None), (write_maths, None))
