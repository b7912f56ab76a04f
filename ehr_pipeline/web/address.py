"""The page's address holds all that is chosen, so a reload, a restart or a link shows the same thing."""

import re
from collections.abc import Callable, Sequence
from typing import Any
from urllib.parse import urlencode

import streamlit as st


def get(name: str) -> str | None:
    return st.query_params.get(name) or None


def change(**values: object) -> None:
    """Sets these names in the address. A value of None takes its name out."""
    for name, value in values.items():
        if value is None:
            st.query_params.pop(name, None)
        else:
            st.query_params[name] = str(value)


def link(**values: object) -> str:
    """The present address with these changes."""
    changed = st.query_params.to_dict() | values
    return "?" + urlencode({name: value for name, value in changed.items() if value is not None})


def choice(
    widget: Callable[..., Any],
    label: str,
    name: str,
    options: Sequence[str],
    default: str | None = None,
    resets: Sequence[str] = (),
    **settings: Any,
) -> Any:
    """A widget whose value is the address's. Choosing another takes the names in `resets` out of the address."""
    key = f"choice of {name}"
    st.session_state[key] = get(name) if get(name) in options else default

    def chosen() -> None:
        change(**dict.fromkeys(resets) | {name: st.session_state[key]})

    return widget(label, options, index=None if default is None else 0, key=key, on_change=chosen, **settings)


def plain(text: str) -> str:
    """The text on one line and with its punctuation escaped, for a label, which Streamlit reads as Markdown."""
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", " ".join(text.split()))
