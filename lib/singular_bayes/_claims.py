"""The record of a judged claim, and the rule that combines several settings into one verdict."""

from collections.abc import Iterable
from dataclasses import dataclass

from singular_bayes import _checks as check

VERDICTS = ("reproduced", "conditional", "not reproduced", "inconclusive")


@dataclass(frozen=True)
class Claim:
    id: str
    claim: str
    verdict: str
    evidence: str
    described: str  # the verdict that the chapter's prose describes

    def __post_init__(self) -> None:
        check.one_of("verdict", self.verdict, VERDICTS)
        check.one_of("described", self.described, VERDICTS)


def verdict(outcomes: Iterable[bool | None]) -> str:
    """Combine a claim's outcomes in its settings: true where it holds, false where not, None where undecided.

    Examples
    --------
    >>> [sb.page.verdict(each) for each in ([True, True], [True, False], [False, None], [True, None])]
    ['reproduced', 'conditional', 'not reproduced', 'inconclusive']
    """
    seen = {None if outcome is None else bool(outcome) for outcome in outcomes}
    if False in seen:
        return "conditional" if True in seen else "not reproduced"
    return "reproduced" if seen == {True} else "inconclusive"
