"""A mock login provider, and a login file that a test can change while the dashboard runs."""

import json
import subprocess
from urllib.parse import urlsplit

from browsing import running
from helpers import free_port

from ctcore import outputs


class Logins:
    def __init__(self, folder):
        self.path, self.port, self.provider_port = folder / "login.toml", free_port(), free_port()
        self.tables = {
            "auth": {
                "redirect_uri": f"http://127.0.0.1:{self.port}/oauth2callback",
                "cookie_secret": "a secret for this test alone, long enough",
                "client_id": "ctcore",
                "client_secret": "unused",
                "server_metadata_url": f"http://127.0.0.1:{self.provider_port}/.well-known/openid-configuration",
            }
        }

    def set(self, table, **values):
        self.tables[table] = self.tables.get(table, {}) | values
        lines = []
        for name, settings in self.tables.items():
            lines += [f"[{name}]", *(f"{key} = {json.dumps(value)}" for key, value in settings.items())]
        outputs.write(self.path, "\n".join(lines).encode())

    def provider(self):
        return running(
            ["oidc-provider-mock", "--port", self.provider_port], self.provider_port, stderr=subprocess.DEVNULL
        )


def log_in(user, email, button="Log in"):
    # The mock's own page asks for a style sheet from elsewhere.
    user.page.route(elsewhere, lambda route: route.abort())
    user.page.get_by_role("button", name=button).click()
    user.page.locator("input[name=sub]").first.fill(email)
    assert "prompt=login" in user.page.url and "max_age=0" in user.page.url
    user.page.get_by_role("button", name="Authorize").click()
    user.page.get_by_role("button", name="Log out").wait_for()
    user.page.unroute(elsewhere)
    user.requests.clear()
    user.settle()


def elsewhere(url):
    return urlsplit(url).hostname != "127.0.0.1"
