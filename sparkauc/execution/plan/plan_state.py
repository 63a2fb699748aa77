"""The state that the compiler passes from one operator of a branch to the next."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from pyspark.sql import DataFrame

from sparkauc.core.spec.metric import ResultType
from sparkauc.core.spec.operators import ExplodeClasses
from sparkauc.core.spec.row import Row
from sparkauc.execution.plan.inputs import InputProperties
from sparkauc.execution.sql.expressions import Sql
from sparkauc.execution.worker.sort_spec import ROW_COUNT_COLUMN, get_field_column


class RowCountSource(Enum):
    """Where a frame has the number of input rows of each group."""

    FRAME_ROWS = auto()
    """Each of its rows is one input row."""
    COLUMN = auto()
    """In `ROW_COUNT_COLUMN`."""
    UNAVAILABLE = auto()
    """Nowhere: an operator has dropped or generated rows."""


@dataclass(frozen=True)
class CallState:
    """One call's current row, as SQL. Its `weight` is NULL in the rows that the call skips."""

    output: str
    result_type: ResultType
    row: Row[Sql]
    is_weighted: bool
    """If false, every weight is 1 and is not sent to Python."""
    labels: Sequence[Sql] = ()
    """The arguments to check for three label values."""


@dataclass(frozen=True)
class PlanState:
    """The plan that the compiler has built so far, and the input of the next operator."""

    frame: DataFrame
    properties: InputProperties
    """The properties of `frame`, as the input of the next operator."""
    keys: list[str]
    """The grouping columns."""
    calls: list[CallState]
    """Empty after the last operator: `frame` then has each call's output."""
    row_count_source: RowCountSource
    subgroup_keys: tuple[str, ...] = ()
    """After a GroupBy: the fields of the row that split each group into subgroups."""
    pending_explode: ExplodeClasses | None = None
    """An operator for the next sort to run. `subgroup` is in the row, but not yet in `frame`."""
    sample: DataFrame | None = None
    """A sample of `frame` from a cheaper plan, if there is one."""
    rows_per_group: int = 1
    """Each sort spec outputs its own row, with NULL for the results of the others."""

    @property
    def all_keys(self) -> list[str]:
        """The grouping columns, and after a GroupBy those of the subgroups."""
        columns = self.calls[0].row.get_key_columns(self.subgroup_keys)
        return list(dict.fromkeys([*self.keys, *(column.text for column in columns)]))

    def with_shuffle(
        self,
        frame: DataFrame,
        calls: list[CallState],
        row_count_source: RowCountSource = RowCountSource.UNAVAILABLE,
    ) -> PlanState:
        """Return the state after an operator that shuffles the rows, and outputs `frame`."""
        return PlanState(frame, self.properties.with_shuffle(), self.keys, calls, row_count_source)

    def build_row_count_sql(self) -> str | None:
        """Return an aggregate over `frame` for the input row count, if that is available."""
        match self.row_count_source:
            case RowCountSource.FRAME_ROWS:
                return "count(*)"
            case RowCountSource.COLUMN:
                return f"sum({ROW_COUNT_COLUMN}) DIV {self.rows_per_group}"
            case RowCountSource.UNAVAILABLE:
                return None

    def build_subgroup_state(self, call: CallState, fields: Iterable[str]) -> CallState:
        """Return the state of `call` after an aggregate that computes `fields` per subgroup."""
        key_row = call.row.select_fields(self.subgroup_keys)
        computed = {name: Sql(get_field_column(call.output, name)) for name in fields}
        return replace(call, row=key_row.with_fields(**computed), is_weighted=True)
