"""Logging in through the organisation's provider, and how long a login holds."""

import os
import time
import tomllib
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit
from urllib.request import urlopen

import streamlit as st
from pydantic import BaseModel, Field, ValidationError

from ctcore.errors import InputError
from ctcore.resources import folder
from ctcore.ui import show
from ctcore.ui.access import cookies
from ctcore.workspace import logouts
from ctcore.workspace.identity import ROLES, Actor, Role
from ctcore.workspace.store import default_folder

SECONDS_BETWEEN_CHECKS = 5
_RETURN = "ctcore_return"
TYPED = "typed, but not recorded"  # in the session's state: what boxes hold, by their keys
_carried: dict[str, tuple[float, dict[str, Any]]] = {}  # by login: when it was issued, and what had been typed
_newest: dict[str, float] = {}  # by login: when the latest was issued


class Session(BaseModel, extra="forbid"):
    """The [session] table of a login file."""

    claim: str = "email"
    hours: float = Field(8, gt=0)
    login_time_claim: str = "auth_time"
    signing_minutes: float = Field(15, gt=0)


class LoginSettings(BaseModel):
    """A login file: the provider, who has each role, and how long a login holds."""

    auth: dict[str, Any]
    roles: dict[Role, list[str]] = Field(min_length=1)
    session: Session = Session()

    @property
    def for_streamlit(self) -> dict[str, Any]:
        """The settings as Streamlit takes them.

        Left to itself, a provider may issue a new token on an old login. These ask for a new one, and its time.
        """
        provider = {name: self.auth[name] for name in ("client_id", "client_secret", "server_metadata_url")}
        provider["client_kwargs"] = {"prompt": "login"} | self.auth.get("client_kwargs", {})
        return self.auth | {"default": provider | {"authorize_params": {"max_age": "0"}}}


def read_settings(path: Path) -> LoginSettings:
    try:
        settings = LoginSettings.model_validate(tomllib.loads(path.read_text(encoding="utf-8")))
    except ValidationError as error:
        table = error.errors()[0]["loc"][0]
        needs = {"roles": f"lists of logins under {', '.join(ROLES)}", "session": ", ".join(Session.model_fields)}
        raise InputError(
            f"{path.name} needs a sound [{table}] table, with {needs.get(str(table), 'its five settings')}."
        ) from error
    except ValueError as error:
        raise InputError(f"{path.name} is not valid TOML: {error}") from error
    needed = ("redirect_uri", "cookie_secret", "client_id", "client_secret", "server_metadata_url")
    if absent := [name for name in needed if not settings.auth.get(name)]:
        raise InputError(f"The [auth] table of {path.name} lacks {', '.join(absent)}.")
    if settings.session.claim == "email" and "microsoftonline." in settings.auth["server_metadata_url"]:
        raise InputError(
            f"With Entra, a tenant's admin can set any email. Set claim = \"oid\" in {path.name}'s [session]."
        )
    return settings


def settings_now() -> LoginSettings | None:
    """Read the login's settings, or return None without one.

    They are read anew, so that a leaver's roles end at once.
    """
    path = os.environ.get("CTCORE_LOGIN")
    return read_settings(Path(path)) if path else None


def workspace_folder() -> Path:
    return Path(os.environ.get("CTCORE_WORKSPACE") or default_folder())


def actor_of(claims: dict[str, Any], settings: LoginSettings, now: float) -> Actor | None:
    """Return who is logged in, or None if nobody is or the login has ended."""
    login, issued = _identity(claims, settings)
    if now - issued > 3600 * settings.session.hours or issued <= logouts.ended(workspace_folder(), login):
        return None
    trusted = login and (settings.session.claim != "email" or claims.get("email_verified") not in (False, "false"))
    roles = tuple(role for role in ROLES if trusted and login in map(str.lower, settings.roles.get(role, [])))
    recent = now - float(claims.get(settings.session.login_time_claim) or 0) <= 60 * settings.session.signing_minutes
    return Actor(name=login or "This login", roles=roles, verified=True, recent=recent)


def current(settings: LoginSettings) -> Actor | None:
    return actor_of(st.user.to_dict(), settings, time.time())


def require(settings: LoginSettings) -> Actor:
    """Stop the page unless someone is logged in."""
    if not (actor := current(settings)):
        st.title("ctcore")
        if st.user.is_logged_in:
            st.text("Your login has ended.")
        button("Log in", settings)
        st.stop()
    login, issued = _identity(st.user.to_dict(), settings)
    _newest[login] = max(issued, _newest.get(login, 0))
    if login in _carried and _carried[login][0] < issued:
        st.session_state.update(_carried.pop(login)[1])
    before, _, address = cookies.read(_RETURN).partition(" ")
    has_returned = address and before != str(st.user.get("iat"))
    if has_returned and not st.session_state.get(_RETURN):
        st.session_state[_RETURN] = True
        name, query = urlsplit(address).path, urlsplit(address).query
        if name in {page.stem for page in folder("pages").glob("*.py")}:
            st.switch_page(folder("pages") / f"{name}.py", query_params=dict(parse_qsl(query)))
    if has_returned:
        cookies.write(_RETURN, "", 0)

    @st.fragment(run_every=SECONDS_BETWEEN_CHECKS)
    def watch() -> None:
        """Check the login from time to time. An idle tab must not go on showing what its login may no longer see."""
        latest = current(settings_now() or settings)
        if not latest or latest.roles != actor.roles:
            st.rerun()

    watch()
    return actor


def button(label: str, settings: LoginSettings) -> None:
    """Draw the button that logs in.

    The provider sends everyone back to Home in a new session. So the page that was wanted waits in a cookie, and what
    was typed waits here.
    """
    page = urlsplit(st.context.url or "").path.rpartition("/")[2]
    cookies.write(_RETURN, f"{st.user.get('iat')} {page}?{urlencode(st.query_params.to_dict())}", 900)
    if st.button(label, type="primary"):
        try:
            urlopen(settings.auth["server_metadata_url"], timeout=10).close()
        except OSError:
            show.problem("Your login provider is not answering. Try again soon, or tell whoever runs ctcore.")
        else:
            login, issued = _identity(st.user.to_dict(), settings)
            if typed := st.session_state.get(TYPED):
                _carried[login] = issued, typed
            st.login()


def log_out(settings: LoginSettings) -> None:
    """End all of a person's logins.

    Streamlit ends only this tab's login. Another tab may hold the same one, an earlier one or a later one.
    """
    login, issued = _identity(st.user.to_dict(), settings)
    logouts.record(workspace_folder(), login, max(issued, _newest.get(login, 0)))
    st.logout()


def _identity(claims: dict[str, Any], settings: LoginSettings) -> tuple[str, float]:
    return str(claims.get(settings.session.claim) or "").lower(), _issued(claims)


def _issued(claims: dict[str, Any]) -> float:
    """Return when a login was made.

    Entra backdates `iat` by five minutes, which would put a new login before a recent logout.
    """
    return max(float(claims.get(name) or 0) for name in ("iat", "auth_time"))
