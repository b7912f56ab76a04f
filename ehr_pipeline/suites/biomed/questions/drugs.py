"""Templates over the drug graph: interactions, side effects, classes and polypharmacy."""

from functools import partial

from ehr_pipeline.questions.question import Call, Solution
from ehr_pipeline.questions.template import Parameters, Template
from ehr_pipeline.suites.biomed.questions.parts import one_call

_ask = partial(one_call, graphs=("drugs",))
_DRUG, _BOTH = {"drug_name": "drug"}, {"drug1": "drug", "drug2": "other"}


def _of_drug(name: str, table: str, column: str, edge: str, tool: str, read: str, *wordings: str) -> Template:
    """A template that asks for one drug's genes, classes or indications."""
    return _ask(
        name,
        wordings,
        gold=f"SELECT drug, list({column}) AS answer FROM known JOIN {table} USING (drug_id) GROUP BY drug",
        cypher=f"MATCH (:Drug {{name: $drug}})-[:{edge}]->(x) RETURN x.{column} AS answer",
        tool=tool,
        arguments=_DRUG,
        read=read,
    )


def _drugs_with(name: str, table: str, column: str, edge: str, tool: str, argument: str, *wordings: str) -> Template:
    """A template that asks for the drugs that have one gene, side effect or class."""
    return _ask(
        name,
        wordings,
        gold=f"""
            SELECT t.{column} AS subject, list(d.name) AS answer FROM {table} t JOIN drugs d ON d.id = drug_id
            GROUP BY subject HAVING bool_or(drug_id IN (SELECT drug_id FROM known))
            QUALIFY count(*) OVER (PARTITION BY lower(subject)) = 1""",
        cypher=f"MATCH (d:Drug)-[:{edge}]->(x) WHERE x.{column} = $subject RETURN d.name AS answer",
        tool=tool,
        arguments={argument: "subject"},
        read="drugs",
    )


def _shared(name: str, table: str, column: str, edge: str, read: str, *wordings: str) -> Template:
    """A template that asks for the genes or classes that two drugs have in common."""
    return _ask(
        name,
        wordings,
        gold=f"""
            WITH own AS (SELECT drug_id, list({column}) AS items FROM {table}
            SEMI JOIN known USING (drug_id) GROUP BY 1)
            SELECT drug, other, list_intersect(a.items, b.items) AS answer
            FROM pairs p JOIN own a USING (drug_id) JOIN own b ON b.drug_id = other_id""",
        cypher=f"""
            MATCH (:Drug {{name: $drug}})-[:{edge}]->(x)<-[:{edge}]-(:Drug {{name: $other}})
            RETURN x.{column} AS answer""",
        tool="interaction_checker",
        arguments=_BOTH,
        read=read,
        may_be_empty=True,
        difficulty="medium",
    )


_GENES = ("targets", "gene_name", "INTERACTS_WITH_GENE")
_EFFECTS = ("side_effects", "name", "HAS_SIDE_EFFECT")
_CLASSES = ("classes", "name", "IN_CLASS")
"""Each kind of fact about a drug has a Parquet table, a column that names the fact, and an edge in the graph."""

INTERACTIONS = (
    _of_drug(
        "gene-targets",
        *_GENES,
        "drug_interactions",
        "genes",
        "Which genes does {drug} target?",
        "List the gene targets of {drug}.",
    ),
    _drugs_with(
        "gene-drugs",
        *_GENES,
        "gene_drugs",
        "gene_name",
        "Which drugs target the gene {subject}?",
        "List the drugs that act on {subject}.",
    ),
    _shared(
        "shared-targets",
        *_GENES,
        "shared_genes",
        "Which genes do both {drug} and {other} target?",
        "What gene targets does {drug} share with {other}?",
    ),
    _ask(
        "pair-severity",
        (
            "How severe is the listed interaction of {drug} with {other}?",
            "What grade has the interaction between {drug} and {other}?",
        ),
        gold="""
            SELECT drug, other, severity AS answer FROM pairs JOIN interacting USING (drug_id, other_id)
            WHERE severity <> 'unknown'""",
        cypher="MATCH (:Drug {name: $drug})-[i:INTERACTS_WITH_DRUG]-(:Drug {name: $other}) RETURN i.severity AS answer",
        tool="interaction_checker",
        arguments=_BOTH,
        read=lambda reply, _: reply["severity"],
        form="label",
        choices=("major", "moderate", "minor"),
    ),
)

SIDE_EFFECTS = (
    _ask(
        "side-effect-count",
        ("How many different side effects are listed for {drug}?", "Count the side effects on the label of {drug}."),
        gold="SELECT drug, count(*) AS answer FROM known JOIN side_effects USING (drug_id) GROUP BY drug",
        cypher="MATCH (:Drug {name: $drug})-[:HAS_SIDE_EFFECT]->(s) RETURN count(s) AS answer",
        tool="drug_side_effects",
        arguments=_DRUG,
        read="side_effects",
        form="count",
    ),
    _drugs_with(
        "side-effect-drugs",
        *_EFFECTS,
        "side_effect_drugs",
        "side_effect",
        'Which drugs list the side effect "{subject}"?',
        'For which drugs is "{subject}" a listed side effect?',
    ),
    _ask(
        "side-effects-named",
        (
            'Which side effects of {drug} have "{word}" in their name?',
            'List the side effects of {drug} whose name contains "{word}".',
        ),
        gold="""
            SELECT drug, word, coalesce(list(name) FILTER (contains(lower(name), word)), []) AS answer
            FROM known JOIN side_effects USING (drug_id), unnest(['haemorrhage', 'renal', 'hepat', 'pain']) t(word)
            GROUP BY drug, word""",
        cypher="""
            MATCH (:Drug {name: $drug})-[:HAS_SIDE_EFFECT]->(s) WHERE lower(s.name) CONTAINS $word
            RETURN s.name AS answer""",
        tool="drug_side_effects",
        arguments=_DRUG | {"containing": "word"},
        read="side_effects",
        may_be_empty=True,
        difficulty="medium",
    ),
)

CLASSES = (
    _of_drug(
        "drug-classes",
        *_CLASSES,
        "drug_classes",
        "classes",
        "To which pharmacologic classes does {drug} belong?",
        "List the classes of {drug}.",
    ),
    _drugs_with(
        "class-drugs",
        *_CLASSES,
        "class_drugs",
        "drug_class",
        'Which drugs are in the class "{subject}"?',
        'List the members of the drug class "{subject}".',
    ),
    _shared(
        "shared-classes",
        *_CLASSES,
        "shared_classes",
        "Which classes do {drug} and {other} have in common?",
        "To which classes do both {drug} and {other} belong?",
    ),
    _of_drug(
        "indications",
        "indications",
        "name",
        "HAS_INDICATION",
        "drug_indications",
        "indications",
        "What is {drug} indicated for?",
        "List the indications of {drug}.",
    ),
)


def _clashes(p: Parameters, others: list[str]) -> Solution:
    pairs = (yield Call("polypharmacy_risk", {"drugs": [p["drug"], *others]}))["interactions"]
    return [pair["b"] for pair in pairs if pair["a"] == p["drug"] and pair["severity"] == "major"]


def _patients_clashes(p: Parameters) -> Solution:
    return (yield from _clashes(p, (yield Call("patient_drugs", {"patient": p["patient_id"]}))["drugs"]))


POLYPHARMACY = (
    Template(
        name="major-with-regimen",
        form="list",
        wordings=(
            "Someone takes {regimen}. Which of these have a listed major interaction with {drug}?",
            "{drug} is to be added to {regimen}. With which of them is a major interaction listed?",
        ),
        gold="""
            SELECT drug, string_agg(other, ' + ' ORDER BY other) AS regimen,
                   coalesce(list(other) FILTER (severity = 'major'), []) AS answer
            FROM (FROM pairs JOIN interacting USING (drug_id, other_id) WHERE NOT contains(other, ' + ')
                  QUALIFY row_number() OVER (PARTITION BY drug ORDER BY md5(drug || other)) <= 5)
            GROUP BY drug HAVING count(*) > 1""",
        cypher="""
            MATCH (:Drug {name: $drug})-[:INTERACTS_WITH_DRUG {severity: 'major'}]-(x:Drug)
            WHERE concat(' + ', $regimen, ' + ') CONTAINS concat(' + ', x.name, ' + ') RETURN x.name AS answer""",
        tools=lambda p: _clashes(p, p["regimen"].split(" + ")),
        may_be_empty=True,
        difficulty="medium",
        graphs=("drugs",),
        expected_tools=("polypharmacy_risk",),
    ),
    Template(
        name="major-for-patient",
        form="list",
        wordings=(
            "Which drugs that {patient_name} (id {patient_id}) now takes have a major interaction with {drug}?",
            "{patient_name} (id {patient_id}) starts {drug}. Which current drugs have a major interaction with it?",
        ),
        gold="""
            SELECT patient_id, patient_name, k.drug, coalesce(list(d.name) FILTER (severity = 'major'), []) AS answer
            FROM taken t JOIN drugs d ON d.id = t.drug_id
            CROSS JOIN (FROM known SEMI JOIN interacting USING (drug_id) ORDER BY md5(drug) LIMIT 40) k
            LEFT JOIN interacting i ON i.drug_id = k.drug_id AND other_id = t.drug_id
            GROUP BY ALL HAVING count(*) BETWEEN 2 AND 15 AND NOT bool_or(t.drug_id = k.drug_id)""",
        cypher="""
            MATCH (:Patient {id: $patient_id})-[:TAKES]->(:Medication)-[:HAS_INGREDIENT]->(x:Drug)
                  -[:INTERACTS_WITH_DRUG {severity: 'major'}]-(:Drug {name: $drug})
            RETURN DISTINCT x.name AS answer""",
        tools=_patients_clashes,
        may_be_empty=True,
        difficulty="hard",
        graphs=("drugs", "patients"),
        expected_tools=("patient_drugs", "polypharmacy_risk"),
    ),
    _ask(
        "shared-side-effect-count",
        (
            "How many side effects do {drug} and {other} share?",
            "Count the side effects listed for both {drug} and {other}.",
        ),
        gold="""
            SELECT drug, other, count(*) AS answer FROM (FROM pairs ORDER BY md5(drug || other) LIMIT 500) p
            JOIN side_effects a USING (drug_id) JOIN side_effects b ON b.drug_id = other_id
            AND b.name = a.name GROUP BY ALL""",
        cypher="""
            MATCH (:Drug {name: $drug})-[:HAS_SIDE_EFFECT]->(s)<-[:HAS_SIDE_EFFECT]-(:Drug {name: $other})
            RETURN count(s) AS answer""",
        tool="interaction_checker",
        arguments=_BOTH,
        read="shared_side_effects",
        form="count",
        difficulty="medium",
    ),
)
