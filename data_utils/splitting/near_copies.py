"""Finding rows that have nearly the same text and the same label, in time that grows with their number."""

import re
import zlib
from array import array
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from rensa import RMinHash
from scipy.sparse import csr_array

from data_utils.rows.examples import text_hash
from data_utils.text.normal_forms import message, words
from data_utils.tokens.fingerprints import TEXT, label_name
from data_utils.tokens.split import Split

Rows = NDArray[np.int64]

SHINGLE = 3  # words
LEAST_SHARE, LEAST_SHINGLES = 0.85, 3  # that the shorter of two copies has in common with the longer
BOILERPLATE_ROWS = 10  # a shingle that more rows have, under several labels, is part of a template or a signature
BANDS = 16  # of two MinHashes each. They find 94% of the pairs that share two fifths of their shingles
_BREAK = re.compile(r"[\n|]|[.!?:]\s")


def _shingles(texts: list[str]) -> set[int]:
    passages = (words(passage) for text in texts for passage in _BREAK.split(message(text)))
    starts = ((own, at) for own in passages if own for at in range(max(len(own) - SHINGLE + 1, 1)))
    return {zlib.crc32(" ".join(own[at : at + SHINGLE]).encode(errors="replace")) for own, at in starts}


def near_copies(split: Split) -> Iterator[tuple[Rows, Rows]]:
    """Pairs of rows, as the first rows and the second rows. They are enough to connect each row's copies."""
    hashes, ends, label_hashes = array("I"), array("q", [0]), array("Q")
    for record in split:
        hashes.extend(sorted(_shingles(split.files[0].texts(record))))
        ends.append(len(hashes))
        label_hashes.append(text_hash(label_name(record, split.files[0])))
    shingles, columns, holders = np.unique(hashes, return_inverse=True, return_counts=True)
    labels = np.unique(label_hashes, return_inverse=True)[1]
    some_label = np.zeros(len(shingles), np.int64)
    some_label[columns] = own_label = np.repeat(labels, np.diff(ends))
    mixed = np.bincount(columns, own_label != some_label[columns], len(shingles)) > 0
    kept = ~(mixed & (holders > BOILERPLATE_ROWS))
    table = csr_array((kept[columns].astype(np.int32), columns, ends), (len(split), len(shingles)))
    table.eliminate_zeros()
    sizes = np.diff(table.indptr)
    rows = np.flatnonzero(sizes >= LEAST_SHINGLES)
    if len(rows) < 2:
        return
    rows = rows[np.lexsort((split.fingerprints[rows, TEXT], sizes[rows], labels[rows]))]  # whatever the file's order
    searched = table[rows]
    for band in range(BANDS):
        digests = RMinHash.digest_matrix_from_flat_token_hashes(
            shingles[searched.indices].astype(np.uint64), searched.indptr.astype(np.uint64), 2, band
        )
        buckets = np.array(digests.to_rows(), np.uint32).view(np.uint64).ravel()
        order = np.argsort(buckets, kind="stable")
        # Only neighbours in a bucket are compared, so a thousand copies cost a thousand comparisons.
        first, second = rows[order[:-1]], rows[order[1:]]
        candidates = (buckets[order[:-1]] == buckets[order[1:]]) & (labels[first] == labels[second])
        first, second = first[candidates], second[candidates]
        shared = (table[first] * table[second]).sum(1)
        copies = shared >= np.maximum(LEAST_SHARE * sizes[first], LEAST_SHINGLES)
        yield first[copies], second[copies]
