"""Type categories: the classification of Spark and Arrow types that validation rules depend on.

The basic categories are null, boolean, integer, fraction, text and map. An array's category
includes that of its elements, as in "array of integer".
"""

from collections.abc import Sequence

VECTOR = "vector"
VECTOR_FIELDS = {"type": "int", "size": "int", "indices": "array<int>", "values": "array<double>"}
# A struct of an integer and a fraction, as ALS returns. It has a category of its own because, as a
# graded item, its ID would be misread as a relevance.
RATED_ITEM = "(item, rating)"
NUMERIC = frozenset({"integer", "fraction", "text"})
TEXT = frozenset({"text"})
# The categories with one score per class.
CLASS_SCORES = frozenset({VECTOR, "array of integer", "array of fraction"})


def get_struct_type_category(field_names: Sequence[str], field_categories: Sequence[str]) -> str:
    if sorted(field_names) == sorted(VECTOR_FIELDS):
        return VECTOR
    return RATED_ITEM if list(field_categories) == ["integer", "fraction"] else "struct"
