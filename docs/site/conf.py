"""Sphinx's settings for `make site`. Notebooks show their stored outputs, and none is run."""

import re
import sys
from pathlib import Path
from typing import Any

import nbformat
from PIL import Image
from sphinx.application import Sphinx

sys.path.append(str(Path(__file__).parent))

project = html_title = "online-clustering"
extensions = ["mathml", "myst_nb", "numpydoc", "sphinx.ext.autodoc"]
exclude_patterns = ["docs/site/contents.md", "**/.ipynb_checkpoints"]

nb_execution_mode = "off"
myst_enable_extensions = ["dollarmath", "html_image"]
myst_heading_anchors = 3
default_role = "code"  # docstrings put code between single backticks
autodoc_member_order = "bysource"
autodoc_typehints = "none"
numpydoc_show_class_members = False
numpydoc_validation_checks = {"PR02"}  # unknown parameters: lint cannot see a dataclass's
html_domain_indices = html_use_index = False

html_theme = "furo"
html_show_copyright = html_copy_source = False
html_static_path = ["static"]
html_css_files = ["site.css"]
html_js_files = ["site.js"]
html_math_renderer = "mathml"

PIXELS_AN_INCH = 60  # at which a picture's labels are still 8 pixels high
TIP = '<div class="admonition tip"><p class="admonition-title">{}</p><p>{}</p></div>'
INSTALL = """Download <a href="{link}" download>the package</a>, and run
<code>pip install "./{wheel}[lab]"</code> with Python 3.11 or later. """
WITHOUT_MAKE = """Then <code>online-clustering reproduce</code> makes the figures, and
<code>online-clustering notebooks DIR</code> gives you the notebooks."""
HOW_TO_RUN = """Then open <a href="{name}.ipynb" download>{name}.ipynb</a> in
<code>jupyter lab</code>, or run <code>papermill {name}.ipynb out.ipynb</code>. To get all the
notebooks, with working links to each other and to the manual, run
<code>online-clustering notebooks DIR</code>."""
ALONE = """

*This copy stands alone, so its links to other pages are plain text. To get all the notebooks, with
working links, run `online-clustering notebooks DIR`.*"""


def linked(body: str, entries: set[str]) -> str:
    """The reference, with a link from each name to its entry on the page of docstrings."""
    code = re.compile(r'<code class="[^"]*"><span class="pre">([\w.]+)[^<]*</span>.*?</code>')

    def link_names(passage: re.Match[str]) -> str:
        """A name such as `summary` belongs to a class or a module that the same row names."""
        names = [name.removeprefix("online_clustering.") for name in code.findall(passage[0])]
        owners = [f"online_clustering.{name}" for name in names] + ["online_clustering"]

        def link(name: re.Match[str]) -> str:
            entry = next((e for owner in owners if (e := f"{owner}.{name[1]}") in entries), None)
            return f'<a href="site/docstrings.html#{entry}">{name[0]}</a>' if entry else name[0]

        return code.sub(link, passage[0])

    return re.sub("<tr.*?</tr>|<p>.*?</p>", link_names, body, flags=re.DOTALL)


def finish_page(app: Any, page: str, template: str, context: dict[str, Any], tree: object) -> None:
    sources = {name: app.srcdir / path for path, name in app.builder.images.items()}

    def figure(match: re.Match[str]) -> str:
        """A picture gets its description as a caption, and scrolls before it gets too small."""
        alt, src = match.groups()
        with Image.open(sources[Path(src).name]) as image:
            least = PIXELS_AN_INCH * image.width / image.info["dpi"][0]
        picture = f'<img alt="{alt}" src="{src}" style="min-width: {least:.0f}px" />'
        caption = f'<figcaption>{alt} (<a href="{src}">full size</a>)</figcaption>'
        return f'<figure><div><a href="{src}">{picture}</a></div>{caption}</figure>'

    picture = r'(?:<p>)?<img alt="([^"]*)" src="([^"]*)" />(?:</p>)?'
    body = re.sub(picture, figure, context.get("body", ""))
    (wheel,) = app.outdir.glob("*.whl")
    install = INSTALL.format(link=context["pathto"](wheel.name, True), wheel=wheel.name)
    if page.startswith("notebooks/") and page != "notebooks/README":
        tip = TIP.format("Run this notebook", install + HOW_TO_RUN.format(name=Path(page).name))
        body = body.replace("</h1>", "</h1>" + tip, 1)
    elif page in ("index", "docs/start"):
        tip = TIP.format("Install from this site", install + WITHOUT_MAKE)
        body = re.sub("(?s)(</h1>.*?)(?=<section )", lambda top: top[1] + tip, body, count=1)
    elif page == "docs/reference":
        objects = app.env.domains["py"].objects
        body = linked(body, {name for name in objects if objects[name].objtype != "module"})
    context["body"] = body


def serve_notebooks(app: Sphinx, error: Exception | None) -> None:
    """Write the copies for download. A link to a file that the reader lacks becomes its text."""
    for path in [] if error else Path(app.srcdir, "notebooks").glob("*.ipynb"):
        notebook = nbformat.read(path, 4)
        prose = [cell for cell in notebook.cells if cell.cell_type == "markdown"]
        for cell in prose:
            cell.source = re.sub(r"\[([^][]*)\]\([\w./-]+\.\w+(#[^)]*)?\)", r"\1", cell.source)
        prose[0].source += ALONE
        nbformat.write(notebook, Path(app.outdir, "notebooks", path.name))


def setup(app: Sphinx) -> None:
    app.connect("html-page-context", finish_page)
    app.connect("build-finished", serve_notebooks)
