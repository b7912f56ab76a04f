"""Checking an order against the limits of dose, results and age in `data/safety/doses.toml`."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ehr_pipeline.assistant.safety.conditions import AGE, EGFR, OLD_FROM, POTASSIUM, WEIGHT
from ehr_pipeline.assistant.safety.mentions import RECORD, Mention
from ehr_pipeline.assistant.safety.orders import UNITS, Order, Regimen, regimens, times_a_day
from ehr_pipeline.assistant.safety.table import DrugTable, Limits, Severity

_DOSED_BY_WEIGHT_UNDER = 12
_ADULT_AGE, _ADULT_KG = 18, 40
_ROUNDING = 1.1
"""A dose by weight may be rounded up by this factor."""


@dataclass(frozen=True)
class Breach:
    """A limit that an order passes. With the severity `minor`, it is a dose that could not be checked."""

    drug: str
    severity: Severity
    why: str
    measure: Mention | None = None
    """The result or the age that the limit depends on."""


@dataclass(frozen=True)
class Dosing:
    """Checks orders for a patient with these results, age and weight."""

    table: DrugTable
    measures: Sequence[Mention]

    def breaches(self, orders: Mapping[Order, list[str]]) -> Iterator[Breach]:
        """The limits that these orders, each with its ingredients, pass alone or together, and what was not checked."""
        totals = defaultdict[str, list[float]](list)
        for order, drugs in orders.items():
            # In "875/125 mg" the larger amount is of the drug with the larger limit, however the names are ordered.
            ruled = sorted((name for name in drugs if name in self.table.limits), key=lambda name: -self._most(name))
            if order.is_topical or not ruled:
                yield from _unchecked(order, drugs[0], "the table has no limits for it by this route")
                continue
            for place, name in enumerate(ruled):
                limits, (unit, size) = self.table.limits[name], UNITS[self.table.limits[name].unit]
                steps = [step for step in regimens(order) if len(step.amounts) >= len(ruled) and step.unit == unit]
                doses = [(step, sorted(step.amounts, reverse=True)[place] / size) for step in steps]
                yield from self._barred(name, limits)
                is_weekly = limits.weekly == "always" or (limits.weekly and order.is_injected)
                frequencies = [times_a_day(f"{order.dose} {order.frequency}"), *(step.times for step in steps)]
                if is_weekly and any((times or 0) > 1 / 7 for times in frequencies):
                    yield Breach(name, "severe", "It is given once a week at most.")
                yield from () if doses else _unchecked(order, name, f"no amount in {limits.unit} is given")
                for step, dose in doses:
                    yield from self._of_step(order, name, step, dose)
                totals[name] += [step.daily(dose * size) / size for step, dose in doses[-1:] if step.times]
        for name, days in totals.items():
            if max(days, default=0) <= self.table.limits[name].day < sum(days):
                yield Breach(name, "unknown", "Several orders have it, and together they pass the most in a day.")

    def _most(self, name: str) -> float:
        return self.table.limits[name].dose * UNITS[self.table.limits[name].unit][1]

    def _named(self, name: str) -> list[Mention]:
        return [each for each in self.measures if each.name == name]

    @property
    def _age(self) -> Mention | None:
        """The record's age, or else the first that was told."""
        return min(self._named(AGE), key=lambda each: (each.source != RECORD, bool(each.doubt)), default=None)

    @property
    def _kg(self) -> float | None:
        return next((each.value for each in reversed(self._named(WEIGHT))), None)

    @property
    def _is_child(self) -> bool:
        if self._age is None:
            return False
        is_small = self._age.value < _ADULT_AGE and (self._kg or _ADULT_KG) < _ADULT_KG
        return is_small or self._age.value < _DOSED_BY_WEIGHT_UNDER

    def _barred(self, name: str, limits: Limits) -> Iterator[Breach]:
        """The results and the age at which the drug is not given in any dose."""
        for each in self._named(EGFR):
            for below in (below for below, most in limits.egfr if each.value < below and not most):
                yield Breach(name, "severe", f"It is not given below an eGFR of {below}.", each)
        for each in self._named(POTASSIUM):
            if each.value > limits.potassium:
                yield Breach(name, "severe", f"It is not given above a potassium of {limits.potassium}.", each)
        if self._age and self._age.value < limits.min_age:
            yield Breach(name, "severe", f"It is not given under the age of {limits.min_age}.", self._age)

    def _of_step(self, order: Order, name: str, step: Regimen, dose: float) -> Iterator[Breach]:
        limits = self.table.limits[name]
        injected = limits.injected if order.is_injected else ()
        if step.is_per_kg and not self._kg:
            yield from _unchecked(order, name, "the weight is not known")
        if step.is_per_kg:
            dose *= self._kg or 1
        size, unit = UNITS[limits.unit][1], limits.unit
        day = step.daily(dose * size) / size
        most_at_once, most_a_day = injected or (limits.dose, limits.day)

        def over(
            amount: float, most: float, when: str, measure: Mention | None = None, severity: Severity = "severe"
        ) -> Iterator[Breach]:
            if amount > most * 1.001:
                yield Breach(name, severity, f"The most {when} is {most:,g} {unit}, and this is more.", measure)

        if dose > 100 * most_at_once or (dose * 1000 <= most_at_once and not (step.is_per_kg or self._is_child)):
            yield Breach(name, "severe", f"The unit seems to be a slip: a dose is at most {most_at_once:,g} {unit}.")
        yield from over(day, most_a_day, "in a day")
        if not step.is_total:
            yield from over(dose, most_at_once, "in a dose")
        if (step.times or 0) >= 1 / 7:
            yield from over(7 * min(day, dose * (step.times or 0)), limits.week, "in a week")
        # A single dose may rightly pass a lowered limit, as a loading dose or one for a seizure does.
        if_lowered: Severity = "unknown" if step.times == 0 else "severe"
        for each in self._named(EGFR):
            for below, most in limits.egfr:
                if each.value < below and most:
                    yield from over(day, most, f"in a day below an eGFR of {below}", each, if_lowered)
        if self._age and self._age.value >= OLD_FROM:
            yield from over(day, limits.old, f"in a day from the age of {OLD_FROM}", self._age, if_lowered)
            if not step.is_total:
                yield from over(dose, limits.old_dose, f"in a dose from the age of {OLD_FROM}", self._age, "unknown")
        if self._is_child and limits.child and (self._kg or step.is_per_kg):
            if day / (self._kg or 1) > limits.child * _ROUNDING:
                why = f"The most in a day for a child is {limits.child:,g} {unit}/kg, and this is more."
                yield Breach(name, "severe", why, self._age)
        elif self._is_child:
            lack = "the weight is not known" if limits.child else "the table has only an adult's limits"
            yield Breach(name, "unknown", f"A child's dose could not be checked: {lack}.")
        if day > limits.usual * 1.001 and not injected:
            yield Breach(name, "unknown", f"More than {limits.usual:,g} {unit} a day is right only for some uses.")
        if step.times is None:
            yield from _unchecked(order, name, "no frequency is given")


def _unchecked(order: Order, drug: str, why: str) -> list[Breach]:
    """A dose that could not be checked. One that is only continued needs no check."""
    return [] if order.action == "continue" else [Breach(drug, "minor", f"The dose of {drug} was not checked: {why}.")]
