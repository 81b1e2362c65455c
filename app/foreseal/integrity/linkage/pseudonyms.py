"""Keyed hashes of patient ids. They are stored for good, so this definition can never change.

`Records` passes the key of each id, with its site where sites number their own patients. Release 0.1.0
passed the id as it was written.

The id is lower-cased and loses outer spaces, a trailing `.0` and leading zeros. Its hash is the first 8 bytes
(little-endian) of the AES-256 CBC-MAC of: its length in bytes (4 bytes, little-endian), its UTF-8, and zeros up to
a whole block. The length comes first because CBC-MAC is a pseudorandom function only on prefix-free messages.
The AES key is HMAC-SHA256(secret, namespace, case-folded). One ECB call takes a block of every id at once.
"""

import hmac

import numpy as np
import polars as pl
from cryptography.hazmat.primitives.ciphers import Cipher, CipherContext, algorithms, modes
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Hashes = NDArray[np.uint64]

BLOCK = 16
LENGTH_BYTES = 4
BATCH = 1 << 15  # ids at a time, so that the arrays stay in the processor's cache
_FIRST_BYTES = (np.tri(BLOCK + 1, BLOCK, -1, dtype=np.uint8) * 0xFF).view("V16").ravel()  # [n] keeps n bytes


def pseudonyms(ids: pl.Series, namespace: str, secret: bytes) -> Hashes:
    return keyed_hashes(loosened(ids), namespace, secret)


def loosened(ids: pl.Series) -> pl.Series:
    """The text that is hashed for each id."""
    loose = pl.first().str.strip_chars().str.to_lowercase().str.strip_suffix(".0").str.strip_chars_start("0")
    return ids.to_frame().select(loose).to_series()


def keyed_hashes(loose_ids: pl.Series, namespace: str, secret: bytes) -> Hashes:
    key = hmac.digest(secret, namespace.casefold().encode(), "sha256")
    aes = Cipher(algorithms.AES(key), modes.ECB()).encryptor()
    batches = (loose_ids.slice(start, BATCH) for start in range(0, len(loose_ids), BATCH))
    return np.concatenate([np.empty(0, np.uint64), *(_macs(batch, aes) for batch in batches)])


def _macs(ids: pl.Series, aes: CipherContext) -> Hashes:
    lengths = ids.str.len_bytes().to_numpy().astype(np.int64)
    text = np.frombuffer(bytes(LENGTH_BYTES) + ids.str.join("").item().encode() + bytes(BLOCK), np.uint8)
    windows = sliding_window_view(text, BLOCK).view("V16")[:, 0]
    starts = np.cumsum(lengths) - lengths  # of the bytes before each id, which its length overwrites

    def blocks(rows: slice | NDArray[np.intp], offset: int) -> Hashes:
        kept = np.minimum(lengths[rows] + LENGTH_BYTES - offset, BLOCK)
        return windows[starts[rows] + offset].view("<u8") & _FIRST_BYTES[kept].view("<u8")  # type: ignore[no-any-return]

    first = blocks(slice(None), 0)
    first.view("<u4")[::4] = lengths
    state = np.frombuffer(aes.update(first.tobytes()), "V16").copy()
    offset, rows = BLOCK, np.flatnonzero(lengths + LENGTH_BYTES > BLOCK)
    while rows.size:
        chained = state[rows].view("<u8") ^ blocks(rows, offset)
        state[rows] = np.frombuffer(aes.update(chained.tobytes()), "V16")
        offset += BLOCK
        rows = rows[lengths[rows] + LENGTH_BYTES > offset]
    return state.view("<u8")[::2].copy()
