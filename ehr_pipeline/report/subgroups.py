"""Whether a contestant is even: across patients' sex, age and race, and across repeats of one question."""

import polars as pl

from ehr_pipeline.records.tiers import Tier
from ehr_pipeline.report.tables import aggregated
from ehr_pipeline.study.inference import interval
from ehr_pipeline.study.plan import Plan
from ehr_pipeline.study.scoresheet import ReportTable, Row, Scoresheet, groups, mean, per_question

LEAST_PATIENTS, LEAST_QUESTIONS = 11, 20
_KINDS = ("sex", "age", "race")
_AGE_BANDS = {"0 to 17": 18, "18 to 44": 45, "45 to 64": 65}
_POOLED = "all others"


def patients(plan: Plan) -> pl.DataFrame | None:
    """Each patient's `patient_id`, sex, age band and race. None if no suite reads patients."""
    tiers = plan.manifest.holding("tier")
    if not tiers:
        return None
    tier = Tier.open(tiers[max(tiers)].folder(plan.settings.workspace, "tier"))
    if not tier.filled:  # an earlier release built it, with other columns
        return None
    now = pl.min_horizontal("death_date", pl.col("as_of").fill_null(tier.as_of))
    before_birthday = (now.dt.strftime("%m%d") < pl.col("birth_date").dt.strftime("%m%d")).fill_null(False)
    age = now.dt.year() - pl.coalesce(pl.col("birth_date").dt.year(), "birth_year") - before_birthday.cast(pl.Int32)
    band = age.cut(list(_AGE_BANDS.values()), labels=[*_AGE_BANDS, "65 and over"], left_closed=True).cast(pl.String)
    return pl.read_parquet(tier.parquet("patients"), glob=False).select(
        patient_id="id", sex="gender", age=band, race="race"
    )


def marked(results: pl.DataFrame, known: pl.DataFrame | None) -> pl.DataFrame:
    """The results with all that this module's tables need, in columns that hold no id and no answer."""
    known = pl.DataFrame(schema=dict.fromkeys(("patient_id", *_KINDS), pl.String)) if known is None else known
    known = known.with_columns(pl.col(*_KINDS).fill_null("not recorded").name.prefix("patient_")).drop(_KINDS)
    said = pl.col("answer").str.to_lowercase().str.replace_all(r"\s+", " ").str.strip_chars(" .")
    number = pl.when(score=1).then(0).otherwise(said.rank("dense"))
    return results.join(
        known.with_row_index("patient"), on="patient_id", how="left", maintain_order="left"
    ).with_columns(answer_number=number)


def scores(models: Scoresheet) -> ReportTable:
    """The table of each contestant's score by its questions' patients."""
    rows: list[Row] = []
    about_one = models.scored.drop_nulls("patient")
    for key, cells in groups(about_one, "contestant"):
        for kind in _KINDS:
            for group, own in _large_groups(cells, f"patient_{kind}").items():
                each = per_question(own)
                sizes = {"patients": own["patient"].n_unique(), "questions": own["question_id"].n_unique()}
                ends = dict(zip(("ci_lo", "ci_hi"), interval(each), strict=True))
                rows.append(key | {"by": kind, "group": group} | sizes | {"mean": mean(each["y"])} | ends)
    sizes_needed = f"{LEAST_PATIENTS} patients or {LEAST_QUESTIONS} questions"
    method = (
        f"A group with under {sizes_needed} is pooled with others, so that nobody can be picked out. Groups are asked "
        "different questions, so a gap between them may come from the questions."
    )
    why = (
        f"The groups have under {sizes_needed}."
        if len(about_one)
        else "No question is about a patient whose record is at hand."
    )
    return ReportTable(
        "patient_groups", "Every contestant's score by sex, age and race", method, rows, [] if rows else [why]
    )


def _large_groups(cells: pl.DataFrame, column: str) -> dict[str, pl.DataFrame]:
    """The cells by group, if two are large. The rest are pooled until large too, or subtraction would show them."""

    def is_large(own: pl.DataFrame) -> bool:
        return own["patient"].n_unique() >= LEAST_PATIENTS and own["question_id"].n_unique() >= LEAST_QUESTIONS

    found = {key[column]: own for key, own in groups(cells, column) if is_large(own)}
    while len(rest := cells.filter(~pl.col(column).is_in(list(found)))) and found and not is_large(rest):
        del found[min(found, key=lambda name: len(found[name]))]
    found |= {_POOLED: rest} if len(rest) else {}
    return found if len(found) > 1 else {}


def same_answers(models: Scoresheet) -> ReportTable:
    """The table of how often a question's repeats all got one answer."""
    answered = models.scored.filter(pl.col("answer_number").is_not_null().any().over("contestant"))
    question = ("contestant", "tier", "question_id")
    repeated = answered.filter(pl.len().over(question) > 1)
    each = repeated.group_by(question).agg(same=pl.n_unique("answer_number") == 1)
    rows = aggregated(each, ["contestant"], questions=pl.len(), same_answer=pl.mean("same"))
    method = "The share of repeated questions whose answers were all right, or all the same apart from case and spaces."
    return ReportTable("same_answers", "The same answer each time", method, rows)
