"""Tables as LaTeX and HTML, in which users' names stay text."""

import html
import math
import re
from collections.abc import Iterable
from decimal import Decimal

import pandas as pd

# pandas leaves these signs alone, but LaTeX misprints them or reads them as a line break's option.
_SIGNS = {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
_SIGNS |= {"\n": " ", "\r": " "}


def latex_number(value: float, precision: int = 4) -> str:
    if math.isnan(value):
        return "--"
    digits = re.sub(r"e\+?(-?)0*(\d+)", r" \\times 10^{\1\2}", number(value, precision))
    return "$" + digits.replace("inf", r"\infty").replace(",", "{,}") + "$"


def number(value: float, precision: int = 4, *, zeros: bool = True) -> str:
    """Write a number to `precision` significant digits, with or without trailing `zeros`. A number
    of everyday size gets no power of ten."""
    if math.isnan(value):
        return "-"
    short = f"{value:{'#' * zeros}.{precision}g}".replace(".e", "e").removesuffix(".")
    is_long = "e" in short or abs(value) >= 1e4
    return f"{Decimal(short):,f}" if is_long and 1e-6 <= abs(value) < 1e12 else short


def latex(cells: pd.DataFrame, notes: Iterable[str], *, maths: bool = False) -> str:
    """A booktabs tabular of cells that are LaTeX already, under a comment line for each note.
    With `maths`, $...$ in a name is kept."""

    def finish(name: str) -> str:
        parts = re.split(r"((?<!\\)\$.*?(?<!\\)\$)", name)  # the odd ones are maths
        return "".join(
            p if i % 2 else p.translate(str.maketrans(_SIGNS)) for i, p in enumerate(parts)
        )

    styler = cells.rename(index=str, columns=str).style
    for axis in 0, 1:
        styler = styler.format_index(finish, axis, escape="latex-math" if maths else "latex")
    comments = "".join(f"% {line}\n" for note in notes for line in note.splitlines())
    return comments + styler.to_latex(hrules=True, column_format="l" + "r" * cells.shape[1])


def captioned(lines: Iterable[str], table: str) -> str:
    caption = "<br>".join(html.escape(line).replace("\n", "<br>") for line in lines)
    # These classes keep Jupyter from typesetting a name with dollar signs in it.
    return f'<div class="tex2jax_ignore mathjax_ignore"><p>{caption}</p>{table}</div>'
