"""What a model's next call is likely to cost, from its price and the bills of its calls so far."""

from ehr_pipeline.models import gateway
from ehr_pipeline.models.identity import Identity

_LONG_REPLY_TOKENS = 4096
_UNPRICED_CALL_USD = 1.0
"""The assumed cost of the first call of a model whose price is not listed."""


class Forecast:
    """A forecast of the cost of one model's calls.

    It errs on the high side, which only slows the last calls of a budget. Too low a guess would overshoot it.
    """

    def __init__(self, identity: Identity) -> None:
        self._identity = identity
        price = gateway.price(identity, 1, 1)
        self.has_price, self.is_free = price is not None, price == 0
        self.is_unknowable = False
        """Whether a call has ended with no way to tell its cost."""
        self.bills = 0
        self._dearest_call = 0.0
        self._dearest_token = 0.0

    def learn(self, cost: float | None, tokens: int) -> None:
        """Take account of the bill of a call that used this many tokens."""
        if cost is None:
            self.is_unknowable = True
            return
        self.bills += 1
        self._dearest_call = max(self._dearest_call, cost)
        if tokens > 0:
            self._dearest_token = max(self._dearest_token, cost / tokens)

    def likely_cost(self, prompt_tokens: int) -> float:
        """What to reserve of the budget for a call with a prompt of this size, in US dollars."""
        if not self.has_price and not self.bills:
            return _UNPRICED_CALL_USD
        if max_tokens := self._identity.settings.max_tokens:
            return max(self._price(prompt_tokens, max_tokens), self._dearest_call)
        # One call in n + 1 is dearer than all the n before it, so the allowance for a long reply shrinks with n.
        surprise = self._price(0, _LONG_REPLY_TOKENS) / (self.bills + 1)
        return max(self._price(prompt_tokens, 0), self._dearest_call) + self._dearest_call + surprise

    def _price(self, input_tokens: int, output_tokens: int) -> float:
        listed = gateway.price(self._identity, input_tokens, output_tokens)
        return self._dearest_token * (input_tokens + output_tokens) if listed is None else listed
