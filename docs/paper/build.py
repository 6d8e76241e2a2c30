"""The article and its appendices as one PDF: `python docs/paper/build.py OUT.pdf`."""

import sys
from pathlib import Path

import pypandoc
import typst

HERE = Path(__file__).resolve().parent
PAGES = ["findings.md", "games.md", "proofs.md", "method.md", "related.md"]

if __name__ == "__main__":
    body = pypandoc.convert_file(
        PAGES,
        "typst",
        "gfm+implicit_figures",
        extra_args=["--file-scope", "--fail-if-warnings", f"--lua-filter={HERE / 'on_paper.lua'}"],
        cworkdir=str(HERE.parent),
        sort_files=False,
    )
    source = (HERE / "style.typ").read_text("utf-8") + body
    (out := Path(sys.argv[1])).parent.mkdir(parents=True, exist_ok=True)
    typst.compile(source.encode(), out, root=HERE.parent, ignore_system_fonts=True)
