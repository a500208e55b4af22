"""The web application."""

from importlib.metadata import version
from typing import Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.responses import FileResponse, JSONResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from ursid.errors import TransientError
from ursid_coordinator.store.queueing import TakenOver
from ursid_coordinator.store.tokens import NameTaken, NoSuchToken, Tokens
from ursid_coordinator.web import alerts, assets, builds, identity, pipelines, runs, signing_in, steps
from ursid_coordinator.web.access import STATIC, Gate, refusal
from ursid_coordinator.web.backend import Backend, Conflict, NotFound
from ursid_coordinator.web.callers import Callers
from ursid_coordinator.web.hosting import REFUSED, explained
from ursid_coordinator.web.metrics import Metrics
from ursid_coordinator.web.models import Refusal
from ursid_coordinator.web.oidc import Provider
from ursid_coordinator.web.oidc_settings import OidcSettings
from ursid_coordinator.web.permissions import Forbidden, require_role, with_roles

_STATUSES: dict[type, int] = {
    Forbidden: 403,
    **dict.fromkeys((NotFound, NoSuchToken), 404),
    **dict.fromkeys((Conflict, TakenOver, NameTaken), 409),
    TransientError: 503,
}


class _Application(FastAPI):
    def openapi(self) -> dict[str, Any]:
        return with_roles(super().openapi())


def web_app(backend: Backend, token: str, url: str, oidc: OidcSettings | None) -> FastAPI:
    app = _Application(
        title="Ursid",
        version=version("ursid"),
        description="Times are ISO 8601. A window is named by its start in UTC, as in 2024-01-31T00:00:00Z.",
        openapi_url="/api/openapi.json",
        docs_url=None,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
        dependencies=[Depends(require_role)],
        exception_handlers=dict.fromkeys(REFUSED, _refuse),
    )
    app.state.backend, metrics = backend, Metrics(backend)
    app.add_middleware(GZipMiddleware, compresslevel=3)
    callers = Callers(tokens := Tokens(backend.store.database), token, url)
    app.add_middleware(Gate, callers, has_oidc=bool(oidc))
    # The gate checks the token. This puts it into the OpenAPI document.
    bearer = [Depends(HTTPBearer(auto_error=False))]
    for module in (pipelines, builds, assets, alerts, runs, steps, identity):
        app.include_router(module.router, prefix="/api", dependencies=bearer, responses={"4XX": {"model": Refusal}})
    app.include_router(signing_in.router_for(callers, tokens, Provider(oidc, url) if oidc else None))
    app.mount("/static", StaticFiles(directory=STATIC))

    @app.get("/", include_in_schema=False)
    async def show_page(request: Request) -> Response:
        response = FileResponse(STATIC / "index.html")
        if given := request.state.token:
            callers.set_cookie(request, response, given)
        return response

    @app.get("/healthz", tags=["monitoring"])
    async def check_health() -> Response:
        """Needs no token."""
        is_healthy = backend.server.is_healthy
        return JSONResponse({"status": "ok" if is_healthy else "stuck"}, 200 if is_healthy else 503)

    @app.get("/metrics", tags=["monitoring"], dependencies=bearer, response_class=Response)
    def read_metrics() -> Response:
        """In Prometheus's text format."""
        return Response(generate_latest(metrics), media_type=CONTENT_TYPE_LATEST)

    return app


async def _refuse(_: Request, error: Exception) -> Response:
    status, problems = explained(error, _STATUSES)
    return refusal(status, *problems)
