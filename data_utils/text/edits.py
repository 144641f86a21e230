"""The ways in which people miswrite a word. An edit gives the word back if it has nothing to change."""

# ruff: noqa: RUF001

import re
import unicodedata
from collections.abc import Callable
from random import Random
from typing import NamedTuple

import regex

from data_utils.registry import Registry
from data_utils.text.spared import UNSPACED

_KEYBOARDS = (
    *("qwertyuiop", "asdfghjkl", "zxcvbnm"),
    *("йцукенгшщзхъ", "фывапролджэ", "ячсмитьбю"),
    *("ςερτυθιοπ", "ασδφγηξκλ", "ζχψωβνμ"),
    *("ضصثقفغعهخحجد", "شسيبلاتنمكط", "ئءؤرىةوزظ"),
    *("קראטוןםפ", "שדגכעיחלךף", "זסבהנמצתץ"),
)
# Spellings within a group sound alike. Hangul is written as its letters, since words are decomposed for this.
_SOUNDS = [
    unicodedata.normalize("NFD", group).split("/")
    for group in """
    a/e e/i i/y a/o o/u ie/ei ee/ea/ie ai/ay/ei ou/ow/o oo/u au/aw/o er/ur/ir/or/ar le/el/al ent/ant ence/ance able/ible
    c/k/ck c/s s/z ph/f qu/kw x/ks g/j wh/w tion/sion/shun ght/t th/t ch/sh b/v d/t m/n ß/ss ä/ae ö/oe ü/ue eau/au/o
    о/а е/и е/э я/е ы/и тся/ться з/с д/т б/п в/ф ж/ш ι/η/υ/ει/οι ο/ω ε/αι
    ا/أ/إ ة/ه ى/ي ض/ظ ذ/ز س/ص ט/ת כ/ק א/ע ס/ש ि/ी ु/ू श/ष/स न/ण ब/व ᅢ/ᅦ ᅬ/ᅫ
    的/得/地 在/再 做/作 那/哪 他/她/它 像/象 坐/座 帐/账 须/需 じ/ぢ お/を わ/は え/へ っ/つ ー/イ ใ/ไ ร/ล ศ/ษ/ส
    """.split()  # noqa: SIM905
]
_DOUBLED = re.compile(r"(\w)\1")
_RARELY = 0.25


def _neighbour(letter: str, rng: Random) -> str:
    """A key beside the letter's, or the letter twice if no keyboard has it."""
    for row in _KEYBOARDS:
        if (at := row.find(letter.lower())) >= 0:
            key = rng.choice(row[max(at - 1, 0) : at] + row[at + 1 : at + 2])
            return key.upper() if letter.isupper() else key
    return letter * 2


def _slips_at(letters: list[str], at: int, rng: Random) -> list[str]:
    """The word with this letter dropped, doubled, mistyped and swapped with the next."""
    before, letter, after = "".join(letters[:at]), letters[at], letters[at + 1 :]
    endings = [after, [letter * 2, *after], [_neighbour(letter, rng), *after], [*after[:1], letter, *after[1:]]]
    return [before + "".join(ending) for ending in endings]


def inner_slip(word: str, rng: Random) -> str:
    """The typo of the robustness trials. The word has three letters or more, and keeps its first."""
    letters: list[str] = regex.findall(r"\X", word)
    if len(letters) < 3:
        return word
    slips = _slips_at(letters, rng.randrange(1, len(letters) - 1), rng)
    return rng.choice([other for other in slips if other != word])


def slip(word: str, rng: Random) -> str:
    """A letter is dropped, doubled, mistyped or swapped, or a key beside it is hit too. A long word may get several."""
    letters: list[str] = regex.findall(r"\X", word)
    if len(letters) < 2:
        return word
    at = rng.randrange(0 if rng.random() < _RARELY else 1, len(letters))  # the first letter is usually right
    stray, place = _neighbour(letters[at], rng), rng.choice([at, at + 1])
    slips = [*_slips_at(letters, at, rng), "".join([*letters[:place], stray, *letters[place:]])]
    wrong = rng.choice([other for other in slips if other != word and len(other) > 1])
    return slip(wrong, rng) if len(letters) > 5 and rng.random() < _RARELY else wrong


def in_case_of(word: str, other: str) -> str:
    """`other`, with the capitals of `word`."""
    if word.isupper() and len(word) > 1:
        return other.upper()
    return other[:1].upper() + other[1:] if word[:1].isupper() else other


def spell_by_sound(word: str, rng: Random) -> str:
    """Another spelling of one sound, a double letter written once, or a silent e left out."""
    if len(word) < 4 and not UNSPACED.match(word):  # it would be another word
        return word
    text = unicodedata.normalize("NFD", word.lower())
    choices = [(*found.span(), [found[1]]) for found in _DOUBLED.finditer(text)]
    if text.endswith("e"):
        choices.append((len(text) - 1, len(text), [""]))
    for group in _SOUNDS:
        for spelling in group:
            if (at := text.rfind(spelling)) > 0 or (at == 0 and (len(spelling) > 1 or UNSPACED.match(word))):
                choices.append((at, at + len(spelling), [other for other in group if other != spelling]))
    if not choices:
        return word
    start, end, others = rng.choice(choices)
    return in_case_of(word, unicodedata.normalize("NFC", text[:start] + rng.choice(others) + text[end:]))


def change_case(word: str, rng: Random) -> str:
    return rng.choice([other for other in (word.lower(), word.upper(), word.capitalize()) if other != word] or [word])


def drop_accents(word: str, rng: Random) -> str:
    """Accents, the vowel points of Hebrew and Arabic, and apostrophes."""
    bare = re.sub("[\u0300-\u036f\u05b0-\u05bc\u064b-\u0652'’]", "", unicodedata.normalize("NFD", word))
    return unicodedata.normalize("NFC", bare)


def split(word: str, rng: Random) -> str:
    letters = regex.findall(r"\X", word)
    if len(letters) < 5:
        return word
    at = rng.randrange(2, len(letters) - 1)
    return "".join([*letters[:at], " ", *letters[at:]])


def join(words: str, rng: Random) -> str:
    return words.replace(" ", "")


class Edit(NamedTuple):
    function: Callable[[str, Random], str]
    weight: float = 4  # how often it is drawn, among the edits that change a word
    takes_two: bool = False  # it gets the word, a space and the next word


EDITS = Registry(
    "edit",
    {
        "slip": Edit(slip, 9),
        "sound": Edit(spell_by_sound, 3),
        "case": Edit(change_case, 1),
        "accents": Edit(drop_accents),
        "split": Edit(split, 0.5),
        "join": Edit(join, 0.5, takes_two=True),
    },
)
BUILT_IN_EDITS = tuple(EDITS)
