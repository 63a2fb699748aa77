import io
import json
from decimal import Decimal

import pyarrow.parquet as pq
from pyspark.sql import Row

from sparkauc.cli.evaluate_command import _encode_result
from sparkauc.cli.formats import ResultTable


def test_every_format_keeps_decimal_digits():
    large, small = Decimal("12345678901234567890123456789012.345678"), Decimal("1E-18")
    nested = Row(name="a", amounts=[small])
    result = ResultTable(["amount", "nested"], [[large, nested], [Decimal("0.5"), None]])
    expected = {"amount": large, "nested": nested.asDict()}
    assert json.loads(result.render("json"), parse_float=Decimal)[0] == expected
    parquet_file = io.BytesIO(_encode_result(result, "a.parquet", None))
    assert pq.read_table(parquet_file).to_pylist()[0] == expected
    assert f'{large},"{{""name"": ""a"", ""amounts"": [{small:f}]}}"' in result.render("csv")
