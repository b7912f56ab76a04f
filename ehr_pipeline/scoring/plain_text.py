"""One plain spelling for a text, whatever Unicode, Markdown, HTML or LaTeX it is dressed in."""

import html
import re
import unicodedata

BOX_OPENS, BOX_CLOSES = "\ue000", "\ue001"
"""Private characters that stand where LaTeX drew a box, since that marks an answer."""

_SIGNS = str.maketrans(
    dict.fromkeys("−➖⁃˗", "-")
    | dict.fromkeys("‘’‚‛ʼ′´", "'")
    | dict.fromkeys("“”„‟«»「」", '"')
    | dict.fromkeys("⁄∕", "/")
    | dict.fromkeys("\r\v\f\x85\u2028\u2029", "\n")
    | dict.fromkeys("●○◦▪▫■‣∙", "•")
    | dict.fromkeys("™℠\0", "")
    | {"٫": ".", "٬": ",", "،": ",", "、": ",", "؛": ";", "。": ".", "µ": "μ", "【": "[", "】": "]"}
)
_SUPERSCRIPT = re.compile("[⁺⁻]?[⁰¹²³⁴-⁹]+")
_FRACTION = re.compile("[¼-¾⅐-⅞]")
_DASH_BETWEEN_WORDS = re.compile(r"(?<=[^\W\d])[—―](?=\w)|(?<=\d)[—―](?=[^\W\d])")

_STRUCK_OUT = re.compile(r"~~[^~\n]{1,200}~~|<(s|del|strike)>[^<\n]{1,200}</\1>|\\[bx]?cancel\{[^{}]{0,200}\}")
_LINE_BREAK = re.compile(r"<br ?/?>|</(?:p|div|li|ul|ol|tr|h\d)>|^ ?```[\w-]*$", re.IGNORECASE | re.MULTILINE)
_TAG = re.compile(
    r"</?(?:[abipsu]|strong|em|code|pre|span|div|mark|ul|ol|h\d|tt|sub|small|blockquote|final|result|response|output)"
    r"(?: [\w-]+=[^<>\n]{0,200})?>|<[|｜][^<>\n]{1,40}[|｜]>|<(?:eos|end_of_turn)>",
    re.IGNORECASE,
)
_LINK = re.compile(r"\[([^\[\]\n]{1,300})\]\((?:https?:|#)[^()\s]{0,500}\)")
_FOOTNOTE = re.compile(r"\[\^\w{1,10}\]|\[\d{1,3}†[^\[\]\n]{0,40}\]")
_EMPHASIS = re.compile(r"`|(?<!10)\*|\*(?!\d)|(?<![^\W_])_{1,3}|_{1,3}(?![^\W_])")

_COMMAND = re.compile(r"\\([a-zA-Z]+) ?\{([^{}]*)\}(?:\{([^{}]*)\})?")
_DEEPEST_COMMAND = 6
_SYMBOLS = {
    "approx": "≈",
    "circ": "°",
    "cdot": "×",
    "ge": "≥",
    "geq": "≥",
    "gt": ">",
    "le": "≤",
    "leq": "≤",
    "lt": "<",
    "mu": "μ",
    "ne": "≠",
    "neq": "≠",
    "pm": "±",
    "times": "×",
    "to": " to ",
} | dict.fromkeys(("bf", "displaystyle", "large", "Large", "left", "qquad", "quad", "right", "rm", "sim"), " ")


def plain(text: str) -> str:
    """The text with its lines kept, single spaces, ASCII digits and dashes, and no markup."""
    return with_boxes(text).replace(BOX_OPENS, "").replace(BOX_CLOSES, "").strip()


def with_boxes(text: str) -> str:
    """The plain text, with `BOX_OPENS` and `BOX_CLOSES` around what was boxed."""
    text = _without_unicode(html.unescape(text) if "&" in text and not re.search(r"&#\d{9}", text) else text)
    text = _without_markup(_without_latex(_STRUCK_OUT.sub("", text)))
    return "\n".join(" ".join(line.split()) for line in text.split("\n"))


def _without_unicode(text: str) -> str:
    text = text.replace("\r\n", "\n").translate(_SIGNS)
    if text.isascii():
        return text
    # Unicode's own normal form would turn 10² into 102, and 14½ into 141/2.
    text = _SUPERSCRIPT.sub(lambda found: f"^{found[0]}", text)
    text = _FRACTION.sub(lambda found: f" {found[0]}", text)
    text = _DASH_BETWEEN_WORDS.sub(" - ", unicodedata.normalize("NFKC", text).translate(_SIGNS))
    text = text.translate({ord(character): _plain_character(character) for character in set(text)})
    return re.sub(r"(?<=\d)·(?=\d)", ".", text)


def _plain_character(character: str) -> str:
    category = unicodedata.category(character)
    if category == "Pd":
        return "-"
    if category == "Nd":
        return str(unicodedata.digit(character))
    if category in ("Cf", "Cs", "Me") or "\ufe00" <= character <= "\ufe0f":
        return ""
    is_picture = category in ("So", "Sk") and character not in "°^`"
    return " " if is_picture else character


def _without_latex(text: str) -> str:
    text = re.sub(r"(?<![a-zA-Z])\{([-,.])\}", r"\1", text)
    text = re.sub(r"(?<=\d)--(?=\d)", "-", text)
    text = re.sub(r"\^\{([^{}]{0,20})\}", r"^\1", text)
    text = re.sub(r"\\\\(?=\s)|\\[,;:! ()\[\]]|~", " ", text.replace("\\!", ""))
    for _ in range(_DEEPEST_COMMAND):
        text = _COMMAND.sub(_argument, text)
    text = re.sub(r"\\([a-zA-Z]+)", lambda found: _SYMBOLS.get(found[1], found[0]), text)
    text = re.sub(r"\\([%$&#_*{}.+-])", r"\1", text)
    return text.replace("$", "").replace("^°", "°").replace("μ ", "μ")


def _argument(command: re.Match[str]) -> str:
    """What a LaTeX command prints."""
    name, first, second = command.groups()
    if name in ("boxed", "fbox"):
        return BOX_OPENS + " ".join(first.split()) + BOX_CLOSES
    if name in ("begin", "end", "color", "textcolor"):
        return second or ""
    if second is not None:
        return f"{first}/{second}" if name.endswith("frac") else f"{first} {second}"
    return f"√{first}" if name == "sqrt" else first


def _without_markup(text: str) -> str:
    text = _LINE_BREAK.sub("\n", text).replace("<li>", "\n- ").replace("<sup>", "^").replace("</sup>", "")
    text = re.sub(r"(?m)^[ \t]*\* ", "- ", text)
    text = _LINK.sub(r"\1", _FOOTNOTE.sub("", _TAG.sub("", text)))
    return _EMPHASIS.sub("", text)
