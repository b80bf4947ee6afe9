import gzip
import io
import json
import shutil
import tarfile
import tempfile
import zipfile

import pytest

from airflow_rcf.formats.archives import unpacked
from airflow_rcf.formats.packing import Packing
from airflow_rcf.formats.pgp import Decryption
from airflow_rcf.settings.errors import Stop

TEXT = b"Id,Qty\n" + b"".join(b"%d,1\n" % n for n in range(2000))


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def tarred():
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a.csv"))
    return file.getvalue()


@pytest.fixture
def source(tmp_path):
    (tmp_path / "source").write_bytes(TEXT)
    return tmp_path / "source"


@pytest.fixture
def unpack(tmp_path):
    def unpack(content):
        (tmp_path / "in").write_bytes(content)
        held = list(unpacked(tmp_path / "in", "in", tmp_path / "scratch"))
        assert all(tmp_path in path.resolve().parents for _, path in held)
        return {name: path.read_bytes() for name, path in held}

    return unpack


def test_archives_are_read_as_what_they_hold(unpack):
    assert unpack(TEXT) == unpack(gzip.compress(TEXT)) == {"in": TEXT}
    members = {"d/": "", "../../a.csv": "a", "b.gz": gzip.compress(b"b"), "__MACOSX/._a.csv": "x"}
    assert unpack(zipped(members)) == {"in/../../a.csv": b"a", "in/b.gz": b"b"}


def test_a_workbook_is_not_an_archive(unpack):
    workbook = zipped({"[Content_Types].xml": "", "xl/workbook.xml": ""})
    assert unpack(workbook) == {"in": workbook}


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (gzip.compress(TEXT)[:-20], "cut-off"),
        (zipped({"a": TEXT})[:-20], "cut-off"),
        (zipped({}), "no file in it"),
        (tarred(), "tar archive"),
        (gzip.compress(gzip.compress(gzip.compress(gzip.compress(TEXT)))), "within 3 archives"),
        (gzip.compress(bytes(1 << 21)), "expands to over"),
        (zipped({"a": bytes(1 << 21)}), "expands to over"),
    ],
    ids=range(7),
)
def test_refusals(unpack, monkeypatch, content, says):
    monkeypatch.setattr("airflow_rcf.formats.archives.ALWAYS_ALLOWED", 1 << 20)
    with pytest.raises(Stop, match=says):
        unpack(content)


def test_packing_gives_the_same_bytes_each_time(source, tmp_path, unpack, monkeypatch):
    packing = Packing.of({"transformPipeline": ["Zip", "Gzip"]})
    first = packing.pack(source, "/out/a.csv.zip.gz", tmp_path).read_bytes()
    monkeypatch.setattr("time.time", lambda: 2e9)
    assert packing.pack(source, "/out/a.csv.zip.gz", tmp_path).read_bytes() == first
    assert unpack(first) == {"in/a.csv": TEXT}


@pytest.fixture(scope="module")
def keys():
    """The public and private keys of two parties. Only ours has a passphrase."""
    gnupg = pytest.importorskip("gnupg")
    if not shutil.which("gpg"):
        pytest.skip("gpg is not installed")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        gpg, made = gnupg.GPG(gnupghome=home), {}
        for party, phrase in (("ours", "open sesame"), ("theirs", "")):
            curves = {"key_type": "EDDSA", "key_curve": "ed25519", "subkey_type": "ECDH", "subkey_curve": "cv25519"}
            lock = {"passphrase": phrase} if phrase else {"no_protection": True}
            id = gpg.gen_key(gpg.gen_key_input(name_email=f"{party}@example.com", **curves, **lock)).fingerprint
            made[party] = (
                gpg.export_keys(id),
                gpg.export_keys(id, True, passphrase=phrase, expect_passphrase=bool(phrase)),
            )
        return made


@pytest.fixture
def signed(keys, source, tmp_path):
    sender = {"recipientPublicKey": keys["ours"][0], "signingKey": keys["theirs"][1]}
    return Packing.of({"transformPipeline": ["Pgp"], "encryption": sender}).pack(source, "a.pgp", tmp_path)


@pytest.mark.parametrize("checks_sender", [False, True])
def test_a_file_is_decrypted_with_a_connections_keys(keys, signed, tmp_path, monkeypatch, checks_sender):
    extra = {"private_key": keys["ours"][1], "public_key": keys["theirs"][0] if checks_sender else None}
    monkeypatch.setenv(
        "AIRFLOW_CONN_PGP", json.dumps({"conn_type": "generic", "password": "open sesame", "extra": extra})
    )
    Decryption.of({"connectionId": "pgp"}).decrypt(signed, tmp_path / "plain", "a.pgp")
    assert (tmp_path / "plain").read_bytes() == TEXT


@pytest.mark.parametrize(
    "says",
    [
        "passphrase is wrong",
        "or missing",
        "different key",
        "not signed",
        "damaged",
        "not a PGP",
        "not an armoured private",
    ],
)
def test_what_cannot_be_decrypted_leaves_nothing(keys, signed, tmp_path, says):
    settings = {"privateKey": keys["ours"][1], "passphrase": "open sesame"} | {
        "passphrase is wrong": {"passphrase": "wrong"},
        "or missing": {"passphrase": ""},
        "different key": {"privateKey": keys["theirs"][1]},
        "not signed": {"publicKey": keys["ours"][0]},
        "not an armoured private": {"privateKey": keys["ours"][0]},
    }.get(says, {})
    content = signed.read_bytes()
    signed.write_bytes({"damaged": content[:-30], "not a PGP": TEXT}.get(says, content))
    with pytest.raises(Stop, match=says):
        Decryption.of(settings).decrypt(signed, tmp_path / "plain", "a.pgp")
    assert not (tmp_path / "plain").exists()
