"""The text of an attachment."""

import base64
import html
import random

import pytest

from ehr_pipeline.records.readers.fhir.notes import attachment_text


def text_of(content, media_type="text/html", encoding="utf-8"):
    return attachment_text(media_type, base64.b64encode(content.encode(encoding)).decode())


@pytest.mark.parametrize(
    ("page", "text"),
    [
        ("<span>Warfarin 1</span><b>0</b> mg", "Warfarin 10 mg"),
        ("It&#39;s 38.4&#176;C, K &lt; 3.5, 5&nbsp;&micro;g", "It's 38.4°C, K < 3.5, 5 µg"),
        ("<p>One<p>Two<br>Three</p>Four", "One\nTwo\nThree\nFour"),
        ("<table><tr><td>1<td>0<tr><td>K</td><td>4</td></table>", "1\t0\nK\t4"),
        ("4 x 10<sup>9</sup>/L", "4 x 10^9/L"),
        ("<style>p {color: red}</style><!-- draft --><del>Left</del>Right knee", "Right knee"),
        ("<div style='display: none'><div>Hidden</div>too</div>Shown", "Shown"),
    ],
)
def test_html_reads_as_a_browser_shows_it(page, text):
    assert text_of(page) == text


@pytest.mark.parametrize(
    ("content", "media_type", "encoding"),
    [
        ("Take 1–2; don’t drive", "text/plain; charset=windows-1252", "cp1252"),
        ("Take 1–2; don’t drive", "text/plain", "cp1252"),
        ("Доза 5 мг", 'text/plain;charset="KOI8-R"', "koi8-r"),
        ("5 µg", "text/plain", "utf-16"),
        ("5 µg", "text/plain; charset=unheard-of", "utf-8"),
    ],
)
def test_text_is_decoded_by_its_charset(content, media_type, encoding):
    assert text_of(content, media_type, encoding) == content


def test_a_page_may_state_its_own_charset():
    assert text_of("<meta charset='koi8-r'>Доза", encoding="koi8-r") == "Доза"


def test_a_pdf_with_no_type_has_no_text():
    assert text_of("%PDF-1.7", "") == ""


def test_inline_tags_change_no_text_wherever_they_fall():
    chance = random.Random(0)
    for _ in range(200):
        text = "".join(chance.choices("10.mg<&é", k=12))
        tags = chance.choices(["span", "b", "i", "font"], k=len(text))
        assert (
            text_of("".join(f"<{tag}>{html.escape(sign)}</{tag}>" for tag, sign in zip(tags, text, strict=True)))
            == text
        )
