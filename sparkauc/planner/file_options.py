"""Decides whether a file scan returns the same rows for any projection and at any time."""

from collections.abc import Collection, Mapping

from pyspark.sql import SparkSession

from sparkauc.execution.config import get_config

# Options whose effect is independent of the projection. In lower case, as Spark compares them.
_SAFE_OPTIONS = frozenset(
    """
    path paths basepath pathglobfilter recursivefilelookup modifiedbefore modifiedafter timezone
    mergeschema compression datetimerebasemode int96rebasemode serialization.format sep delimiter
    encoding charset quote escape comment header inferschema preferdate enforceschema
    ignoreleadingwhitespace ignoretrailingwhitespace nullvalue nanvalue positiveinf negativeinf
    emptyvalue dateformat timestampformat timestampntzformat enabledatetimeparsingfallback locale
    multiline linesep chartoescapequoteescaping samplingratio maxcolumns maxcharspercolumn
    wholetext primitivesasstring prefersdecimal allowcomments allowunquotedfieldnames
    allowsinglequotes allownumericleadingzeros allowbackslashescapinganycharacter
    allowunquotedcontrolchars allownonnumericnumbers dropfieldifallnull columnnameofcorruptrecord
    rowtag avroschema versionasof timestampasof
    """.split()  # noqa: SIM905
)
_SAFE_VALUES = {
    "mode": {"permissive", "failfast"},
    "ignorecorruptfiles": {"false"},
    "ignoremissingfiles": {"false"},
}
_SAFE_PREFIXES = ("fs.", "parquet.", "orc.", "delta.", "hoodie.")
# Session settings that are safe only at these default values.
_SAFE_SETTINGS = {
    "spark.sql.files.ignoreCorruptFiles": "false",
    "spark.sql.files.ignoreMissingFiles": "false",
    "spark.sql.json.enablePartialResults": "true",
}


def has_repeatable_file_settings(spark: SparkSession) -> bool:
    return all(
        get_config(spark, name, default).lower() == default
        for name, default in _SAFE_SETTINGS.items()
    )


def is_repeatable_scan(
    spark: SparkSession, options: Mapping[str, str], column_names: Collection[str]
) -> bool:
    """Return whether a scan of `column_names` with these reader `options` is repeatable.

    An unknown option counts as unsafe. So does a corrupt-record column, since Spark detects
    corruption only in the columns that it parses.
    """
    options = {name.lower(): str(value).lower() for name, value in options.items()}
    corrupt_record_column = options.get("columnnameofcorruptrecord") or get_config(
        spark, "spark.sql.columnNameOfCorruptRecord", "_corrupt_record"
    )
    return (
        all(_is_safe_option(name, value) for name, value in options.items())
        and corrupt_record_column.lower() not in map(str.lower, column_names)
        and has_repeatable_file_settings(spark)
    )


def _is_safe_option(name: str, value: str) -> bool:
    is_known = name in _SAFE_OPTIONS or name.startswith(_SAFE_PREFIXES)
    return is_known or value in _SAFE_VALUES.get(name, ())
