import re
import textwrap

import pytest

from data_utils.corpora.events import templates
from mt_dnn.timelines.statements import blocks, clauses, sentences_in

PROSE = "The survey that the board had ordered from Smith and Jones of Leith, Scotland, found Nothing Much at All."


@pytest.mark.parametrize(
    "sentences",
    [
        ["Port shuts", PROSE],
        ["Steps:", "- drained the tank", "- sealed it,\n  twice", "2) left", "Nobody came back."],
        ["01/02 opened", "01/03 shut", "Plan: wait"],
        [textwrap.fill(PROSE, 60), "It was filed."],
    ],
)
def test_headlines_and_list_items_are_sentences_and_wrapped_lines_are_not(sentences):
    for line_end in ("\n", "\r\n"):
        text = "\n".join(sentences).replace("\n", line_end)
        found = [text[words[0][0] : words[-1][1]] for block in blocks(text) for words in sentences_in(text, block)]
        assert found == [sentence.replace("\n", line_end) for sentence in sentences]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Before he sailed, she called.", ["Before he sailed", "she called."]),
        ("- Ann called and then sailed", ["Ann called and then sailed"] * 2),
        ("Ann called on May 1, 2020 but Bo never sailed", ["Ann called on May 1, 2020", "Bo never sailed"]),
        ("Ann called Bo, who had sailed", ["Ann called Bo, who had sailed"] * 2),
    ],
)
def test_a_clause_has_a_subject(text, expected):
    events, times = ([x.span() for x in re.finditer(pattern, text)] for pattern in ("called|sailed", "May 1, 2020"))
    assert [text[start:end] for start, end in clauses(text, (0, len(text)), events, times)] == expected


def test_rows_made_by_rule_come_in_opposite_pairs_with_verbs_of_their_own():
    verbs = {}
    for split in ("train", "dev", "test"):
        rows = templates.order_rows(split)
        assert all(one.label != other.label for one, other in zip(rows[::2], rows[1::2], strict=True))
        verbs[split] = {word.lower() for row in rows for word in re.findall(r"<e\d>(.*?)<", row.texts[0])}
        for row in rows:  # the plain rule, where the word stands once and no clause is around the first
            if found := re.fullmatch(r"(.*)\b(before|after) (.*)", row.texts[0].lower()):
                between = "<e1>" in found[1]
                assert row.label == ("BEFORE" if between == (found[2] == "before") else "AFTER") or "that," in found[3]
    assert not verbs["train"] & (verbs["dev"] | verbs["test"]) and not verbs["dev"] & verbs["test"]
