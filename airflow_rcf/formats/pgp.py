"""PGP, by the real `gpg`, in a throw-away home that holds only the keys that the settings give."""

import logging
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from airflow_rcf.formats.archives import allowance, too_large
from airflow_rcf.settings.errors import Stop
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.model import Settings, Validation
from airflow_rcf.settings.secrets import connection, hide

_OFFLINE = ["--disable-dirmngr", "--no-auto-key-locate", "--no-auto-key-retrieve"]


class _Keys(Settings):
    connection_id: str | None = setting(
        "An Airflow connection whose extras `private_key` and `public_key` hold armoured keys, and whose password "
        "is the passphrase.",
        None,
    )
    private_key: str | None = setting(
        "Your armoured private key, as a `SECRET:` token. It decrypts, or signs what is encrypted.",
        None,
        also=("signingKey",),
        tokens="secrets",
        repr=False,
    )
    passphrase: str | None = setting(
        "The private key's passphrase, as a `SECRET:` token.", None, tokens="secrets", repr=False
    )
    public_key: str | None = setting(
        "The other party's armoured public key. Files are encrypted to it; one that is decrypted must be signed by it.",
        None,
        also=("recipientPublicKey", "senderPublicKey"),
        tokens="secrets",
    )

    @contextmanager
    def _keyring(self, needed: str) -> Iterator[tuple[Any, list[str], list[str], str | None]]:
        """gpg, the fingerprints of our keys and of theirs, and the passphrase."""
        private, public, passphrase = self.private_key, self.public_key, self.passphrase
        if self.connection_id:
            stored = connection(self.connection_id)
            private = private or stored.extra_dejson.get("private_key")
            public = public or stored.extra_dejson.get("public_key")
            passphrase = passphrase or stored.password
            if not (private if needed == "private_key" else public):
                raise Stop(f'The Airflow connection "{self.connection_id}" has no extra "{needed}".')
        if private:
            hide(private)
        with tempfile.TemporaryDirectory(prefix="rcf-gpg-", ignore_cleanup_errors=True) as home:
            # The agent that gpg starts ends when its home is removed.
            gpg = _gpg(home)
            ours, theirs = _import(gpg, private, "private"), _import(gpg, public, "public")
            # Given an empty passphrase, python-gnupg has gpg take the file's first line for one.
            yield gpg, ours, theirs, (passphrase or "").rstrip("\r\n") or None


class Decryption(_Keys):
    """The key that opens PGP files."""

    def check(self, validation: Validation) -> None:
        if not self.connection_id:
            self.require(validation, 'or "connectionId"', "private_key")

    def decrypt(self, source: Path, to: Path, name: str) -> None:
        with self._keyring("private_key") as (gpg, _, senders, passphrase), source.open("rb") as file:
            limit = ["--max-output", str(allowance(source))]
            result = gpg.decrypt_file(file, passphrase=passphrase, output=str(to), always_trust=True, extra_args=limit)
        is_signed = result.valid and result.pubkey_fingerprint in senders
        if _was_decrypted(result.stderr) and (is_signed or not senders):
            return
        # gpg writes as it goes, and learns of damage only at the end.
        to.unlink(missing_ok=True)
        if "--max-output" in result.stderr:
            raise too_large(name)
        raise Stop(f"{name} could not be decrypted: {_why_not_decrypted(result.stderr)}.")


class Encryption(_Keys):
    """The key that files are encrypted to, and the one that signs them."""

    armor: bool = setting("Write text (`.asc`) rather than binary.", False)

    def check(self, validation: Validation) -> None:
        if not self.connection_id:
            self.require(validation, 'or "connectionId"', "public_key")

    def encrypt(self, source: Path, to: Path) -> None:
        with self._keyring("public_key") as (gpg, signers, recipients, passphrase), source.open("rb") as file:
            signing = {"sign": signers[0], "passphrase": passphrase} if signers else {}
            result = gpg.encrypt_file(file, recipients, always_trust=True, armor=self.armor, output=str(to), **signing)
        if not result.ok or result.returncode:
            to.unlink(missing_ok=True)
            if "INV_RECP" in result.stderr:
                raise Stop("The PGP public key cannot be encrypted to. It may have expired or been revoked.")
            raise Stop(f"The file could not be encrypted and signed ({result.status}). Check the key and passphrase.")


def _gpg(home: str) -> Any:
    logging.getLogger("gnupg").setLevel(logging.ERROR)  # It warns of exit codes that are explained here.
    try:
        import gnupg  # type: ignore[import-untyped]

        return gnupg.GPG(gnupghome=home, options=[*_OFFLINE, "--pinentry-mode", "loopback"])
    except ImportError:
        raise Stop('PGP needs an extra: pip install "airflow-rcf[pgp]".') from None
    except OSError:
        raise Stop("PGP needs the gpg program, which is not installed on this worker.") from None


def _import(gpg: Any, key: str | None, kind: str) -> list[str]:
    if not key:
        return []
    imported = gpg.import_keys(key.strip().encode())
    if not imported.fingerprints or (kind == "private" and not imported.sec_read):
        raise Stop(f"The PGP {kind} key is not an armoured {kind} key. Check that its line breaks were kept.")
    return list(dict.fromkeys(imported.fingerprints))


def _statuses(log: str) -> set[str]:
    return {line.split()[1] for line in log.splitlines() if line.startswith("[GNUPG:] ")}


def _was_decrypted(log: str) -> bool:
    """A signature by an unknown key makes gpg exit with an error, though the file is whole."""
    statuses = _statuses(log)
    faults = {"DECRYPTION_FAILED", "BADMDC", "BADSIG", "NODATA", "UNEXPECTED"}
    return "DECRYPTION_OKAY" in statuses and not statuses & faults and "--max-output" not in log


def _why_not_decrypted(log: str) -> str:
    statuses = _statuses(log)
    if _was_decrypted(log):
        return "it is not signed by the sender's public key"
    if "ENC_TO" not in statuses:
        return "it is not a PGP-encrypted file"
    if "DECRYPTION_KEY" in statuses:
        return "it is damaged or cut off"
    if statuses & {"KEY_CONSIDERED", "NEED_PASSPHRASE"}:
        return "the passphrase is wrong or missing"
    return "it was encrypted to a different key"
