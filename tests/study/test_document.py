"""A report shows the user's text as text."""

import random
import re
from html import unescape

from defusedxml import ElementTree
from markdown_it import MarkdownIt
from matplotlib import rc_context
from matplotlib.figure import Figure

from mt_dnn.study.report import plots
from mt_dnn.study.report.document import Heading, Paragraph, Table

PIECES = [*"*_~$|\\<>[]()!#-+=. a1\n", "__", "~~", "&amp;", "<i>", "1.", "[a](b)", "---"]


def test_markdown_renders_as_the_text_that_was_given():
    rng, render = random.Random(0), MarkdownIt("commonmark").enable(["table", "strikethrough"]).render
    for _ in range(300):
        pieces = [*rng.choices(PIECES, k=rng.randint(1, 5)), *rng.choice([[], ["`"]]), *rng.choices(PIECES, k=2)]
        text = "".join(pieces)
        for block, tag in ((Paragraph(text), "p"), (Heading(2, text), "h2"), (Table([["x"], [text]]), "td")):
            shown = re.search(f"<{tag}>([^<]*)</{tag}>", render(block.markdown()))
            assert (unescape(shown[1]) if shown else "").split() == text.split(), block.markdown()


def test_code_stays_code_and_dollars_start_no_formula():
    assert Paragraph("`a_<b>|` fast_alice $x$ \x1b").markdown() == r"`a_<b>|` fast_alice \$x\$ \\x1b"
    assert Paragraph("a `<i> Settings: `k: 1`").markdown() == r"a \`\<i> Settings: `k: 1`"


def test_a_plot_with_control_characters_is_well_formed():
    with rc_context(plots.STYLE):
        figure = Figure()
        figure.suptitle("\x1b[1m<b>\x00")
        assert r"\x1b[1m<b>\x00" in "".join(ElementTree.fromstring(plots.as_svg(figure)).itertext())
