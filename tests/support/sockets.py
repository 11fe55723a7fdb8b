"""Asks the kernel about the server's end of a loopback connection, which disturbs no statistic."""

import fcntl
import socket
import struct

NETLINK_SOCK_DIAG, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST = 4, 20, 1
SIOCOUTQNSD = 0x894B
TCP_ESTABLISHED = 1
ANY = 0xFFFFFFFF
# nlmsghdr, followed by inet_diag_req_v2 or by inet_diag_msg; see sock_diag(7).
QUESTION = struct.Struct("=IHH8x BBxxI 2s2s16s16s4xII")
ANSWER = struct.Struct("=4xH10x xBxx48x4xI")


def unread_bytes(client: socket.socket) -> int | None:
    """How much of what the client sent the server has yet to read; None once it has hung up."""
    try:
        (host, port), (own_host, own_port) = client.getpeername(), client.getsockname()
    except OSError:
        return None
    [unsent] = struct.unpack("i", fcntl.ioctl(client, SIOCOUTQNSD, bytes(4)))
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, NETLINK_SOCK_DIAG) as kernel:
        kernel.send(QUESTION.pack(
            QUESTION.size, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST, socket.AF_INET, socket.IPPROTO_TCP,
            ANY, port.to_bytes(2, "big"), own_port.to_bytes(2, "big"), socket.inet_aton(host),
            socket.inet_aton(own_host), ANY, ANY,
        ))
        kind, state, queued = ANSWER.unpack_from(kernel.recv(4096))
    return int(unsent + queued) if (kind, state) == (SOCK_DIAG_BY_FAMILY, TCP_ESTABLISHED) else None
