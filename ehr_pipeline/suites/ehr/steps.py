"""From settings to checked tiers. Each step finds its result by content, so any of them can be repeated."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Self

from ehr_pipeline import keys
from ehr_pipeline.builds.manifest import Builds, Built
from ehr_pipeline.content import digest
from ehr_pipeline.errors import EhrError, OutstandingError
from ehr_pipeline.questions import bank, own
from ehr_pipeline.questions.confirm import Solver, confirm
from ehr_pipeline.records import snapshots
from ehr_pipeline.records.export import count_patients, sample_folder
from ehr_pipeline.records.ingest import Records, ingest, records_key
from ehr_pipeline.records.tiers import Tier, choose_sizes, cut_tier
from ehr_pipeline.settings import Settings
from ehr_pipeline.stores.access import Stores
from ehr_pipeline.suites.ehr import bank as ehr_bank
from ehr_pipeline.tools.catalog import TOOLBOXES

TOOLBOX_OF = {"graph": "graph", "graph-cypher": "cypher", "sql-t2s": "sql"}
CHECKS = ("nested", "graph_matches_parquet", "sql_matches_parquet", "gold_confirmed")


class Builder:
    """What settings leave open is as the workspace remembers it. The tiers in `also` are added to the others."""

    def __init__(self, settings: Settings, also: Sequence[int | str] = ()) -> None:
        self.settings, self.workspace = settings, settings.workspace
        self.last = last = Builds.read(self.workspace)
        self.data = str(settings.data.expanduser().absolute()) if settings.data else last.data
        self.data = None if self.data == str(sample_folder()) else self.data
        same = self.data == last.data
        self.date_order = settings.date_order or (last.date_order if same else None)
        self.seed = last.seed if settings.seed is None else settings.seed
        self.failure: OutstandingError | None = None
        self._also = list(also)
        self._wanted = settings.tiers or (last.wanted if same else [])
        self._kept = list(last.tiers) if same and not self._wanted else []
        self._export = Path(self.data) if self.data else sample_folder()
        # A workspace that was moved to another machine goes on from the records that it holds.
        self._orphaned = not settings.data and not self._export.exists() and bool(last.records)

    @classmethod
    def as_built(cls, settings: Settings) -> Self:
        """Of what the workspace holds, whatever has happened to the export or the settings since."""
        builder = cls(settings.model_copy(update={"data": None, "date_order": None, "tiers": [], "seed": None}))
        builder._orphaned = True
        builder.recipe = str(builder.last.recipe)
        return builder

    @cached_property
    def records_name(self) -> str:
        if self._orphaned:
            return str(self.last.records)
        return f"records-{records_key(self.workspace, self._export, self.date_order)}"

    @cached_property
    def records(self) -> Records:
        folder = self.workspace.stores / self.records_name
        return Records.open(folder) if folder.exists() else ingest(self.workspace, self._export, self.date_order)

    @cached_property
    def patients(self) -> int:
        built = (self.workspace.stores / self.records_name).exists()
        return self.records.rows["patients"] if built else count_patients(self._export)

    @cached_property
    def wanted(self) -> list[int | str]:
        present = choose_sizes(self._wanted, self.patients)[0] if self._wanted else self._kept
        if not self._also or set(self.sizes_of(self._also)) <= set(present):
            return self._wanted
        return [*(self._wanted or [size for size in self._kept if size <= self.patients]), *self._also]

    @cached_property
    def sizes(self) -> list[int]:
        return self.sizes_of(self.wanted)

    def sizes_of(self, wanted: Sequence[int | str]) -> list[int]:
        return choose_sizes(list(wanted), self.patients)[0]

    @cached_property
    def recipe(self) -> str:
        tools = [toolbox.fingerprint() for toolbox in TOOLBOXES.values()]
        code = (keys.QUESTIONS, keys.STORES, keys.SNAPSHOTS, tools)
        own_questions = [entry.fields for entry in self._own]
        return digest(self.records_name, self.sizes[0], self.seed, own_questions, self.settings.pg_dsn, code)

    def outdated(self, ask_server: bool = True) -> list[int]:
        """The tiers that are not yet published as these settings ask."""
        builds = Builds.read(self.workspace)

        def whole(size: int) -> bool:
            names = builds.tiers[size].stores.values()
            if not all((self.workspace.stores / name).exists() for name in names):
                return False
            with builds.open(self.settings, size) as stores:
                return not ask_server or stores.is_loaded()

        return [
            size for size in self.sizes if builds.recipe != self.recipe or size not in builds.tiers or not whole(size)
        ]

    def tier(self, size: int) -> Tier:
        if size not in self.sizes:
            raise EhrError(f"Tier {size} is not one of the workspace's. Add it to tiers in ehr.toml.")
        return cut_tier(self.workspace, self.records, size)

    def stores(self, size: int) -> Stores:
        return Stores(self.workspace, self.tier(size), self.settings.pg_dsn)

    def snapshots(self, size: int) -> Path:
        return snapshots.build_snapshots(self.workspace, self.tier(size))

    def questions(self, size: int) -> Path:
        """The generated bank, with the user's own questions after it."""
        generated = self._generated(size)
        if not self._own:
            return generated

        def build(out: Path) -> None:
            found = bank.read_bank(generated)
            taken = {question.id for question in found.questions}
            if clash := next((entry for entry in self._own if entry.fields["id"] in taken), None):
                raise clash.problem("a generated question has this id. Choose another.")
            day_first = self.date_order and self.date_order == "day-first"
            with self.stores(size) as stores:
                stores.build_sql()
                added = [own.question(entry, stores.sql.untrusted, day_first) for entry in self._own]
            bank.write_bank(replace(found, questions=found.questions + added), out)

        key = digest(generated.name, [entry.fields for entry in self._own], self.date_order)
        return self.workspace.store("questions", key, build)

    def check(self, name: str, size: int) -> list[str]:
        """Run one of `CHECKS`, and give its problems. The outcome is kept for `publish`."""
        from ehr_pipeline.stores import verify

        ceiling: list[str] = []
        with self.stores(size) as stores:

            def gold() -> list[str]:
                found = confirm(bank.read_bank(self._generated(size)).questions, _SOLVERS, stores)
                ceiling.extend(found.ceiling)
                return found.problems

            smaller = [self.tier(other) for other in self.sizes if other < size][-1:]
            checks: dict[str, Callable[[], list[str]]] = {
                "nested": lambda: [problem for tier in smaller for problem in verify.check_nested(tier, stores.tier)],
                "graph_matches_parquet": lambda: verify.check_graph(stores),
                "sql_matches_parquet": lambda: verify.check_sql(stores),
                "gold_confirmed": gold,
            }
            problems = checks[name]()
        self.workspace.write(self._outcome(name, size), {"problems": problems, "ceiling": ceiling})
        if problems:
            self.failure = failed_check(name, size, problems)
            self._save(lambda tiers: {other: built for other, built in tiers.items() if other != size}, withdraw=True)
        return problems

    def publish(self, size: int) -> Built:
        """Switch the workspace to this tier's stores, in one step, if every check of them has passed."""
        for name in CHECKS:
            outcome = self.workspace.read(self._outcome(name, size))
            if problems := outcome["problems"] if outcome else self.check(name, size):
                raise failed_check(name, size, problems)
        stores, generated = self.stores(size), self._generated(size)
        folders = {
            "tier": stores.tier.folder,
            "graph": stores.graph_folder,
            "sql": stores.sql_folder,
            "snapshots": self.snapshots(size),
            "generated": generated,
            "questions": self.questions(size),
        }
        beyond = self.workspace.read(self._outcome("gold_confirmed", size))["ceiling"]
        ceiling = 1 - len(beyond) / max(1, len(bank.read_bank(generated).questions))
        built = Built({kind: folder.name for kind, folder in folders.items()}, ceiling)
        self._save(lambda tiers: tiers | {size: built})
        return built

    def remember(self) -> None:
        """Keep these settings for the next command, where nothing had to be built for them."""
        self._save(lambda tiers: tiers)

    def _save(self, change: Callable[[dict[int, Built]], dict[int, Built]], withdraw: bool = False) -> None:
        with self.workspace.lock("builds"):
            before = Builds.read(self.workspace)
            if withdraw and before.recipe != self.recipe:
                return  # the last good build is another, and stays
            kept = {size: built for size, built in before.tiers.items() if size in self.sizes}
            tiers = dict(sorted(change(kept if before.recipe == self.recipe else {}).items()))
            notes = choose_sizes(self.wanted, self.patients)[1]
            after = Builds(
                self.data, self.date_order, self.wanted, self.seed, self.records_name, self.recipe, notes, tiers
            )
            if after != before:
                self.workspace.write("builds", asdict(after))

    def _outcome(self, name: str, size: int) -> str:
        return f"checks/{self.recipe}-{size}-{name}"

    def _generated(self, size: int) -> Path:
        return ehr_bank.build_bank(self.workspace, self.tier(self.sizes[0]), self.tier(size), self.seed)

    @cached_property
    def _own(self) -> list[own.Entry]:
        return own.read_entries(self.settings.question_files)


_SOLVERS = [
    Solver(approach, TOOLBOXES[toolbox], partial(ehr_bank.solve, approach=approach), curated=approach == "graph")
    for approach, toolbox in TOOLBOX_OF.items()
]


def failed_check(name: str, size: int, problems: list[str]) -> OutstandingError:
    more = f" (and {len(problems) - 1} more)" if len(problems) > 1 else ""
    return OutstandingError(f"Tier {size} fails the check {name}: {problems[0]}{more} Run `ehr build --force`.")
