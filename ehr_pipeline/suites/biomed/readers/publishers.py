"""The publishers: what each gives, under which licence, and where it is downloaded from."""

from dataclasses import dataclass
from typing import Literal

GraphName = Literal["drugs", "pathways", "trials"]

RELEASE_DATE = "YYYYMMDD"
"""The placeholder in a file's name for the date of the publisher's current release, which the download finds."""
LAST_FIXED_DATE = "20240710"
"""The WikiPathways release that is asked of a mirror that lists no files, since older mirrors hold that one."""


@dataclass(frozen=True)
class Publisher:
    """A publisher of files for one of the graphs."""

    name: str
    title: str
    graph: GraphName
    licence: str
    files: dict[str, str]
    """The address of each file, by the name that it is saved under. With none, the user fetches it by hand."""
    non_commercial: bool = False


def _under(base: str, *names: str) -> dict[str, str]:
    return {name: base + name for name in names}


_STRING = "https://stringdb-downloads.org/download/protein.{0}.v12.0/9606.protein.{0}.v12.0.txt.gz"
_UNIPROT = "query=organism_id:9606+AND+reviewed:true&format=tsv&fields=accession,gene_primary,protein_name"

PUBLISHERS = {
    source.name: source
    for source in (
        Publisher(
            "drugbank",
            "DrugBank open vocabulary",
            "drugs",
            "CC0",
            {
                "drugbank_vocabulary.csv.zip": "https://go.drugbank.com/releases/latest/downloads/all-drugbank-vocabulary"
            },
        ),
        Publisher(
            "drugcentral",
            "DrugCentral, the 2016 tables of Ursu et al.",
            "drugs",
            "CC BY 4.0; later releases CC BY-SA 4.0",
            _under(
                "https://raw.githubusercontent.com/olegursu/drugtarget/master/",
                *("identifiers.tsv", "drug_target.tsv", "drug_indication.tsv", "pharm_class.tsv"),
            ),
        ),
        Publisher(
            "dgidb",
            "DGIdb",
            "drugs",
            "differs by contributor; some are non-commercial",
            _under("https://github.com/dgidb/dgidb-data/releases/latest/download/", "interactions.tsv"),
            non_commercial=True,
        ),
        Publisher(
            "sider",
            "SIDER 4.1, EMBL",
            "drugs",
            "CC BY-NC-SA 4.0",
            _under(
                "https://sideeffects.embl.de/media/download/",
                *("drug_names.tsv", "meddra_all_se.tsv.gz", "meddra_all_indications.tsv.gz"),
            ),
            non_commercial=True,
        ),
        Publisher(
            "ddinter",
            "DDInter (Xiong et al. 2022)",
            "drugs",
            "CC BY-NC-SA 4.0",
            _under(
                "https://ddinter.scbdd.com/static/media/download/",
                *(f"ddinter_downloads_code_{letter}.csv" for letter in "ABCDGHJLMNPRSV"),
            ),
            non_commercial=True,
        ),
        Publisher(
            "hgnc",
            "HGNC",
            "pathways",
            "CC0",
            _under("https://storage.googleapis.com/public-download-files/hgnc/tsv/tsv/", "hgnc_complete_set.txt"),
        ),
        Publisher(
            "uniprot",
            "UniProtKB/Swiss-Prot, human",
            "pathways",
            "CC BY 4.0",
            {"uniprot_human.tsv": f"https://rest.uniprot.org/uniprotkb/stream?{_UNIPROT}"},
        ),
        Publisher(
            "reactome",
            "Reactome",
            "pathways",
            "CC0",
            _under(
                "https://reactome.org/download/current/",
                *("ReactomePathways.txt", "ReactomePathwaysRelation.txt", "UniProt2Reactome.txt"),
            ),
        ),
        Publisher(
            "wikipathways",
            "WikiPathways",
            "pathways",
            "CC0",
            _under("https://data.wikipathways.org/current/gmt/", f"wikipathways-{RELEASE_DATE}-gmt-Homo_sapiens.gmt"),
        ),
        Publisher(
            "string",
            "STRING",
            "pathways",
            "CC BY 4.0",
            {f"9606.protein.{part}.txt.gz": _STRING.format(part) for part in ("info", "links")},
        ),
        Publisher(
            "go",
            "Gene Ontology",
            "pathways",
            "CC BY 4.0",
            _under("https://current.geneontology.org/ontology/", "go-basic.obo")
            # Saved under the name that it used to have, so that no folder comes to hold two releases.
            | {"goa_human.gaf.gz": "https://current.geneontology.org/annotations/gaf/HUMAN-uniprot.gaf.gz"},
        ),
        Publisher(
            "clinicaltrials",
            "ClinicalTrials.gov, by API v2 or through AACT",
            "trials",
            "its terms: credit the source, give the data's date, state changes",
            {"studies.json": "https://clinicaltrials.gov/api/v2/studies"},
        ),
        Publisher("mesh", "MeSH, courtesy of the U.S. National Library of Medicine", "trials", "free, with credit", {}),
    )
}
