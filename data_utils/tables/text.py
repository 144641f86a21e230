"""Bytes to lines of text. The encoding is settled over the whole file before the first line is handed out."""

import codecs
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from data_utils.errors import InputError, located

MAX_LINE_CHARS = 10_000_000

_CHUNK = 1 << 16
_SAVE_AS_UTF8 = "Save the file as UTF-8 text."
_BOMS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_NOT_TEXT = {
    (b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"\xfd7zXZ"): "the file is compressed. Unpack it first.",
    (b"PK\x03\x04",): f"this is a workbook or a zip archive, not text. {_SAVE_AS_UTF8}",
    (b"%PDF-",): f"this is a PDF document, not text. {_SAVE_AS_UTF8}",
}
_ESCAPED_BYTE = re.compile("[\udc80-\udcff]")
_MULTI_BYTE = re.compile("[^\x00-\x7f\udc80-\udcff]")
# The ends of „Spaß“ and « café » in Windows-1252 happen to be valid UTF-8.
_UTF8_BY_CHANCE = re.compile(rb"(?<=[A-Za-z])(?:\xdf[\x80-\xbf]|\xe9[\x85\xa0][\x92\x94\xbb])")
# Bytes that Windows-1252 leaves undefined, or a run of accented letters that no Western word has.
_NOT_WESTERN = re.compile(rb"[\x81\x8d\x8f\x90\x9d]|([\xc0-\xff])(?!\1)[\xc0-\xff]{5}")


def text_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The numbered lines of a text file, without their ends. Only LF, CRLF and CR end a line."""
    return decoded_lines(path, encoding_of(path))


def read_text(path: Path, limit: int) -> str:
    """The whole of a text file of at most `limit` bytes, with LF line ends."""
    with _reading(path):
        if path.is_file() and path.stat().st_size > limit:
            raise InputError(
                located(path, None, f"the file is over the limit of {limit:,} bytes. Check that it is the right file.")
            )
        return path.read_text(encoding_of(path))


def first_bytes(path: Path) -> bytes:
    """The start of a file, or the reason why there is nothing to read."""
    with _reading(path):
        mode = path.stat().st_mode
        if not stat.S_ISREG(mode):
            kind = "a folder" if stat.S_ISDIR(mode) else "a pipe or a device"
            raise InputError(located(path, None, f"this is {kind}. Give the path of a saved file."))
        with path.open("rb") as file:
            head = file.read(_CHUNK)
    if not head:
        raise empty_file(path)
    return head


def empty_file(path: Path) -> InputError:
    return InputError(located(path, None, "the file is empty. Check that it was saved or copied in full."))


def encoding_of(path: Path) -> str:
    """The encoding in which the whole file is text."""
    head = first_bytes(path)
    for signatures, message in _NOT_TEXT.items():
        if head.startswith(signatures):
            raise InputError(located(path, None, message))
    marked = next((name for bom, name in _BOMS.items() if head.startswith(bom)), None)
    encoding = marked or _unmarked_utf16(head) or "utf-8"
    if _decodes(path, encoding):
        return encoding
    for number, line in decoded_lines(path, encoding, "replace"):
        if "\0" in line:
            raise InputError(located(path, number, f"a zero byte shows a binary or damaged file. {_SAVE_AS_UTF8}"))
        if encoding != "utf-8" and "\ufffd" in line:
            name = encoding.removesuffix("-sig").upper()
            raise InputError(located(path, number, f"the {name} text is damaged here. Retype it, or save it again."))
    _check_windows_1252(path)
    return "cp1252"


def decoded_lines(path: Path, encoding: str, errors: str = "strict") -> Iterator[tuple[int, str]]:
    with _reading(path), path.open(encoding=encoding, errors=errors) as file:
        for number, ended in enumerate(iter(partial(file.readline, MAX_LINE_CHARS + 1), ""), 1):
            line = ended.removesuffix("\n")
            if len(line) > MAX_LINE_CHARS:
                message = f"the line is over the limit of {MAX_LINE_CHARS:,} characters. Put one row on each line."
                raise InputError(located(path, number, message))
            yield number, line.removeprefix("\ufeff")  # files that were joined keep their byte-order marks


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise InputError(located(path, None, "there is no such file. Check the path.")) from None
    except OSError as error:
        message = f"the file cannot be read ({error.strerror}). Check the path and its permissions."
        raise InputError(located(path, None, message)) from None
    except UnicodeError:
        raise InputError(located(path, None, "the file changed while it was being read. Try again.")) from None


def _unmarked_utf16(head: bytes) -> str | None:
    """In any script, the line ends and delimiters of UTF-16 pair an ASCII byte with a zero."""
    if b"\0" not in head:
        return None
    counts = {name: len(re.findall("[\t\n\r -@]", head.decode(name, "ignore"))) for name in ("utf-16-le", "utf-16-be")}
    ends = {name: len(re.findall("[\t\n\r]", head.decode(name, "ignore"))) for name in counts}
    best = max(counts, key=lambda name: (ends[name], counts[name]))
    return best if counts[best] >= max(2, len(head) // 2000) else None


def _decodes(path: Path, encoding: str) -> bool:
    decoder = codecs.getincrementaldecoder(encoding)()
    blank = True
    with _reading(path), path.open("rb") as file:
        try:
            while chunk := file.read(_CHUNK):
                text = decoder.decode(chunk)
                if "\0" in text:
                    return False
                blank = blank and not text.strip()
            decoder.decode(b"", final=True)
        except UnicodeError:
            return False
    if blank:
        raise empty_file(path)
    return True


def _check_windows_1252(path: Path) -> None:
    """Almost any bytes decode as Windows-1252, so look for signs that they are something else."""
    valid = invalid = foreign = 0
    for number, line in decoded_lines(path, "latin-1"):
        if line.isascii():
            continue
        raw = line.encode("latin-1")
        as_utf8 = _UTF8_BY_CHANCE.sub(b"", raw).decode("utf-8", "surrogateescape")
        valid = valid or (number if _MULTI_BYTE.search(as_utf8) else 0)
        invalid = invalid or (number if _ESCAPED_BYTE.search(as_utf8) else 0)
        foreign = foreign or (number if _NOT_WESTERN.search(raw) else 0)
        if valid and invalid:
            message = f"this line is not UTF-8, but text on line {valid} is, so the encoding is unclear."
            raise InputError(located(path, invalid, f"{message} Retype the odd characters. {_SAVE_AS_UTF8}"))
    if foreign:
        raise InputError(located(path, foreign, f"the text is not UTF-8, UTF-16 or Windows-1252. {_SAVE_AS_UTF8}"))
