"""What was read of an export, what was left out and why. It holds counts and reasons, and nothing of a patient."""

from dataclasses import dataclass, field

_SYSTEMS_SHOWN = 5


@dataclass
class TableCounts:
    """What became of the rows that an export gave to one of our tables."""

    kept: int = 0
    left_out: dict[str, int] = field(default_factory=dict)
    """The number of rows that were left out for each reason."""
    remarks: dict[str, int] = field(default_factory=dict)
    """The number of kept rows that are untidy in each way."""

    @property
    def read(self) -> int:
        return self.kept + sum(self.left_out.values())

    def leave_out(self, reason: str, rows: int) -> None:
        if rows:
            self.left_out[reason] = self.left_out.get(reason, 0) + rows

    def remark(self, remark: str, rows: int) -> None:
        if rows:
            self.remarks[remark] = self.remarks.get(remark, 0) + rows


@dataclass
class Profile:
    """The counts of one reading of an export."""

    tables: dict[str, TableCounts] = field(default_factory=dict)
    code_systems: dict[str, dict[str, int]] = field(default_factory=dict)
    """For each table of coded records, its rows by code system."""
    missing: list[str] = field(default_factory=list)
    """Our tables of which the export has nothing."""
    unread: list[str] = field(default_factory=list)
    """The export's tables or resource types that we have no use for."""

    def of(self, table: str) -> TableCounts:
        """A table's counts, which start at zero when they are first asked for."""
        return self.tables.setdefault(table, TableCounts())

    def lines(self) -> list[str]:
        """The profile in words, a line to a table."""
        lines = [self._table_line(table) for table, counts in self.tables.items() if counts.read]
        if self.missing:
            lines.append(f"The data has no {', '.join(self.missing)}.")
        if self.unread:
            lines.append(f"Not read: {', '.join(self.unread)}.")
        return lines

    def _table_line(self, table: str) -> str:
        counts = self.tables[table]
        sentences = [f"{table}: {counts.read:,} read, {counts.kept:,} kept."]
        if counts.left_out:
            sentences.append(f"Left out: {'; '.join(counted(counts.left_out))}.")
        if counts.remarks:
            sentences.append(f"Of those kept: {'; '.join(counted(counts.remarks))}.")
        systems = counted(self.code_systems.get(table, {}))
        if len(systems) > _SYSTEMS_SHOWN:
            systems[_SYSTEMS_SHOWN:] = [f"and {len(systems) - _SYSTEMS_SHOWN} more"]
        if systems:
            sentences.append(f"Code systems: {', '.join(systems)}.")
        return " ".join(sentences)


def counted(counts: dict[str, int]) -> list[str]:
    """Each count with its name, as in "1,200 LOINC", the largest first."""
    return [f"{rows:,} {name}" for name, rows in sorted(counts.items(), key=lambda item: (-item[1], item[0]))]
