"""Time expressions are given in [brackets], with a + if their event is still to come."""

import re
from datetime import date

import pytest

from mt_dnn.timelines.dates import Mention, date_by_gap, read_dates, separate_times

WEDNESDAY = date(2024, 6, 12)


def read(marked, written=None):
    text = re.sub(r"\[\+?|\]", "", marked)
    mentions = []
    for found in re.finditer(r"\[(\+?)(.*?)\]", marked):
        start = len(re.sub(r"\[\+?|\]", "", marked[: found.start()]))
        mentions.append(Mention((start, start + len(found[2])), text.count("\n", 0, start), bool(found[1])))
    return read_dates(text, mentions, written)


@pytest.mark.parametrize(
    ("marked", "value", "iso"),
    [
        ("on [Sept. 18, 2023]", "2023-09-18", "2023-09-18"),
        ("on [the third of May]", "2024-05-03", "2024-05-03"),
        ("on [24-Oct-09]", "2009-10-24", "2009-10-24"),
        ("on [3/14/68]", "1968-03-14", "1968-03-14"),
        ("at [2021-03-04 09:30]", "2021-03-04T09:30", "2021-03-04T09:30"),
        ("on [March 3-5, 2020]", "2020-03-03", "2020-03-03"),
        ("on [March 3rd through 5th, 2020]", "2020-03-03", "2020-03-03"),
        ("in [March–May 2020]", "2020-03", "2020-03"),
        ("in [November-February 2020]", "2019-11", "2019-11"),
        ("in [November-February 2019-20]", "2019-11", "2019-11"),
        ("on [December 28 - January 3, 2020]", "2019-12-28", "2019-12-28"),
        ("on [28 March-3 April 2020]", "2020-03-28", "2020-03-28"),
        ("on [Dec 30, 2019-Jan 2, 2020]", "2019-12-30", "2019-12-30"),
        ("in [Q4-Q1 2020]", "2019-Q4", "2019-10/2019-12"),
        ("in [autumn to spring 2020]", "2019-FA", "2019-09/2019-11"),
        ("in [fall-winter 2020]", "2020-FA", "2020-09/2020-11"),
        ("on [May 3, 9-11 am]", "2024-05-03T09:00", "2024-05-03T09:00"),
        ("on [3 May 9:30 to 11 p.m.]", "2024-05-03T21:30", "2024-05-03T21:30"),
        ("on [Monday 11–1 pm]", "2024-06-10T11:00", "2024-06-10T11:00"),
        ("at [12-2pm]", "2024-06-12T12:00", "2024-06-12T12:00"),
        ("on [May 3 - 9 pm]", "2024-05-03T21:00", "2024-05-03T21:00"),
        ("in [March '21]", "2021-03", "2021-03"),
        ("in [1200 BC]", None, None),
        ("in [04/2019]", "2019-04", "2019-04"),
        ("in [nineteen ninety-six]", "1996", "1996"),
        ("in [the early 1990s]", "199", "1990/1999"),
        ("in [Q3 2020]", "2020-Q3", "2020-07/2020-09"),
        ("[last winter]", "2024-WI", "2023-12/2024-02"),
        ("on [Tuesday]", "2024-06-11", "2024-06-11"),
        ("on [+Tuesday]", "2024-06-18", "2024-06-18"),
        ("[last Wednesday]", "2024-06-05", "2024-06-05"),
        ("[9 p.m. Monday]", "2024-06-10T21:00", "2024-06-10T21:00"),
        ("[last night]", "2024-06-11TNI", "2024-06-11"),
        ("in [November]", "2023-11", "2023-11"),
        ("in [+November]", "2024-11", "2024-11"),
        ("in [May last year]", "2023-05", "2023-05"),
        ("[ten years ago]", "2014", "2014"),
        ("[last week]", "2024-W23", "2024-W23"),
        ("in [+two months]", "2024-08", "2024-08"),
        ("for [two months]", "P2M", None),
        ("for [several hours]", "PTXH", None),
        ("[every day]", "P1D", None),
        ("[recently]", "PAST_REF", None),
        ("on [February 30, 2020]", None, None),
        ("[99999 years ago]", None, None),
        ("on [Monday last week]", "2024-06-03", "2024-06-03"),
        ("on [+Friday next week]", "2024-06-21", "2024-06-21"),
        ("[+this Monday]", "2024-06-17", "2024-06-17"),
        ("[this weekend]", "2024-W23-WE", "2024-06-08/2024-06-09"),
        ("[+this coming weekend]", "2024-W24-WE", "2024-06-15/2024-06-16"),
        ("on [Good Friday]", None, None),
        ("on [Tuesday nights]", None, None),
        ("in [the second week of May 2020]", "2020-05", "2020-05"),
        ("on [the first Monday in March]", "2024-03", "2024-03"),
        ("on [the first day of May]", "2024-05-01", "2024-05-01"),
        ("on [May 3 at 10 o'clock]", "2024-05-03", "2024-05-03"),
        ("[two years ago in May]", "2022-05", "2022-05"),
        ("[a year and a half ago]", "2022-12", "2022-12"),
        ("[two or three days ago]", None, None),
        ("[two days later]", None, None),
        ("in [2011-12]", "2011", "2011"),
        ("in [2011-11]", "2011-11", "2011-11"),
        ("in [winter 2019-20]", "2020-WI", "2019-12/2020-02"),
        ("in [the summer of 69]", "1969-SU", "1969-06/1969-08"),
        ("in [Q1 FY19]", "2019-Q1", "2019-01/2019-03"),
        ("in [December 2019 to January 2020]", "2019-12", "2019-12"),
        ("at [1900 GMT Tuesday]", "2024-06-11T19:00", "2024-06-11T19:00"),
        ("on [May 3, 2020 ET]", "2020-05-03", "2020-05-03"),
        ("at [2024-03-15T10:30:00.123Z]", "2024-03-15T10:30", "2024-03-15T10:30"),
        ("at [8:30 last night]", "2024-06-11T20:30", "2024-06-11T20:30"),
        ("at [12:30 last night]", "2024-06-12T00:30", "2024-06-12T00:30"),
        ("at [2 a.m. last night]", "2024-06-12T02:00", "2024-06-12T02:00"),
    ],
)
def test_a_time_is_no_finer_than_its_words(marked, value, iso):
    assert [(x.value, x.date) for x in read(marked, WEDNESDAY)] == [(value, iso)]


@pytest.mark.parametrize(
    ("marked", "dates"),
    [
        ("on [Tuesday], [yesterday], [last May] or [ten years ago]", [None] * 4),
        ("OSLO, [June 12, 2024] - It shut [yesterday].", ["2024-06-12", "2024-06-11"]),
        ("Date: [2024-06-12]\nIt shut [yesterday].", ["2024-06-12", "2024-06-11"]),
        ("It shut on [June 12, 2024] - not [yesterday].", ["2024-06-12", None]),
        ("It shut on [3 May 1945], and [two days later] opened.", ["1945-05-03", "1945-05-05"]),
        ("It shut on [3 May 1945].\nIt opened [the following March].", ["1945-05-03", "1946-03"]),
        ("It shut in [1945], and [two days later] opened.", ["1945", None]),
        ("Seen [12/30/2023], born [1950].\n- [01/02] left", ["2023-12-30", "1950", "2024-01-02"]),
        ("Born [1950].\n- [03/14] came\n- [03/15] left", ["1950", "XXXX-03-14", "XXXX-03-15"]),
        ("on [03/04/2020] and [25/04/2020]", ["2020-04-03", "2020-04-25"]),
        ("on [03/04/2020] and [04/25/2020]", ["2020-03-04", "2020-04-25"]),
        ("on [03.04.2020] and [2020-05-06]", ["2020-04-03", "2020-05-06"]),
        ("It shut on [3 March 2020] and opened on [5 October].", ["2020-03-03", "2020-10-05"]),
        ("In [1990], and from [November] to [5 May 2020]", ["1990", "2019-11", "2020-05-05"]),
        ("On [1 May 2020]; at [10:30] on [3 May 2020]", ["2020-05-01", "2020-05-03T10:30", "2020-05-03"]),
        ("At [3 May 2020 23:50] it shut, at [00:10] it opened.", ["2020-05-03T23:50", "2020-05-04T00:10"]),
        ("On [3 May 2020], [a few weeks later], and [the next day]", ["2020-05-03", None, None]),
        ("OSLO, [June 12, 2024] - He was held, and [two days later] freed.", ["2024-06-12", None]),
        ("Date: [2024-06-12]\nAt [10:30] it shut.", ["2024-06-12", "2024-06-12T10:30"]),
    ],
)
def test_a_text_gives_its_own_anchor_years_and_order_of_digits(marked, dates):
    assert [(x.date, x.uncertain) for x in read(marked)] == [(x, False) for x in dates]


@pytest.mark.parametrize(
    "line",
    [
        "Port shuts\n@",
        "Strike goes on\nLONDON, @ - It shut.",
        "## @",
        "- Date: @",
        "@.",
        "Date:\n@",
        "**Report date:** @",
        "Last updated @ at 10:30 AM",
        "By Jane Doe | @",
        "Rio de Janeiro, @ – It shut.",
        "Austin, Texas – @ – It shut.",
        "LONDON (@) — It shut.",
        "LONDON, @ (Reuters) - It shut.",
        "SAN FRANCISCO, @ /PRNewswire/ -- It shut.",
    ],
)
def test_a_dateline_gives_the_day_of_writing(line):
    assert read(line.replace("@", "[3 May 2020]") + "\nIt opened [yesterday].")[-1].date == "2020-05-02"


@pytest.mark.parametrize(
    "line",
    ["Date of birth: @", "Deadline:\n@", "It was signed on\n@", "They met\n@.", "- @", "On Sunday, @: a fire."],
)
def test_another_date_does_not(line):
    _, other, last = read("Date: [2024-06-12]\n" + line.replace("@", "[3 May 2020]") + "\nIt opened [yesterday].")
    assert not other.is_dateline and last.date == "2024-06-11"


def test_digits_that_read_two_ways_are_uncertain_and_order_only_if_both_ways_agree():
    assert [(x.uncertain, x.orders) for x in read("on [03/04/2020], in [2021]")] == [(True, True), (False, True)]
    assert [(x.uncertain, x.orders) for x in read("on [03/04/2020] and [04/03/2020]")] == [(True, False)] * 2


def test_a_gap_carries_a_date_from_one_event_to_the_other():
    text, (monday,) = "left Monday, two days after he came", read("[Monday]", WEDNESDAY)
    assert separate_times(text, (5, 21)) == [(5, 11), (13, 21)] and len(separate_times("May 1, 2020", (0, 11))) == 1
    events = {0: (0, 4), 1: (31, 35)}
    for known, expected in ((0, (1, "2024-06-08")), (1, (0, "2024-06-12"))):
        event, reading = date_by_gap(text, (13, 21), events, {known: monday})
        assert (event, reading.date) == expected and reading.uncertain
    assert not date_by_gap("left Monday, 9000 years after he came", (13, 23), {0: (0, 4), 1: (33, 37)}, {0: monday})
