"""Notes: the text of a DocumentReference's attachment, decoded by its charset and without its markup."""

import base64
import re
from email.message import Message
from functools import lru_cache
from html.parser import HTMLParser

from ehr_pipeline.records.readers.fhir.macros import disowned, resolved

_REPLACED = """
    SELECT patient_id, name_in(relation.target) AS replaced, id AS successor
    FROM (SELECT id, patient_id, unnest(relatesTo) AS relation FROM DocumentReference
          WHERE list_contains([status, docStatus], 'entered-in-error') IS NOT TRUE)
    WHERE relation.code = 'replaces'"""

# Synthea calls every note but a patient's last superseded, though each is the only one of its visit.
_STATUS = "if(custodian.reference LIKE '%/synthetichealth/synthea|%', nullif(status, 'superseded'), status)"

_DOCUMENTS = f"""
    SELECT patient_id, name_in(context.encounter[1]) AS encounter_id, coalesce(date, context.period.start) AS date,
           coalesce(words_of(concept_in(type)), description) AS title, source_file, source_row,
           coalesce({disowned(_STATUS, "superseded")}, {disowned("docStatus")},
                    CASE WHEN replaced NOT NULL THEN 'that another note replaces' END) AS left_out,
           [each.attachment FOR each IN content] AS attachments
    FROM DocumentReference LEFT JOIN (
        SELECT DISTINCT patient_id AS owner, replaced FROM ({resolved(_REPLACED, replaced="DocumentReference")})
        WHERE replaced IS DISTINCT FROM successor) ON owner = patient_id AND replaced = id"""

_IS_TEXT = "regexp_matches(coalesce({}, ''), '^(text/plain|.*html|$)', 'i')".format

# A document's attachments are one note in several forms. The first that is text and is in the export is read.
_FORMS = f"""
    SELECT *, [each FOR each IN attachments IF {_IS_TEXT("each.contentType")} AND each.data NOT NULL][1] AS held,
           [url_name(each.url) FOR each IN attachments IF each.url NOT NULL] AS links
    FROM ({resolved(_DOCUMENTS, encounter_id="Encounter")})"""
_LINKS = """
    SELECT DISTINCT links, place, link AS binary_id
    FROM (SELECT links, unnest(links) AS link, generate_subscripts(links, 1) AS place FROM forms WHERE held IS NULL)"""

NOTES = f"""
    WITH forms AS NOT MATERIALIZED ({_FORMS}),
    binaries AS NOT MATERIALIZED (
        SELECT id AS binary_id, contentType, data FROM "Binary" WHERE {_IS_TEXT("contentType")} AND data NOT NULL),
    linked AS (
        SELECT links, arg_min(binary_id, place) AS binary_id
        FROM ({resolved(_LINKS, binary_id="Binary")}) SEMI JOIN binaries USING (binary_id) GROUP BY links)
    SELECT patient_id, encounter_id, date, title, left_out, source_file, source_row,
           attachment_text(coalesce(if(held IS NULL, contentType, held.contentType), ''), coalesce(held.data, data))
               AS text
    FROM forms LEFT JOIN linked USING (links) LEFT JOIN binaries USING (binary_id)"""


def attachment_text(media_type: str, data: str) -> str:
    """The text of an attachment in base64. It is empty for what is no text, such as a PDF with no stated type."""
    from bs4.dammit import EncodingDetector, UnicodeDammit

    try:
        content = base64.b64decode(data + "==")
    except ValueError:
        return ""
    if content.startswith((b"%PDF", b"{\\rtf")):
        return ""
    is_html, charset = _parsed(media_type)
    charset = charset or (EncodingDetector.find_declared_encoding(content, True) if is_html else None)
    stated = [charset] if charset else []
    text = UnicodeDammit(content, stated, user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
    return _Page.text_of(text) if is_html else text


@lru_cache
def _parsed(media_type: str) -> tuple[bool, str | None]:
    """Whether a media type is HTML, and its charset."""
    header = Message()
    header["Content-Type"] = media_type
    return "html" in header.get_content_type(), header.get_content_charset()


class _Page(HTMLParser):
    """The text that a browser shows of a page. Inline tags add no space, so that they split no number."""

    _LINES = re.compile("p|div|br|hr|li|ul|ol|dt|dd|tr|table|h[1-6]|pre|blockquote|section|article|caption")
    _UNSHOWN = ("script", "style", "title", "del", "s", "strike")
    _UNSHOWN_STYLE = re.compile(r"display\s*:\s*none|line-through", re.IGNORECASE)
    _EMPTY = ("br", "hr", "img", "input", "meta", "link", "col", "wbr")

    def __init__(self) -> None:
        super().__init__()
        self._parts: list[str] = []
        self._open: list[tuple[str, bool]] = []
        """The open tags, each with whether its text is shown. What the author struck out is not."""

    @classmethod
    def text_of(cls, html: str) -> str:
        page = cls()
        page.feed(html)
        page.close()
        lines = "".join(page._parts).replace("\N{NO-BREAK SPACE}", " ").splitlines()
        return "\n".join(line.strip() for line in lines if line.strip())

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if self._open and self._open[-1][0] == tag and tag in ("p", "li", "td", "th"):  # whose end tag is optional
            self._open.pop()
        self.handle_data("\n" if self._LINES.fullmatch(tag) else {"td": "\t", "th": "\t", "sup": "^"}.get(tag, ""))
        if tag not in self._EMPTY:
            is_unshown = tag in self._UNSHOWN or self._UNSHOWN_STYLE.search(dict(attrs).get("style") or "")
            self._open.append((tag, self._is_shown and not is_unshown))

    def handle_endtag(self, tag: str) -> None:
        for depth in reversed(range(len(self._open))):
            if self._open[depth][0] == tag:
                del self._open[depth:]
                break
        if self._LINES.fullmatch(tag):
            self.handle_data("\n")

    def handle_data(self, data: str) -> None:
        if self._is_shown:
            self._parts.append(data)

    @property
    def _is_shown(self) -> bool:
        return not self._open or self._open[-1][1]
