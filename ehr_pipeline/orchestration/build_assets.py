"""From the export to checked tiers. These assets are free, and each finds its result again by content."""

from collections import Counter
from typing import Any

import dagster as dg

from ehr_pipeline.orchestration.harness import RETRIES, Harness, explained
from ehr_pipeline.orchestration.partitions import TIERS, offer_tiers
from ehr_pipeline.questions.bank import read_bank
from ehr_pipeline.suites.ehr.steps import failed_check

_BY_TIER: dict[str, Any] = {"partitions_def": TIERS, "retry_policy": RETRIES}


def made(version: str, **metadata: Any) -> dg.MaterializeResult:
    return dg.MaterializeResult(data_version=dg.DataVersion(version), metadata=metadata)


def preview(rows: list[dict[str, Any]]) -> dg.MetadataValue:
    """As a table, whose values the UI shows as text, and not as Markdown, which it would interpret."""
    return dg.MetadataValue.table(
        [dg.TableRecord({name: str(value)[:200] for name, value in row.items()}) for row in rows]
    )


@dg.asset(group_name="data", kinds={"duckdb", "parquet"}, retry_policy=RETRIES)
def records(context: dg.AssetExecutionContext, harness: dg.ResourceParam[Harness]) -> dg.MaterializeResult:
    """The Synthea export as typed Parquet, with stable record ids. It also adds a partition for each tier."""
    with explained():
        found = harness.builder.records
        offer_tiers(context.instance, harness.builder.sizes)
    return made(found.folder.name, as_of=found.as_of.isoformat(), **found.rows)


@dg.asset(deps=[records], group_name="data", kinds={"duckdb", "parquet"}, **_BY_TIER)
def tier(context: dg.AssetExecutionContext, harness: dg.ResourceParam[Harness]) -> dg.MaterializeResult:
    """The first N patients in the order of a hash of their id, with all of their records."""
    with explained():
        found = harness.builder.tier(int(context.partition_key))
    return made(found.digest, **found.rows)


@dg.asset(deps=[tier], group_name="stores", kinds={"kuzu"}, **_BY_TIER)
def graph_store(context: dg.AssetExecutionContext, harness: dg.ResourceParam[Harness]) -> dg.MaterializeResult:
    """The shared-concept graph in Kuzu."""
    with explained(), harness.builder.stores(int(context.partition_key)) as stores:
        stores.build_graph()
        size = stores.graph.path.stat().st_size
    return made(stores.key, bytes=size, schema=dg.MetadataValue.text(stores.graph_schema), **stores.tier.rows)


@dg.asset(deps=[tier], group_name="stores", kinds={"postgres"}, **_BY_TIER)
def sql_store(context: dg.AssetExecutionContext, harness: dg.ResourceParam[Harness]) -> dg.MaterializeResult:
    """The same facts as PostgreSQL tables, with indexes and full-text search."""
    with explained(), harness.builder.stores(int(context.partition_key)) as stores:
        stores.build_sql()
    return made(stores.key, schema=stores.schema, **stores.tier.rows)


@dg.asset(deps=[tier], group_name="stores", kinds={"json"}, **_BY_TIER)
def snapshots(context: dg.AssetExecutionContext, harness: dg.ResourceParam[Harness]) -> dg.MaterializeResult:
    """Each patient's whole record as one JSON document."""
    with explained():
        folder = harness.builder.snapshots(int(context.partition_key))
    return made(folder.name, patients=int(context.partition_key))


@dg.asset(deps=[tier], group_name="questions", kinds={"duckdb"}, **_BY_TIER)
def questions(context: dg.AssetExecutionContext, harness: dg.ResourceParam[Harness]) -> dg.MaterializeResult:
    """The question bank, with this tier's gold answers and their supporting records."""
    with explained():
        folder = harness.builder.questions(int(context.partition_key))
    bank = read_bank(folder)
    shown = [{"id": each.id, "question": each.question} for each in bank.questions[:: len(bank.questions) // 8 + 1]]
    counts = dict(Counter(each.category for each in bank.questions))
    return made(folder.name, questions=len(bank.questions), categories=counts, notes=bank.notes, preview=preview(shown))


@dg.asset(deps=[graph_store, sql_store, snapshots, questions], group_name="questions", kinds={"json"}, **_BY_TIER)
def checked_tier(context: dg.AssetExecutionContext, harness: dg.ResourceParam[Harness]) -> dg.MaterializeResult:
    """Switches the workspace to the tier's new stores and questions, once every check of them has passed."""
    with explained():
        built = harness.builder.publish(int(context.partition_key))
    return made("-".join(built.stores[kind][-8:] for kind in sorted(built.stores)), curated_ceiling=built.ceiling)


def _check(
    asset: dg.AssetsDefinition, name: str, description: str, *also: dg.AssetsDefinition
) -> dg.AssetChecksDefinition:
    @dg.asset_check(asset=asset, name=name, description=description, blocking=True, additional_deps=also, **_BY_TIER)
    def check(context: dg.AssetCheckExecutionContext, harness: dg.ResourceParam[Harness]) -> dg.AssetCheckResult:
        size = int(context.partition_key)
        with explained():
            problems = harness.builder.check(name, size)
        said = str(failed_check(name, size, problems)) if problems else None
        return dg.AssetCheckResult(passed=not problems, description=said, metadata={"problems": problems[:20]})

    return check


TIER_ASSETS = [
    tier,
    graph_store,
    sql_store,
    snapshots,
    questions,
    checked_tier,
    _check(tier, "nested", "The tier holds the next smaller one, record for record."),
    _check(graph_store, "graph_matches_parquet", "Every row of Kuzu, and a join, agree with the Parquet."),
    _check(sql_store, "sql_matches_parquet", "Every row of PostgreSQL, and a join, agree with the Parquet."),
    _check(
        questions, "gold_confirmed", "The reference solutions give the gold on both stores.", graph_store, sql_store
    ),
]
