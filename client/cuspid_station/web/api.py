"""The routes."""

from __future__ import annotations

import mimetypes
from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, Literal

import cv2
from fastapi import Depends, FastAPI, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import BaseModel

from cuspid.overlay import draw_overlay
from cuspid.panels import lay_out
from cuspid_ensemble import VERSION
from cuspid_ensemble.errors import CuspidError, ImageTooLarge, InvalidOptions, UnreadableImage
from cuspid_ensemble.imaging.formats import sniff
from cuspid_ensemble.imaging.picture import check_bytes
from cuspid_ensemble.imaging.read import read_image
from cuspid_ensemble.panoramic.checks import ADVICE
from cuspid_ensemble.report import NOTICE
from cuspid_station.exposure import Exposure, Judgement, Listed
from cuspid_station.intake.arrival import examine
from cuspid_station.intake.door import Door
from cuspid_station.spool import DiskFull
from cuspid_station.web.guard import refusal
from cuspid_station.web.metrics import StationMetrics

_HERE = Path(__file__).parent
_HEARTBEAT_S = 2
_FILE_BODY = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
mimetypes.add_type("text/javascript", ".js")  # Some Windows registries say text/plain.


class UnknownExposure(CuspidError):
    code = "unknown_exposure"


_STATUSES = {UnknownExposure: 404, ImageTooLarge: 413, UnreadableImage: 415, DiskFull: 507}


class Receipt(BaseModel):
    id: str


class Board(BaseModel):
    version: int
    today: list[Listed]
    set_aside: list[Listed]
    to_review: list[Listed]
    backlog: dict[str, int]
    alerts: dict[str, str]
    advice: dict[str, dict[str, str]] = ADVICE
    notice: str = NOTICE


class Detail(BaseModel):
    exposure: Exposure
    titles: list[str]
    """Of the findings, as people should read them."""
    evidence: str


def build_api(door: Door) -> FastAPI:
    spool = door.spool
    api = FastAPI(
        title="Cuspid station",
        version=VERSION,
        description=NOTICE,
        docs_url=None,  # Both pages load their scripts from the internet.
        redoc_url=None,
        dependencies=[Depends(HTTPBearer(auto_error=False))],  # Describes what the guard enforces.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    api.mount("/static", StaticFiles(directory=_HERE / "static"))

    @api.exception_handler(CuspidError)
    def explain(_: Request, error: CuspidError) -> Response:
        return refusal(_STATUSES.get(type(error), 422), error.code, error.message)

    def find(identifier: str) -> Exposure:
        if exposure := spool.get(identifier):
            return exposure
        raise UnknownExposure("There is no such exposure, or it has expired.")

    found: Any = Depends(find)

    @api.get("/", include_in_schema=False)
    def page() -> Response:
        return FileResponse(_HERE / "page.html")

    @api.get("/metrics", response_class=Response)
    def metrics() -> Response:
        """For Prometheus."""
        return Response(generate_latest(StationMetrics(door)), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @api.post(
        "/api/images",
        status_code=202,
        openapi_extra={"requestBody": {"required": True, "content": _FILE_BODY}},
    )
    async def upload(request: Request, name: Annotated[str, Query(max_length=255)] = "") -> Receipt:
        """Store one DICOM, PNG, JPEG, TIFF or BMP file. `name` becomes the report's `source`."""
        check_bytes(int(request.headers.get("content-length", 0)))
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            check_bytes(len(body))
        if not sniff(data := bytes(body)):
            raise UnreadableImage(
                "Send a DICOM, PNG, JPEG, TIFF or BMP file as the whole body, not as a form."
            )
        arrival = await run_in_threadpool(examine, data, "upload", name)
        return Receipt(id=await run_in_threadpool(door.admit, arrival))

    @api.get("/api/board")
    def board(after: int = 0) -> Board:
        """The lists and alerts. Waits up to 2 s while their `version` is still `after`."""
        current = spool.database.wait_for_change(after, _HEARTBEAT_S)
        # An hour back, so that midnight does not clear the screen in front of a patient.
        start = (datetime.now() - timedelta(hours=1)).replace(hour=0, minute=0, second=0)
        return Board(
            version=current,
            today=spool.since(start.timestamp()),
            set_aside=spool.set_aside(),
            to_review=spool.to_review(),
            backlog=spool.backlog(),
            alerts=door.alerts.current.copy(),
        )

    @api.get("/api/exposures/{identifier}")
    def detail(exposure: Exposure = found) -> Detail:
        """One exposure, with its report or failure once `state` is no longer `waiting`."""
        report = exposure.report
        titles = [finding.title for finding in report.findings] if report else []
        return Detail(exposure=exposure, titles=titles, evidence=report.evidence if report else "")

    @api.get("/api/exposures/{identifier}/picture", response_class=Response)
    def picture(exposure: Exposure = found) -> Response:
        """The image as a viewer shows it. BMP is lossless and takes no time to pack or unpack."""
        if exposure.report:
            pixels = lay_out(spool.case(exposure), exposure.report)[0]
        else:
            pixels = read_image(spool.image(exposure)).pixels
        return Response(cv2.imencode(".bmp", pixels)[1].tobytes(), media_type="image/bmp")

    @api.get("/api/exposures/{identifier}/overlay", response_class=Response)
    def overlay(exposure: Exposure = found) -> Response:
        """The same picture with the report drawn on it."""
        if not exposure.report:
            raise InvalidOptions("The exposure has no report.")
        return Response(draw_overlay(spool.case(exposure), exposure.report), media_type="image/png")

    @api.patch("/api/exposures/{identifier}/judgement", status_code=204)
    def judge(change: Judgement, exposure: Exposure = found) -> None:
        """Merge a change into what the clinic said about the exposure."""
        if not change.fits(exposure.report):
            raise InvalidOptions("The report has no such check, finding or tooth.")
        spool.judge(exposure, change)

    @api.post("/api/exposures/{identifier}/{action}", status_code=204)
    def resolve(action: Literal["retry", "dismiss"], exposure: Exposure = found) -> None:
        """Queue again an exposure that was set aside, or accept that it failed."""
        spool.resolve(exposure, retry=action == "retry")

    return api
