"""Bytes to numbered lines of text."""

import codecs
import logging
import math
import re
import stat
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from itertools import filterfalse, islice
from pathlib import Path

import chardet

from data_utils.errors import InputError, located

MAX_LINE_CHARS = 10_000_000

_BLOCK = 4096
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "iso8859-2"),
    *(*(f"cp{page}" for page in (874, 932, 949, *range(1250, 1259))), "euc_jis_2004", "gb18030", "big5hkscs"),
)
_REMEDY = "Name the file's encoding with --encoding or the task's `encoding`, or save it as UTF-8."
_AS_ZERO = "mt_dnn.zero"  # decodes a bad byte as a zero, which no text holds, so that its line is found
codecs.register_error(_AS_ZERO, lambda error: ("\0", getattr(error, "end", 0)))

log = logging.getLogger(__name__)


def text_lines(path: Path, encoding: str | None = None, longest: int = MAX_LINE_CHARS) -> Iterator[tuple[int, str]]:
    """The numbered lines of a text file, without their ends. Only LF, CRLF and CR end a line."""
    encoding = encoding or encoding_of(path)
    with _reading(path), path.open(encoding=encoding, errors=_AS_ZERO) as file:
        for number, ended in enumerate(iter(partial(file.readline, longest + 1), ""), 1):
            line = ended.removesuffix("\n")
            if "\0" in line:
                message = f"a byte here is not {encoding} text. Retype it if the file is damaged. {_REMEDY}"
                raise InputError(located(path, number, message))
            if len(line) > longest:
                message = f"the line is over the limit of {longest:,} characters. Put one row on each line."
                raise InputError(located(path, number, message))
            yield number, line.removeprefix("\ufeff")  # files that were joined keep their byte-order marks


def read_text(path: Path, limit: int, encoding: str | None = None) -> str:
    """The whole of a text file of at most `limit` bytes, with LF line ends."""
    if path.is_file() and path.stat().st_size > limit:
        message = f"the file is over the limit of {limit:,} bytes. Check that it is the right file."
        raise InputError(located(path, None, message))
    return "".join(f"{line}\n" for _, line in text_lines(path, encoding, longest=limit))


def first_bytes(path: Path) -> bytes:
    """The start of a file, or the reason why there is nothing to read."""
    with _reading(path):
        if not stat.S_ISREG(mode := path.stat().st_mode):
            kind = "a folder" if stat.S_ISDIR(mode) else "a pipe or a device"
            raise InputError(located(path, None, f"this is {kind}. Give the path of a saved file."))
        with path.open("rb") as file:
            head = file.read(_BLOCK)
    if not head:
        raise empty_file(path)
    return head


def empty_file(path: Path) -> InputError:
    return InputError(located(path, None, "the file is empty. Check that it was saved or copied in full."))


def encoding_of(path: Path) -> str:
    """chardet looks at a sample of limited size, so it is given the blocks that are more than ASCII."""
    head = first_bytes(path)
    with _reading(path), path.open("rb") as file:
        file.seek(_BLOCK)
        telling = islice(filterfalse(bytes.isascii, iter(partial(file.read, _BLOCK), b"")), 64)
        return _detected(path, (path.resolve(), path.stat().st_mtime_ns), b"".join([head, *telling]))


@lru_cache(maxsize=8)  # a file is read several times, and is remarked on once
def _detected(path: Path, _version: object, sample: bytes) -> str:
    found = chardet.detect(sample, include_encodings=_ENCODINGS, compat_names=False)
    if not found["encoding"] and found["mime_type"] != "application/octet-stream":
        message = f"this is not text but {found['mime_type']}. Unpack it if it is compressed, or save it as CSV."
        raise InputError(located(path, None, message))
    if (encoding := found["encoding"]) in (None, "ascii", "utf-8", "utf-8-sig"):
        return "utf-8"
    if "utf" not in encoding:
        _refuse_mixture(path, encoding)
    word = re.search(r"\w{0,20}[^\0-\x7f][^\0-@]{0,20}", sample.decode(encoding, "ignore"))
    example = f", as in {word[0]!r}" if word else ""
    if word or "utf" in encoding:  # control characters alone keep ASCII from being named
        log.warning(located(path, None, f"not UTF-8, so it is read as {encoding}{example}. Is that wrong? {_REMEDY}"))
    return encoding


def _refuse_mixture(path: Path, encoding: str) -> None:
    """Lines of UTF-8 come out garbled in a code page. The odd line is the first of the rarer kind."""
    import ftfy

    first, counts = dict[str, int](), Counter[str]()
    with path.open(encoding=encoding, errors="replace") as file:
        for number, line in enumerate(iter(partial(file.readline, MAX_LINE_CHARS), ""), 1):
            if not line.isascii():
                own = encoding if ftfy.fix_encoding(line, fix_c1_controls=False) == line else "UTF-8"
                first.setdefault(own, number)
                counts[own] += 1
    if "UTF-8" in counts:
        odd, usual = sorted(("UTF-8", encoding), key=lambda own: counts[own] or math.inf)
        elsewhere = f"line {first[usual]} is {usual}" if usual in first else "other bytes are not"
        message = f"the file mixes encodings: this line is {odd}, and {elsewhere}. Save all of its parts as UTF-8."
        raise InputError(located(path, first[odd], message))


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise InputError(located(path, None, "there is no such file. Check the path.")) from None
    except OSError as error:
        message = f"the file cannot be read ({error.strerror}). Check the path and its permissions."
        raise InputError(located(path, None, message)) from None
    except UnicodeError as error:
        raise InputError(located(path, 1, f"the text cannot be decoded ({error}). {_REMEDY}")) from None
