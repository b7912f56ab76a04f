"""Which records a clinical word stands for in the gold. The terms are model-labelled.

A term is a pattern over a concept's description in lower case, so that it serves every code system. It shares nothing
with the tools' terminology, which would otherwise mark its own work.
"""

import re
from dataclasses import dataclass

_NEVER = r"\b\B"
_BARE_CODE = dict.fromkeys(("observation", "medication"), r"^\d[\d-]+$")
_BARE_CODE |= dict.fromkeys(("condition", "procedure"), r"^[a-z]?\d[\w.]+$")
_NOT_MEANT = {
    "observation": r"urine|fluid|ascites|stool|pleural|\bcsf|spinal|ratio\b(?!\])|clearance|24 h|percentile|alarm",
    "condition": r"family history|screening|at risk|risk of|without diagnosis",
    "medication": r"ophth|topical|flush|\block\b|dwell|cream|\bgel\b|\botic|\boint|placebo|desensitiz",
    "procedure": r"referral|planned|declined",
}
_NOT_SURE = {
    "observation": r"whole blood",
    "condition": r"suspected|rule out|possible",
    "medication": _NEVER,
    "procedure": _NEVER,
}


@dataclass(frozen=True)
class Term:
    """The concepts of one kind that match `pattern` and not `unless`."""

    kind: str
    said: tuple[str, ...]
    """What clinicians call it. The first is its plain name."""
    pattern: str
    unless: str = _NEVER
    doubt: str = _NEVER
    """What clinicians could count either way. No question is asked whose answer depends on such a concept."""

    def may_be(self, description: str) -> bool:
        """Whether any clinician might count this concept. A code that has no name might be anything."""
        text = description.lower()
        is_other = re.search(f"{self.unless}|{_NOT_MEANT[self.kind]}", text)
        return bool(re.search(f"{self.pattern}|{self.doubt}|{_BARE_CODE[self.kind]}", text)) and not is_other

    def is_surely(self, description: str) -> bool:
        is_doubtful = re.search(f"{self.doubt}|{_NOT_SURE[self.kind]}|{_BARE_CODE[self.kind]}", description.lower())
        return self.may_be(description) and not is_doubtful


def _terms(kind: str, *entries: tuple[str, ...]) -> dict[str, Term]:
    """Terms by their plain names. An entry is the names, with commas, then a term's patterns in their order."""
    terms = [Term(kind, tuple(said.split(", ")), *(each or _NEVER for each in patterns)) for said, *patterns in entries]
    return {term.said[0]: term for term in terms}


_TESTS = _terms(
    "observation",
    ("A1c, HbA1c", "a1c|glyc(at|osyl)ated h", "absolute"),
    ("LDL", r"\bldl|low density lipoprotein", "very low|/hdl"),
    ("creatinine", "^creatinine", "", r"^creatinine, serum$"),
    ("potassium", "^potassium"),
    ("sodium", "^sodium"),
    ("hemoglobin, Hgb", "^ha?emoglobin", r"a1c|presence|gastro|free|other|globin [acfs]2?\b", "^hemoglobin.*blood gas"),
    ("platelet count", r"^platelets?( count| \[#|$)"),
    ("white count, WBC", r"^(white blood cells|leukocytes \[#|wbc count)", "", r"^wbc$"),
    ("INR", r"^inr\b"),
    ("lactate", r"^lact(ate|ic acid)\b", "dehydrogenase"),
    ("total bilirubin, T bili", r"^bilirubin[., ]+total|^total bilirubin", "presence"),
    ("ALT", r"^alanine aminotransferase|^alt\b"),
    ("weight", "^(body |daily |admission )?weight", "for.length|ideal|change|difference|birth|loss"),
    ("BMI", r"^bmi\b|^body mass index"),
    ("PHQ-9 score", r"phq-9.*total score"),
    ("systolic pressure", "systolic", r"pulmonary|\bpa\b|ventric"),
    ("diastolic pressure", "diastolic", r"pulmonary|\bpa\b|ventric"),
    ("blood pressure, BP", "systolic|diastolic", r"pulmonary|\bpa\b|ventric"),
)

_CHRONIC = _terms(
    "condition",
    ("diabetes", "diabet", "pre-?diabet|insipidus", "gestational diab|(due to|associated with).*diabet"),
    (
        "hypertension, HTN",
        "hypertensi",
        "pulmonary|portal|ocular|intracranial|venous|antihypertens",
        "(pregnan|gestational|postprocedural).*hypertensi",
    ),
    ("heart failure, CHF", "heart failure|cardiac failure", "without heart failure", "cardiomyopath"),
    ("atrial fibrillation, afib", "atrial fibrillation", "", "^(?!.*fibrillation).*atrial flutter"),
    (
        "chronic kidney disease, CKD",
        "chronic (kidney|renal)|end.stage (renal|kidney)",
        "",
        "(renal|kidney) transplant|(kidney|uria) due to diabet|nephropathy|diabetic renal",
    ),
    (
        "COPD",
        r"chronic obstructive (pulm|lung|bronch|air)|emphysema|chronic airway obstr|obstructive chronic bronch|\bcopd",
        "subcutaneous|interstitial|resulting from a procedure",
        "chronic obstructive asthma|(?<!obstructive )chronic bronchitis",
    ),
    ("asthma", "asthma"),
    ("sleep apnea", "sleep apno?ea"),
    ("osteoporosis", "osteoporosis"),
    ("hypothyroidism", "hypothyroid"),
    ("gout", r"\bgout"),
    ("cirrhosis", "cirrhosis"),
    ("migraine", "migraine"),
)

_PAST = "history of"
_ACUTE = _terms(
    "condition",
    ("sepsis", "sepsis|septic shock|septicemia", "", "bacteremia|systemic inflammatory response"),
    ("acute kidney injury, AKI", "acute (kidney|renal) (failure|injury)", "", "^(unspecified )?(kidney|renal) failure"),
    ("pneumonia", r"pneumonia\b", "", f"{_PAST}.*pneumonia|pneumonitis"),
    ("a UTI", "urinary tract infect", "", f"{_PAST}.*urinary|cystitis|pyelonephritis|infection.*urinary|urethral cath"),
    ("respiratory failure", "respiratory failure", "", "^chronic respiratory failure|respiratory (distress|insuff)"),
)

_OF_SCORES = _terms(
    "condition",
    (
        "stroke or TIA",
        r"\bstroke|cerebrovascular accident|cerebral infarct|transient (cerebral )?isch",
        "without mention of cerebral infarct|heat ?stroke",
        "embol|thrombosis|(cerebral|subarachnoid|intracranial) ha?emorrhage|cerebrovascular|hemipleg|aphasia",
    ),
    (
        "vascular disease",
        r"myocardial infarct|subendocardial infarct|peripheral (vascular|arter\w+) dis|coronary|ischemic heart",
        "",
        "angina|atherosclerosis of (?!.*coronary)|abnormal findings.*coronary|carotid",
    ),
    ("colon disease", "(polyp|neoplasm|cancer|carcinoma).*(colon|rect)|colon.* (polyp|cancer)|colitis|crohn"),
)
RISK_FACTORS = {"heart failure": 1, "hypertension": 1, "diabetes": 1, "stroke or TIA": 2, "vascular disease": 1}
"""The conditions of CHA2DS2-VASc, with their points."""

_CLASSES = _terms(
    "medication",
    ("a statin", "vastatin"),
    ("a beta blocker", r"olol\b|carvedilol|labetalol|sotalol", "", "timolol"),
    ("an ACE inhibitor or ARB", r"pril(at)?\b|sartan"),
    ("an SSRI", "sertraline|citalopram|fluoxetine|paroxetine|fluvoxamine"),
    ("a PPI", "(ome|panto|lanso|rabe)prazole"),
    (
        "an anticoagulant",
        "warfarin|coumadin|xaban|dabigatran|enoxaparin|dalteparin|fondaparinux|bivalirudin|argatroban",
        "",
        "heparin",
    ),
    ("a diuretic", "semide|bumetanide|thiazide|chlorthalidone|metolazone|indapamide|spironolactone|eplerenone"),
    (
        "a vasopressor, pressors",
        "norepinephrine|phenylephrine|vasopressin|dopamine|^epinephrine$",
        "nasal|oral",
        r"(?<!nor)epinephrine.|dobutamine|milrinone|midodrine|\bephedrine",
    ),
    ("systemic steroids", "predniso|dexamethasone|hydrocortisone (na|sod)", "", "cortisone$|cortisone \\d|budesonide"),
    (
        "an antibiotic",
        r"cillin|\bcef|cephalex|penem|floxacin|m[yi]cin|cycline|metronidazole|linezolid|aztreonam|sulfameth|amikacin"
        "|trimethoprim|nitrofurantoin|rifamp|colist|polymyxin",
        "mitomycin|bleomycin",
        "fungin|conazole|clovir|amphotericin",
    ),
)

_DRUGS = _terms(
    "medication",
    ("furosemide, Lasix", "furosemide"),
    ("hydrochlorothiazide, HCTZ", "hydrochlorothiazide"),
    ("clopidogrel, Plavix", "clopidogrel"),
    ("warfarin, Coumadin", "warfarin|coumadin"),
    ("sertraline, Zoloft", "sertraline"),
    ("escitalopram, Lexapro", "escitalopram"),
    ("enoxaparin, Lovenox", "enoxaparin"),
    ("omeprazole", r"\bomeprazole"),
    ("prednisone", r"\bprednisone"),
    ("piperacillin-tazobactam, Zosyn", "piperacillin"),
    *(
        (name, name)
        for name in """amlodipine atorvastatin simvastatin lisinopril losartan metoprolol propranolol metformin digoxin
        pantoprazole famotidine topiramate spironolactone vancomycin ceftriaxone cefepime amiodarone""".split()  # noqa: SIM905
    ),
)

_PROCEDURES = _terms(
    "procedure",
    (
        "colonoscopy",
        "colonoscopy|inspection of lower intestinal tract.*endoscopic",
        "",
        "(colon|rectum|cecum|large intestine).*(endoscopic|polyp)|endoscopic.*(large intestine|rectum)|sigmoidoscopy",
    ),
    ("stool test", "occult blood|fecal immunochem|stool dna"),
    ("mammogram", "mammogra"),
    ("bone density scan, DEXA", "bone density|absorptiometry"),
    ("chest X-ray", "x-ray of chest|chest x-ray"),
    ("echo", "echocardiogra|ultrasound of heart|ultrasonography of.* heart|(transthoracic|transesophageal) echo"),
    (
        "intubation",
        "insertion of endotracheal|^intubation|tracheal intubation",
        "",
        "mechanical ventilation|respiratory ventilation|invasive ventilation",
    ),
    (
        "coronary angiogram, cardiac cath",
        "angiography of coronary|coronary arteriography|fluoroscopy of.* coronary arter",
        "",
        r"cardiac cath|cardiac sampling|coronary (angioplasty|intervention)|dilation of coronary",
    ),
)

TERMS = _TESTS | _CHRONIC | _ACUTE | _OF_SCORES | _CLASSES | _DRUGS | _PROCEDURES
TERMS["stroke risk"] = Term(
    "condition", ("stroke risk",), "|".join(TERMS[name].pattern for name in ("atrial fibrillation", *RISK_FACTORS))
)

GROUPS = {"chronic": _CHRONIC, "acute": _ACUTE, "class": _CLASSES, "drug": _DRUGS}
"""The terms that a gold query can ask for together, as in `is_a(term, 'chronic')`."""

_SHORT_NAMES = {
    "staph aureus": ("Staph aureus", "Staphylococcus aureus", "S. aureus"),
    "staphylococcus, coagulase negative": ("coag-negative staph", "coagulase-negative staphylococcus", "CoNS"),
    "escherichia coli": ("E. coli",),
    "viridans strep": ("viridans strep", "Streptococcus viridans"),
}


def organism_names(recorded: str) -> list[str]:
    """Return what clinicians call an organism that a laboratory has named, the usual name first."""
    name = re.sub(r" \(.*\)| (sp\.|species|complex|group)$", "", recorded.lower())
    short = next((names for start, names in _SHORT_NAMES.items() if name.startswith(start)), ())
    genus, _, species = name.partition(" ")
    return [*short, name.capitalize(), *([f"{genus[0].upper()}. {species}"] if species.isalpha() else [])]
