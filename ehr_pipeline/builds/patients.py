"""The steps from an export to a tier's stores, for any suite that reads patients."""

from ehr_pipeline.builds.build import Build
from ehr_pipeline.builds.step import Made, Outcome, check, step
from ehr_pipeline.records.snapshots import build_snapshots
from ehr_pipeline.records.tiers import Tier, cut_tier
from ehr_pipeline.stores import schema_text
from ehr_pipeline.stores.access import Stores
from ehr_pipeline.workspace import keys


@step(key=lambda build: build.cohort.records_name, kinds=("duckdb", "parquet"))
def records(build: Build) -> Made:
    """The export as typed Parquet, with stable record ids."""
    found = build.cohort.records
    facts = {"format": found.format, "as_of": found.as_of.isoformat(), "profile": "\n".join(found.profile.lines())}
    return Made(found.folder, facts | found.rows)


@step(inputs=[records], per_tier=True, kinds=("duckdb", "parquet"))
def tier(build: Build) -> Made:
    """The first N patients in the order of a hash of their id, with all of their records."""
    found = cut_tier(build.workspace, build.cohort.records, build.size)
    return Made(found.folder, found.rows)


def tier_of(build: Build) -> Tier:
    return Tier.open(build.folder(tier))


def stores_of(build: Build) -> Stores:
    """A build's graph and SQL tables, to be read."""
    key = build.folder(graph_store).name.removeprefix("graph-")
    return Stores(build.workspace, tier_of(build), build.settings.pg_dsn, key=key)


def _new_stores(build: Build) -> Stores:
    return Stores(build.workspace, tier_of(build), build.settings.pg_dsn)


def discard_stores(build: Build) -> None:
    """Remove a build's graph, SQL tables and snapshots, so that they are made again. Raises if they are in use."""
    _new_stores(build).discard()
    built = build.published.get(build.size)
    if built and built.key == build.key and snapshots.name in built.stores:
        build.workspace.discard(build.workspace.stores / built.stores[snapshots.name])


@step(
    inputs=[tier],
    key=lambda build: (keys.STORES, schema_text.NOTES),
    per_tier=True,
    group="stores",
    kinds=("kuzu",),
)
def graph_store(build: Build) -> Made:
    """The shared-concept graph in Kuzu."""
    with _new_stores(build) as stores:
        stores.build_graph()
        facts = {"bytes": stores.graph.path.stat().st_size, "schema": stores.graph_schema}
    return Made(stores.graph_folder, facts | stores.tier.rows)


def _is_loaded(build: Build) -> bool:
    """False for damaged stores too, so that their checks are run again before a model is paid."""
    with stores_of(build) as stores:
        return stores.is_sound()


@step(
    inputs=[tier],
    key=lambda build: (keys.STORES, schema_text.NOTES, build.settings.pg_dsn),
    is_loaded=_is_loaded,
    per_tier=True,
    group="stores",
    kinds=("postgres",),
)
def sql_store(build: Build) -> Made:
    """The same facts as PostgreSQL tables, with indexes and full-text search."""
    with _new_stores(build) as stores:
        stores.build_sql()
    return Made(stores.sql_folder, {"schema": stores.schema, **stores.tier.rows})


@step(inputs=[tier], key=lambda build: keys.SNAPSHOTS, per_tier=True, group="stores", kinds=("json",))
def snapshots(build: Build) -> Made:
    """Each patient's whole record as one JSON document."""
    return Made(build_snapshots(build.workspace, tier_of(build)), {"patients": build.size})


@check(tier)
def nested(build: Build) -> Outcome:
    """The tier holds the next smaller one, record for record."""
    from ehr_pipeline.stores import verify

    smaller = [size for size in build.sizes if size < build.size]
    return Outcome(verify.check_nested(tier_of(build.at(smaller[-1])), tier_of(build)) if smaller else [])


@check(graph_store)
def graph_matches_parquet(build: Build) -> Outcome:
    """Every row of Kuzu, and a join, agree with the Parquet."""
    from ehr_pipeline.stores import verify

    with stores_of(build) as stores:
        return Outcome(verify.check_graph(stores))


@check(sql_store)
def sql_matches_parquet(build: Build) -> Outcome:
    """Every row of PostgreSQL, and a join, agree with the Parquet."""
    from ehr_pipeline.stores import verify

    with stores_of(build) as stores:
        return Outcome(verify.check_sql(stores))


STEPS = (records, tier, graph_store, sql_store, snapshots)
CHECKS = (nested, graph_matches_parquet, sql_matches_parquet)
