import os
import re
import secrets
import socket
import subprocess
import sys
import time

import nbformat
import numpy as np
import pytest
from support import BROWSER

import online_clustering as oc
from online_clustering.app import explorer
from online_clustering.cli import main

WITH_A_SLOW_LEARNER = """
import os, time
import online_clustering as oc

class Slow:
    def predict(self):
        return [[0, 0]]

    def update(self, x):
        time.sleep(0.02)

os.environ["ONLINE_CLUSTERING_PROGRESS"] = "on"
oc.explore(learners={"macqueen": "macqueen", "slow": Slow}, horizon=5000)
"""


def test_without_widgets_it_is_a_still_picture(monkeypatch):
    monkeypatch.setitem(sys.modules, "ipywidgets", None)
    bundle = oc.explore({"mine": [0, 1, 5, 6]}, k=2)._repr_mimebundle_()
    assert set(bundle) == {"image/png", "text/plain"}


def test_a_built_in_stream_brings_its_k_and_a_users_leaves_it():
    menus = oc.explore({"mnist": [0, 1, 5, 6]}, horizon=12)._controls(b"").children[0]
    stream, _, _, k, _ = menus.children
    for name, expected in ("digits", 10), ("three-point", 2), ("mnist", 2):
        stream.value = name
        assert k.value == expected


def test_every_menu_changes_the_picture_or_says_why_not():
    menus, slider, message, _, picture = oc.explore(horizon=30)._controls(b"").children
    stream, learner, loss, k, axis = menus.children
    changes = [(slider, 5), (axis, "linear"), (loss, "full"), (k, 2), (loss, "diagonal")]
    changes += [(learner, "hedged-leaders"), (stream, "mnist"), (stream, "three-point")]
    for control, value in changes:
        before = bytes(picture.value)
        control.value = value
        assert bytes(picture.value) != before
    learner.value = "macqueen"
    assert "k-means only" in message.value


@pytest.mark.parametrize("data", ["circle", np.random.default_rng(0).random((20, 3)) * [5, 1, 1]])
def test_a_unit_is_as_long_on_both_axes(data, monkeypatch):
    figures = []
    monkeypatch.setattr(explorer, "render", lambda figure, *_, **__: figures.append(figure))
    oc.explore({"mine": data}, horizon=20)._picture()
    figures[0].draw_without_rendering()
    origin, corner = figures[0].axes[0].transData.transform([[0, 0], [1, 1]])
    across, up = corner - origin
    assert across == pytest.approx(up, rel=0.01)


@pytest.mark.parametrize("error", [KeyboardInterrupt, ZeroDivisionError])
def test_a_run_that_fails_says_so(error):
    def failing():
        raise error("<b>")

    failed = oc.explore(learners={"ftl": "ftl", "hers": failing}, horizon=5)
    menus, _, message, *_ = failed._controls(b"").children
    menus.children[1].value = "hers"
    assert f"{error.__name__}: &lt;b&gt;" in message.value
    assert "Playing" not in message.value


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """Opens a copied notebook in a JupyterLab on loopback. The explorer has no outputs yet."""
    from playwright.sync_api import sync_playwright

    tmp_path = tmp_path_factory.mktemp("lab")
    assert main(["notebooks", str(tmp_path)]) == 0
    notebook = nbformat.read(tmp_path / "explorer.ipynb", 4)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = []
    nbformat.write(notebook, tmp_path / "explorer.ipynb")
    notebook.cells = [nbformat.v4.new_code_cell(WITH_A_SLOW_LEARNER)]
    nbformat.write(notebook, tmp_path / "slow.ipynb")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    token = secrets.token_hex()
    options = (
        f"--no-browser --allow-root --ip=127.0.0.1 --port={port} --IdentityProvider.token={token}"
    )
    options += (
        " --ServerApp.port_retries=0 --expose-app-in-browser --LabApp.extension_manager=readonly"
    )
    options += (
        " --LabApp.news_url=None --LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"
    )
    private = {
        f"JUPYTER_{kind}_DIR": str(tmp_path / kind) for kind in ("CONFIG", "DATA", "RUNTIME")
    }
    command = [sys.executable, "-m", "jupyterlab", *options.split()]
    server = subprocess.Popen(command, cwd=tmp_path, env=os.environ | private)
    try:
        for _ in range(600):
            assert server.poll() is None
            if list(tmp_path.glob("RUNTIME/jpserver-*.json")):
                break
            time.sleep(0.2)
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=BROWSER, args=["--disable-quic"])

            def opened(name):
                page = browser.new_page(viewport={"width": 900, "height": 1300})
                page.set_default_timeout(180_000)
                page.goto(
                    f"http://127.0.0.1:{port}/lab/workspaces/{name}/tree/{name}.ipynb?token={token}"
                )
                page.get_by_text("| Idle").wait_for()
                return page

            yield opened
            browser.close()
    finally:
        server.terminate()
        server.wait(60)


@pytest.mark.slow
@pytest.mark.skipif(not BROWSER, reason="needs Chromium on the PATH")
def test_the_slider_moves_the_picture_in_real_jupyterlab(lab, tmp_path):
    from playwright.sync_api import expect

    page = lab("explorer")
    expect(page.get_by_text("only if you have saved the notebook").last).to_be_visible()
    page.evaluate("window.jupyterapp.commands.execute('notebook:run-all-cells').then(() => 0)")
    image = page.locator("img.widget-image")
    for place in 100, 30:  # the second time after a reload, with the kernel still alive
        before = image.get_attribute("src")
        pixels = image.screenshot()
        page.locator(".noUi-base").click(position={"x": place, "y": 2})
        expect(image).not_to_have_attribute("src", before, timeout=60_000)
        expect(page.locator(".widget-readout")).not_to_have_text("1000")
        assert image.screenshot() != pixels
        page.evaluate("window.jupyterapp.commands.execute('docmanager:save').then(() => 0)")
        page.reload()
    image.wait_for()
    for box in (menu.bounding_box() for menu in page.locator(".widget-dropdown").all()):
        assert box["x"] + box["width"] <= 900
    page.screenshot(path=tmp_path / "explorer.png")


@pytest.mark.slow
@pytest.mark.skipif(not BROWSER, reason="needs Chromium on the PATH")
def test_a_long_run_shows_the_time_left_and_stops_as_it_says(lab, tmp_path):
    from playwright.sync_api import expect

    page = lab("slow")
    page.evaluate("window.jupyterapp.commands.execute('notebook:run-all-cells').then(() => 0)")
    page.locator(".widget-dropdown select").nth(1).select_option("slow")
    expect(page.get_by_text("Kernel > Interrupt Kernel")).to_be_visible(timeout=60_000)
    bar = page.locator(".widget-output")
    expect(bar).to_contain_text(re.compile(r"<\d+:\d\d"), timeout=60_000)
    page.screenshot(path=tmp_path / "playing.png")
    page.locator(".lm-MenuBar-itemLabel", has_text="Kernel").click(timeout=10_000)
    page.locator(".lm-Menu-itemLabel", has_text="Interrupt Kernel").click(timeout=10_000)
    expect(page.get_by_text("The picture is the previous run's")).to_be_visible(timeout=20_000)
    expect(bar).to_have_text("")


@pytest.mark.slow
@pytest.mark.skipif(not BROWSER, reason="needs Chromium on the PATH")
def test_a_link_opens_a_copied_page_at_its_section_in_real_jupyterlab(lab):
    from playwright.sync_api import expect

    page = lab("three_regimes")
    page.get_by_role("link", name="Proved").first.click()
    heading = page.locator(".jp-MarkdownViewer h2", has_text="12. FTL has logarithmic regret")
    heading.wait_for()
    page.locator(".jp-MarkdownViewer mjx-container").last.wait_for()  # which moves the text
    expect(heading).to_be_in_viewport()
