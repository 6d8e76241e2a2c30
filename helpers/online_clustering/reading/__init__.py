"""A user's data as points, with an account of what was used and what was not.

`formats`, `text` and `frames` each turn a source into a `Sheet`, which holds all of its columns.
`sifting` chooses the columns and rows to use, and `table` makes the points of them.
"""

from .table import Table, as_table, kmeans_warnings, read

__all__ = ["Table", "as_table", "kmeans_warnings", "read"]
