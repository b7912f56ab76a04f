"""What the biomedical templates share: the working tables of their gold queries, and a way to write a simple one."""

from collections.abc import Callable
from typing import Any

from ehr_pipeline.questions.question import Call, Form, Solution
from ehr_pipeline.questions.template import Parameters, Template

# A question names only a drug or a protein whose name is unique. Pairs are drawn from the best-described ones.
WORKING_TABLES = """
    CREATE TABLE named AS
        SELECT id AS drug_id, name AS drug FROM drugs
        QUALIFY count(*) OVER (PARTITION BY regexp_replace(lower(strip_accents(name)), '[^a-z0-9]', '', 'g')) = 1;
    CREATE TABLE known AS
        SELECT drug_id, drug FROM named
        JOIN (SELECT drug_id, count(*) AS facts
        FROM (SELECT drug_id FROM classes UNION ALL SELECT drug_id FROM indications
              UNION ALL SELECT DISTINCT drug_id FROM targets) GROUP BY drug_id) USING (drug_id)
        ORDER BY drug_id IN (SELECT drug_id FROM ingredients) DESC, facts DESC, drug_id LIMIT 400;
    CREATE TABLE pairs AS
        SELECT a.drug_id, a.drug, b.drug_id AS other_id, b.drug AS other FROM known a JOIN known b ON a.drug < b.drug;
    CREATE TABLE interacting AS
        SELECT a AS drug_id, b AS other_id, severity FROM drug_pairs UNION ALL SELECT b, a, severity FROM drug_pairs;
    CREATE TABLE subjects AS
        SELECT uniprot_id, name AS protein FROM proteins QUALIFY count(*) OVER (PARTITION BY lower(name)) = 1
        ORDER BY name IN (SELECT gene_name FROM targets JOIN known USING (drug_id)) DESC, md5(uniprot_id) LIMIT 3000;
    CREATE TABLE partners AS SELECT a, b FROM protein_links UNION ALL SELECT b, a FROM protein_links;
    CREATE TABLE reached AS
        SELECT DISTINCT drug_id, p.name AS pathway
        FROM targets JOIN encodes USING (gene_name) JOIN members USING (uniprot_id)
        JOIN pathways p ON p.id = pathway_id;
    CREATE TABLE taken AS
        SELECT DISTINCT patient_id, p.name AS patient_name, drug_id
        FROM takes JOIN ingredients USING (code) JOIN people p ON p.id = patient_id;
"""


def one_call(
    name: str,
    wordings: tuple[str, ...],
    *,
    gold: str,
    cypher: str,
    tool: str,
    arguments: dict[str, str],
    read: str | Callable[[dict[str, Any], Parameters], Any],
    form: Form = "list",
    **more: Any,
) -> Template:
    """A template whose questions one call of a curated tool answers.

    `arguments` maps each argument of the tool to the parameter that fills it. `read` is the name of the reply's list
    that holds the answer, or a function that finds the answer in the reply.
    """

    def tools(p: Parameters) -> Solution:
        reply = yield Call(tool, {argument: p[parameter] for argument, parameter in arguments.items()})
        if callable(read):
            return read(reply, p)
        if form == "count":
            return reply["totals"][read]
        if len(reply[read]) != reply["totals"][read]:  # the list was cut
            return None
        return [_name_of(item) for item in reply[read]]

    more = {"difficulty": "easy"} | more
    return Template(
        name=name, form=form, wordings=wordings, gold=gold, cypher=cypher, tools=tools, expected_tools=(tool,), **more
    )


def _name_of(item: str | dict[str, Any]) -> Any:
    """An item of a reply's list is a name, or a record whose first field is its name."""
    return next(iter(item.values())) if isinstance(item, dict) else item
