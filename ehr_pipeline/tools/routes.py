"""Drugs asked for by their route, in an argument or in the term itself, as in "IV vancomycin"."""

from dataclasses import replace

from ehr_pipeline.records import dosage
from ehr_pipeline.tools.concepts import Fit
from ehr_pipeline.tools.stores import ToolStores
from ehr_pipeline.tools.terms import Match, match
from ehr_pipeline.workspace.errors import RefusalError


def asked_route(stores: ToolStores, route: str | None) -> str | None:
    """The usual name of a route argument. One that no record could have is refused, or it would read as "none"."""
    if route and not stores.tier.has("route"):
        raise RefusalError("These records give no routes. Leave route out: a product's name may say how it is given.")
    return dosage.route(route) if route else None


def drug_and_route(stores: ToolStores, term: str, route: str | None) -> tuple[Match, str | None]:
    """What a drug's term means, and the route that it is asked by.

    A route at the start or the end of the term counts, unless the whole is a name, as "oral anticoagulant" is.
    """
    route, whole, words = asked_route(stores, route), match(stores, "medication", term), term.split()
    is_a_name = whole.fit == Fit.CODE or stores.terminology.read(term, "medication").is_whole
    if len(words) > 1 and stores.tier.has("route") and not is_a_name:
        for word, rest in ((words[0], words[1:]), (words[-1], words[:-1])):
            if dosage.route(word) in dosage.ROUTES:
                return replace(match(stores, "medication", " ".join(rest)), term=term), route or dosage.route(word)
    return whole, route


def is_by(recorded: str | None, route: str) -> bool:
    """Whether a recorded route is the one that is asked for. "PO/NG" is both."""
    return not set((recorded or "").casefold().split("/")).isdisjoint(route.casefold().split("/"))
