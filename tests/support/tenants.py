"""A cache that a site and a stream of logs share."""

from pathlib import Path

from support.logins import text_login
from support.server import Server, Wire

WEB_AND_LOGS = """\
admins = ["ops"]

[tenants.web]
prefixes = [":1:", "session:"]
reserve = "40%"
users = ["web"]
readers = ["reports"]

[tenants.logs]
users = ["loki"]
"""
USERS = "ops", "web", "reports", "loki"
DENIED = b"CLIENT_ERROR access denied\r\n"


def tenant_options(folder: Path, text: str = WEB_AND_LOGS, name: str = "tenants") -> list[str]:
    (folder / "users").write_text("".join(f"{user}:secret\n" for user in USERS))
    (folder / name).write_text(text)
    return ["-Y", str(folder / "users"), "--tenants", str(folder / name)]


def connect_as(server: Server, user: str) -> Wire:
    wire = server.connect()
    if (reply := wire.ask(text_login(f"{user} secret".encode()))) != b"STORED\r\n":
        wire.close()
        raise PermissionError(reply)
    return wire
