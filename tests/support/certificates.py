"""Makes certificates with the openssl program, and connections that use them."""

import ssl
from dataclasses import dataclass
from pathlib import Path

from support.programs import output_of
from support.server import Wire


@dataclass(frozen=True)
class Identity:
    certificate: Path
    key: Path

    def server_options(self, *settings: str) -> list[str]:
        files = [f"ssl_chain_cert={self.certificate}", f"ssl_key={self.key}"]
        return ["-Z", "-o", ",".join([*files, *settings])]


def _make(folder: Path, name: str, *options: str | Path) -> Identity:
    made = Identity(folder / f"{name}.pem", folder / f"{name}.key")
    output_of(
        "openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc",
        "-subj", f"/CN={name}", "-out", made.certificate, "-keyout", made.key, *options,
    )
    return made


def make_expired(folder: Path) -> Identity:
    made = _make(folder, "expired")
    # Unlike req, x509 takes a lifetime that is negative.
    output_of("openssl", "x509", "-new", "-subj", "/CN=expired", "-days", "-1", "-key", made.key,
              "-out", made.certificate)
    return made


class Authority:
    """A fresh one, whose files go in a new folder."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self.folder = folder
        self._own = _make(folder, f"{folder.name}-authority")
        self.certificate = self._own.certificate

    def issue(self, name: str, hosts: str = "IP:127.0.0.1,DNS:localhost") -> Identity:
        return _make(
            self.folder, name, "-CA", self.certificate, "-CAkey", self._own.key,
            "-addext", "basicConstraints=CA:FALSE", "-addext", f"subjectAltName={hosts}",
        )

    def trusted_by(self, client: Identity | None = None) -> ssl.SSLContext:
        """The context of a client that trusts this authority alone."""
        context = ssl.create_default_context(cafile=self.certificate)
        if client:
            context.load_cert_chain(client.certificate, client.key)
        return context


class TlsWire(Wire):
    socket: ssl.SSLSocket

    def __init__(
        self, port: int, context: ssl.SSLContext, session: ssl.SSLSession | None = None
    ) -> None:
        super().__init__(port)
        self.reader.close()
        self.socket = context.wrap_socket(
            self.socket, server_hostname="127.0.0.1", session=session, suppress_ragged_eofs=False
        )
        self.reader = self.socket.makefile("rb")
