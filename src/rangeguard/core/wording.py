"""Numbers as the commands and the pages write them."""


def percent(share: float | None, *, exact: bool = False) -> str:
    """A share of 1 that never rounds to all or none; a dash where there is no value.

    A measured share gets one decimal, or two digits below 1%. A chosen one is `exact`.

    >>> percent(0.05), percent(0.05, exact=True), percent(0.00042), percent(0.9998)
    ('5.0%', '5%', '0.042%', '>99.9%')
    """
    if share is None:
        return "-"
    if exact or share in (0, 1):
        return f"{100 * share:g}%"
    if 0 < share < 1e-5:
        return "<0.001%"
    if 0.9995 <= share < 1:
        return ">99.9%"
    return f"{100 * share:.2g}%" if 0 < share < 0.00995 else f"{share:.1%}"


def counted(count: int, noun: str) -> str:
    """Such as "1 profile" or "2,048 profiles"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"
