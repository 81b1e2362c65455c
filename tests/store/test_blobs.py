import random

import pytest

from foreseal.schema.access import OPERATOR
from foreseal.schema.errors import Damaged, Erased
from foreseal.settings import MIB
from foreseal.store.blobs import CHUNK, HEADER, object_name


def kept(deployment, content, scope="scope"):
    with deployment.blobs.staging() as staging:
        blob = staging.put(content, scope)
        with deployment.log.writing(OPERATOR) as writing:
            staging.keep(writing.session)
    return blob


def stored(deployment, blob):
    return b"".join(deployment.objects.read(object_name(blob)))


@pytest.mark.parametrize("size", [0, 1, CHUNK, 40 * CHUNK + 1])
def test_a_blob_comes_back_whole(deployment, size):
    content = random.Random(size).randbytes(size)
    assert deployment.blobs.read(kept(deployment, content)) == content


def test_storage_holds_no_plain_text(deployment):
    raw = stored(deployment, kept(deployment, b"patient " * 1000))
    assert raw.startswith(HEADER) and b"patient" not in raw


@pytest.mark.parametrize(
    "spoil",
    [
        lambda raw, _: raw[:-1],
        lambda raw, _: raw[: len(HEADER)],
        lambda raw, _: raw + b"\0",
        lambda raw, _: raw[:100] + bytes([raw[100] ^ 1]) + raw[101:],
        lambda raw, _: b"",
        lambda _, other: other,
    ],
)
def test_an_altered_blob_is_never_read(deployment, spoil):
    blob, other = kept(deployment, b"a" * 50_000), kept(deployment, b"b" * 50_000)
    deployment.objects.write(object_name(blob), [spoil(stored(deployment, blob), stored(deployment, other))])
    with pytest.raises(Damaged, match=blob):
        deployment.blobs.read(blob)


def test_a_blob_is_erased_with_its_key_even_if_storage_keeps_it(deployment):
    blob = kept(deployment, b"content", scope="doomed")
    with deployment.log.writing(OPERATOR) as writing:
        assert deployment.blobs.destroy_keys(writing.session, ["doomed"]) == [blob]
    assert stored(deployment, blob)
    with pytest.raises(Erased):
        deployment.blobs.read(blob)


@pytest.mark.parametrize("size", [1, 24])
def test_a_stream_that_breaks_off_leaves_nothing(deployment, size):
    def broken():
        yield from [bytes(MIB)] * size
        raise LookupError

    before = deployment.objects.names("blobs")
    with pytest.raises(LookupError), deployment.blobs.staging() as staging:
        staging.stream("broken", broken(), "scope")
    assert sorted(deployment.objects.names("blobs")) == sorted(before)
    assert not list(deployment.settings.data_dir.rglob("broken*"))


def test_a_created_object_is_never_overwritten(deployment):
    created = [deployment.objects.create("once", content) for content in (b"first", b"second", b"first")]
    assert created == [True, False, True]
    assert b"".join(deployment.objects.read("once")) == b"first"
