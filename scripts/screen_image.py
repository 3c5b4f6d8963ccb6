"""Draws a terminal's cells as a PNG. It needs the DejaVu Sans Mono font."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont
from rich.cells import cell_len
from rich.color import Color
from rich.segment import Segment
from rich.style import Style

_FONT_SIZE, _CELL_WIDTH, _CELL_HEIGHT, _BASELINE = 15, 9, 18, 14

Rgb = tuple[int, int, int]


def _rgb(colour: Color | None, default: Rgb) -> Rgb:
    if colour is None or colour.is_default:
        return default
    red, green, blue = colour.get_truecolor()
    return red, green, blue


def save_png(lines: Sequence[Iterable[Segment]], columns: int, path: Path) -> None:
    regular = ImageFont.truetype("DejaVuSansMono.ttf", _FONT_SIZE)
    bold = ImageFont.truetype("DejaVuSansMono-Bold.ttf", _FONT_SIZE)
    image = Image.new("RGB", (columns * _CELL_WIDTH, len(lines) * _CELL_HEIGHT))
    draw = ImageDraw.Draw(image)
    for row, line in enumerate(lines):
        x, y = 0, row * _CELL_HEIGHT
        for segment in line:
            style = segment.style or Style()
            ink, paper = _rgb(style.color, (210, 210, 210)), _rgb(style.bgcolor, (0, 0, 0))
            if style.reverse:
                ink, paper = paper, ink
            end, bottom = x + cell_len(segment.text) * _CELL_WIDTH - 1, y + _CELL_HEIGHT - 1
            if end > x:
                draw.rectangle((x, y, end, bottom), paper)
                if style.underline:
                    draw.line((x, bottom - 1, end, bottom - 1), ink)
            for character in segment.text:
                draw.text((x, y + _BASELINE), character, ink, bold if style.bold else regular, "ls")
                x += cell_len(character) * _CELL_WIDTH
    image.save(path, optimize=True)
