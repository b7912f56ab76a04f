"""Simulate whole lives with tietai-synthea, and keep each as plain data so that none is simulated twice."""

import pickle
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from datetime import datetime
from functools import cache, partial
from pathlib import Path
from typing import Any

from repairs import repair
from synthea.engine.generator import Generator, GeneratorOptions
from synthea.helpers.config import Config

SEED = 42
END = datetime(2026, 1, 1)
KINDS = ("conditions", "medications", "observations", "procedures", "allergies")

Life = dict[str, Any]
"""A person's attributes under `person`, and a list of entries under `encounters` and each of KINDS."""


def lives(count: int, kept: Path) -> Iterator[Life]:
    """The first `count` lives of the seed. Each depends on its number alone, not on the process that makes it."""
    kept.mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor(2) as pool:
        for path in pool.map(partial(_kept_life, kept), range(count)):
            yield pickle.loads(path.read_bytes())


def _kept_life(kept: Path, number: int) -> Path:
    path = kept / f"{number:04}.pickle"
    if not path.exists():
        unfinished = path.with_suffix(".part")
        unfinished.write_bytes(pickle.dumps(_life(number)))
        unfinished.replace(path)
    return path


@cache
def _generator() -> Generator:
    repair()
    options = GeneratorOptions()
    options.seed, options.state = SEED, "Massachusetts"
    options.reference_date, options.reference_date_explicit = END, True
    config = Config()
    config.load()
    config.set("generate.clinical_notes", False)
    return Generator(options, config)


def _life(number: int) -> Life:
    generator = _generator()
    # Left alone, the package houses everyone in the state's first city.
    cities = generator.location.current_state.cities
    generator.location.set_city(cities[number % len(cities)].name)
    generator.options.min_age, generator.options.max_age = (50, 85) if number % 9 else (25, 49)
    person = generator.generate_person(number)
    attributes = {
        name: value
        for name, value in person.attributes.items()
        if name == "marital_status" or ("." not in name and isinstance(value, str | int | float | datetime))
    }
    life: Life = {kind: [_entry(each) for each in getattr(person.record, kind)] for kind in ("encounters", *KINDS)}
    return life | {"number": number, "person": attributes}


def _entry(entry: Any) -> dict[str, Any]:
    fields = vars(entry)
    plain = {
        name: fields[name]
        for name in ("id", "time", "end_time", "runs_out", "value", "unit", "category", "definition")
        if fields.get(name) is not None
    }
    plain["code"] = _coded(entry.codes[0]) if entry.codes else None
    plain["cause"] = _coded(entry.cause) if fields.get("cause") else None
    plain["parts"] = [(_coded(code), value, unit) for code, value, unit in fields.get("components", [])]
    if "encounter_class" in fields:
        plain["class"] = entry.encounter_class.value
        plain["provider"] = vars(entry.clinician) | {"provider": None}
        plain["organization"] = vars(entry.provider)
    else:
        plain["encounter"] = entry.encounter and entry.encounter.id
    return plain


def _coded(code: Any) -> tuple[str, str]:
    return str(code.code), code.display
