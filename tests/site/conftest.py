import functools
import os
import shutil
import subprocess
import sys
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from helpers import ROOT


def _install(source, target):
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-index", "--no-build-isolation"]
    subprocess.run([*pip, "--target", target, source], check=True)
    return target


@pytest.fixture(scope="session")
def install():
    return _install


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """The package from a built wheel, outside the checkout."""
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, ROOT], check=True)
    return _install(next(folder.glob("*.whl")), folder / "site-packages")


@pytest.fixture(scope="session")
def site(request, shared_cache):
    """A quick build by the installed package, unless SINGULAR_BAYES_SITE names a built one."""
    if given := os.environ.get("SINGULAR_BAYES_SITE"):
        return Path(given).resolve()
    package = request.getfixturevalue("installed")
    environment = os.environ | {"PYTHONPATH": str(package), "SINGULAR_BAYES_CACHE": str(shared_cache)}
    command = [package / "bin/singular-bayes", "book", "--profile", "quick", "--jobs", "1", "--out", "book"]
    subprocess.run(command, cwd=package.parent, env=environment, check=True)
    return package.parent / "book/html"


@pytest.fixture(scope="session")
def address(site):
    class Quiet(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Quiet, directory=site)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        (pytest.fail if os.environ.get("REQUIRE_BROWSER") else pytest.skip)("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def phone(browser, address):
    """A narrow page that fails the test on an outside request, a failed request or a script error."""
    page, faults = browser.new_page(viewport={"width": 375, "height": 740}), []

    def block(route):
        faults.append(f"outside request: {route.request.url}")
        route.abort()

    page.route(lambda url: not url.startswith((address, "file:", "data:", "blob:")), block)
    page.on("pageerror", lambda error: faults.append(f"script error: {error}"))
    page.on("response", lambda response: response.status >= 400 and faults.append(f"missing: {response.url}"))
    yield page
    page.close()
    assert faults == []
