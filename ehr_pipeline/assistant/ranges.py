"""Adults' usual ranges of common results, to put the abnormal first. Model-written, and not clinically reviewed."""

import math
import re

from ehr_pipeline.tools.replies import Row

_RANGES = [
    (re.compile(name, re.IGNORECASE), units.split(), low, high)
    for name, units, low, high in (
        ("^systolic", "mmhg", 90, 139),
        ("^diastolic", "mmhg", 60, 89),
        ("^heart rate", "/min bpm", 50, 100),
        ("^respiratory rate", "/min", 10, 20),
        ("^oxygen saturation", "%", 94, 100),
        ("^body temperature", "cel", 35.5, 37.9),
        ("^body mass index|^bmi", "kg/m2", 18.5, 29.9),
        ("a1c", "%", 0, 5.6),
        ("^glucose", "mg/dl", 70, 125),
        ("^sodium", "mmol/l meq/l", 135, 145),
        ("^potassium", "mmol/l meq/l", 3.5, 5.2),
        ("^chloride", "mmol/l meq/l", 96, 110),
        ("^carbon dioxide, total|^bicarbonate", "mmol/l meq/l", 20, 30),
        ("^calcium", "mg/dl", 8.5, 10.5),
        ("^magnesium", "mg/dl", 1.6, 2.6),
        ("^creatinine", "mg/dl", 0.5, 1.3),
        ("^urea nitrogen", "mg/dl", 6, 24),
        ("glomerular filtration|^egfr", "ml/min ml/min/{1.73_m2} ml/min/1.73m2", 60, math.inf),
        ("^alanine aminotransferase", "u/l iu/l", 0, 56),
        ("^aspartate aminotransferase", "u/l iu/l", 0, 40),
        ("^alkaline phosphatase", "u/l iu/l", 30, 147),
        (r"^bilirubin[., ]+total", "mg/dl", 0, 1.2),
        ("^albumin", "g/dl", 3.4, 5.5),
        (r"^(total )?cholesterol(?! in [hl]dl|, [hl]dl)", "mg/dl", 0, 199),
        ("ldl|low density", "mg/dl", 0, 129),
        ("hdl|high density", "mg/dl", 40, math.inf),
        ("^triglyceride", "mg/dl", 0, 149),
        ("^hemoglobin", "g/dl", 12, 17.5),
        ("^hematocrit", "%", 36, 52),
        ("^platelets|^platelet count", "10*3/ul k/ul", 150, 450),
        ("^leukocytes|^white blood cells", "10*3/ul k/ul", 4, 11),
        ("^thyrotropin", "m[iu]/l miu/l", 0.4, 4.5),
        ("ejection fraction", "%", 50, 80),
        ("phq-9", "{score}", 0, 9),
        ("phq-2", "{score}", 0, 2),
        ("gad-7", "{score}", 0, 9),
    )
]
_OTHER_SPECIMEN = re.compile("urine|fluid|csf|stool|ionized", re.IGNORECASE)


def usual(result: Row) -> tuple[float, float] | None:
    """The lowest and highest usual value of a result, or None if its test or its unit has no range here."""
    unit = re.sub(r"mm\W*hg\W*", "mmhg", (result["unit"] or "").lower())
    if not isinstance(result["value"], float) or _OTHER_SPECIMEN.search(result["description"]):
        return None
    for name, units, low, high in _RANGES:
        if unit in units and name.search(result["description"]):
            return low, high
    return None


def abnormality(result: Row) -> str:
    """The word "high" or "low" for a result outside its usual range, and otherwise an empty string."""
    limits = usual(result)
    if limits is None or limits[0] <= result["value"] <= limits[1]:
        return ""
    return "low" if result["value"] < limits[0] else "high"
