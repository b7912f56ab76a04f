"""Each publisher's file formats: the header or file name that identifies one, and the queries that load it."""

from dataclasses import dataclass

RAW = """
    CREATE TABLE raw_drugs (drugbank_id TEXT, name TEXT, cas_number TEXT, synonyms TEXT[]);
    CREATE TABLE raw_xrefs (central_id TEXT, name TEXT, type TEXT, identifier TEXT);
    CREATE TABLE raw_compounds (pubchem BIGINT, drug TEXT);
    CREATE TABLE raw_targets (drug TEXT, gene TEXT, action TEXT, source TEXT, is_human BOOLEAN);
    CREATE TABLE raw_indications (drug TEXT, pubchem BIGINT, name TEXT);
    CREATE TABLE raw_side_effects (pubchem BIGINT, name TEXT);
    CREATE TABLE raw_classes (drug TEXT, name TEXT);
    CREATE TABLE raw_pairs (drug TEXT, other TEXT, severity TEXT);
    CREATE TABLE raw_genes (symbol TEXT, name TEXT, entrez TEXT, proteins TEXT[], former TEXT[]);
    CREATE TABLE raw_pathways (id TEXT, name TEXT, source TEXT);
    CREATE TABLE raw_parents (parent TEXT, child TEXT);
    CREATE TABLE raw_members (protein TEXT, entrez TEXT, pathway TEXT);
    CREATE TABLE raw_links (a TEXT, b TEXT, score DOUBLE);
    CREATE TABLE raw_string_names (id TEXT, symbol TEXT);
    CREATE TABLE raw_terms (id TEXT, name TEXT, domain TEXT);
    CREATE TABLE raw_annotations (symbol TEXT, term TEXT);
    CREATE TABLE raw_trials (nct_id TEXT, title TEXT, phase TEXT, status TEXT);
    CREATE TABLE raw_conditions (nct_id TEXT, name TEXT, mesh_id TEXT);
    CREATE TABLE raw_interventions (nct_id TEXT, name TEXT, type TEXT, drugbank_id TEXT);
    CREATE TABLE raw_events (nct_id TEXT, term TEXT, serious BOOLEAN, affected BIGINT);
    CREATE TABLE raw_mesh (id TEXT, name TEXT, terms TEXT[]);
    CREATE MACRO parts(text, sign) AS [trim(x) FOR x IN string_split(coalesce(text, ''), sign) IF trim(x) <> ''];
    CREATE MACRO pubchem(stitch) AS stitch[5:]::BIGINT;
"""

NEEDED = {
    "raw_drugs": ("drugbank_id", "name"),
    "raw_xrefs": ("central_id", "name"),
    "raw_compounds": ("pubchem",),
    "raw_genes": ("symbol",),
    "raw_pathways": ("name",),
    "raw_terms": ("name",),
}
"""The columns without which a row would spoil its graph. In other tables, a blank simply links to nothing."""


@dataclass(frozen=True)
class FileLayout:
    """One kind of file from a publisher: how it is recognised, and how it is read."""

    source: str
    rows: dict[str, str]
    """For each raw table, a query over the file `f`. Columns are named in upper case, by letters and digits alone."""
    header: str = ""
    """The columns that the file must have, with spaces between them."""
    name: str = ""
    """A pattern for the file's name."""
    unnamed: bool = False
    """Whether the file has no header. Its columns are then separated by tabs, and called C0, C1 and so on."""


def _targets(source: str, columns: str, gene: str, action: str, is_human: str = "true") -> FileLayout:
    query = f"SELECT drugname, unnest(parts({gene}, '|')), lower({action}), '{source}', {is_human} FROM f"
    return FileLayout(source, {"raw_targets": query}, f"drugname {gene} {action} {columns}")


def _genes(symbol: str, name: str, entrez: str, proteins: str, former: str, sign: str) -> FileLayout:
    query = f"""SELECT {symbol}, {name}, {entrez}, parts({proteins}, '{sign}'), parts({former}, '{sign}')
                FROM f WHERE status = 'Approved'"""
    return FileLayout("hgnc", {"raw_genes": query}, f"{symbol} {name} {entrez} {proteins} {former} status")


def _links(a: str, b: str, score: str, scale: int = 1) -> FileLayout:
    return FileLayout("string", {"raw_links": f"SELECT {a}, {b}, {score}::DOUBLE / {scale} FROM f"}, f"{a} {b} {score}")


_TRIALS = "SELECT nctid, brieftitle, phase, {} FROM f"
_GMT = "(SELECT string_split(line, chr(9)) AS fields, string_split(fields[1], '%') AS about FROM lines)"

LAYOUTS = (
    FileLayout(
        "drugbank",
        {"raw_drugs": "SELECT drugbankid, commonname, cas, parts(synonyms, ' | ') FROM f"},
        "drugbankid commonname cas synonyms",
    ),
    FileLayout(
        "drugcentral",
        {"raw_xrefs": "SELECT drugid, drugname, idtype, identifier FROM f"},
        "drugid drugname idtype identifier",
    ),
    _targets("drugcentral", "swissprot", "gene", "actiontype", "coalesce(swissprot ILIKE '%HUMAN', true)"),
    FileLayout(
        "drugcentral", {"raw_indications": "SELECT drugname, NULL, indicationfdb FROM f"}, "drugname indicationfdb"
    ),
    FileLayout(
        "drugcentral",
        {"raw_classes": "SELECT drugname, class FROM f WHERE type IN ('EPC', 'PA')"},
        "drugname type class classsourceid",
    ),
    _targets("dgidb", "", "genename", "interactiontype"),
    _targets("dgidb", "", "genename", "interactiontypes"),
    _targets("dgidb", "", "gene", "interactiontypes"),
    FileLayout("sider", {"raw_compounds": "SELECT pubchem(c0), c1 FROM f"}, name=r"drug_names\.tsv", unnamed=True),
    FileLayout(
        "sider",
        {"raw_compounds": "SELECT DISTINCT pubchem(stitchidflat), drugbankname FROM f"},
        "stitchidflat drugbankname",
    ),
    FileLayout(
        "sider",
        {"raw_side_effects": "SELECT pubchem(c0), c5 FROM f WHERE c3 = 'PT'"},
        name="meddra_all_se",
        unnamed=True,
    ),
    FileLayout(
        "sider",  # a mere mention on a label, or a precondition, is no indication
        {"raw_indications": "SELECT NULL, pubchem(c0), c6 FROM f WHERE c4 = 'PT' AND c2 = 'NLP_indication'"},
        name="meddra_all_indications",
        unnamed=True,
    ),
    FileLayout("ddinter", {"raw_pairs": "SELECT druga, drugb, lower(level) FROM f"}, "ddinterida druga drugb level"),
    _genes(
        "approvedsymbol",
        "approvedname",
        "ncbigeneidsuppliedbyncbi",
        "uniprotidsuppliedbyuniprot",
        "previoussymbols",
        ",",
    ),
    _genes("symbol", "name", "entrezid", "uniprotids", "prevsymbol", "|"),
    FileLayout(
        "uniprot",
        {"raw_genes": "SELECT unnest(parts(genenamesprimary, ';')), NULL, NULL, [entry], [] FROM f"},
        "entry genenamesprimary",
    ),
    FileLayout(
        "reactome",
        {"raw_pathways": "SELECT c0, trim(c1), 'Reactome' FROM f WHERE c2 = 'Homo sapiens'"},
        name=r"ReactomePathways\.",
        unnamed=True,
    ),
    FileLayout("reactome", {"raw_parents": "SELECT c0, c1 FROM f"}, name="ReactomePathwaysRelation", unnamed=True),
    FileLayout(
        "reactome",
        {"raw_members": "SELECT split_part(c0, '-', 1), NULL, c1 FROM f WHERE c5 = 'Homo sapiens'"},
        name=r"UniProt2Reactome\.",
        unnamed=True,
    ),
    FileLayout(
        "wikipathways",
        {
            "raw_pathways": f"SELECT about[3], about[1], 'WikiPathways' FROM {_GMT}",
            "raw_members": f"SELECT NULL, unnest(fields[3:]), about[3] FROM {_GMT}",
        },
        name=r"wikipathways.*Homo_sapiens\.gmt",
    ),
    _links("preferrednamea", "preferrednameb", "score"),
    _links("node1", "node2", "combinedscore"),
    _links("protein1", "protein2", "combinedscore", 1000),
    FileLayout(
        "string", {"raw_string_names": "SELECT stringproteinid, preferredname FROM f"}, "stringproteinid preferredname"
    ),
    FileLayout(
        "go",
        {
            "raw_terms": "SELECT goid, goname, godomain FROM f",
            "raw_annotations": "SELECT unnest(parts(genesymbols, '|')), goid FROM f",
        },
        "goid goname godomain genesymbols",
    ),
    FileLayout(
        "go",
        {
            "raw_annotations": """
                SELECT fields[3], fields[5] FROM (SELECT string_split(line, chr(9)) AS fields FROM lines)
                WHERE fields[1] = 'UniProtKB' AND NOT starts_with(fields[4], 'NOT')"""
        },
        name=r"(goa_human|HUMAN-uniprot)\.gaf",
    ),
    FileLayout(
        "go",
        {
            "raw_terms": r"""
                SELECT unnest(regexp_extract(stanza, '\nid: (.*)\nname: (.*)\nnamespace: (.*)', ['i', 'n', 'd']))
                FROM (SELECT unnest(string_split(content, '[Term]')) AS stanza FROM whole)"""
        },
        name=r"go(-basic)?\.obo",
    ),
    FileLayout(
        "clinicaltrials", {"raw_trials": _TRIALS.format("overallstatus")}, "nctid brieftitle phase overallstatus"
    ),
    FileLayout(
        "clinicaltrials",
        {
            "raw_trials": _TRIALS.format("recstatus"),
            "raw_conditions": "SELECT nctid, unnest(parts(conditions, '|')), NULL FROM f",
        },
        "nctid brieftitle phase recstatus conditions",
    ),
    FileLayout("clinicaltrials", {"raw_conditions": "SELECT nctid, name, NULL FROM f"}, "nctid name", r"^conditions\."),
    FileLayout(
        "clinicaltrials",
        {"raw_conditions": "SELECT nctid, meshterm, NULL FROM f WHERE meshtype = 'mesh-list'"},
        "nctid meshterm meshtype",
        r"^browse_conditions\.",
    ),
    FileLayout(
        "clinicaltrials",
        {
            "raw_interventions": """
                SELECT nctid, if(starts_with(name, interventiontype || ': '), name[len(interventiontype) + 3:], name),
                       interventiontype, NULL FROM f"""
        },
        "nctid interventiontype name",
    ),
    FileLayout(
        "clinicaltrials",
        {"raw_events": "SELECT nctid, adverseeventterm, eventtype = 'serious', subjectsaffected::BIGINT FROM f"},
        "nctid adverseeventterm eventtype subjectsaffected",
    ),
    FileLayout(
        "clinicaltrials",  # Himmelstein's links of trials to DrugBank and the Disease Ontology
        {
            "raw_interventions": "SELECT nctid, compoundname, 'drug', compoundid FROM f",
            "raw_conditions": "SELECT nctid, diseasename, NULL FROM f",
        },
        "nctid compoundid compoundname diseasename",
    ),
    FileLayout("mesh", {"raw_mesh": "SELECT c0, c1, parts(c2, '|') FROM f"}, name="mesh_id_label", unnamed=True),
)

API_PAGE = FileLayout("clinicaltrials", {})
"""The layout of a page of JSON from ClinicalTrials.gov, which `api_pages.py` reads."""
