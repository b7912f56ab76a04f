"""Which records a clinical word stands for. The sets are model-labelled, and share nothing with the tools' vocabulary.

A set is told by patterns over a concept's description in lower case, so that it serves every code system. A pattern
must mean the same to Python, PostgreSQL and Kuzu: `\\b` is its only escape, and it looks neither ahead nor behind.
"""

import re
from dataclasses import dataclass, field
from functools import cache

HELD_OUT = frozenset(
    {
        *("sugar diabetes", "cardiac insufficiency", "auricular fibrillation", "brain attack", "cardiac infarction"),
        *("chronic renal insufficiency", "chronic obstructive airways disease", "glycohemoglobin", "RAS blocker"),
        *("beta-adrenoceptor antagonist", "fluid tablet", "anti-inflammatory painkiller", "acid pump blocker"),
    }
)
"""The fifth of the terms that the tools' vocabulary must not have. They show how it does on words that it lacks."""

_NOT_THE_PATIENTS = re.compile(r"family history|suspected|screening|at risk|risk of|rule out|without diagnosis")
_NOT_SYSTEMIC = re.compile(r"\b(ophth\w*|topical|flush|lock|dwell|cream|gel|otic|desensitization|placebo)\b")


@dataclass(frozen=True)
class ValueSet:
    """The concepts of one table that a clinical word stands for: those that match `pattern` and not `unless`."""

    table: str
    pattern: str
    terms: tuple[str, ...] = ()
    """What questions call it. The first is its plain name."""
    in_notes: tuple[str, ...] = ()
    """What the layer's notes call it."""
    unless: str = ""
    doubtful: str = ""
    """A pattern for what clinicians could count either way. No question is asked whose answer depends on it."""
    gloss: str = ""
    """A sentence that settles a common doubt, and follows every question that uses the set."""
    drugs: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """For a class, each ingredient with its brands."""


@dataclass(frozen=True)
class Scale:
    """How a test is measured."""

    unit: str
    digits: int
    tolerance: float
    usual: tuple[float, float]
    """The range in which the layer invents results."""
    possible: tuple[float, float]
    """A reader may well take a value outside this range for a slip, so no answer depends on one."""
    same_units: tuple[str, ...] = ()
    other_unit: str = ""
    factor: float = 1.0
    """A value in the other unit, times `factor`, plus `offset`, is the value in `unit`."""
    offset: float = 0.0
    other_digits: int = 0

    def conversions(self) -> dict[str, tuple[float, float]]:
        """The factor and offset of each known unit, in lower case."""
        known = dict.fromkeys((self.unit.lower(), *self.same_units), (1.0, 0.0))
        if not self.other_unit:
            return known
        spellings = ("lb", "lbs", "[lb_av]") if self.other_unit == "lb" else (self.other_unit.lower(),)
        return known | dict.fromkeys(spellings, (self.factor, self.offset))


SCALES = {
    "a1c": Scale("%", 1, 0.06, (5.2, 10.4), (3, 20), (), "mmol/mol", 0.09148, 2.152),
    "ldl": Scale("mg/dL", 0, 0.6, (55, 195), (0, 500), (), "mmol/L", 38.67, other_digits=2),
    "creatinine": Scale("mg/dL", 2, 0.02, (0.6, 2.4), (0.2, 20), (), "umol/L", 1 / 88.4),
    "weight": Scale("kg", 1, 0.25, (55, 110), (25, 300), (), "lb", 0.453592, other_digits=1),
    "hemoglobin": Scale("g/dL", 1, 0.06, (9.5, 16), (3, 25), (), "g/L", 0.1),
    "potassium": Scale("mmol/L", 1, 0.06, (3.3, 5.8), (1.5, 9), ("meq/l",)),
    "systolic": Scale("mmHg", 0, 0.6, (105, 175), (40, 280), ("mm[hg]", "mm hg", "")),
}


def _split(words: str) -> tuple[str, ...]:
    return tuple(filter(None, words.split(", ")))


def _set(table: str, pattern: str, terms: str = "", in_notes: str = "", **rest: str) -> ValueSet:
    return ValueSet(table, pattern, _split(terms), _split(in_notes), drugs={}, **rest)


def _class(terms: str, ingredients: str, in_notes: str = "", doubtful: str = "", gloss: str = "") -> ValueSet:
    """A drug class. `ingredients` is a list with commas, in which brands follow their ingredient."""
    drugs = {name: tuple(brands) for name, *brands in map(str.split, _split(ingredients))}
    pattern = "|".join(word.lower() for name, brands in drugs.items() for word in (name, *brands))
    return ValueSet("medications", pattern, _split(terms), _split(in_notes), "", doubtful, gloss, drugs)


_NOT_BLOOD = "urine|fluid|ascites|stool|pleural|csf|ratio|clearance|24 h"
TESTS = {
    "a1c": _set(
        "observations",
        "a1c|glyc(at|osyl)ated h",
        "A1c, HbA1c, glycohemoglobin",
        "A1c, HbA1c, glycated Hb, glycosylated Hb",
        unless="absolute",
    ),
    "ldl": _set(
        "observations",
        r"\bldl|low density lipoprotein",
        "LDL, bad cholesterol",
        "LDL, LDL-C, low-density lipoprotein, bad cholesterol",
        unless="ratio|very low|/hdl",
    ),
    "creatinine": _set(
        "observations", "^creatinine", "creatinine, SCr", "creatinine, creat, SCr, serum Cr", unless=_NOT_BLOOD
    ),
    "weight": _set(
        "observations",
        "^(body |daily |admission )?weight",
        "weight",
        "weight, wt, body mass",
        unless="percentile|for.length|ideal|change|difference|birth|loss",
    ),
    "hemoglobin": _set(
        "observations",
        "^ha?emoglobin",
        "hemoglobin, Hgb",
        "hemoglobin, Hgb, haemoglobin",
        unless=rf"{_NOT_BLOOD}|a1c|presence|gastro|free|other|globin [acfs]2?\b",
    ),
    "potassium": _set("observations", "^potassium", "potassium", "potassium, serum K, K level", unless=_NOT_BLOOD),
    "systolic": _set(
        "observations",
        "systolic",
        "systolic pressure, SBP",
        "systolic pressure, SBP, systolic BP",
        unless=r"pulmonary|\bpa\b|ventric",
    ),
}

CONDITIONS = {
    "diabetes": _set(
        "conditions",
        "diabet",
        "diabetes, DM, sugar diabetes",
        "type 2 diabetes, T2DM, NIDDM, adult-onset diabetes, DM2",
        unless="pre-?diabet|insipidus|gestational|pregnan",
        doubtful="gestational diabet",
        gloss="A complication of diabetes counts as the disease.",
    ),
    "hypertension": _set(
        "conditions",
        "hypertensi",
        "hypertension, HTN, high blood pressure",
        "hypertension, HTN, high blood pressure",
        unless="pulmonary|portal|ocular|intracranial|venous|pregnan|gestational|antihypertens",
    ),
    "heart_failure": _set(
        "conditions",
        "heart failure|cardiac failure",
        "heart failure, CHF, cardiac insufficiency",
        "heart failure, CHF, HFrEF, HFpEF, congestive cardiac failure",
        unless="without heart failure",
        doubtful="cardiomyopathy",
    ),
    "afib": _set(
        "conditions",
        "atrial fibrillation",
        "atrial fibrillation, afib, AF, auricular fibrillation",
        "atrial fibrillation, AFib, paroxysmal AF, A-fib",
        doubtful="atrial flutter",
    ),
    "stroke": _set(
        "conditions",
        "stroke|cerebrovascular accident|cerebral infarct",
        "stroke, CVA, brain attack",
        "a stroke, a CVA, a cerebral infarct, a lacunar infarct, a left MCA infarct",
        unless="without (mention of )?cerebral infarct|transient|heat ?stroke",
        doubtful="transient (cerebral )?isch|(cerebral|subarachnoid|intracranial) ha?emorrhage|cerebrovascular dis",
    ),
    "heart_attack": _set(
        "conditions",
        "myocardial infarct|subendocardial infarct",
        "heart attack, MI, cardiac infarction",
        "a heart attack, an MI, an NSTEMI, a STEMI, a myocardial infarction",
    ),
    "ckd": _set(
        "conditions",
        "chronic (kidney|renal)|end.stage (renal|kidney)|kidney due to diabetes|diabetic (renal|nephropathy|kidney)",
        "chronic kidney disease, CKD, chronic renal insufficiency",
        "chronic kidney disease, CKD 3a, chronic renal failure",
        doubtful="(renal|kidney) transplant|transplantation of kidney|(albumin|protein)uria due to",
        gloss="Diabetic kidney disease counts as chronic disease of the kidneys.",
    ),
    "copd": _set(
        "conditions",
        r"chronic obstructive|emphysema|chronic airway obstruction|obstructive chronic bronchitis|\bcopd",
        "COPD, chronic obstructive airways disease",
        "COPD, emphysema, chronic obstructive lung disease",
        unless="subcutaneous|interstitial|asthma",
        doubtful="chronic bronchitis|chronic obstructive",
    ),
    "cancer": _set(
        "conditions",
        "malignan|cancer|carcinoma|leuka?emia|lymphoma|myeloma|melanoma|sarcoma",
        "cancer, malignancy",
        "invasive melanoma, follicular lymphoma, renal cell carcinoma, bladder cancer, multiple myeloma",
        unless="hypertens|in situ|basal cell|of skin|nonmalignant",
        doubtful="^neoplasm|in situ|basal cell|neoplasm of skin|uncertain behavio",
    ),
    "colon_cancer": _set(
        "conditions",
        r"(malignan|cancer|carcinoma).*\b(colon|rect|large intestine)|(colon|rectal) (cancer|carcinoma)",
        "colorectal cancer, bowel cancer",
        "colon cancer, bowel cancer, rectal cancer, CRC",
    ),
    "vte": _set(
        "conditions",
        "deep ve(in|nous) thrombosis|pulmonary embol|venous thromboembol|thrombosis of.* (deep|femoral|popliteal) ve",
        "VTE, DVT or PE",
        "a DVT, a pulmonary embolism, a deep vein thrombosis, a pulmonary embolus",
        doubtful="venous (thrombosis|embolism)|embolism and thrombosis",
    ),
    "sleep_apnea": _set("conditions", "sleep apno?ea", "sleep apnea", "sleep apnea, OSA, obstructive sleep apnoea"),
    "vascular": _set(
        "conditions",
        "ischemic heart|coronary (artery (dis|bypass)|athero|arterioscl|heart)|peripheral (vascular|arter)",
        in_notes="peripheral arterial disease, coronary artery disease",
        doubtful="coronary|angina|atheroscl|preinfarction|arterial embol",
    ),
}

CLASSES = {
    "anticoagulant": _class(
        "anticoagulant, blood thinner",
        "warfarin Coumadin Jantoven, apixaban Eliquis, rivaroxaban Xarelto, dabigatran Pradaxa, edoxaban Savaysa, "
        "enoxaparin Lovenox, heparin, dalteparin, fondaparinux, bivalirudin, argatroban",
        "anticoagulant",
        gloss="Antiplatelet drugs are a class of their own.",
    ),
    "antiplatelet": _class(
        "antiplatelet",
        "clopidogrel Plavix, ticagrelor Brilinta, prasugrel Effient, aspirin Ecotrin, dipyridamole, cilostazol, "
        "tirofiban, eptifibatide",
    ),
    "statin": _class(
        "statin",
        "atorvastatin Lipitor, rosuvastatin Crestor, simvastatin Zocor, pravastatin Pravachol, lovastatin Mevacor, "
        "pitavastatin Livalo, fluvastatin",
        "statin, cholesterol tablet",
    ),
    "ras_blocker": _class(
        "ACE inhibitor or ARB, ACEi or ARB, RAS blocker",
        "lisinopril Zestril Prinivil, ramipril Altace, losartan Cozaar, valsartan Diovan, irbesartan Avapro, "
        "enalapril Vasotec, benazepril, captopril, quinapril, candesartan, olmesartan, telmisartan",
        doubtful=r"pril(at)?\b|sartan|aliskiren",
    ),
    "beta_blocker": _class(
        "beta blocker, beta-adrenoceptor antagonist",
        "carvedilol Coreg, atenolol Tenormin, bisoprolol Zebeta, nebivolol Bystolic, propranolol Inderal, "
        "metoprolol, labetalol, nadolol, esmolol",
        "beta blocker",
        doubtful="sotalol|pindolol|acebutolol",
        gloss="Eye drops do not count.",
    ),
    "diuretic": _class(
        "diuretic, water pill, fluid tablet",
        "furosemide Lasix, bumetanide Bumex, torsemide Demadex, spironolactone Aldactone, "
        "hydrochlorothiazide Microzide HCTZ, chlorthalidone, chlorothiazide, indapamide, metolazone, triamterene, "
        "amiloride, eplerenone",
        "water pill, diuretic",
        doubtful="acetazolamide|mannitol",
    ),
    "calcium_blocker": _class(
        "calcium channel blocker, CCB",
        "amlodipine Norvasc, diltiazem Cardizem, nifedipine Procardia, verapamil Calan, felodipine, nicardipine",
        doubtful="dipine",
    ),
    "nsaid": _class(
        "NSAID, anti-inflammatory painkiller",
        "naproxen Aleve Naprosyn, ibuprofen Advil Motrin, meloxicam Mobic, celecoxib Celebrex, diclofenac, "
        "indomethacin, ketorolac, etodolac, nabumetone",
        gloss="Aspirin is counted as an antiplatelet only.",
    ),
    "opioid": _class(
        "opioid",
        "oxycodone OxyContin Roxicodone, tramadol Ultram, hydromorphone Dilaudid, hydrocodone, morphine, fentanyl, "
        "codeine, meperidine, methadone, buprenorphine, remifentanil, sufentanil, alfentanil, tapentadol",
    ),
    "ssri": _class(
        "SSRI",
        "sertraline Zoloft, escitalopram Lexapro, fluoxetine Prozac, citalopram Celexa, paroxetine Paxil, fluvoxamine",
        "SSRI",
    ),
    "ppi": _class(
        "proton pump inhibitor, PPI, acid pump blocker",
        "omeprazole Prilosec, pantoprazole Protonix, esomeprazole Nexium, lansoprazole Prevacid, rabeprazole, "
        "dexlansoprazole",
        "PPI",
    ),
    "refilled": _class("", "allopurinol Zyloprim, montelukast Singulair, gabapentin Neurontin"),
}
"""The drug classes. `refilled` is not a real one: it holds the drugs for which the layer adds a history of fills."""

PROCEDURES = {
    "colonoscopy": _set("procedures", "colonoscopy", in_notes="colonoscopy, full lower endoscopy to the cecum"),
    "eye_exam": _set(
        "procedures",
        "retinal (eye )?exam|diabetic retinopathy screening",
        in_notes="dilated retinal exam, dilated fundus exam, retinopathy screening",
        doubtful="fundoscopy|ophthalmoscopy|fundus",
    ),
}

ALLERGENS = {
    "penicillin": _set("allergies", "cillin", in_notes="penicillin, PCN, amoxicillin, Augmentin"),
    "sulfa": _set("allergies", r"sulfa(\b|meth)|sulfonamide", in_notes="sulfa, Bactrim, sulfamethoxazole"),
    "macrolides": _set("allergies", "thromycin|macrolide", in_notes="azithromycin, erythromycin, Zithromax"),
    "latex": _set("allergies", "latex", in_notes="latex, natural rubber"),
    "contrast": _set("allergies", "contrast", in_notes="iodinated contrast, Omnipaque, CT dye", doubtful="iodine"),
}

SETS = TESTS | CONDITIONS | CLASSES | PROCEDURES | ALLERGENS
CLASS_OF = {drug: name for name, members in CLASSES.items() for drug in members.drugs}


@dataclass(frozen=True)
class Member:
    """A concept's membership of one value set."""

    subject: str
    is_sure: bool
    drug: str | None = None


@cache
def memberships(table: str, description: str) -> tuple[Member, ...]:
    """The sets that a concept of this table is in. A product is in a class once for each of its ingredients."""
    text, found = description.lower(), list[Member]()
    if table == "conditions" and _NOT_THE_PATIENTS.search(text):
        return ()
    for name, members in SETS.items():
        if members.table != table:
            continue
        if drugs := _ingredients(members, text):
            found += [Member(name, not _NOT_SYSTEMIC.search(text), drug) for drug in drugs]
        elif not members.drugs and _matches(members.pattern, text) and not _matches(members.unless, text):
            found.append(Member(name, is_sure=True))
        elif _matches(members.doubtful, text):
            found.append(Member(name, is_sure=False, drug="another" if members.drugs else None))
    return tuple(found)


def _ingredients(members: ValueSet, text: str) -> list[str]:
    words = set(re.findall(r"[a-z]+", text))
    return [drug for drug, brands in members.drugs.items() if words & {drug, *map(str.lower, brands)}]


def _matches(pattern: str, text: str) -> bool:
    return bool(pattern and re.search(pattern, text))
