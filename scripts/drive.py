"""Drives the explorer without a terminal, for tests and screenshots."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from textual import events
from textual.keys import _character_to_key
from textual.pilot import Pilot
from textual.strip import Strip
from textual.widget import Widget

from elfgpu_core.hardware.gpus import parse_gpus
from elfgpu_core.inputs import Inputs
from elfgpu_core.system.source_files import Mapping
from elfgpu_tui.explorer.app import Explorer

_PATIENCE_SECONDS = 120


class Driver:
    def __init__(self, app: Explorer, pilot: Pilot[None]) -> None:
        self.app, self.pilot = app, pilot

    async def settle(self) -> None:
        """Until no job runs and nothing is left to draw."""
        deadline, quiet_rounds = time.monotonic() + _PATIENCE_SECONDS, 0
        while quiet_rounds < 2 and self.app.is_running:
            if time.monotonic() > deadline:
                raise TimeoutError("the explorer's jobs do not end")
            await self.pilot.pause(0)
            quiet_rounds = quiet_rounds + 1 if self._is_quiet() else 0
            await asyncio.sleep(0.002)
        if self.app.is_running:
            self.app.refresh_bars()
            await self.pilot.pause(0)

    def _is_quiet(self) -> bool:
        """A key may pass through several widgets' queues before it starts a job."""
        pumps = (self.app, *self.app.screen.walk_children(with_self=True))
        return self.app.jobs.is_idle and not any(pump.message_queue_size for pump in pumps)

    def send(self, key: str) -> None:
        """A key's name or a character, sent as a terminal would: without waiting."""
        character = key if len(key) == 1 else " " if key == "space" else None
        self.app.post_message(
            events.Key(_character_to_key(key) if len(key) == 1 else key, character)
        )

    async def press(self, *keys: str) -> None:
        for key in keys:
            self.send(key)
            await self.settle()

    async def type(self, text: str) -> None:
        for character in text:
            self.send(character)
        await self.settle()

    async def answer(self, key: str, text: str) -> None:
        """Opens a prompt with `key`, and answers it."""
        await self.press(key)
        await self.type(text)
        await self.press("enter")

    async def click_on(self, text: str, times: int = 1) -> None:
        row, line = next((row, line) for row, line in enumerate(self.lines) if text in line)
        await self.pilot.click(offset=(line.index(text), row), times=times)
        await self.settle()

    @property
    def strips(self) -> list[Strip]:
        return self.app.screen._compositor.render_strips()

    @property
    def lines(self) -> list[str]:
        return [strip.text for strip in self.strips]

    @property
    def screen(self) -> str:
        return "\n".join(self.lines)

    def strips_of(self, widget: Widget) -> list[Strip]:
        region = widget.region
        return [
            strip.crop(region.x, region.right) for strip in self.strips[region.y : region.bottom]
        ]

    def text_of(self, widget: Widget) -> str:
        return "\n".join(strip.text for strip in self.strips_of(widget))


@asynccontextmanager
async def drive(
    source: Inputs | None,
    size: tuple[int, int] = (120, 40),
    at: str | None = None,
    gpu: str | None = None,
    source_map: Sequence[Mapping] = (),
) -> AsyncIterator[Driver]:
    app = Explorer(source, at=at, gpus=parse_gpus([gpu]) if gpu else (), source_map=source_map)
    async with app.run_test(size=size) as pilot:
        driver = Driver(app, pilot)
        while app.is_running and not app.document and len(app.screen_stack) == 1:
            await pilot.pause(0.005)
        await driver.settle()
        yield driver
