"""Texts in the forms in which copies are equal."""

import re
import string

from data_utils.tables import casefold

_GAP = rf"\s{re.escape(string.punctuation)}\u00a1\u00ab\u00bb\u00bf\u2000-\u206f\u3000-\u303f"
_UNSPACED = r"\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # here each character stands for a word
_WORD = re.compile(rf"[{_UNSPACED}]|[^{_GAP}{_UNSPACED}]+")
_PREFIX = re.compile(r"^(?:\W*(?:re|fwd?|aw|wg|sv|tr|rv|res|enc) ?:|\s*\[\w[^][]{0,20}\] )+")
_TICKET = re.compile(r"(?:\b(?:ticket|case|ref|reference|id|no|nr)\W{0,3}){0,2}(?:#\w*\d|\b(?:[a-z]{1,8}-?)?\d{3})\w*")
_SIGN_OFF = r"(?:(?:best|kind|warm) )?regards\b|best wishes|sincerely|cheers\b|sent from my|(?:thanks|best),"
_SIGNATURE = re.compile(
    r"(?<=\w)\W+?(?:--+|—)\s*\w.{0,80}$"
    rf"|(?<=\w)\W+(?:{_SIGN_OFF}).{{0,120}}$",
    re.S,
)


def words(text: str) -> list[str]:
    """Without letter case and punctuation."""
    return _WORD.findall(casefold(text))


def letters(text: str) -> str:
    """Equal for texts that differ only in letter case, spaces and punctuation."""
    return "".join(words(text)) or text.strip()


def message(text: str) -> str:
    """The text without what mail and ticket systems add to it: prefixes such as "Re:", long numbers, a signature."""
    text = _PREFIX.sub("", _TICKET.sub(" ", text.lower()))
    start = max(len(text) - 200, 1)
    signature = _SIGNATURE.search(text, start)
    return text[: signature.start()] if signature else text
