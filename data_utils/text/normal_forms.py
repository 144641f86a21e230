"""Texts in the forms in which copies are equal."""

import re
import string

from data_utils.tables import casefold

_GAP = rf"\s{re.escape(string.punctuation)}\u00a1\u00ab\u00bb\u00bf\u2000-\u206f\u3000-\u303f"
_UNSPACED = r"\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # here each character stands for a word
_WORD = re.compile(rf"[{_UNSPACED}]|[^{_GAP}{_UNSPACED}]+")
_TICKET = re.compile(
    r"(?:\b(?:ticket|case|ref|reference|id|no|nr)\W{0,3}){1,2}\d\w*"
    r"|(?:\b(?:ticket|case|ref|reference|id)\W{0,3})?(?:#\w*\d|\b(?:[a-z]{1,8}-?)?\d{3}|\b(?=[a-f]*\d)[\da-f]{6})\w*",
    re.I,
)
_PREFIX = re.compile(  # "Re:", "[external]", "Dear Ann,"
    r"(?:\W{0,9}?(?:\w{1,12} ?:\s|(?:re|fwd?):|\[\w[^][]{0,20}\]|(?:hi|hello|hey|dear|hallo)\b[^,.?\n]{0,30}[,\n]))+",
    re.I,
)
_NAME = r"(?-i:[A-ZÀ-Þ][^\W\d]*\.?(?: [A-ZÀ-Þ][^\W\d]*\.?){0,2})"
_SIGN_OFF = (
    r"(?:(?:best|kind|warm) )?regards\b|best wishes|sincerely|cheers\b|sent from my|best,|this e-?mail (?:and|is|may)"
    r"|(?:mit )?(?:freundliche|viele|beste)n? grü|cordialement|saludos|atentamente"
)
_SIGNATURE = re.compile(
    rf"(?<=\S)(?:\s*(?:--|—).{{0,80}}$|\W+(?:{_SIGN_OFF})|\s+\d+$"
    rf"|(?:\s[-–~] ?|\n\s*|\Wthank(?:s| you)\W+){_NAME}[,\s]*(?:\n|$))",
    re.I | re.S,
)
LONGEST_SIGNATURE = 400  # characters


def words(text: str) -> list[str]:
    """Without letter case and punctuation."""
    return _WORD.findall(casefold(text))


def letters(text: str) -> str:
    """Equal for texts that differ only in letter case, spaces and punctuation."""
    return "".join(words(text)) or text.strip()


def message(text: str) -> str:
    """The text without what mail and ticket systems add to it: a prefix or a greeting, ticket numbers, a signature."""
    text = _TICKET.sub(" ", text).strip()
    if prefix := _PREFIX.match(text):
        text = text[prefix.end() :].strip() or text
    signature = _SIGNATURE.search(text, max(len(text) - LONGEST_SIGNATURE, 1))
    return text[: signature.start()] if signature else text
