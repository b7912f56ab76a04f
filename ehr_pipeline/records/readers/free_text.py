"""SQL that reads what a laboratory or a prescriber wrote as free text."""

_BOUND = r"(?i)^([<>]=?|[≤≥]|(?:less|greater|more) than(?: or equal to)?) *(-?(?:\d[\d,:]*)?\.?\d+)"
_SIG = (
    r"(?i)^(?:take|give|inject|inhale)? *(\d*\.?\d+) *(mg|mcg|g|ml|meq|unit|tab(?:let)?|cap(?:sule)?|puff|drop)s?"
    r"(?: \([^)]*\))?(?: (?:by mouth|po|orally|under the skin|subcutaneously|iv|im))? (.+?)(?: for .*)?\.?$"
)
_SECOND_DOSE = r"(?i)\b(then|and|or|except|to)\b|[;,.] "


def bound(text: str) -> str:
    """SQL for the bound that a text begins with, as in "<0.01" for "LESS THAN 0.01*. See note", or NULL."""
    words = f"lower(regexp_extract({text}, '{_BOUND}', 1))"
    return f"""CASE WHEN regexp_matches({text}, '{_BOUND}') THEN
        if({words}[1] IN ('<', '≤', 'l'), '<', '>') || if(regexp_matches({words}, '[=≤≥]|equal'), '=', '')
        || regexp_extract({text}, '{_BOUND}', 2) END"""


def dosage_in(sig: str) -> str:
    """SQL for a struct of a sig's `dose`, `unit` and `frequency`. It is NULL unless the sig gives exactly one dose."""
    return f"""CASE WHEN regexp_matches({sig}, '{_SIG}') AND NOT regexp_matches({sig}, '{_SECOND_DOSE}')
        THEN regexp_extract({sig}, '{_SIG}', ['dose', 'unit', 'frequency']) END"""
