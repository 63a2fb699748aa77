"""Replaces collated strings with integer codes before they reach Python, which compares bytes."""

from collections.abc import Mapping

from pyspark.sql import types as T

from sparkauc.errors import InputError
from sparkauc.execution.sql.decoder import TypedSql
from sparkauc.execution.sql.expressions import Sql


def has_collation(data_type: T.DataType) -> bool:
    """Return whether any string within `data_type` is not compared by its bytes."""
    return " collate " in data_type.simpleString()


def encode_array_elements(array: str, dictionary: str) -> str:
    """Return SQL for each element's position in `dictionary`, under the collation of `array`."""
    return f"transform({array}, sparkauc_item -> array_position({dictionary}, sparkauc_item))"


def encode_collated_items(item_lists: Mapping[str, TypedSql]) -> dict[str, Sql]:
    """Return codes for the items of each of `item_lists`, or nothing if none is collated."""
    types = {column.data_type.simpleString() for column in item_lists.values()}
    collated = sorted(name for name in types if name.startswith("array<string collate "))
    if not collated or not types <= {*collated, "array<string>", "array<void>", "void"}:
        return {}
    if len(collated) > 1:
        raise InputError(
            f"{' and '.join(item_lists)} must have one collation, but got "
            f"{' and '.join(collated)}. Cast one to the type of the other."
        )
    arrays = {name: f"CAST({column.text} AS {collated[0]})" for name, column in item_lists.items()}
    non_null_arrays = (f"coalesce({array}, array())" for array in arrays.values())
    dictionary = f"concat({', '.join(non_null_arrays)})"
    return {name: Sql(encode_array_elements(array, dictionary)) for name, array in arrays.items()}
