"""What crews found, as labels for the recordings round each visit."""

from collections.abc import Iterator
from datetime import timedelta

from leakwise.field.survey.findings import Visit
from leakwise.field.survey.nights import Night
from leakwise.field.survey.site import Site


def labelled_nights(site: Site, reach: int) -> Iterator[tuple[Night, bool, Visit]]:
    """Nights within `reach` days of a visit, whether they leak, and the visit. A later visit overrules."""
    labels: dict[Night, tuple[bool, Visit]] = {}
    span = timedelta(days=reach)
    heard = [night for night in site.nights if night.level in ("raised", "usual")]
    for visit in site.visits:
        before = [night for night in heard if visit.date - span <= night.date < visit.date]
        if not visit.found_leak:
            labels.update(dict.fromkeys(before, (False, visit)))
            continue
        # A leak is dated only by its rise. One that the logger did not hear would teach a model nothing true.
        leaking = [night for night in before if night.level == "raised" or night.verdict == "leak"]
        labels.update(dict.fromkeys(leaking, (True, visit)))
        if visit.finding == "repaired" and site.status in ("cleared", "quiet"):
            after = [night for night in heard if visit.date <= night.date < visit.date + span]
            labels.update(dict.fromkeys((night for night in after if night.level == "usual"), (False, visit)))
    for night in sorted(labels, key=lambda night: night.date):
        yield night, *labels[night]
