import pytest

from sparkauc.cli.class_names import infer_class_names, normalize_label
from sparkauc.errors import InputError


def infer_labels(columns, labels, unfiltered_labels=None):
    def parse_labels(text):
        return {*map(normalize_label, text.split(","))}

    names = columns.split(",") if columns else []
    unfiltered = parse_labels(unfiltered_labels or labels)
    return ",".join(infer_class_names(names, 3, parse_labels(labels), lambda: unfiltered).labels)


@pytest.mark.parametrize(
    ("columns", "labels", "expected"),
    [
        (".pred_cat,.pred_dog,.pred_fox", "dog,CAT", "cat,dog,fox"),
        ("p_stable,p_sick,p_severe", "sick,stable", "stable,sick,severe"),
        ("cat_prob,bat_prob,rat_prob", "rat", "cat,bat,rat"),
        ("P(red_fox),P(cat),P(None)", "red fox,none", "red fox,cat,None"),
        ("p1,p2,p3", "1,2", "1,2,3"),
        ("p1,p2,p3", "0,1,2", "0,1,2"),
        ("p3,p1,p2", "0,1", "2,0,1"),
        ("p2,p1,p0", "1,2", "2,1,0"),
        ("p_-1,p_0,p_1", "0,1", "-1,0,1"),
        ("p10,p11,p12", "10,12", "10,11,12"),
        ("cat,dog,fox", "1,3", "1,2,3"),
        ("", "0,1", "0,1,2"),
        ("", "2,3", "1,2,3"),
    ],
)
def test_labels_are_matched_to_scores(columns, labels, expected):
    assert infer_labels(columns, labels) == expected


@pytest.mark.parametrize(("unfiltered", "expected"), [("0,1,2", "0,1,2"), ("1,2,3", "1,2,3")])
def test_filter_does_not_shift_labels(unfiltered, expected):
    assert infer_labels("", "1,2", unfiltered) == expected


@pytest.mark.parametrize(
    ("columns", "unfiltered"),
    [("", "1,2"), ("cat,dog,fox", "1,2"), ("", "0,1,2,3"), ("p1,p2,p3", "0,1,2")],
)
def test_ambiguous_numbering_is_rejected(columns, unfiltered):
    with pytest.raises(InputError, match="--classes 0,1,2 or --classes 1,2,3"):
        infer_labels(columns, "1,2", unfiltered)
