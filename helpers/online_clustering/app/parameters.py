"""A notebook's parameters: its defaults, and what papermill hands over in their place."""

import ast
from collections.abc import Iterable

from ..checks import InputError, one_of

Scalar = bool | int | float | str
PATHS = "out", "data"  # the parameters that name a folder or a file
PAPERMILLS_OWN = "PAPERMILL_INPUT_PATH", "PAPERMILL_OUTPUT_PATH"  # added by --inject-paths
_YES, _NO = ("true", "yes", "1"), ("false", "no", "0")


def defaults_of(cell: str) -> dict[str, Scalar]:
    """The names and values in a cell of plain assignments."""
    return {
        line.targets[0].id: ast.literal_eval(line.value)
        for line in ast.parse(cell).body
        if isinstance(line, ast.Assign) and isinstance(line.targets[0], ast.Name)
    }


def injected(history: list[str]) -> dict[str, Scalar]:
    """The default of each parameter that papermill has just set. An unknown name is refused.

    `history` is IPython's list of the cells that have run. papermill puts a cell of its own
    between the notebook's parameters and the cell that is running now.
    """
    match history:
        case [*_, parameters, added, _] if added.startswith("# Parameters\n"):
            defaults = defaults_of(parameters)
            names = (ast.unparse(line).partition(" = ")[0] for line in ast.parse(added).body)
            return {
                known(name, defaults): defaults[name]
                for name in names
                if name not in PAPERMILLS_OWN
            }
    return {}


def coerce(name: str, value: object, default: Scalar) -> Scalar:
    """Give `value` the type of `default`. papermill makes 1e5 a float, and leaves false text."""
    if isinstance(default, str):
        if name in PATHS and isinstance(value, int | float):  # 2027.10 has become 2027.1
            cure = f"pass it as text, with -r {name} in place of -p {name}, or in quotes in YAML"
            raise InputError(f"papermill has turned the path {name} into {value}: {cure}")
        return _as_typed(value)
    if isinstance(default, bool):
        return one_of(f"value of {name}", value, [*_YES, *_NO]) in _YES
    try:
        number = float(str(value))
        if isinstance(default, float) or number.is_integer():
            return type(default)(number)
    except ValueError:
        pass
    kind = "number" if isinstance(default, float) else "whole number"
    raise InputError(f"the parameter {name} must be a {kind}, not {value!r}")


def _as_typed(value: object) -> str:
    """Restore text such as `no`, `[1, 2]` or nothing at all, which YAML has given a type."""
    if isinstance(value, list | tuple):
        return ",".join(map(_as_typed, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else str(value)


def known(name: str, names: Iterable[str]) -> str:
    if name != (spelt := one_of("parameter", name, names)):
        raise InputError(f"unknown parameter {name!r}: did you mean {spelt!r}?")
    return name
