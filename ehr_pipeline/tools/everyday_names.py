"""What clinicians say, where a code's descriptions word it otherwise or disagree with each other."""

_HYPERTENSION = ("hypertension", "essential hypertension", "high blood pressure")

CONDITIONS = {
    "44054006": ("diabetes", "diabetes mellitus", "type 2 diabetes", "type II diabetes", "T2DM"),
    "59621000": _HYPERTENSION,
    "38341003": _HYPERTENSION,
    "22298006": ("heart attack",),
    "185086009": ("COPD",),
    "87433001": ("COPD",),
}
"""By SNOMED CT code."""

OBSERVATIONS = {
    "4548-4": ("HbA1c", "A1c", "hemoglobin A1c"),
    "33914-3": ("eGFR", "GFR", "estimated glomerular filtration rate"),
    "39156-5": ("BMI", "body mass index"),
    "29463-7": ("weight",),
    "8302-2": ("height",),
    "2093-3": ("cholesterol", "total cholesterol"),
    "18262-6": ("LDL", "LDL cholesterol", "low density lipoprotein cholesterol"),
    "2085-9": ("HDL", "HDL cholesterol", "high density lipoprotein cholesterol"),
    "2339-0": ("blood glucose",),
    "8480-6": ("systolic BP", "SBP"),
    "8462-4": ("diastolic BP", "DBP"),
}
"""By LOINC code."""

_BY_SYSTEM: dict[str | None, dict[str, tuple[str, ...]]] = {
    None: CONDITIONS | OBSERVATIONS,
    "SNOMED": CONDITIONS,
    "LOINC": OBSERVATIONS,
    "ICD9CM": dict.fromkeys(("4010", "4011", "4019"), _HYPERTENSION),
    "ICD10CM": {"I10": _HYPERTENSION},
    "ICD10": {"I10": _HYPERTENSION},
}


def of_code(system: str | None, code: str) -> tuple[str, ...]:
    """The everyday names of a code. Synthea's tables name no system."""
    return _BY_SYSTEM.get(system, {}).get(code.replace(".", ""), ())
