"""The editor's web application."""

from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.staticfiles import StaticFiles

from ursid_coordinator.web import access as shared
from ursid_coordinator.web.hosting import REFUSED, explained
from ursid_editor.files.project_files import Conflict, Forbidden, Missing
from ursid_editor.web import asset_actions, graph, outline, properties, questions, running, texts
from ursid_editor.web.access import Gate, Keys, page
from ursid_editor.web.buffers import BothChanged
from ursid_editor.web.session import NotFound, Session

# One for each subject, each with a `router`.
SUBJECTS = (
    asset_actions,
    graph,
    properties,
    outline,
    texts,
    questions,
    running,
)
_STATIC = Path(__file__).with_name("static")
_STATUSES: dict[type, int] = {
    Forbidden: 403,
    NotFound: 404,
    Missing: 404,
    BothChanged: 409,
    running.NotReady: 409,
    Conflict: 409,
}


def editor_app(session: Session, keys: Keys) -> FastAPI:
    async def refuse(_: Request, error: Exception) -> Response:
        status, problems = explained(error, _STATUSES)
        return shared.refusal(status, *map(session.masked, problems))

    app = FastAPI(openapi_url=None, exception_handlers=dict.fromkeys(REFUSED, refuse))
    app.state.session, app.state.history = session, []
    app.add_middleware(Gate, keys)
    for module in SUBJECTS:
        app.include_router(module.router, prefix="/api")
    app.mount("/static", StaticFiles(directory=_STATIC))
    # The operations page's look and parts.
    app.mount("/shared", StaticFiles(directory=shared.STATIC))

    @app.get("/")
    def show_page() -> Response:
        return page((_STATIC / "index.html").read_text(encoding="utf-8"), keys)

    return app
