"""Infers the properties of an input from its EXPLAIN text, the only plan that a client can read."""

import re
from dataclasses import dataclass

from pyspark.sql import DataFrame

from sparkauc.execution.plan.inputs import InputProperties
from sparkauc.planner.connect import client
from sparkauc.planner.connect.checkpoints import add_checkpoint_hint
from sparkauc.planner.fallback import UnsupportedPlanError
from sparkauc.planner.file_options import has_repeatable_file_settings

# Operators that are repeatable if their inputs and their expressions are.
_REPEATABLE_OPERATOR = re.compile(
    r"(Batch)?Scan (parquet|orc|avro|csv|json) |LocalTableScan|Range |Scan OneRowRelation"
    r"|InMemory|Scan In-memory|TableCacheQueryStage|ColumnarToRow|Filter|Project|Union|Expand"
    r"|Generate|AdaptiveSparkPlan|Sort |\w*Exchange|\w+Join|CartesianProduct"
)
# The parse mode of these formats is not in the plan, and can make the rows depend on the columns.
_TEXT_SCAN = re.compile(r"(Batch)?Scan (csv|json) ")
# Without an explicit seed, the server draws a new seed for these functions in each analysis.
_SEEDED_FUNCTIONS = r"rand\w*|uniform|uuid|shuffle"
_SEEDED_CALL = re.compile(rf"(?i)\b({_SEEDED_FUNCTIONS})\s*\(")
_UNREPEATABLE_CALL = re.compile(
    rf"(?i)\b({_SEEDED_FUNCTIONS}|monotonically_increasing_id|spark_partition_id|input_file_\w+"
    r"|\w*udf\w*|\w*reflect|java_method)\s*\(|\bsubquery\b"
)


@dataclass(frozen=True)
class InputAnalysis:
    """The properties of an input that its physical plan shows."""

    is_deterministic: bool
    """Two scans of the same columns return the same rows."""
    reads_text_files: bool
    needs_checkpoint: bool
    is_sorted: bool

    @property
    def is_repeatable(self) -> bool:
        """Two scans return the same rows, even if they read different columns."""
        return self.is_deterministic and not self.reads_text_files

    def prepare_frame(self, frame: DataFrame) -> tuple[DataFrame, InputProperties]:
        """Return a frame with the rows of `frame` for the engine to read, and its properties."""
        frame = add_checkpoint_hint(frame) if self.needs_checkpoint else frame
        return frame, InputProperties(is_repeatable=self.is_repeatable)


def analyze_input(frame: DataFrame) -> InputAnalysis:
    plan = get_physical_plan(frame)
    operators = [
        f"{operator.strip()} "
        for operator in re.findall(r"^\(\d+\) (.*?)(?:\[codegen.*)?$", plan, re.MULTILINE)
    ]
    unknown_operators = [
        operator for operator in operators if not _REPEATABLE_OPERATOR.match(operator)
    ]
    if "LocalTableScan " in operators:
        # The optimizer has evaluated the expressions on those rows, and dropped them.
        plan += client.explain_frame(frame, "extended")
    return InputAnalysis(
        is_deterministic=bool(operators)
        and not (unknown_operators or has_unrepeatable_call(plan))
        and has_repeatable_file_settings(frame.sparkSession),
        reads_text_files=any(map(_TEXT_SCAN.match, operators)),
        needs_checkpoint=any(operator.startswith("BatchScan") for operator in unknown_operators)
        or bool(_SEEDED_CALL.search(plan)),
        is_sorted=any(operator.startswith(("Sort ", "TakeOrdered")) for operator in operators),
    )


def get_physical_plan(frame: DataFrame) -> str:
    """Return the physical plan of `frame` as text, or raise UnsupportedPlanError if it has none."""
    plan = client.explain_frame(frame, "formatted").strip()
    if not plan.startswith("== Physical Plan =="):
        raise UnsupportedPlanError(" ".join(plan.splitlines()[:2]))
    return plan


def has_unrepeatable_call(sql: str) -> bool:
    return bool(_UNREPEATABLE_CALL.search(sql))
