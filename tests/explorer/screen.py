"""Reads the explorer's screen as a person would."""

import re

from tests.support import compiler_report

SPILL = "_Z5spillPfi"


def ptxas(fixture, target, kernel):
    return compiler_report(fixture)["ptxas"][target][kernel]


def highlighted_bytes(ui):
    """Those in reverse video in the hex pane, left of its characters."""
    pane = ui.app.browse.hex
    characters = 3 * pane.bytes_a_row + 10
    rows = (strip.crop(1, characters + 1) for strip in ui.strips_of(pane)[1:-1])
    lit = " ".join(cell.text for row in rows for cell in row if cell.style and cell.style.reverse)
    return bytes.fromhex(lit)


def cursor_line(ui, widget):
    (line,) = [line for line in ui.text_of(widget).splitlines() if line[1] == "▌"]
    return re.sub(r"\s+", " ", line[2:-2]).strip()


def status(ui):
    return ui.text_of(ui.app.chrome.status).strip()


async def move_to(ui, text):
    for _ in range(60):
        if text in cursor_line(ui, ui.app.focused):
            return
        await ui.press("down")
    raise AssertionError(f"no row with {text}:\n{ui.screen}")
