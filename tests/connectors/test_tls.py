"""The HTTP and LUSID clients, against a server whose certificate is its own."""

import ssl
from contextlib import closing
from datetime import UTC, datetime
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from fake_tenant import Tenant

from airflow_rcf.settings.errors import Stop

PATH = "/api/api/portfolios"


def self_signed(path):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=test")
    life = datetime(2020, 1, 1, tzinfo=UTC), datetime(2120, 1, 1, tzinfo=UTC)
    address = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    certificate = x509.CertificateBuilder(name, name, key.public_key(), 1, *life).add_extension(address, False)
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    path.write_bytes(certificate.sign(key, SHA256()).public_bytes(Encoding.PEM) + private)
    return path


@pytest.mark.parametrize("client", ["Api", "Lusid"])
def test_a_certificate_is_refused_until_it_is_trusted(client, environment, fetch, tmp_path, monkeypatch):
    def call():
        if client == "Api":
            return fetch("Api", PATH, connectionId="lusid_default")
        with closing(environment.tenant()) as lusid:
            return lusid.call("GET", PATH)

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate := self_signed(tmp_path / "server.pem"))
    with Tenant(tls=tls) as tenant:
        monkeypatch.setenv("AIRFLOW_CONN_LUSID_DEFAULT", tenant.connection())
        with pytest.raises(Stop, match=r"not trusted: self.signed certificate\. .*SSL_CERT_FILE"):
            call()
        assert not tenant.requests
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        call()
        assert len(tenant.requests) == 1
