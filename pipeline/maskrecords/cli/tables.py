"""Tables for a terminal and for `--json`."""

import dataclasses
import numbers
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd


def aligned(rows: Sequence[Sequence[Any]]) -> Iterator[str]:
    """Yields indented lines. A column that ends in a number is set to the right."""
    cells = [[_text(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    sides = [">" if isinstance(cell, numbers.Real) else "<" for cell in rows[-1]]
    for row in cells:
        padded = (f"{cell:{s}{w}}" for cell, s, w in zip(row, sides, widths, strict=True))
        yield f"  {'  '.join(padded)}".rstrip()


def _text(cell: Any) -> str:
    if isinstance(cell, numbers.Real):
        return f"{cell:,}" if isinstance(cell, numbers.Integral) else f"{cell:.3f}"
    return cell if cell.isprintable() else ascii(cell)


def with_table(result: Any, table: "pd.DataFrame") -> dict[str, Any]:
    """Returns a result's fields, with its table as a list of rows."""
    fields = {field.name: getattr(result, field.name) for field in dataclasses.fields(result)}
    return fields | {"table": table.to_dict("records")}
