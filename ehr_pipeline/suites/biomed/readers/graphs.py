"""From the raw tables to each graph's Parquet. A name is linked here, once, so that a query follows real edges."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ehr_pipeline.records import engine
from ehr_pipeline.suites.biomed import store
from ehr_pipeline.suites.biomed.readers import files, raw_tables
from ehr_pipeline.suites.biomed.readers.layouts import RAW
from ehr_pipeline.suites.biomed.readers.publishers import PUBLISHERS, GraphName
from ehr_pipeline.terminology.drug_names import DrugNames

LEAST_STRING_SCORE = 0.7
"""What STRING calls high confidence."""

Matches = dict[str, dict[str, int]]
"""For each kind of name, how many different ones there are and how many were linked."""

_PATHWAYS = {
    "genes": "SELECT symbol AS gene_name, max(name) AS full_name FROM raw_genes WHERE symbol NOT NULL GROUP BY ALL",
    "symbols": """
        SELECT symbol, min(current) AS gene_name
        FROM (SELECT unnest(former) AS symbol, raw_genes.symbol AS current FROM raw_genes)
        WHERE symbol NOT IN (SELECT gene_name FROM genes) GROUP BY ALL HAVING count(DISTINCT current) = 1
        UNION SELECT gene_name, gene_name FROM genes""",
    "encodes": "SELECT DISTINCT symbol AS gene_name, unnest(proteins) AS uniprot_id FROM raw_genes",
    "proteins": """
        SELECT uniprot_id, coalesce(min(gene_name), uniprot_id) AS name
        FROM (FROM encodes UNION SELECT NULL, protein FROM raw_members WHERE protein NOT NULL) GROUP BY uniprot_id""",
    "pathways": "SELECT id, min(name) AS name, min(source) AS source FROM raw_pathways WHERE id NOT NULL GROUP BY id",
    "pathway_parents": """
        SELECT DISTINCT child, parent FROM raw_parents
        WHERE child IN (SELECT id FROM pathways) AND parent IN (SELECT id FROM pathways)""",
    "members": """
        FROM (SELECT protein AS uniprot_id, pathway AS pathway_id FROM raw_members WHERE protein NOT NULL
              UNION SELECT uniprot_id, pathway
              FROM raw_members JOIN raw_genes USING (entrez) JOIN encodes ON gene_name = symbol)
        WHERE pathway_id IN (SELECT id FROM pathways)""",
    "protein_links": f"""
        WITH named AS (SELECT symbol, uniprot_id FROM symbols JOIN encodes USING (gene_name)),
             known AS (FROM named UNION SELECT id, uniprot_id FROM raw_string_names JOIN named USING (symbol))
        SELECT least(x.uniprot_id, y.uniprot_id) AS a, greatest(x.uniprot_id, y.uniprot_id) AS b, max(score) AS score
        FROM raw_links l JOIN known x ON x.symbol = l.a JOIN known y ON y.symbol = l.b
        WHERE score >= {LEAST_STRING_SCORE} AND x.uniprot_id <> y.uniprot_id GROUP BY 1, 2""",
    "go_terms": "SELECT id, min(name) AS name, min(domain) AS domain FROM raw_terms WHERE id <> '' GROUP BY id",
    "annotations": """
        SELECT DISTINCT uniprot_id, term AS term_id
        FROM raw_annotations JOIN symbols USING (symbol) JOIN encodes USING (gene_name)
        WHERE term IN (SELECT id FROM go_terms)""",
}

# DrugCentral's drugs join DrugBank's by id, or else by name; the rest become drugs of their own.
_CENTRAL = """
    CREATE TABLE central AS
        SELECT central_id, min(name) AS name, list(identifier) FILTER (type = 'PUBCHEM_CID') AS compounds,
               min(identifier) FILTER (type = 'DRUGBANK_ID' AND identifier IN (SELECT drugbank_id FROM raw_drugs)) AS id
        FROM (FROM raw_xrefs UNION ALL SELECT drug, drug, NULL, NULL FROM raw_targets
              WHERE source = 'drugcentral' AND drug NOT NULL AND drug NOT IN (SELECT name FROM raw_xrefs))
        GROUP BY central_id"""
_ALL_DRUGS = """
    SELECT id, coalesce(min(d.name), min(c.name)) AS name, min(drugbank_id) AS drugbank_id,
           min(cas_number) AS cas_number,
           list_sort(list_distinct(flatten(list(synonyms)) || list(c.name))) AS synonyms
    FROM (SELECT drugbank_id AS id, * FROM raw_drugs) d FULL JOIN central c USING (id) GROUP BY id"""
_COMPOUNDS = """
    CREATE TABLE compounds AS
        SELECT pubchem, drug_id FROM raw_compounds JOIN linked ON text = drug
        UNION SELECT try_cast(compound AS BIGINT), id FROM central, unnest(compounds) t(compound)
              WHERE try_cast(compound AS BIGINT)
              NOT IN (SELECT pubchem FROM raw_compounds JOIN linked ON text = drug)"""
_ONE_SPELLING = (
    "SELECT DISTINCT drug_id, min(name) OVER (PARTITION BY lower(name)) AS name FROM ({}) WHERE name NOT NULL"
)
_DRUGS = {
    # Former symbols are human genes': influenza's NA is not XK, which was once called so.
    "targets": """
        SELECT drug_id, coalesce(gene_name, gene) AS gene_name,
               string_agg(DISTINCT action, ',' ORDER BY action) AS interaction_type,
               string_agg(DISTINCT source, ',' ORDER BY source) AS source
        FROM raw_targets JOIN linked ON text = drug LEFT JOIN symbols ON symbol = gene AND is_human GROUP BY 1, 2""",
    "side_effects": _ONE_SPELLING.format("FROM raw_side_effects JOIN compounds USING (pubchem)"),
    "indications": _ONE_SPELLING.format("""
        SELECT drug_id, name FROM raw_indications JOIN linked ON text = drug
        UNION SELECT drug_id, name FROM raw_indications JOIN compounds USING (pubchem)"""),
    "classes": _ONE_SPELLING.format("FROM raw_classes JOIN linked ON text = drug"),
    "drug_pairs": """
        SELECT least(x.drug_id, y.drug_id) AS a, greatest(x.drug_id, y.drug_id) AS b,
               arg_min(severity, coalesce(list_position(['major', 'moderate', 'minor'], severity), 4)) AS severity
        FROM raw_pairs JOIN linked x ON x.text = drug JOIN linked y ON y.text = other
        WHERE x.drug_id <> y.drug_id GROUP BY 1, 2""",
}

_SPELT = "regexp_replace(upper({}), '[ _,]+', '_', 'g')"
_TRIALS = {
    "trials": f"""
        SELECT nct_id, max(title) AS title, max({_SPELT.format("status")}) AS status,
               max(replace(replace({_SPELT.format("phase")}, 'PHASE_', 'PHASE'), 'NOT_APPLICABLE', 'NA')) AS phase
        FROM (FROM raw_trials UNION ALL BY NAME SELECT DISTINCT nct_id FROM raw_interventions
              UNION ALL BY NAME SELECT DISTINCT nct_id FROM raw_conditions
              UNION ALL BY NAME SELECT DISTINCT nct_id FROM raw_events)
        WHERE nct_id NOT NULL GROUP BY nct_id""",
    "studies": "SELECT DISTINCT nct_id, name FROM raw_conditions WHERE name NOT NULL AND nct_id NOT NULL",
    "conditions": """
        SELECT c.name, coalesce(min(mesh_id), min(m.id)) AS mesh_id
        FROM (SELECT name, min(mesh_id) AS mesh_id FROM raw_conditions WHERE name NOT NULL GROUP BY name) c
        LEFT JOIN (SELECT id, lower(unnest(terms || [name])) AS term FROM raw_mesh) m ON term = lower(c.name)
        GROUP BY c.name""",
    "tests": "SELECT DISTINCT nct_id, name FROM raw_interventions WHERE name NOT NULL AND nct_id NOT NULL",
    "interventions": f"""
        SELECT name, min({_SPELT.format("type")}) AS type FROM raw_interventions WHERE name NOT NULL GROUP BY name""",
    "intervention_drugs": """
        SELECT text AS name, drug_id FROM linked
        UNION SELECT r.name, d.id FROM raw_interventions r JOIN drugs d ON d.id = r.drugbank_id""",
    "trial_drugs": "SELECT DISTINCT drug_id, nct_id FROM tests JOIN intervention_drugs USING (name)",
    "events": """
        SELECT nct_id, term, bool_or(serious) AS serious, sum(affected)::BIGINT AS affected
        FROM (SELECT * REPLACE (upper(term[1]) || lower(term[2:]) AS term) FROM raw_events WHERE affected > 0)
        WHERE term NOT NULL GROUP BY ALL""",
}
_DRUG_LIKE = "lower(type) SIMILAR TO 'drug|biological|combination.product|dietary.supplement'"


def build(graph: GraphName, found: list[files.Found], earlier: list[Path], out: Path, provenance: list[Any]) -> None:
    """Write one graph's Parquet and its `graph.json` to `out`.

    `earlier` are the folders of the graphs that come before it, in the order pathways, drugs, trials.
    """
    with store.connect(earlier) as db:
        db.execute(RAW)
        notes = [note for each in found for note in raw_tables.load(db, each)]
        write = {"pathways": _write_pathways, "drugs": _write_drugs, "trials": _write_trials}[graph]
        matches = write(db, out)
        rows = {path.stem: _count(db, path.stem) for path in sorted(out.glob("*.parquet"))}
    present = {each.layout.source for each in found}
    missing = [name for name, source in PUBLISHERS.items() if source.graph == graph and name not in present]
    facts = {"files": provenance, "missing": missing, "rows": rows, "matches": matches, "notes": notes}
    (out / "graph.json").write_text(json.dumps(facts, indent=1), encoding="utf-8")


def facts_of(folder: Path) -> dict[str, Any]:
    """Read a graph's `graph.json`: its files, row counts, link rates and notes."""
    return json.loads((folder / "graph.json").read_bytes())


def link_medications(drugs: Path, tier: Path, out: Path) -> None:
    """Write the patients of a tier, what the living ones now take, and the drugs in each product."""
    with engine.connect(tier) as db:
        engine.view(db, drugs / "drugs.parquet")
        lexicon = _lexicon(db, "drugs")
        matched = _link(db, "SELECT description FROM concepts WHERE kind = 'medication'", lexicon.within)
        tables = {
            "people": """
                SELECT id, coalesce(nullif(concat_ws(' ', first_name, last_name), ''), id) AS name FROM patients""",
            "products": "SELECT concept AS code, description FROM concepts WHERE kind = 'medication'",
            "takes": """
                SELECT DISTINCT patient_id, concept AS code FROM medications JOIN patients p ON p.id = patient_id
                WHERE status = 'active'""",
            "ingredients": "SELECT DISTINCT code, drug_id FROM products JOIN linked ON text = description",
        }
        _save(db, tables, out)
    (out / "graph.json").write_text(json.dumps({"matches": {"patients' medications": matched}}), encoding="utf-8")


def _write_pathways(db: engine.Connection, out: Path) -> Matches:
    _save(db, _PATHWAYS, out)
    members = "(SELECT DISTINCT protein FROM raw_members WHERE protein NOT NULL)"
    named = _count(db, f"{members} WHERE protein IN (SELECT uniprot_id FROM encodes)")
    return {"Reactome's proteins": {"names": _count(db, members), "linked": named}}


def _write_drugs(db: engine.Connection, out: Path) -> Matches:
    db.execute(_CENTRAL)
    drugbank = _lexicon(db, "(SELECT drugbank_id AS id, * FROM raw_drugs)")
    _link(db, "SELECT name FROM central WHERE id IS NULL", _by_whole_name(drugbank))
    db.execute("UPDATE central SET id = drug_id FROM linked WHERE text = name AND id IS NULL")
    matches = {
        "DrugCentral's drugs": {"names": _count(db, "central"), "linked": _count(db, "central WHERE id NOT NULL")}
    }
    db.execute("UPDATE central SET id = 'DC' || central_id WHERE id IS NULL")
    _save(db, {"drugs": _ALL_DRUGS}, out)
    names = {
        "DGIdb's drugs": "SELECT drug FROM raw_targets WHERE source = 'dgidb'",
        "DDInter's drugs": "SELECT unnest([drug, other]) FROM raw_pairs",
    }
    whole = _by_whole_name(_lexicon(db, "drugs"))
    # Each of these is linked alone only to be counted. The next call replaces `linked` with the names of all sources.
    matches |= {title: _link(db, query, whole) for title, query in names.items()}
    others = [f"SELECT drug FROM raw_{table}" for table in ("targets", "indications", "classes", "compounds")]
    _link(db, " UNION ".join([names["DDInter's drugs"], *others]), whole)
    db.execute(
        "DELETE FROM linked WHERE text IN (SELECT name FROM central); INSERT INTO linked SELECT name, id FROM central"
    )
    db.execute(_COMPOUNDS)
    _save(db, _DRUGS, out)
    compounds = "(SELECT DISTINCT pubchem FROM raw_side_effects)"
    linked = _count(db, f"{compounds} SEMI JOIN compounds USING (pubchem)")
    return matches | {"SIDER's compounds": {"names": _count(db, compounds), "linked": linked}}


def _write_trials(db: engine.Connection, out: Path) -> Matches:
    free_text = f"SELECT name FROM raw_interventions WHERE {_DRUG_LIKE} AND drugbank_id IS NULL"
    matched = _link(db, free_text, _lexicon(db, "drugs").within)
    _save(db, _TRIALS, out)
    matched["by_equal_strings"] = _count(db, f"(SELECT DISTINCT name FROM ({free_text})) SEMI JOIN drugs USING (name)")
    conditions = {"names": _count(db, "conditions"), "linked": _count(db, "conditions WHERE mesh_id NOT NULL")}
    return {"trials' drug interventions": matched, "trials' conditions, to MeSH": conditions}


def _lexicon(db: engine.Connection, drugs: str) -> DrugNames:
    return DrugNames(db.execute(f"SELECT id, name, coalesce(synonyms, []) FROM {drugs} WHERE name NOT NULL").fetchall())


def _by_whole_name(lexicon: DrugNames) -> Callable[[str], list[str]]:
    """Return a matcher for `_link` that needs the whole text to be a drug's name."""

    def drugs_in(name: str) -> list[str]:
        drug_id = lexicon.whole(name)
        return [drug_id] if drug_id else []

    return drugs_in


def _link(db: engine.Connection, query: str, drugs_in: Callable[[str], list[str]]) -> dict[str, int]:
    """Replace the table `linked` with each name that the query gives and the drugs in it, and count the names."""
    names = [name for (name,) in db.execute(f"SELECT DISTINCT * FROM ({query})").fetchall() if name]
    rows = [(name, drug_id) for name in names for drug_id in drugs_in(name)]
    db.execute("CREATE OR REPLACE TABLE linked (text TEXT, drug_id TEXT)")
    engine.insert(db, "linked", rows)
    return {"names": len(names), "linked": len({name for name, _ in rows})}


def _save(db: engine.Connection, tables: dict[str, str], out: Path) -> None:
    for name, query in tables.items():
        engine.save(db, f"FROM ({query}) ORDER BY ALL", out / f"{name}.parquet")


def _count(db: engine.Connection, source: str) -> int:
    return db.execute(f"SELECT count(*) FROM {source}").fetchall()[0][0]
