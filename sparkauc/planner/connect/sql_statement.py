"""A SQL relation: its text, its parameters, and the DataFrames that it refers to by name."""

import uuid
from functools import partial

from pyspark.sql import DataFrame, SparkSession

from sparkauc.planner.connect import client
from sparkauc.planner.connect.client import Relation
from sparkauc.planner.connect.sql_text import Span, SqlText

_QUERY_STARTS = {"SELECT", "WITH", "FROM", "VALUES", "TABLE", "("}
_DML = {"INSERT", "MERGE", "UPDATE", "DELETE"}


class SqlStatement:
    def __init__(self, spark: SparkSession, relation: Relation) -> None:
        """`relation` is a SQL relation, alone or as the root of some named ones."""
        self._spark = spark
        has_tables = relation.HasField("with_relations")
        self._message = client.copy_message(
            relation.with_relations.root.sql if has_tables else relation.sql
        )
        self._tables = {
            reference.subquery_alias.alias: client.copy_message(reference.subquery_alias.input)
            for reference in relation.with_relations.references
        }
        self.sql = SqlText(self._message.query)
        siblings = list(self.sql.get_siblings(self.sql.span))
        while siblings and self.sql.get_keyword(siblings[-1]) == ";":
            siblings.pop()
        self._siblings = siblings
        self.keywords = [*map(self.sql.get_keyword, siblings)] or [""]
        """The keywords of the tokens outside all brackets."""

    @property
    def is_query(self) -> bool:
        return self.keywords[0] in _QUERY_STARTS and not _DML & set(self.keywords)

    @property
    def is_stored(self) -> bool:
        """Whether Spark may store the text, and analyze it after the added tables are dropped."""
        is_table = self.keywords[0] in ("CREATE", "REPLACE") and "TABLE" in self.keywords[:4]
        return not (self.is_query or is_table or self.keywords[0] in ("INSERT", "WITH", "EXPLAIN"))

    def find_query_spans(self) -> list[Span]:
        """Return the tokens that form the statement's query, or nothing if that is not known."""
        keywords, siblings = self.keywords, self._siblings
        stop = self.sql.tokens[siblings[-1]].stop
        if self.is_query:
            return [range(stop)]
        if keywords[0] in ("CREATE", "REPLACE", "ALTER", "CACHE"):
            start = keywords.index("AS") + 1 if "AS" in keywords else len(keywords)
            is_found = keywords[start : start + 1] and keywords[start] in _QUERY_STARTS
            return [range(siblings[start], stop)] if is_found else []
        if keywords[0] not in ("INSERT", "WITH", "EXPLAIN") or _DML & set(keywords) - {"INSERT"}:
            return []
        insert = keywords.index("INSERT") if "INSERT" in keywords else 0
        starts = [
            index
            for index in siblings[insert:]
            if self.sql.get_keyword(index) in ("WITH", "SELECT", "FROM")
        ]
        ctes = range(siblings[insert] if keywords[0] == "WITH" else 0)
        return [ctes, range(starts[0], stop)] if starts else []

    def name_parameters(self) -> None:
        """Make positional parameters named, as a rewrite repeats some and omits others."""
        markers = (token for token in self.sql.tokens if token.keyword == "?")
        arguments = zip(markers, self._message.pos_arguments, strict=False)
        for index, (marker, value) in enumerate(arguments):
            self._message.named_arguments[f"sparkauc_{index}"].CopyFrom(value)
            marker.keyword = ":"
            marker_span = range(marker.stop - 1, marker.stop)
            self.sql.replace(marker_span, partial(str, f" :sparkauc_{index} "))
        self._message.ClearField("pos_arguments")

    def add_table(self, frame: DataFrame) -> str:
        """Return a name under which the SQL can read `frame`."""
        name = _create_table_name()
        self._tables[name] = client.to_relation(frame)
        return name

    def create_frame(self, query: str) -> DataFrame:
        """Return a query that may use the statement's parameters and tables."""
        # The brackets make the server reject a command, which it might otherwise run.
        return client.to_frame(self._spark, self.create_relation(f"SELECT * FROM ({query})"))

    def create_relation(self, text: str) -> Relation:
        relation = client.proto.Relation()
        names = [name for name in self._tables if name in text]
        for name in names:
            # The server makes a view of each and drops it, so two requests must not share a name.
            reference = relation.with_relations.references.add()
            reference.subquery_alias.alias = _create_table_name()
            reference.subquery_alias.input.CopyFrom(self._tables[name])
            text = text.replace(name, reference.subquery_alias.alias)
        message = relation.with_relations.root.sql if names else relation.sql
        message.CopyFrom(self._message)
        message.query = text
        return relation


def _create_table_name() -> str:
    return f"sparkauc_{uuid.uuid4().hex}"
