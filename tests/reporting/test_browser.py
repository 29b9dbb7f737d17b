"""Does ordinary jobs with both kinds of page, opened from disk in a browser."""

import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin

import maskrecords
from maskrecords.reporting import catalogue
from tests.support.scenes import HTML_CLASS, HTML_KEY
from tests.support.sources import Truth, random_truth, save_image, write_sample

pytestmark = pytest.mark.slow

COUNT, NUCLEI, LONG_NAME = 131, 374, "polymorphonuclear leukocyte"


@pytest.fixture(scope="session")
def many(tmp_path_factory):
    """More samples than have a picture or fit a page. One is wide, padded and crowded."""
    folder, rng = tmp_path_factory.mktemp("many"), np.random.default_rng(0)
    for number in range(COUNT - 1):
        truth = random_truth(rng, (16, 16), 1, [LONG_NAME])
        write_sample(folder / "src", f"it's {number}", truth)
    write_sample(folder / "src", "crowded", Truth(np.full((128, 256, 3), 60, np.uint8), []))
    for number in range(NUCLEI):
        (row, column), mask = divmod(number, 28), np.zeros((128, 256), bool)
        mask[9 * row + 1 : 9 * row + 7, 9 * column + 1 : 9 * column + 7] = True
        save_image(folder / f"src/crowded/masks/{LONG_NAME}/{number}.png", mask)
    maskrecords.build(folder / "src", folder / "out", size=256, workers=0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(catalogue, "_ROWS_IN_FILE", 50)
        maskrecords.report(folder / "out", folder, gallery=20, draw="crowded", max_decoded=0)
    return folder


@pytest.fixture(scope="session")
def flagged(faulty, tmp_path_factory):
    return maskrecords.report(faulty, tmp_path_factory.mktemp("report")).path


def test_every_sample_is_found_and_counted_and_one_without_a_picture_says_so(desktop, many):
    page = desktop
    page.open(many / "index.html", "drawn=no")
    page.shows("#matching", ["110 of 131 samples, 110 without a picture"])
    key = page.texts(".card .key")[-1]
    page.click("#clear")
    folder = many / "src" / key
    for pasted in (
        f" {key.upper()}\t",
        f'"{folder}/images/image.png" ',
        (folder / "images/image.png").as_uri(),
        f"C:\\data\\{key}\\masks\\0000.png",
    ):
        page.paste(pasted)
        assert page.texts(".card .key")[0] == key
    page.click(".card")
    assert shlex.split(page.texts("#draw-flag")[0]) == ["--draw", key]
    page.click("#close")
    page.paste("it's 999")
    assert page.texts("#search-note") == ["No sample has this key or path, among all 131."]

    page.open(many / "index.html", "sample=gone")
    assert "names the sample gone, which is not" in page.texts("#search-note")[0]
    page.choose("split", "eval")
    page.choose("sort", "key")
    in_eval = maskrecords.open_dataset(many / "out").table("eval")["key"].tolist()
    assert page.texts(".card .key") == in_eval
    assert page.find("[data-state=split] [value=eval]").text == f"eval ({len(in_eval)})"


def test_a_leak_names_its_files_and_next_stays_within_it(page, flagged, faulty):
    page.open(flagged)
    leaks = maskrecords.check(faulty).findings[0]
    number = 1 + [case.samples for case in leaks.cases].index(("val/jpeg", "train/png"))
    case = f"[data-case=split-leak-{number}]"
    assert page.texts(f"{case} > *") == [
        "2 nearly identical images in eval and train",
        "val/jpeg/images/image.jpg Keep eval 150 × 150",  # noqa: RUF001
        "train/png/images/image.png Remove train 192 × 192",  # noqa: RUF001
    ]
    assert page.texts("#finding-split-leak pre") == [leaks.command]
    page.click(f"{case} .member")
    for key, verdict in [("train/png", "Remove"), ("val/jpeg", "Keep")]:
        page.click("[data-step='1']")
        assert page.texts("#viewed-key, #viewed-badges :first-child") == [key, verdict]
    page.press(Keys.ESCAPE)
    page.has("#viewer", 0)
    page.click("#finding-whole-image-masks [data-filter]")
    assert set(page.texts(".card .key")) == {"train/inverted", "train/surrounding"}
    assert page.is_in_reach("[data-state=q]")


def test_a_crowded_image_has_outlines_zoom_and_pan_with_the_switches_in_reach(page, many):
    def photo():
        return page.boxes("#stage .photo")[0]

    page.open(many / "index.html", "sample=crowded")
    page.has("#stage .outline", NUCLEI)
    assert len(set(page.each("#stage .outline", "getComputedStyle(one).stroke"))) == NUCLEI
    page.expect(lambda: page.each("#stage .photo", "one.naturalHeight"), [128])
    assert page.is_in_reach("#viewer :is(button, .chip)")
    stage, fitted = page.find("#stage"), photo()
    assert fitted["width"] == pytest.approx(stage.rect["width"], abs=1)

    ActionChains(page.driver).scroll_from_origin(ScrollOrigin(stage, 0, 0), 0, -300).perform()
    page.expect(lambda: photo()["width"] > 1.3 * fitted["width"], True)
    page.press("+", "+")
    before = photo()
    drag = ActionChains(page.driver, duration=0).move_to_element(stage)
    drag.click_and_hold().move_by_offset(-60, 0).release().perform()
    assert photo()["x"] == pytest.approx(before["x"] - 60, abs=1)
    # The first outline is of the square from (1, 1) to (7, 7).
    scale, middle = (
        photo()["width"] / 256,
        min(b["x"] + b["width"] / 2 for b in page.boxes("#stage .outline")),
    )
    assert middle == pytest.approx(photo()["x"] + 4 * scale, abs=1)

    page.press("0")
    ActionChains(page.driver, duration=0).move_to_element(page.find("#stage g")).click().perform()
    assert page.texts("#pointed")[0].startswith(f"Instance 0: {LONG_NAME}, 36 px · x=")
    page.press("o")
    assert (photo(), page.boxes("#stage .outline")) == (fitted, [])


def test_a_report_that_was_copied_in_part_says_so(desktop, flagged, tmp_path):
    copy = shutil.copytree(Path(flagged).parent, tmp_path / "copy")
    (copy / "samples/0.js").unlink()
    desktop.open(copy / "index.html", "page=1")
    desktop.shows(
        ".absent", ["samples/0.js is missing or damaged. Copy the report's whole folder."]
    )
    assert desktop.take_errors() == [(copy / "samples/0.js").as_uri()]


def test_two_fingers_zoom(phone, many):
    phone.open(many / "index.html", "sample=crowded")
    phone.has("#stage .photo", 1)
    actions = ActionBuilder(phone.driver)
    for name, way in (("thumb", -1), ("finger", 1)):
        finger = actions.add_pointer_input("touch", name)
        finger.create_pointer_move(0, 195 + 30 * way, 300)
        finger.create_pointer_down(button=0)
        finger.create_pointer_move(0, 195 + 90 * way, 300)
        finger.create_pointer_up(0)
    actions.perform()
    phone.expect(lambda: round(phone.boxes("#stage .photo")[0]["width"] / 390, 1), 3)


def test_filtering_shows_the_first_match_and_back_and_reload_keep_the_state(page, many):
    def scrolled():
        return round(page.run("return scrollY"))

    page.open(many / "index.html")
    page.click("[data-turn='1']")
    second_page = page.texts(".card .key")
    page.reach(".card:nth-child(40)")
    page.choose("split", "train")
    assert page.is_in_reach(".card:first-child .stage")
    page.driver.back()
    page.shows(".card .key", second_page)

    page.reach(".card:nth-child(30)")
    place = scrolled()
    page.driver.refresh()
    page.shows(".card .key", second_page)
    page.expect(lambda: abs(scrolled() - place) < 5, True)

    page.choose("sort", "-instances")
    page.click(".card")
    page.has("#stage .outline", NUCLEI)
    page.press("+", "l")
    scale = page.texts("#scale")
    page.driver.refresh()
    page.shows("#scale, #viewed-key", [*scale, "crowded"])
    assert page.find("#viewer [data-state=brighten]").is_selected()
    page.driver.back()
    page.has("#viewer", 0)
    assert page.texts(".card .key")[0] == "crowded"


def test_bars_names_columns_and_plots_can_be_read_at_any_width(page, many, flagged):
    page.open(many / "index.html")
    assert page.boxes("#classes .stack")[0]["width"] > 200
    assert page.each("#classes .name", "one.getClientRects().length") == [1]
    assert len(page.texts(".plot .axis")) == 2 * len(page.boxes(".plot"))
    page.click(".plot:nth-child(2) rect:last-child")
    assert page.texts(".plot:nth-child(2) output") == ["0 to 19: 130 samples"]
    page.click(".plot:nth-child(2) summary")
    assert page.texts(".plot:nth-child(2) tbody th") == ["0 to 19", "360 to 379"]
    for path in (many / "index.html", flagged):
        page.open(path)
        assert (
            max(page.each("main td, main th, nav a", "one.getBoundingClientRect().right"))
            <= page.width
        )
        assert set(page.each("html, .scrolls", "one.scrollWidth - one.clientWidth")) == {0}


def test_changes_and_rejections_are_listed_and_names_made_of_html_stay_text(desktop, flagged):
    page, key = desktop, f"val/{HTML_KEY}"
    page.open(flagged)
    assert page.texts("#rejected td")[0] == "train/broken/images/image.png"
    assert page.texts("#removed li") == ["train/gone"]
    assert page.texts("#changed li")[0].startswith("train/edited the image's pixels changed")
    assert key in page.texts("#added li")
    assert HTML_CLASS in page.texts("#classes .name")
    page.choose("class", HTML_CLASS)
    assert page.texts(".card .key") == [key]
    page.click(".card")
    page.shows("#stage .tags span, #viewed-key", [HTML_CLASS, key])
    (tag,), (outline,) = page.boxes("#stage .tags span"), page.boxes("#stage .outline")
    assert outline["top"] <= tag["top"] < tag["bottom"] <= outline["bottom"]
    assert page.boxes("[onerror], [onload]") == []
    assert page.driver.title.startswith("out, version 2")


@pytest.fixture(scope="session")
def compared(planted):
    a, b, out = (planted / name for name in ("a.json", "b.json", "out"))
    return maskrecords.evaluate(a, out, against=b, report=planted / "compared")


def test_a_comparison_is_sorted_and_one_viewer_shows_labels_predictions_and_errors(
    page, planted, compared
):
    page.open(planted / "compared/index.html")
    scores = [f"{one.metrics['mask_ap']:.3f}" for one in (compared, compared.against.other)]
    assert page.texts(".totals dd") == [*scores, "0.000", "4"]
    assert page.texts("#scored-at") == ["Scored at the original sizes"]
    assert page.texts("#notes li") == list(compared.notes) != []
    assert page.texts("#comparison a") == ["better on 1 sample", "worse on 2"]
    assert page.texts("#matrix tbody tr") == [
        "background · · 1",
        f"{HTML_CLASS} 1 2 1",
        "cell 3 · 5",
    ]
    assert set(page.each("html, #classes .scrolls", "one.scrollWidth - one.clientWidth")) == {0}
    assert page.texts(".card .key") == ["s1", "s2", "s3", "s0"]
    page.choose("sort", "-extra")
    assert page.texts(".card .key") == ["s2", "s0", "s1", "s3"]

    page.click(".card")
    page.shows("#legend .name", ["extra", "found", "missed", "wrong class"])
    assert page.is_in_reach("#viewer :is(button, .chip)")
    page.press("+", "m")
    page.shows("#legend .name, #legend .quiet", ["found", "3"])
    zoomed = page.boxes("#stage .photo")
    page.press("m", "2")
    page.shows("#legend .name, #legend .quiet", ["cell", "3"])
    page.click("#viewer [value=labels]")
    page.shows("#legend .name", [HTML_CLASS, "cell"])
    assert page.boxes("#stage .photo") == zoomed
    assert page.boxes("[onerror], [onload]") == []


def test_suspects_come_with_their_problem_and_its_detail(desktop, planted, tmp_path):
    table = maskrecords.find_suspects(planted / "a.json", planted / "out", report=tmp_path).table
    desktop.open(tmp_path / "index.html")
    assert desktop.texts(".card .key") == table["key"].tolist()
    worst = table.iloc[0]
    desktop.click(f"#problems a[href$='{worst.problem.split()[-1]}']")
    desktop.click(".card")
    assert desktop.texts("#viewer :is(#viewed-key, .badge, #viewed-detail)") == [
        "s1",
        worst.problem,
        worst.detail,
    ]
    assert f"Suspicion{worst.suspicion:.3f}" in desktop.texts("#viewed-facts div")


@pytest.fixture(scope="session")
def classified(tmp_path_factory):
    """`night/c` is as bright as day."""
    folder = tmp_path_factory.mktemp("classified")
    for key, level in {"day/a": 250, "night/b": 5, "night/c": 240}.items():
        save_image(folder / f"src/{key}.png", np.full((8, 8), level, np.uint8))
    maskrecords.build(folder / "src", folder / "out", splits="eval=1", workers=0)

    def by_light(images):
        is_day = np.asarray(images).mean(axis=(1, 2, 3)) > 0.5
        return np.where(is_day[:, None], [0.75, 0.25], [0.25, 0.75])

    maskrecords.evaluate(by_light, folder / "out", size=8, normalize="unit", report=folder)
    return folder / "index.html"


def test_a_confusion_of_whole_images_leads_to_them(desktop, classified):
    desktop.open(classified)
    desktop.click("#confusions a")
    desktop.shows(".card :is(.title, .key)", ["night, taken for day 0.75", "night/c"])
