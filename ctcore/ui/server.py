"""Starts the dashboard with safe settings, and turns away requests that it should not answer."""

import ipaddress
import os
import socket
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import streamlit as st
from starlette.datastructures import Headers
from starlette.middleware import Middleware
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from ctcore.errors import InputError
from ctcore.render.theme import BLUE
from ctcore.ui.login import read_settings
from ctcore.ui.navigation import dashboard

SETTINGS: dict[str, Any] = {
    "browser.gatherUsageStats": False,
    "client.showErrorDetails": "none",
    "client.showErrorLinks": False,
    "client.toolbarMode": "viewer",
    "server.fileWatcherType": "none",
    "server.maxUploadSize": 4096,
    "server.showEmailPrompt": False,
    "theme.headingFontSizes": ["2rem", "1.6rem", "1.3rem"],
    "theme.baseFontSize": 15,
    "theme.light.primaryColor": BLUE,
    "theme.dark.primaryColor": "#2F95DC",
}


class Gate:
    """Answers only to its own name, and only to its own pages.

    That stops DNS rebinding, and keeps foreign origins from Streamlit, which would ask an outside service about them.
    """

    def __init__(self, app: ASGIApp, public_host: str | None = None) -> None:
        self.app, self.public_host = app, public_host

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan" and not self._allows(scope):
            if scope["type"] == "websocket":
                await send({"type": "websocket.close", "code": 1008})
            else:
                await PlainTextResponse("ctcore does not answer at this address.", 403)(scope, receive, send)
            return
        await self.app(scope, receive, send)

    def _allows(self, scope: Scope) -> bool:
        headers = Headers(scope=scope)
        try:
            host, origin = urlsplit(f"//{headers.get('host', '')}"), headers.get("origin")
            if origin and urlsplit(origin).netloc != host.netloc:
                return False
        except ValueError:
            return False
        if self.public_host:
            return host.hostname == self.public_host or is_loopback(host.hostname)
        return is_loopback(host.hostname) and is_loopback((scope.get("client") or ["localhost"])[0])


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def serve(workspace: Path, user: str, host: str, port: int, login: Path | None, *, browser: bool) -> None:
    if not login and not is_loopback(host):
        raise InputError(
            f"Listening on {host} would let other machines in, so it needs --login. See the deployment guide."
        )
    secrets: dict[str, Any] = {"auth": read_settings(login).auth} if login else {}
    public = urlsplit(secrets["auth"]["redirect_uri"]).hostname if login else None
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host} port {port}: {os.strerror(error.errno or 0)}. Try another --port."
        ) from error
    os.environ |= {
        "CTCORE_WORKSPACE": str(workspace),
        "CTCORE_USER": user,
        "CTCORE_LOGIN": str(login.absolute()) if login else "",
    }
    # With its own address given, Streamlit does not look one up to print.
    place = {
        "server.address": host,
        "server.port": port,
        "browser.serverAddress": public or host,
        "server.headless": not browser,
    }
    st.App(dashboard, middleware=[Middleware(Gate, public_host=public)], secrets=secrets).run(config=SETTINGS | place)
