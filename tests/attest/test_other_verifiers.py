"""Tools that share no code with ours accept our signatures, and refuse a forgery."""

import base64
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from securesystemslib.dsse import Envelope
from securesystemslib.exceptions import VerificationError
from securesystemslib.signer import SSlibKey

from foreseal.attest.keys import key_id, public_pem
from tests.attest.evidence import KEYS, MODEL_FILE, honest_bundle

ENVELOPE = honest_bundle().envelope
FORGED = ENVELOPE.model_copy(
    update={"payload": base64.b64encode(base64.b64decode(ENVELOPE.payload).replace(b"0.8", b"0.9")).decode()}
)
MANUAL = Path(__file__).parents[2] / "docs" / "verifying.md"


def test_securesystemslib():
    key = SSlibKey.from_crypto(KEYS[0], keyid=key_id(KEYS[0]))
    assert list(Envelope.from_dict(ENVELOPE.model_dump()).verify([key], 1)) == [key_id(KEYS[0])]
    with pytest.raises(VerificationError):
        Envelope.from_dict(FORGED.model_dump()).verify([key], 1)


@pytest.mark.skipif(not shutil.which("cosign"), reason="cosign is not on PATH")
@pytest.mark.parametrize(
    ("envelope", "model", "accepted"),
    [(ENVELOPE, MODEL_FILE, True), (FORGED, MODEL_FILE, False), (ENVELOPE, b"other weights", False)],
    ids=["honest", "forged", "other_model"],
)
def test_cosign_with_the_documented_command(tmp_path, envelope, model, accepted):
    (tmp_path / "foreseal.pem").write_text(public_pem(KEYS[0]))
    (tmp_path / "report.dsse.json").write_text(envelope.model_dump_json())
    (tmp_path / "model.onnx").write_bytes(model)
    command = re.search(r"```sh\n(cosign .*?)```", MANUAL.read_text(encoding="utf-8"), re.DOTALL)[1]
    # Should a version of cosign look for Sigstore's trust root, it finds an empty folder and not the network.
    offline = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "TUF_MIRROR": tmp_path.as_uri()}
    done = subprocess.run(["sh", "-c", command], cwd=tmp_path, env=offline, capture_output=True, text=True, check=False)
    assert (done.returncode == 0, "Verified OK" in done.stderr) == (accepted, accepted), done.stderr
