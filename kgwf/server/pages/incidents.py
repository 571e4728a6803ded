"""Incidents, and their repairs."""

from contextlib import suppress
from typing import Any

from starlette.responses import Response

from kgwf.errors import ConflictError, KgwfError, NotFoundError
from kgwf.server.pages import forms
from kgwf.server.pages.visit import Visit, page, url
from kgwf.views import Case, Incident, Variable

_DONE = {"retry": "Tried again.", "skip": "Skipped.", "cancel": "Cancelled."}


@page("/incidents", needs="incidents")
def incidents(visit: Visit) -> Response:
    found = visit.paged(visit.engine.incidents)
    cases = {id: visit.engine.case(id) for id in {incident.case for incident in found.rows}}
    return visit.render("incidents", incidents=found, cases=cases)


@page("/incidents/{case_id}/{id}", needs="incidents")
def incident(visit: Visit, case_id: str, id: str) -> Response:
    case = visit.engine.case(case_id)
    found = next((each for each in case.incidents if each.id == id), None)
    if found is None:
        return visit.redirect(url("cases", case.id), "That incident is no longer open.")
    variables, data = _variables(visit, case, found)
    fields = forms.fields(variables, data, visit.form)
    return visit.render("incident", incident=found, case=case, fields=fields)


def _variables(visit: Visit, case: Case, incident: Incident) -> tuple[list[Variable], Any]:
    """Those of the net in which it arose. Of a sub-net's, only the history tells."""
    if "/" not in (incident.path or ""):
        versions = visit.engine.workflows(all_versions=True)
        declared = next(each.variables for each in versions if each.version == case.version)
        return declared, case.data
    with suppress(ConflictError, NotFoundError):
        data = visit.engine.item(incident.item).data
        return forms.variables_of(data), data
    return [], {}


@page("/incidents/{case_id}/{id}", post=True)
def repair(visit: Visit, case_id: str, id: str) -> Response:
    action = visit.form.get("action", "")
    try:
        if action != "cancel":
            _fix_data(visit, case_id, id)
        visit.once().resolve(id, action)
    except KgwfError as error:
        return visit.refuse(error, incident, case_id, id)
    left = visit.engine.incidents(case_id)
    again = next((each for each in left if (each.path or "") == visit.form.get("path")), None)
    if again and action == "retry":
        return visit.redirect(url("incidents", again.case, again.id), "Tried again, in vain.")
    return visit.redirect(url("cases", case_id), _DONE[action])


def _fix_data(visit: Visit, case_id: str, id: str) -> None:
    changed = forms.values(visit.form, only_changed=True)
    if name := visit.form.get("variable", "").strip():
        changed[name] = forms.typed(visit.form.get("content", ""))
    # A form that has gone stale must not change a case that someone else has repaired.
    found = next((each for each in visit.engine.incidents(case_id) if each.id == id), None)
    if changed and found:
        visit.once("data").set_data(found.item or case_id, changed)
