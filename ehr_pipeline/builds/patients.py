"""The steps from an export to a tier's stores, for any suite that reads patients."""

from collections.abc import Callable
from typing import Any

from ehr_pipeline.builds.build import Build
from ehr_pipeline.builds.step import Check, Made, Outcome, Step, check, step
from ehr_pipeline.records.snapshots import build_snapshots
from ehr_pipeline.records.tiers import Tier, cut_tier
from ehr_pipeline.stores import schema_text
from ehr_pipeline.stores.access import Stores
from ehr_pipeline.workspace import keys

_MATCHES = "Every row of {}, and a join, agree with the Parquet."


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


class TierStores:
    """The steps that load a tier into a graph, SQL tables and snapshots, and their checks.

    A suite with a tier of its own gives them a prefix, so that no command serves its stores as the user's records.
    """

    def __init__(self, tier: Step, prefix: str = "", group: str = "stores") -> None:
        def declare(name: str, make: Callable[[Build], Made], kind: str, **more: Any) -> Step:
            return Step(
                prefix + name, str(make.__doc__), make, [tier], per_tier=True, group=group, kinds=[kind], **more
            )

        self._tier = tier
        self.graph = declare("graph_store", self._graph, "kuzu", key=lambda build: (keys.STORES, schema_text.NOTES))
        self.sql = declare(
            "sql_store",
            self._sql,
            "postgres",
            key=lambda build: (keys.STORES, schema_text.NOTES, build.settings.pg_dsn),
            is_loaded=self._is_sound,
        )
        self.snapshots = declare("snapshots", self._snapshots, "json", key=lambda build: keys.SNAPSHOTS)
        self.steps = (self.graph, self.sql, self.snapshots)
        self.checks = (
            Check(f"{prefix}graph_matches_parquet", _MATCHES.format("Kuzu"), self._check_graph, self.graph),
            Check(f"{prefix}sql_matches_parquet", _MATCHES.format("PostgreSQL"), self._check_sql, self.sql),
        )

    def tier(self, build: Build) -> Tier:
        return Tier.open(build.folder(self._tier))

    def open(self, build: Build) -> Stores:
        """Open a build's graph and SQL tables for reading."""
        return self._new(build, key=build.folder(self.graph).name.removeprefix("graph-"))

    def discard(self, build: Build) -> None:
        """Remove a build's graph, SQL tables and snapshots, so that they are made again. Raises if they are in use."""
        self._new(build).discard()
        build.workspace.discard(build.workspace.stores / f"snapshots-{keys.snapshots(self.tier(build).digest)}")

    def _new(self, build: Build, key: str | None = None) -> Stores:
        return Stores(build.workspace, self.tier(build), build.settings.pg_dsn, key=key)

    def _graph(self, build: Build) -> Made:
        """The shared-concept graph in Kuzu."""
        with self._new(build) as stores:
            stores.build_graph()
            facts = {"bytes": stores.graph.path.stat().st_size, "schema": stores.graph_schema}
        return Made(stores.graph_folder, facts | stores.tier.rows)

    def _sql(self, build: Build) -> Made:
        """The same facts as PostgreSQL tables, with indexes and full-text search."""
        with self._new(build) as stores:
            stores.build_sql()
        return Made(stores.sql_folder, {"schema": stores.schema, **stores.tier.rows})

    def _snapshots(self, build: Build) -> Made:
        """Each patient's whole record as one JSON document."""
        return Made(build_snapshots(build.workspace, self.tier(build)), {"patients": build.size})

    def _is_sound(self, build: Build) -> bool:
        """False for damaged stores too, so that their checks are run again before a model is paid."""
        with self.open(build) as stores:
            return stores.is_sound()

    def _check_graph(self, build: Build) -> Outcome:
        from ehr_pipeline.stores import verify

        with self.open(build) as stores:
            return Outcome(verify.check_graph(stores))

    def _check_sql(self, build: Build) -> Outcome:
        from ehr_pipeline.stores import verify

        with self.open(build) as stores:
            return Outcome(verify.check_sql(stores))


_STORES = TierStores(tier)
graph_store, sql_store, snapshots = _STORES.steps
tier_of, stores_of, discard_stores = _STORES.tier, _STORES.open, _STORES.discard


@check(tier)
def nested(build: Build) -> Outcome:
    """The tier holds the next smaller one, record for record."""
    from ehr_pipeline.stores import verify

    smaller = [size for size in build.sizes if size < build.size]
    return Outcome(verify.check_nested(tier_of(build.at(smaller[-1])), tier_of(build)) if smaller else [])


STEPS = (records, tier, *_STORES.steps)
CHECKS = (nested, *_STORES.checks)
