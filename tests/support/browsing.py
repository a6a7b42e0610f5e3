"""Starts the dashboard, and drives it in Chromium."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from urllib.parse import urlsplit

from helpers import free_port
from playwright.sync_api import expect, sync_playwright
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

CHROMIUM = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
PATIENCE = 180_000  # milliseconds
# Frames are counted too, since a browser that is busy drawing lets time pass without showing what it has heard.
SETTLED = """() => {
    if (!document.querySelector("[data-test-script-state=notRunning]")) {
        window.busyAt = Date.now();
        window.idleFrames = 0;
    }
    return ++window.idleFrames > 12 && Date.now() - window.busyAt > 200;
}"""


@contextmanager
def running(command, port, **options):
    process = subprocess.Popen(list(map(str, command)), **options)
    try:
        while process.poll() is None:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.1)
        assert process.poll() is None
        yield f"http://127.0.0.1:{port}"
    finally:
        process.kill()
        process.wait()


def dashboard(workspace, *options, port=None):
    port = port or free_port()
    command = [sys.executable, "-m", "ctcore", "app", "--no-browser", "--port", port, "--user", "Preparer"]
    return running([*command, "--workspace", workspace, *options], port)


@contextmanager
def visitor(width=1366, height=900, scheme="light"):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)
        yield Visitor(browser.new_context(viewport={"width": width, "height": height}, color_scheme=scheme).new_page())
        browser.close()


class Runs:
    """Follows a page's talk with the server. A busy server can take seconds to start a run, and the page looks idle
    meanwhile. The next click would then cut that run short, and lose the press that asked for it.
    """

    def __init__(self, page):
        self.state, self.fragment, self.finished = "idle", "", 0
        page.on("websocket", self.listen)

    def listen(self, socket):
        self.state = "idle"
        socket.on("framesent", self.sent)
        socket.on("framereceived", self.received)

    def sent(self, frame):
        message = BackMsg.FromString(frame)
        if message.HasField("rerun_script") and not message.rerun_script.is_auto_rerun:
            self.state, self.fragment = "asked", message.rerun_script.fragment_id

    def received(self, frame):
        message = ForwardMsg.FromString(frame)
        if message.HasField("new_session"):
            fragments = message.metadata.run.fragment_ids
            if not fragments or self.fragment in fragments:
                self.state = "running"
        is_whole = message.script_finished != ForwardMsg.FINISHED_EARLY_FOR_RERUN
        if message.HasField("script_finished") and is_whole and self.state == "running":
            self.state, self.fragment, self.finished = "idle", "", self.finished + 1


class Visitor:
    def __init__(self, page):
        self.page, self.requests, self.runs = page, [], Runs(page)
        page.set_default_timeout(PATIENCE / 3)
        page.on("request", lambda request: self.requests.append(request.url))

    @property
    def main(self):
        return self.page.get_by_test_id("stMain")

    @property
    def hosts(self):
        return {urlsplit(url).hostname for url in self.requests if url.startswith(("http", "ws"))}

    def settle(self):
        """Wait until the page has stayed idle for a moment, and check that it did not fail."""
        deadline, drawn = time.monotonic() + PATIENCE / 1000, None
        while self.runs.state != "idle" or drawn != self.runs.finished:
            assert time.monotonic() < deadline, "The page never settled"
            if self.runs.state != "idle":
                self.page.wait_for_timeout(30)
                continue
            drawn = self.runs.finished
            self.page.evaluate("window.busyAt = Date.now(); window.idleFrames = 0")
            self.page.wait_for_function(SETTLED, timeout=PATIENCE)
        assert not self.page.get_by_test_id("stException").count()
        assert "Something unexpected" not in self.page.inner_text("body")

    def open(self, address):
        self.page.goto(address)
        self.page.locator("h1").wait_for()
        self.settle()

    def go(self, title, tab=None):
        menu = self.page.get_by_test_id("stSidebarNav")
        if not (link := menu.get_by_role("link", name=title)).count():
            menu.get_by_text("more").last.click()
        link.click()
        self.settle()
        if tab:
            self.press(tab, "tab")

    def press(self, name, role="button"):
        self.page.get_by_role(role, name=name, exact=True).first.click(timeout=PATIENCE)
        self.settle()

    def type(self, label, text, role="textbox"):
        box = self.page.get_by_role(role, name=label, exact=True)
        box.fill(text)
        box.blur()
        self.settle()

    def choose(self, label, option):
        box = self.page.get_by_role("combobox", name=label)
        box.click()
        box.fill(option)
        self.page.get_by_role("option", name=option).first.click()
        self.settle()

    def apply(self, reason):
        """A change on the Rates page."""
        self.page.get_by_role("textbox", name="Reason", exact=True).fill(reason)
        self.press("Apply")

    def another(self):
        """A second tab of the same browser."""
        return Visitor(self.page.context.new_page())

    def stranger(self):
        """Another browser."""
        return Visitor(self.page.context.browser.new_context(viewport=self.page.viewport_size).new_page())

    def upload(self, *paths):
        for place, path in enumerate(paths):
            with self.page.expect_response("**/upload_file/**"):
                self.page.locator("input[type=file]").nth(place).set_input_files(path)
            self.settle()

    def download(self, name):
        with self.page.expect_download(timeout=PATIENCE) as started:
            self.page.get_by_role("button", name=name, exact=True).first.click()
        return started.value.path().read_bytes()

    def click_on(self, mark):
        mark.scroll_into_view_if_needed()
        box = mark.bounding_box()
        middle = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        # Plotly clicks on the last point that it saw hovered over, so the pointer must cross no other on its way.
        self.page.mouse.move(middle[0], middle[1] - 1)
        self.page.mouse.click(*middle)

    def sees(self, text):
        expect(self.main).to_contain_text(text, timeout=PATIENCE / 3)
