"""An evaluation as lines for a terminal."""

from collections.abc import Iterator, Mapping, Sequence

from rangeguard.cli.tables import table
from rangeguard.core.wording import counted, percent
from rangeguard.metrics import Evaluation, Rate
from rangeguard.metrics.breakdowns import CONDITIONS, MEASURED
from rangeguard.metrics.evaluation import FIGURES

MOST_COLUMNS, MOST_SLICES = 12, 30


def evaluation_lines(result: Evaluation) -> Iterator[str]:
    yield from figure_lines(result)
    for section in (_reasons, _types, _confusion, _confidence, _categories, _breakdowns):
        if lines := list(section(result)):
            yield from ("", *lines)


def figure_lines(result: Evaluation) -> Iterator[str]:
    naming = result.identification
    remarks = {
        "false_alarms": f"; {percent(result.asked_false_alarms, exact=True)} asked",
        "listed": f"; {percent(naming.asked_coverage, exact=True)} asked, "
        f"mean length {naming.mean_list_size or 0:.2f}",
    }
    if result.expected_catch is not None and result.unit == "profile":
        remarks["unknowns_caught"] = f"; {percent(result.expected_catch)} expected"
    rows = [
        (title, percent(rate.value), rate.span, meaning + remarks.get(name, ""))
        for name, rate in result.rates.items()
        for title, meaning, _ in [FIGURES[name]]
    ]
    yield from table([(counted(result.count, result.unit), "", "95% interval", ""), *rows], "<>><")
    groups = result.rates["judged"].groups
    yield f"The intervals rest on {counted(groups, 'independent group')} ({result.grouped_by})."


def _reasons(result: Evaluation) -> Iterator[str]:
    rows = [
        (reason, f"{counts['known']:,}", f"{counts['unknown']:,}")
        for reason, counts in result.reasons.items()
        if any(counts.values())
    ]
    if rows:
        yield from table([("Rejected as", "Known", "Unknown"), *rows], "<>>")


def _types(result: Evaluation) -> Iterator[str]:
    sides = [
        (True, "Known type", "False alarms", "right_type"),
        (False, "Unknown type", "Caught", "auc"),
    ]
    rows: list[Sequence[str]] = []
    for is_known, heading, rejected, figure in sides:
        if types := [each for each in result.per_type if each.known == is_known]:
            rows.append((heading, _units(result), rejected, "", FIGURES[figure].title, ""))
            rows += [
                (each.label, f"{each.count:,}", *rate_cells(each.rates, "rejected", figure))
                for each in types
            ]
    return table(rows, "<>><><")


def _confusion(result: Evaluation) -> Iterator[str]:
    labels, counts = result.confusion.labels, result.confusion.counts
    if len(labels) > MOST_COLUMNS + 1:
        yield f"--json has the confusion matrix of the {len(labels) - 1:,} types."
        return
    numbers = [*map(str, range(1, len(labels))), ""]
    rows = [
        (number, label, *(f"{count:,}" if count else "." for count in row))
        for number, label, row in zip(numbers, labels, counts, strict=True)
    ]
    headings = ("", "Truth, by answer", *numbers[:-1], labels[-1])
    yield from table([headings, *rows], "><" + ">" * len(labels))


def _confidence(result: Evaluation) -> Iterator[str]:
    rows = [
        (
            " to ".join(percent(limit, exact=True) for limit in band.limits),
            f"{band.right_type.count:,}",
            percent(band.claimed),
            *_cell(band.right_type),
        )
        for band in result.identification.confidence
    ]
    if rows:
        yield from table([("Confidence", _units(result), "Claimed", "Right", ""), *rows], "<>>><")


def _categories(result: Evaluation) -> Iterator[str]:
    rows = [
        (each.name, *_cell(each.known), *_cell(each.unknown))
        for each in result.identification.categories
    ]
    if rows:
        headings = ("Category given", "Right for known", "", "For unknown", "")
        yield from table([headings, *rows], "<><><")


def _breakdowns(result: Evaluation) -> Iterator[str]:
    titles = [cell for name in MEASURED for cell in (FIGURES[name].title, "")]
    for number, (condition, slices) in enumerate(result.breakdowns.items()):
        rows = [
            (each.name, f"{each.count:,}", *rate_cells(each.rates, *MEASURED))
            for each in slices[:MOST_SLICES]
        ]
        yield from [""] * (number > 0)
        yield from table([(CONDITIONS[condition], _units(result), *titles), *rows], "<>><><><")
        if len(slices) > MOST_SLICES:
            yield f"--json has {len(slices) - MOST_SLICES:,} more."


def rate_cells(rates: Mapping[str, Rate], *names: str) -> list[str]:
    return [cell for name in names for cell in _cell(rates.get(name))]


def _cell(rate: Rate | None) -> tuple[str, str]:
    return (percent(rate.value), f"({rate.span.replace('%', '')})") if rate else ("-", "")


def _units(result: Evaluation) -> str:
    return f"{result.unit.capitalize()}s"
