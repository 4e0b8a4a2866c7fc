"""The asyncio client."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Iterable
from functools import cached_property
from typing import Any, Self, Unpack

from tritonclient.grpc.aio import InferenceServerClient
from tritonclient.utils import InferenceServerException

from cuspid.client import IN_FLIGHT
from cuspid.endpoints import DEFAULT_ADDRESS, Addresses, Endpoint, Endpoints, Folder
from cuspid.inputs import Case, source_of, volume_in
from cuspid.wire import Call, Settings
from cuspid_ensemble.errors import CuspidError
from cuspid_ensemble.report import Failure, Report


class AsyncClient:
    """`Client`, for asyncio."""

    def __init__(
        self,
        address: Addresses = DEFAULT_ADDRESS,
        *,
        timeout_s: float = 30,
        tls: Folder | None = None,
    ) -> None:
        self._endpoints = Endpoints(address, timeout_s, tls)

    @cached_property
    def _tritons(self) -> dict[Endpoint, Any]:
        """Made on first use, because a channel belongs to the loop that makes it."""
        return self._endpoints.connect(InferenceServerClient)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        for each in self._tritons.values():
            await each.close()

    async def analyze(self, image: Case, **settings: Unpack[Settings]) -> Report:
        call = Call(self._endpoints, settings)
        if volume := await asyncio.to_thread(volume_in, image, call.study):
            results = self.analyze_many(volume.files(), **settings)
            return volume.report([volume.checked(each) async for each in results], source_of(image))
        request = await asyncio.to_thread(call.request, image)
        while True:
            try:
                with call.attempt() as at:
                    result = await self._tritons[at].infer(**request, client_timeout=call.left_s)
            except InferenceServerException as failure:
                await asyncio.sleep(call.pause_after(failure))
            else:
                return call.report(result, image)

    async def try_analyze(self, image: Case, **settings: Unpack[Settings]) -> Report | Failure:
        try:
            return await self.analyze(image, **settings)
        except CuspidError as error:
            return Failure.of(error, source_of(image))

    async def analyze_many(
        self, images: Iterable[Case], *, in_flight: int = IN_FLIGHT, **settings: Unpack[Settings]
    ) -> AsyncIterator[Report | Failure]:
        settings.setdefault("background", True)
        waiting: deque[asyncio.Task[Report | Failure]] = deque()
        try:
            for image in images:
                waiting.append(asyncio.create_task(self.try_analyze(image, **settings)))
                if len(waiting) >= in_flight:
                    yield await waiting.popleft()
            while waiting:
                yield await waiting.popleft()
        finally:
            for task in waiting:
                task.cancel()
