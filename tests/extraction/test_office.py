from datetime import date, datetime, time, timedelta
from io import BytesIO

import docx
import pytest
from PIL import Image

from stepwell.extraction.errors import Unreadable
from tests.extraction.samples import W, found, part, read, run, saved, texts, word, workbook, zipped

RAISED = '<w:vertAlign w:val="superscript"/>'
MATH = 'xmlns:m="http://schemas.openxmlformats.org/officeDocument/2006/math"'


def test_a_word_file_reads_as_it_is_shown():
    shown = {
        run("Pay 1") + run("50", "<w:b/>") + run(" đồng"): "Pay 150 đồng",
        f"<w:del><w:r><w:delText>90</w:delText></w:r></w:del><w:ins>{run('30')}</w:ins>": "30",
        run("Seen") + run(" unseen", "<w:vanish/>") + run(" too", '<w:vanish w:val="0"/>'): "Seen too",
        run("Plain") + run(" styled away", '<w:rStyle w:val="Quieter"/>'): "Plain",
        run("Due: ") + f'<w:fldSimple w:instr="MERGEFIELD due">{run("75.00")}</w:fldSimple>': "Due: 75.00",
        run("10") + run("1", RAISED) + run("2", RAISED): "10¹²",
        run("Was") + run("80", "<w:dstrike/>") + run("60"): "Was ~~80~~ 60",
        "<w:r><w:t>ship</w:t><w:softHyphen/><w:t>ment 1</w:t><w:cr/><w:t>200</w:t></w:r>": "shipment 1\n200",
        run("x =") + f"<m:oMath {MATH}><m:r><m:t>1</m:t></m:r><m:r><m:t>2</m:t></m:r></m:oMath>": "x = 1 2",
    }
    document = word(*shown)
    quiet, quieter = (document.styles.add_style(name, 2) for name in ("Quiet", "Quieter"))
    quiet.font.hidden, quieter.base_style = True, quiet
    assert texts(saved(document))[0] == "\n".join(shown.values())


def test_headers_tables_footers_and_notes_are_read():
    document = word(run("Rent is 500") + f'<w:r><w:rPr>{RAISED}</w:rPr><w:footnoteReference w:id="7"/></w:r>')
    section = document.sections[0]
    section.header.paragraphs[0].text, section.footer.paragraphs[0].text = "Invoice 12", "Account 34"
    section.header.paragraphs[0].add_run().add_picture(BytesIO(saved(Image.new("L", (1, 1)), "PNG")))
    section.first_page_header.paragraphs[0].text = "Switched off"
    for cell, text in zip(document.add_table(1, 4).rows[0].cells, ["Ink", "", "2", "450\n100"], strict=True):
        cell.text = text
    notes = f'<w:footnotes {W}><w:footnote w:id="7"><w:p>{run("A month.")}</w:p></w:footnote></w:footnotes>'
    pages = texts(zipped({"word/footnotes.xml": notes}, saved(document)))
    assert pages == ["Invoice 12\nRent is 500[1]\nInk\t\t2\t450  100\nAccount 34\n[1] A month."]
    assert found(pages, 500, 450, 5001, 2450, 450100) == [500, 450]


def clauses():
    """A document with numbered paragraphs, whose texts are the numbers that they should get."""
    forms = [
        ("upperRoman", "Article %1", ""),
        ("decimal", "%1.%2", "<w:isLgl/>"),
        ("lowerLetter", "(%3)", ""),
    ]
    levels = "".join(
        f'<w:lvl w:ilvl="{at}"><w:start w:val="1"/><w:numFmt w:val="{form}"/>{more}'
        f'<w:lvlText w:val="{text}"/></w:lvl>'
        for at, (form, text, more) in enumerate(forms)
    )
    restart = '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="9"/></w:lvlOverride>'
    lists = "".join(
        f'<w:num w:numId="{number}"><w:abstractNumId w:val="1"/>{more}</w:num>'
        for number, more in ((1, ""), (2, ""), (3, restart))
    )

    def item(number, level, text, mark=""):
        listed = f'<w:numPr><w:ilvl w:val="{level}"/><w:numId w:val="{number}"/></w:numPr>'
        return f"<w:pPr>{listed}<w:rPr>{mark}</w:rPr></w:pPr>{run(text)}"

    document = word(
        *(item(1, level, text) for level, text in [(0, "Article I"), (1, "1.1"), (2, "(a)"), (2, "(b)")]),
        item(1, 1, "", "<w:del/>"),
        *(item(*each) for each in [(1, 1, "1.2"), (1, 2, "(a)"), (2, 0, "Article II"), (2, 1, "2.1")]),
        *(item(*each) for each in [(3, 0, "Article IX"), (3, 0, "Article X"), (3, 1, "10.1")]),
    )
    scheme = f'<w:abstractNum w:abstractNumId="1">{levels}</w:abstractNum>'
    return zipped({"word/numbering.xml": f"<w:numbering {W}>{scheme}{lists}</w:numbering>"}, saved(document))


def test_clauses_have_their_numbers():
    lines = [line.split("\t") for line in texts(clauses())[0].split("\n")]
    assert (len(lines), [number for number, _ in lines]) == (11, [text for _, text in lines])


def test_a_style_numbers_its_paragraphs():
    document = word()
    for style in ("List Number", "List Bullet", "Normal", "List Number"):
        document.add_paragraph("Item", style)
    assert texts(saved(document)) == ["1.\tItem\n•\tItem\nItem\n2.\tItem"]


def test_a_word_file_of_pictures_is_a_scan():
    (document := docx.Document()).add_picture(BytesIO(saved(Image.new("L", (1, 1)), "PNG")))
    with pytest.raises(Unreadable, match="a scan"):
        read(saved(document))


def test_cells_read_as_a_person_would_quote_them():
    cells = [
        (12, "General", "12"),
        (0.1 + 0.2, "General", "0.3"),
        (1e-7, "General", "0.0000001"),
        (123456789012345, "General", "123456789012345"),
        (1234.5, "#,##0.00", "1234.50"),
        (132.705, "0.00", "132.71"),
        (-0.001, "0.00", "0.00"),
        (1.5, "0.0##", "1.5"),
        (0.075, "0.0%", "7.5%"),
        (0.15, "0\\ %", "15%"),
        (501, "00000", "00501"),
        (-5, '"$"#,##0.00_);[Red]("$"#,##0.00)', "-$5.00"),
        (2500000, "#,##0\\ [$₫-42A]", "2500000 ₫"),
        (9.999, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)', "$10.00"),
        (1500000, '0.0,,"M"', "1500000"),
        (5551234, "000\\-0000", "5551234"),
        (0.5, "# ?/?", "0.5"),
        (date(2026, 3, 4), "dd/mm/yyyy", "2026-03-04"),
        (datetime(2026, 3, 4, 9, 30), "d/m/yy h:mm", "2026-03-04 09:30"),  # noqa: DTZ001
        (time(9, 30, 15), "h:mm:ss", "09:30:15"),
        (timedelta(hours=30, minutes=5), "[h]:mm", "30:05:00"),
        (True, "General", "TRUE"),
        ("Hà\nNội", "@", "Hà  Nội"),
    ]

    def fill(book):
        sheet = book.add_worksheet("Cells")
        for row, (value, code, _) in enumerate(cells, 2):
            sheet.write(row, 27, value, book.add_format({"num_format": code}))

    assert texts(workbook(fill))[0].split("\n") == ["Cells", *(shown for *_, shown in cells)]


def test_each_shown_sheet_is_a_page():
    def fill(book):
        book.add_worksheet("Lines").write_row(0, 0, ["Ink", None, 2, 450])
        (hidden := book.add_worksheet("Hidden")).write(0, 0, "Cost")
        hidden.hide()
        book.add_worksheet("Empty")
        book.add_worksheet("Sums").write_formula(0, 0, "=Lines!C1*Lines!D1", None, 900)

    book, sums = workbook(fill), "xl/worksheets/sheet4.xml"
    assert (texts(book), read(book)["complete"]) == (["Lines\nInk\t\t2\t450", "Empty", "Sums\n900"], True)
    never_calculated = zipped({sums: part(book, sums).replace("<v>900</v>", "<v></v>")}, book)
    assert not read(never_calculated)["complete"]


def test_the_zero_that_stands_in_for_an_uncalculated_formula_is_not_read():
    book = workbook(lambda book: book.add_worksheet("Sums").write_row(0, 0, ["Total", 5, 7, "=B1+C1"]))
    assert (texts(book), read(book)["complete"]) == (["Sums\nTotal\t5\t7"], False)
    about = "xl/workbook.xml"
    calculated = zipped({about: part(book, about).replace(' fullCalcOnLoad="1"', "")}, book)
    assert (texts(calculated), read(calculated)["complete"]) == (["Sums\nTotal\t5\t7\t0"], True)


def test_a_sheet_is_found_by_an_absolute_link():
    book = workbook(lambda book: book.add_worksheet("One").write(0, 0, 1))
    links = "xl/_rels/workbook.xml.rels"
    absolute = part(book, links).replace('Target="worksheets', 'Target="/xl/worksheets')
    assert texts(zipped({links: absolute}, book)) == ["One\n1"]
