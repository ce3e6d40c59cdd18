"""The route that lists what a visitor can choose: the app's models, their runs, and what a link names."""

from contextlib import suppress
from typing import Any

from pipeline.errors import EXPECTED
from pipeline.runs.run import ACTIVE, Record
from pipeline.ui.identity import introduce
from pipeline.ui.kinds import classes_shown, kind_of
from pipeline.ui.limits import LIMITS
from pipeline.ui.models import Model
from pipeline.ui.visitors import START_OF, TUNED, Visitor
from pipeline.ui.web import Call, render
from pipeline.ui.wording import about_model, about_run

SLOTS = ("before", "after", "model", "run")  # where the page may show something that is not the visitor's own


def checkpoints(call: Call) -> dict[str, Any]:
    """What the pickers offer, the list of runs, and who is asking."""
    visitor, records = call.visitor, call.visitor.runs()
    entries: dict[str, dict[str, Any]] = {}
    kinds, origins = {}, {after: before for before, after in TUNED.items()}
    named = (call.form.get(slot, "").removeprefix(START_OF) for slot in SLOTS)
    for reference in dict.fromkeys((*visitor.host.offered, *records, *named)):
        with suppress(*EXPECTED):
            model = visitor.model(reference)
            kind = kind_of(model.info)
            entry = {"label": model.label, "version": model.version, "kind": kind.id, "run": False}
            if reference in visitor.host.offered:
                about = about_model(reference, model.info)
                entries[reference] = entry | {"about": about, "start": origins.get(reference)}
            else:
                entries |= run_entries(visitor, reference, records, model, entry)
            kinds[kind.id] = kind.to_json()
    listing = render("runs", records=records, limits=None if visitor.is_owner else LIMITS)
    return {"entries": entries, "kinds": kinds, "html": listing, "you": introduce(visitor)}


def run_entries(
    visitor: Visitor, reference: str, records: dict[str, Record], model: Model, entry: dict[str, Any]
) -> dict[str, dict[str, Any]]:
    """The run, and its own copy of its start unless the model that it came from is still here and the same."""
    run = visitor.run(reference)
    record, own = records.get(reference) or run.record(), visitor.owns(run)
    start = record.origin if is_unchanged(visitor, record) else START_OF + reference
    entries = {
        reference: entry
        | {"run": True, "own": own, "live": record.status in ACTIVE, "start": start, "about": about_run(record, own)}
        | {"game": own and record.picks == "game"}
        | {"classes": classes_shown(record.config.chosen, model.info.images)}
    }
    if start != record.origin:
        first = visitor.model(start)
        about = "The model as it was when that run began."
        entries[start] = entry | {"label": first.label, "version": first.version, "about": about, "start_of": reference}
    return entries


def is_unchanged(visitor: Visitor, record: Record) -> bool:
    with suppress(*EXPECTED):
        is_listed = not record.origin.startswith(START_OF)
        return is_listed and visitor.model(record.origin).weights.stat().st_mtime <= record.created
    return False
