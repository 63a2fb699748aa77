"""Decodes a DataFrame's score columns by the same input rules as the metrics."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from sparkauc.core.spec.parameters import SCORE
from sparkauc.core.spec.type_categories import CLASS_SCORES
from sparkauc.core.spec.validation import (
    CLASS_COUNT_MESSAGE,
    MAX_CLASS_COUNT,
    SCORE_LENGTH_MESSAGE,
    decode_arguments,
    get_class_count,
    get_class_score,
)
from sparkauc.errors import InputError
from sparkauc.execution.sql.decoder import (
    ExpressionDecoder,
    FrameDecoder,
    TypedSql,
    build_error_message_sql,
)
from sparkauc.execution.sql.expressions import Sql, build_call, quote_identifier
from sparkauc.execution.sql.type_categories import get_type_category


def quote_if_needed(name: str) -> str:
    """Return the column `name` as SQL, with backticks unless it is a plain ASCII identifier."""
    return name if name.isascii() and name.isidentifier() else quote_identifier(name)


def has_class_scores(frame: DataFrame, name: str) -> bool:
    """Return whether the column `name` is an array or a Vector, with one score per class."""
    return get_type_category(frame.schema[name].dataType) in CLASS_SCORES


def parse_number(frame: DataFrame, name: str) -> Column:
    """Return the column `name` as DOUBLE. A value that is not a valid score fails the query."""
    identifier = quote_identifier(name)
    column = TypedSql(identifier, frame.select(identifier).schema[0].dataType)
    decoded = decode_arguments(ExpressionDecoder(), {SCORE: column})
    [constraint] = decoded.constraints
    error_message = Sql(build_error_message_sql(constraint, quote_if_needed(name)))
    is_accepted = decoded.is_skipped | constraint.is_valid
    error_call = build_call("raise_error", error_message)
    return F.expr(build_call("if", is_accepted, decoded.row.score, error_call).text)


def read_class_count(frame: DataFrame, name: str) -> int:
    """Return the length of the first non-NULL value of the column `name`, or 2 for a scalar.

    The metrics validate the lengths of the other rows.
    """
    if not has_class_scores(frame, name):
        return 2
    decoder = FrameDecoder(frame.select(F.col(quote_identifier(name)).alias("scores")).dropna())
    class_count = get_class_count(decoder, decoder.resolve_column("scores"))
    first_row = decoder.build_frame().selectExpr(class_count.text).first()
    if first_row and first_row[0] > MAX_CLASS_COUNT:
        raise InputError(CLASS_COUNT_MESSAGE)
    return int(first_row[0]) if first_row else 2


def extract_class_score(frame: DataFrame, name: str, index: int) -> DataFrame:
    """Replace the column `name`, which must have two scores per row, by its element `index`."""
    decoder = FrameDecoder(frame.withColumn("sparkauc_scores", F.col(quote_identifier(name))))
    scores, ops = decoder.resolve_column("sparkauc_scores"), decoder.ops
    score = ops.nullify_unless(~decoder.is_null(scores), get_class_score(decoder, scores, index))
    score = ops.raise_error_if(get_class_count(decoder, scores) != 2, SCORE_LENGTH_MESSAGE, score)
    replaced = decoder.build_frame().withColumn(name, F.expr(score.text))
    return replaced.select(*map(quote_identifier, frame.columns))
