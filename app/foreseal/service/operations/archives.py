"""The file that a backup is: a tar archive laid out like the data folder, and encrypted if a passphrase is given.

An encrypted one is `foreseal-backup/1` and a line feed, 16 bytes of salt, and then the tar archive as a Cobblestone-256
stream. Its key is scrypt (N = 2^17, r = 8, p = 1) of the passphrase and that salt.
"""

import io
import re
import secrets
import shutil
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, TYPE_CHECKING

from cryptography.cobblestone import Cobblestone256Decryptor, Cobblestone256Encryptor
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from foreseal.schema.errors import Damaged, Misconfigured
from foreseal.settings import MIB
from foreseal.store.database import DATABASE_FILE
from foreseal.store.durable import new_private_file
from foreseal.store.keys import KEYS_FOLDER
from foreseal.store.objects import STORAGE_FOLDER

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

_HEADER = b"foreseal-backup/1\n"
_SALT_BYTES = 16
_MEMBER = re.compile(rf"{re.escape(DATABASE_FILE)}|({KEYS_FOLDER}|{STORAGE_FOLDER})(/\w[^/]*){{1,2}}")


@contextmanager
def writing_archive(path: Path, passphrase: bytes | None) -> Iterator[tarfile.TarFile]:
    """The file appears only once it is whole."""
    with (
        new_private_file(path) as file,
        _Encrypting(file, passphrase) if passphrase else nullcontext(file) as stream,
        tarfile.open(fileobj=stream, mode="w|", dereference=True) as tar,
    ):
        yield tar


def unpack(path: Path, folder: Path, passphrase: bytes | None) -> None:
    """Takes only regular files with a backup's own names, so nothing can be written outside the folder.

    The database and the keys come first. An archive that breaks off after them gives what it has.
    """
    with path.open("rb") as file:
        try:
            with tarfile.open(fileobj=_opened(file, passphrase), mode="r|*") as tar:
                for member in tar:
                    if member.isfile() and _MEMBER.fullmatch(member.name) and (content := tar.extractfile(member)):
                        with new_private_file(folder / member.name, parents=True) as target:
                            shutil.copyfileobj(content, target, MIB)
        except (tarfile.TarError, EOFError, InvalidTag):
            pass  # what is missing is named by the check that follows a restore
    if not (folder / STORAGE_FOLDER).exists():
        wrong_passphrase = ", or the passphrase is wrong" if passphrase else ""
        raise Damaged(f"{path} is not a backup of Foreseal, or its start is damaged{wrong_passphrase}.")


def _key(passphrase: bytes, salt: bytes) -> bytes:
    return Scrypt(salt, length=32, n=1 << 17, r=8, p=1).derive(passphrase)


def _opened(file: io.BufferedReader, passphrase: bytes | None) -> io.BufferedIOBase:
    if not file.peek(len(_HEADER)).startswith(_HEADER):
        return file
    if not passphrase:
        raise Misconfigured("The backup is encrypted. Give its passphrase with --passphrase-file.")
    return _Decrypting(file, passphrase)


class _Encrypting(io.BufferedIOBase):
    def __init__(self, file: IO[bytes], passphrase: bytes) -> None:
        salt = secrets.token_bytes(_SALT_BYTES)
        self._file, self._encryptor = file, Cobblestone256Encryptor(_key(passphrase, salt), _HEADER)
        file.write(_HEADER + salt)

    def write(self, content: "ReadableBuffer", /) -> int:
        self._file.write(self._encryptor.update(bytes(content)))
        return len(memoryview(content))

    def __exit__(self, *_: object) -> None:
        self._file.write(self._encryptor.finalize())


class _Decrypting(io.BufferedIOBase):
    def __init__(self, file: IO[bytes], passphrase: bytes) -> None:
        salt = file.read(len(_HEADER) + _SALT_BYTES).removeprefix(_HEADER)
        self._pieces = self._decrypted(file, Cobblestone256Decryptor(_key(passphrase, salt), _HEADER))

    def read(self, _size: int | None = -1, /) -> bytes:
        """The next piece, whatever its size. A streaming `tarfile` keeps what it does not need yet."""
        return next(filter(None, self._pieces), b"")

    @staticmethod
    def _decrypted(file: IO[bytes], decryptor: Cobblestone256Decryptor) -> Iterator[bytes]:
        while piece := file.read(io.DEFAULT_BUFFER_SIZE):
            yield decryptor.update(piece)
        yield decryptor.finalize()
