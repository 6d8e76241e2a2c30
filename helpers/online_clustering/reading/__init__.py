"""A user's data as points, with an account of what was used and what was not.

`formats`, `text` and `frames` each give a sheet of columns, in which `sifting` finds the points.
"""

from .table import Table, as_table, kmeans_warnings, read

__all__ = ["Table", "as_table", "kmeans_warnings", "read"]
