"""--size-report=FILE.html, in headless Chromium."""
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

from report.helpers import blobs, read, rename, repetitive, script

REPORT = "--size-report=size.html"


class Page:
    def __init__(self, browser, project):
        self.browser = browser
        browser.get((project.folder / "size.html").as_uri())

    def find(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        return self.browser.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector)

    def rows(self, table="#parts"):
        cells, width = (self.texts(f"{table} [role={role}]") for role in ("cell", "columnheader"))
        return [cells[at:at + len(width)] for at in range(0, len(cells), len(width))]

    def names(self):
        return [row[1] for row in self.rows()]

    def press(self, label):
        self.browser.find_element(By.XPATH, f"//button[text()='{label}']").click()

    def tile(self, name):
        return self.find(f".tile[title^='{name}\\a']")

    def click_heading(self, name):
        tile = self.tile(name)
        ActionChains(self.browser).move_to_element_with_offset(
            tile, 0, 8 - tile.size["height"] // 2).click().perform()


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    # Its sandbox does not start as root. The page needs no network, so no name resolves.
    for flag in ["--headless=new", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage",
                 "--window-size=1200,1600", "--host-resolver-rules=MAP * ~NOTFOUND"]:
        options.add_argument(flag)
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as driver:
        yield driver


@pytest.fixture
def open_page(browser):
    """The log would show an exception, or the page's policy refusing to load something."""
    yield lambda project: Page(browser, project)
    assert browser.get_log("browser") == []


@pytest.fixture
def page(rv32, open_page):
    library = rv32.archive("libfont.a", blobs(rv32, {"glyphs": 3000, "kerning": 500}, "glyphs"),
                           blobs(rv32, {"widths": 1500}, "widths"))
    rv32.ld(blobs(rv32, {"logo": 2000, "menu": 500}, "main"), "--whole-archive", library,
            blobs(rv32, {"buffer": 600}, "state", ".bss"), REPORT, script=script(10000, 1000))
    return open_page(rv32)


def test_gauges_and_tiles_are_to_scale(page):
    def area(name):
        return page.tile(name).rect["width"] * page.tile(name).rect["height"]

    assert page.texts("#regions .number") == ["7,500 of 10,000 bytes, 75.0%",
                                              "600 of 1,000 bytes, 60.0%"]
    track, bar = page.find("#regions .track"), page.find("#regions .track div")
    assert bar.rect["width"] / track.rect["width"] == pytest.approx(0.75, abs=0.01)
    assert area("libfont.a") / area("main.o") == pytest.approx(2, abs=0.02)


def test_the_map_fits_beside_a_scroll_bar(rv32, browser, open_page):
    rv32.ld(blobs(rv32, {f"s{n}": 100 for n in range(30)}), REPORT, script=script())
    usual = browser.get_window_size()
    browser.set_window_size(1200, 1000)
    page = open_page(rv32)
    widths = page.find(".tile.outer").rect["width"], page.find("#treemap").rect["width"]
    browser.set_window_size(**usual)
    assert widths[0] == pytest.approx(widths[1], abs=1)


def test_zooming_in_and_out(page):
    page.click_heading("libfont.a")
    assert page.names() == ["glyphs", "widths", "kerning"]
    assert page.texts(".tile.outer") == ["glyphs.o  3,500", "widths.o  1,500"]
    page.tile("glyphs.o").send_keys(Keys.ENTER)
    assert page.texts("#path button") == ["Flash image", "libfont.a", "glyphs.o"]
    assert page.find("#shown").text == "3,500 bytes in 2 parts"
    page.press("Flash image")
    assert page.find("#shown").text == "7,500 bytes in 5 parts"


def test_searching_names_and_files(page):
    page.find("#search").send_keys("MAIN.o")
    assert page.names() == ["logo", "menu"]
    assert page.texts(".tile.outer") == ["main.o  2,500"]
    page.find("#search").send_keys("?")
    assert page.names() == page.texts(".tile") == []


def test_sorting(page):
    assert [row[0] for row in page.rows()] == ["3,000", "2,000", "1,500", "500", "500"]
    page.press("Name")
    assert page.names() == ["glyphs", "kerning", "logo", "menu", "widths"]
    page.press("Name")
    assert page.names() == ["widths", "menu", "logo", "kerning", "glyphs"]


def test_another_region_by_section(page):
    Select(page.find("#scope")).select_by_visible_text("Region ram")
    Select(page.find("#grouping")).select_by_value("section")
    assert page.names() == ["buffer"]
    assert page.texts(".tile.outer") == [".bss  600"]


def test_savings_changes_and_overflow(rv32, open_page):
    code = repetitive(rv32)
    rv32.ld(code, "-e run --size-report=old.json", script=script())
    rv32.ld_error(code, "-e run -Oz --no-rewrite=run --size-baseline=old.json", REPORT,
                  "--size-report=size.json", script=script(flash=10))
    page, report = open_page(rv32), read(rv32)
    passes, change = report["savings"]["passes"], report["changes"]["parts"][0]
    assert passes and page.find("#savings").text.split("\n")[1:-1] == [
        str(step[field]) for step in passes for field in ("option", "bytes")]
    assert page.find("#changes").is_displayed()
    assert page.rows("#changed-parts")[0][1:4] == [
        str(change[field]) for field in ("before_bytes", "after_bytes", "name")]
    assert page.rows("#reasons")[0][2:] == ["--no-rewrite", "run"]
    assert f"{report['flash_bytes'] - 10} over" in page.find("#regions .over .number").text


def test_names_stay_text(rv32, open_page):
    names = [b"</script><img src=x onerror=alert(1)>", b"<!--<script>", b"__proto__",
             b"\"'&amp;\xff\xe2\x80\xa8", b"operator<<"]
    placeholders = [chr(ord("A") + at) * len(name) for at, name in enumerate(names)]
    code = blobs(rv32, {name: 100 - at for at, name in enumerate(placeholders)})
    for placeholder, name in zip(placeholders, names):
        rename(code, placeholder, name)
    rv32.ld(code.rename(rv32.folder / "<b>.o"), REPORT, script=script(), output="<i>.elf")
    page = open_page(rv32)
    assert page.names() == [name.decode(errors="backslashreplace") for name in names]
    assert page.texts(".tile.outer") == ["<b>.o  490"] and page.find("h1").text == "<i>.elf"
    assert page.texts("img, b") == []


def test_an_empty_image(rv32, open_page):
    rv32.ld(rv32.asm(""), REPORT, script=script())
    assert open_page(rv32).find("#summary").text.startswith("0 bytes of flash")


def test_fifty_thousand_symbols_need_few_elements(rv32, open_page):
    sizes = {f"s{n}": 1 + n % 7 for n in range(49999)} | {"largest": 999}
    rv32.ld(blobs(rv32, sizes, "many"), REPORT, script=script())
    page = open_page(rv32)
    assert page.find("#shown").text == f"{sum(sizes.values()):,} bytes in 50,000 parts"
    assert page.names()[0] == "largest"
    assert page.browser.execute_script("return document.querySelectorAll('*').length") < 5000
    page.browser.execute_script("parts.scrollTop = parts.scrollHeight")
    WebDriverWait(page.browser, 60).until(lambda _: page.names()[-1] == "s49994")
    page.tile("49,999 smaller").click()
    assert page.find("#shown").text.endswith("in 49,999 parts")
    page.find("#search").send_keys("s49998")
    assert page.names() == ["s49998"]
