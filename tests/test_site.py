"""The pages that `make site` has built, as Chromium shows them on a phone."""

import re
import zipfile
from pathlib import Path

import nbformat
import pytest
from support import BROWSER

import online_clustering as oc

SITE = Path(__file__).parents[1] / "build" / "site"
DOCSTRINGS = "docs/site/docstrings.html"
PAGES = {str(path.relative_to(SITE)): path.read_text("utf-8") for path in SITE.rglob("*.html")}

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not BROWSER, reason="needs Chromium on the PATH"),
    pytest.mark.skipif(not PAGES, reason="needs `make site`"),
]

# Each gives what is wrong with one element of a page, or nothing.
CHECKS = {
    "bars of a norm differ, or a line may break between them": (
        "math",
        """math => {
            const bars = [...math.querySelectorAll("mo")].filter(o => /[‖|]/.test(o.textContent));
            const size = bar => bar.getBoundingClientRect().height;
            const uneven = (bar, i) => i % 2 && Math.abs(size(bar) - size(bars[i - 1])) > 1;
            return bars.length % 2 || bars.some(uneven);
        }""",
    ),
    "Firefox may break a line at any symbol": ("math", "math => math.children.length > 1"),
    "a function's name touches the letter after it": (
        "mrow > :is(mi, mo):has(+ mi)",
        """name => {
            const [own, next] = [name, name.nextSibling].map(e => e.getBoundingClientRect());
            const text = document.createRange();
            text.selectNodeContents(name);
            const end = Math.min(own.right, text.getBoundingClientRect().right);
            return /^[a-z]{2,}$/.test(name.textContent) && next.left - end < 1;
        }""",
    ),
    "something is cut off with no hint": (
        "article :is(table, img, math)",
        """wide => {
            if (wide.getBoundingClientRect().right <= innerWidth) return false;
            const box = wide.closest(".scrolls");
            return !box || !getComputedStyle(box, "::before").content.includes("Scroll");
        }""",
    ),
    "a table loses its rows' names": (
        "article table",
        """table => {
            table.rows[0].lastElementChild.scrollIntoView({inline: "end", behavior: "instant"});
            const name = table.tBodies[0].rows[0].cells[0].getBoundingClientRect();
            return name.left < 0 || (table.offsetWidth > innerWidth && name.right > innerWidth / 2);
        }""",
    ),
    # No picture has more than 200 dots an inch, or a notebook's more than 100.
    "a picture's labels are too small to read": (
        "article img",
        """img => {
            const dpi = location.pathname.includes("/notebooks/") ? 100 : 200;
            return 10 / 72 * dpi * img.width / img.naturalWidth < 8;
        }""",
    ),
}


@pytest.fixture(scope="module")
def page():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=BROWSER)
        yield browser.new_page(viewport={"width": 390, "height": 800})
        browser.close()


def test_maths_tables_and_pictures_can_be_read(page):
    faults, seen = {}, set()
    for name in (name for name, html in PAGES.items() if re.search("<(math|table|img)", html)):
        page.goto((SITE / name).as_uri())
        page.evaluate("document.fonts.ready.then(() => new Promise(requestAnimationFrame))")
        page.evaluate("new Promise(requestAnimationFrame)")
        for fault, (selector, test) in CHECKS.items():
            script = f"all => [all.length, all.filter({test}).map(e => e.alt || e.textContent)]"
            count, wrong = page.locator(selector).evaluate_all(script)
            seen |= {fault} if count else set()
            faults |= {(fault, name): wrong[0][:80]} if wrong else {}
    assert seen == set(CHECKS)
    assert faults == {}


def test_every_example_runs_as_the_clipboard_gives_it(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page.goto((SITE / DOCSTRINGS).as_uri())
    page.evaluate("""addEventListener("paste", e => pasted = e.clipboardData.getData("text"))""")
    examples = page.locator("pre:has(.gp)").all()
    assert len(examples) > 40
    for example in examples:
        example.evaluate("pre => { pasted = ''; getSelection().selectAllChildren(pre) }")
        page.keyboard.press("ControlOrMeta+C")
        page.keyboard.press("ControlOrMeta+V")
        code = page.evaluate("pasted")
        assert "import" in code
        exec(code, {"__name__": "__main__"})


def test_no_words_of_a_docstring_are_taken_for_a_type_or_a_parameter(page):
    page.goto((SITE / DOCSTRINGS).as_uri())
    names = page.locator(".field-list :is(dt, li > p) > strong:first-child").all_text_contents()
    assert "half_life" in names
    assert [name for name in names if not re.fullmatch(r"\**\w+(, \w+)*", name)] == []
    assert page.locator(".py.property .field-list").all_text_contents() == []


@pytest.mark.parametrize("name", ["index.html", "docs/start.html", "notebooks/start_here.html"])
def test_the_site_serves_the_package(name):
    (link,) = re.findall(r'href="([^"]*\.whl)"', PAGES[name])
    assert f'pip install "./{Path(link).name}[lab]"' in PAGES[name]
    with zipfile.ZipFile((SITE / name).parent / link) as wheel:
        assert "online_clustering/notebooks/start_here.ipynb" in wheel.namelist()


@pytest.mark.parametrize("name", ["docs/data.html", "docs/reference.html"])
def test_a_table_of_prose_fits_a_phone(page, name):
    page.goto((SITE / name).as_uri())
    edges = page.locator("article table").evaluate_all(
        "tables => tables.map(table => table.getBoundingClientRect().right)"
    )
    assert max(edges) <= 390


def test_the_references_names_link_to_their_entries():
    links = set(re.findall(r'href="site/docstrings.html#(.*?)"', PAGES["docs/reference.html"]))
    assert links <= set(re.findall(r'id="(.*?)"', PAGES[DOCSTRINGS]))
    names = [name for name in oc.__all__ if callable(getattr(oc, name))]
    names += ["Result.summary", "Study.summary", "streams.mnist", "notebook.save"]
    assert {f"online_clustering.{name}" for name in names} <= links


@pytest.mark.parametrize("estimator", [oc.OnlineKMeans, oc.OnlineGaussianMixture])
def test_the_estimators_fitted_attributes_have_entries(estimator):
    fitted = [name for name in dir(estimator) if re.fullmatch(r"[a-z]\w*(_|_one)", name)]
    prefix = f'id="online_clustering.{estimator.__name__}.'
    assert "n_samples_seen_" in fitted
    assert [name for name in fitted if f'{prefix}{name}"' not in PAGES[DOCSTRINGS]] == []


def test_a_notebook_that_is_downloaded_alone_has_no_dead_links():
    assert "Run this notebook" not in PAGES["notebooks/README.html"]  # it only lists them
    for name in (name for name in PAGES if re.match("notebooks/(?!README)", name)):
        cells = nbformat.read((SITE / name).with_suffix(".ipynb"), 4).cells
        prose = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
        assert re.findall(r"\]\((?!https://|#)[^)]*\.(?:md|ipynb|png|csv|py)", prose) == []
        assert "online-clustering notebooks" in prose
        assert "online-clustering notebooks" in PAGES[name]
