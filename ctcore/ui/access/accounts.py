"""Tells whose process is at the other end of a connection from this machine."""

import getpass
import os
import socket
import sys
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import psutil

from ctcore.errors import InputError

Address = tuple[str, int]


def known(names: Collection[str]) -> list[str]:
    """Check the accounts that are let in. A misspelt one would otherwise let nobody in and say nothing."""
    if sys.platform != "win32":
        import pwd

        for name in names:
            try:
                pwd.getpwnam(name)
            except KeyError:
                raise InputError(f"This machine has no account called {name}.") from None
    return list(names)


def may_connect(client: Address, server: Address, guests: Collection[str]) -> bool:
    """Whether a connection's account is let in.

    The dashboard's own account may, and so may `guests` and root, which can read the workspace anyway.
    """
    if sys.platform == "linux":
        import pwd

        return _socket_owner(client, server) in {0, os.getuid(), *(pwd.getpwnam(name).pw_uid for name in guests)}
    return _is_held_by({getpass.getuser(), *guests}, client, server)


def _socket_owner(client: Address, server: Address) -> int | None:
    """Find the account that holds a socket.

    The kernel's table names it even where the process cannot be inspected, as with a sandboxed browser.
    """
    for table in ("tcp", "tcp6"):
        with suppress(FileNotFoundError):  # a machine without IPv6
            for line in Path("/proc/net", table).read_text(encoding="ascii").splitlines()[1:]:
                _, local, remote, *_, uid, _, inode = line.split()[:10]
                # A socket that has been closed is listed as root's, with no inode.
                if inode != "0" and (_address(local), _address(remote)) == (client, server):
                    return int(uid)
    return None


def _address(text: str) -> Address:
    host, port = text.split(":")
    packed = b"".join(int(host[k : k + 8], 16).to_bytes(4, sys.byteorder) for k in range(0, len(host), 8))
    written = socket.inet_ntop(socket.AF_INET if len(packed) == 4 else socket.AF_INET6, packed)
    return written.removeprefix("::ffff:"), int(port, 16)


def _is_held_by(accounts: set[str], client: Address, server: Address) -> bool:
    wanted = {name.casefold() for name in accounts}
    for process in psutil.process_iter(["username"]):
        if (process.info["username"] or "").rpartition("\\")[2].casefold() in wanted:
            with suppress(psutil.Error):
                if any(
                    (connection.laddr, connection.raddr) == (client, server)
                    for connection in process.net_connections("tcp")
                ):
                    return True
    return False
