"""Quotes, headers and words in CSV files lose no row and change no value."""

import pytest

from sparkauc.cli.readers.tables import read_table

HEADER, FILLER = "title,score,label\n", "news,0.5,1\n" * 250


@pytest.fixture
def read_rows(spark, tmp_path):
    def write_and_read(content):
        (tmp_path / "rows.csv").write_bytes(content.encode())
        return [*map(tuple, read_table(spark, str(tmp_path / "rows.csv")).collect())]

    return write_and_read


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("None,Mild,label\n0.8,0.2,None\n0.1,0.9,none\n", [(0.8, 0.2, "None"), (0.1, 0.9, "none")]),
        ("children\nNone\n1\nmany\nNA\n", [("None",), ("1",), ("many",), ("NA",)]),
        ("ab,c\na,bc\nx,1\n", [("a", "bc"), ("x", "1")]),
        ("2026\na,b,c\n20,2,6\n1,2,3\n", [(20, 2, 6), (1, 2, 3)]),
        ("cat,dog\ndog,cat\ncat,dog\n", [("dog", "cat"), ("cat", "dog")]),
        ("a,,c\nx,y,z\nu,v,w\n", [("x", "y", "z"), ("u", "v", "w")]),
        ('"p" "q"\n"a" NA TRUE\n"b" 0.5 FALSE\n', [("a", None, True), ("b", 0.5, False)]),
        ('\ufeff"p","q"\n0.5,1\np,q\n0.25,0\n', [(0.5, 1), (0.25, 0)]),
    ],
)
def test_rows_that_resemble_a_header_or_a_missing_value_are_kept(read_rows, content, expected):
    assert read_rows(content) == expected


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["'Heroes'", "'90s", "rockin'"], ["'Heroes'", "'90s", "rockin'"]),
        (['"C:\\a, b\\"', '"say ""hi"""', "D:\\"], ["C:\\a, b\\", 'say "hi"', "D:\\"]),
        (['"say \\"hi\\", ok"', '"5\\""'], ['say "hi", ok', '5"']),
        (['12" disk', '"a, b, c\n""d""\n"', '"e\nf"'], ['12" disk', 'a, b, c\n"d"\n', "e\nf"]),
    ],
)
@pytest.mark.parametrize("filler", ["", FILLER], ids=["in the head", "after the head"])
def test_quotes_and_escapes(read_rows, filler, cells, expected):
    rows = read_rows(HEADER + filler + "".join(f"{cell},0.1,0\n" for cell in cells))
    assert [row[0].strip() for row in rows if row[2] == 0] == [text.strip() for text in expected]
    assert len(rows) == filler.count("\n") + len(cells)


@pytest.mark.parametrize(
    "content",
    [
        HEADER + '"Best of,0.9,1\nplain,0.8,0\n"quoted",0.2,1\n',
        HEADER + FILLER + '"Best of,0.9,1\nplain,0.8,0\n"Other,0.2,1\n',
        HEADER + FILLER + '"Best of,0.9,1\nplain,0.8,0\nsize 12",0.2,1\n',
        HEADER + FILLER + 'a,"0.9,1\nplain,0.8,0\n',
        HEADER + FILLER + 'a,0.9,"1',
        '"' + HEADER + FILLER,
    ],
    ids=["head", "second stray quote", "inch mark", "middle column", "last cell", "header"],
)
def test_unclosed_quote_is_an_error(read_rows, content):
    with pytest.raises(ValueError, match="quote that is never closed"):
        read_rows(content)


def test_no_break_spaces_between_thousands_and_nul_in_text(read_rows):
    content = "name;amount\na\0;1\u00a0250,5\nb;2\u202f000\nc;0,5\n"
    assert [row[1] for row in read_rows(content)] == [1250.5, 2000, 0.5]
