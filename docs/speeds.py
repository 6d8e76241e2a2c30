"""The tables on speed and accuracy, from what the benchmark saved."""

from pathlib import Path

import pandas as pd
from tables import exponent, show

RESULTS = Path(__file__).parents[1] / "benchmarks" / "results"


def saved(section: str) -> pd.DataFrame:
    return pd.read_csv(RESULTS / f"{section}.csv", index_col=0)


def cell(value: float) -> str:
    """Fixed decimals, since `tables.number` would print the rounding noise of a zero gap."""
    return f"{value:z,.{0 if abs(value) >= 100 else 2}f}".replace("-", "\N{MINUS SIGN}")


def table(*sections: str) -> None:
    rows = pd.concat(map(saved, sections)).map(cell, na_action="ignore")
    show(rows.to_dict("index"), "Case")


def processor() -> None:
    names = {saved(path.stem).index.name for path in RESULTS.glob("*.csv")}
    assert len(names) == 1, f"the sections were run on different processors: {names}"
    print(f"\nThe saved run's processor: **{names.pop()}**.\n")


def ratios() -> None:
    table("ratios")
    assert saved("ratios")["pass / fit"]["mnist, float32 KMeans"] < 1


def effort() -> None:
    """A verdict counts only if the harder search gives the same reading."""
    rows = {}
    for game, row in saved("effort").iterrows():
        usual, harder = (
            exponent(row.filter(like=f"{name} exponent").rename(lambda key: key.split()[1]))
            for name in ("usual", "harder")
        )
        rows[game] = {"Usual": ", ".join(usual.values()), "Harder": ", ".join(harder.values())}
        rows[game] |= row.iloc[:3].map(cell).to_dict()
    table = show(rows, "Game")
    first, second = (table[name].str.rpartition(", ")[2] for name in ("Usual", "Harder"))
    assert table.index[first != second].tolist() == ["mnist, k-means"]
