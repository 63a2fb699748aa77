"""Maps Spark data types to the type categories that parameters accept."""

from pyspark.sql import types as T

from sparkauc.core.spec.type_categories import VECTOR, get_struct_type_category


def get_type_category(data_type: T.DataType) -> str:
    if type(data_type).__name__ == "VectorUDT":
        return VECTOR
    if isinstance(data_type, T.ArrayType):
        return f"array of {get_type_category(data_type.elementType)}"
    if isinstance(data_type, T.StructType):
        return get_struct_type_category(
            data_type.names, [get_type_category(field.dataType) for field in data_type]
        )
    types_by_category: dict[str, type | tuple[type, ...]] = {
        "null": T.NullType,
        "boolean": T.BooleanType,
        "integer": T.IntegralType,
        "fraction": T.FractionalType,
        "text": (T.StringType, T.CharType, T.VarcharType),
        "map": T.MapType,
    }
    matches = (name for name, types in types_by_category.items() if isinstance(data_type, types))
    return next(matches, data_type.simpleString())
