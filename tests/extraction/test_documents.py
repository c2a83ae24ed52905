"""Reading as the server does it, in a child process."""

import random
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from threading import Barrier

import pytest
from PIL import Image

from stepwell.extraction import documents, process
from stepwell.extraction.documents import Unreadable
from stepwell.extraction.media_types import DOCX, HTML, PDF, XLSX
from tests.extraction.samples import W, pdf, run, saved, scan, word, workbook, zipped
from tests.support.files import FILE, begin, form, save, upload
from tests.support.sites import reply
from tests.support.steps import settled, start, tool_step

THREE = pdf(["One."], ["Two."], ["Three."])


@pytest.fixture
def stored(tmp_path):
    def store(content):
        (path := tmp_path / "file").write_bytes(content)
        return path

    return store


def test_a_figure_that_is_not_in_the_pdf_is_refused(busy):
    reading = {"tool_id": "tool:files.read", "input": {"file": {"from": ["input", "file"]}}}
    check = {
        "says": "Is there",
        "kind": "mentioned-in",
        "path": ["this"],
        "in": ["steps", "read", "pages", "*", "text"],
    }
    quoting = {"id": "quote", "do": "Quote.", "submit": form(total={"type": "number"}), "checks": [check]}
    save(
        ann := busy.operator,
        "invoice",
        {"id": "read", "run_tool": reading},
        quoting,
        input_schema=form(file=FILE),
    )
    run_id = begin(ann, "invoice", file=upload(ann, pdf([(72, 700, "2"), (120, 700, "450.00")])))["run_id"]
    step = {"run_id": run_id, "step_id": settled(ann, run_id)["step"]["step_id"]}
    assert ann.refused("submit_workflow_step", **step, output={"total": 2450}).code == "OUTPUT_REFUSED"
    assert ann.call("submit_workflow_step", **step, output={"total": 450})["status"] == "completed"


def test_a_fetched_pdf_is_read_whatever_it_is_called(busy, site):
    urls = [
        site.on("/a", reply(THREE, content_type="application/octet-stream")),
        site.on("/b", reply(pdf(["One."], scan()), content_type=PDF)),
        site.on("/c", reply("<html><p>Sign in", content_type=PDF)),
    ]
    pages = settled(busy.operator, start(busy.operator, tool_step("tool:web.fetch", {"urls": urls})))[
        "result"
    ]
    assert [(page["text"], "truncated" in page) for page in pages["quote"]["pages"]] == [
        ("One.\n\nTwo.\n\nThree.", False),
        ("One.\n\n", True),
        ("Sign in", False),
    ]


@pytest.mark.parametrize(
    "pages, most_bytes, numbers, complete",
    [("2", 999, [2], True), (" 2 - 20", 999, [2, 3], True), ("1-", 90, [1, 2], False)],
)
def test_a_range_and_a_size_choose_the_pages(pages, most_bytes, numbers, complete):
    read = documents.read_text(THREE, PDF, pages, most_bytes)
    assert ([page["page"] for page in read["pages"]], read["complete"]) == (numbers, complete)


@pytest.mark.parametrize("pages", ["0", "3-1", "1,3", "-2", "all", "4"])
def test_a_wrong_range_says_what_to_ask_for(pages):
    with pytest.raises(Unreadable, match="only 3 pages" if pages == "4" else "such as 3, 1-20"):
        documents.read_text(THREE, PDF, pages, 999)


def test_a_file_that_is_cut_short_says_so():
    wholes = {PDF: THREE, DOCX: saved(word(run("a"))), XLSX: workbook(lambda book: book.add_worksheet())}
    for media_type, whole in wholes.items():
        with pytest.raises(Unreadable) as raised:
            documents.read_text(whole[: len(whole) // 2], media_type, None, 999)
        assert raised.value.message.code == "reading.damaged"


def test_an_archive_that_unpacks_without_end_is_refused():
    archive = bytearray(zipped({"word/document.xml": "a"}))
    struct.pack_into("<I", archive, archive.index(b"PK\1\2") + 24, 2**31)
    with pytest.raises(Unreadable, match="unpacks to more than 256 MiB"):
        documents.read_text(bytes(archive), DOCX, None, 999)
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
    xml = f'<!DOCTYPE d [<!ENTITY e0 "ha">{entities}]><w:document {W}>&e12;</w:document>'
    with pytest.raises(Unreadable, match="damaged"):
        documents.read_text(zipped({"word/document.xml": xml}), DOCX, None, 999)


@pytest.mark.slow
@pytest.mark.parametrize("corner, words", [("CA1048576", "1 GiB of memory"), ("XFD1048576", "far outside")])
def test_a_reader_that_runs_out_of_memory_ends_alone(corner, words):
    def fill(book):
        (sheet := book.add_worksheet()).write("A1", 1)
        sheet.write(corner, 1)

    with pytest.raises(Unreadable, match=words):
        documents.read_text(workbook(fill), XLSX, None, 999)


def test_only_a_few_readers_run_at_once(monkeypatch):
    together, running, counts = Barrier(process.AT_ONCE), [], []

    def child(*_):
        running.append(1)
        together.wait(10)
        counts.append(len(running))
        together.wait(10)
        running.pop()
        return process.subprocess.CompletedProcess([], 0, b'{"result": ""}')

    monkeypatch.setattr(process, "_run", child)
    with ThreadPoolExecutor(12) as pool:
        list(pool.map(lambda _: documents.read_html(b"", HTML, ""), range(4 * process.AT_ONCE)))
    assert max(counts) == process.AT_ONCE


@pytest.mark.parametrize("page, picture", [((500, 700), (1000, 1400)), ((100, 14_400), (28, 4000))])
def test_a_page_is_drawn_within_bounds(stored, page, picture):
    path = stored(pdf(["a"], pagesize=page))
    assert Image.open(BytesIO(documents.page_image(path, 1))).size == picture


def test_pages_are_counted(stored):
    path = stored(THREE)
    assert documents.page_count(path) == 3
    with pytest.raises(Unreadable, match="only 3 pages"):
        documents.page_image(path, 4)


def test_an_image_is_given_as_it_is_or_made_to_fit(stored):
    small = saved(Image.new("P", (9, 9)), "GIF")
    assert documents.fitted_image(stored(small), 999) == (small, "image/gif")
    noise = Image.frombytes("RGBA", (600, 300), random.Random(1).randbytes(600 * 300 * 4))
    noise.paste((0, 0, 0, 0), (0, 0, 300, 300))
    (on_its_side := Image.Exif())[0x0112] = 6
    fitted, media_type = documents.fitted_image(stored(saved(noise, "PNG", exif=on_its_side)), 20_000)
    image = Image.open(BytesIO(fitted))
    assert (len(fitted) <= 20_000, media_type, image.height > image.width) == (True, "image/jpeg", True)
    assert image.getpixel((5, 5)) == (255, 255, 255)


def test_an_image_bomb_or_half_an_image_is_refused(stored):
    png = saved(Image.effect_noise((64, 64), 50), "PNG")
    header = b"IHDR" + struct.pack(">II", 12_000, 12_000) + png[24:29]
    bomb = png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]
    for content, words in ((bomb, "120 million pixels"), (png[:999], "cut short")):
        with pytest.raises(Unreadable, match=words):
            documents.fitted_image(stored(content), 99_999)
