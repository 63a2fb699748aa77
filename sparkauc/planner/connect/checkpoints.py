"""Checkpoints an input so that Spark can share it between the branches of a plan.

Spark shares a shuffle only between equal plans. The server analyzes each use of an input anew, so
a mutable source or a `rand()` in SQL text differs each time. A lazy checkpoint is one plan for all
uses. It must not outlive its request, so the plan holds a hint until a request runs it.
"""

from pyspark.sql import DataFrame

from sparkauc.planner.connect import client
from sparkauc.planner.connect.client import Message, Relation
from sparkauc.planner.connect.context import Purpose, RewriteContext

CHECKPOINT_HINT = "sparkauc_checkpoint"


def add_checkpoint_hint(frame: DataFrame) -> DataFrame:
    return frame.hint(CHECKPOINT_HINT)


def resolve_checkpoint_hints(context: RewriteContext, request: Message) -> None:
    """Replace each hint in `request` by a new checkpoint, or by its input if nothing is run."""
    checkpoints: dict[int, Relation] = {}
    for relation, _ in reversed(client.find_relations(request)):
        if relation.hint.name != CHECKPOINT_HINT:
            continue
        hint_id, replacement = relation.common.plan_id, client.copy_message(relation.hint.input)
        if context.purpose is Purpose.EXECUTE and hint_id not in checkpoints:
            frame = client.create_lazy_checkpoint(context.spark, replacement)
            context.state.checkpoints.append(frame)
            checkpoints[hint_id] = client.to_relation(frame)
        relation.CopyFrom(checkpoints.get(hint_id, replacement))
