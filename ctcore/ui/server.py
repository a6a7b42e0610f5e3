"""Starts the dashboard with safe settings, and turns away requests that it should not answer."""

import asyncio
import ipaddress
import os
import socket
from collections.abc import Collection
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
from ctcore.ui.access import accounts
from ctcore.ui.access.login import read_settings
from ctcore.ui.navigation import dashboard

SETTINGS: dict[str, Any] = {
    "browser.gatherUsageStats": False,
    "client.showErrorDetails": "none",
    "client.showErrorLinks": False,
    "client.toolbarMode": "viewer",
    "logger.hideWelcomeMessage": True,  # which also keeps its prompts for developers off the page
    "server.fileWatcherType": "none",
    "server.maxUploadSize": 4096,
    "server.showEmailPrompt": False,
    "theme.headingFontSizes": ["2rem", "1.6rem", "1.3rem"],
    "theme.baseFontSize": 15,
    "theme.light.primaryColor": BLUE,
    "theme.dark.primaryColor": "#2F95DC",
}


class Gate:
    """Guards the dashboard, so that it answers only to its own name, and only to its own pages.

    That stops DNS rebinding, and keeps foreign origins from Streamlit, which would ask an outside service about them.
    Without a login, it also keeps out the machine's other accounts, but for `guests`.
    """

    def __init__(self, app: ASGIApp, public_host: str | None = None, guests: Collection[str] = ()) -> None:
        self.app, self.public_host, self.guests = app, public_host, guests

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or not (refusal := await self._refusal(scope)):
            await self.app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            await PlainTextResponse(refusal, 403)(scope, receive, send)

    async def _refusal(self, scope: Scope) -> str | None:
        if not self._allows(scope):
            return "ctcore does not answer at this address."
        if self.public_host:
            return None
        if await asyncio.to_thread(accounts.may_connect, tuple(scope["client"]), tuple(scope["server"]), self.guests):
            return None
        return "This dashboard belongs to another account. Its owner can let you in, with ctcore app --allow-account."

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


def serve(
    workspace: Path, user: str, host: str, port: int, login: Path | None, *, browser: bool, guests: Collection[str] = ()
) -> None:
    """Run the dashboard until it is stopped. `guests` are the machine's other accounts that may use it."""
    if not login and not is_loopback(host):
        raise InputError(
            f"Listening on {host} would let other machines in, so it needs --login. See the deployment guide."
        )
    secrets: dict[str, Any] = {"auth": read_settings(login).for_streamlit} if login else {}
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
    gate = Middleware(Gate, public_host=public, guests=accounts.known(guests))
    print(f"The dashboard is starting at http://{f'[{host}]' if ':' in host else host}:{port}", flush=True)
    st.App(dashboard, middleware=[gate], secrets=secrets).run(config=SETTINGS | place)
