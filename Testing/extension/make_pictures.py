"""Makes the icons and the manual's pictures from phantoms: `python -m Testing.extension.make_pictures`.

Slicer's own code draws the slices, and VTK the plots. The panel is the module's, on the tests' host.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image, ImageDraw

from BreastCADLogic.modalities import load_modality
from Testing.host import desktop, mrml
from Testing.host.plot_view import PlotView
from Testing.host.slice_view import SliceView
from Testing.host.user import User
from Testing.phantoms import phantom_sheet

ROOT = Path(__file__).parents[2]
ICONS, IMAGES = ROOT / "Resources" / "Icons", ROOT / "docs" / "images"
OVERLAYS = {
    "dce": "Ktrans of",
    "dwi": "IVIM D (",
    "ultrasound": "Relative stiffness",
    "mammography": "Radiating lines",
}
SIDE = 440


def save(picture, path):
    picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=3, dither=Image.Dither.NONE).save(
        path, optimize=True
    )


def module_icon():
    """A breast in profile, with a ringed lesion."""
    icon = Image.new("RGBA", (1024, 1024))
    draw = ImageDraw.Draw(icon)
    draw.rounded_rectangle((0, 0, 1023, 1023), 170, fill="#16324f")
    draw.pieslice((-470, 110, 830, 914), -90, 90, fill="#d9e2ec")
    draw.ellipse((780, 462, 890, 562), fill="#d9e2ec")
    draw.ellipse((290, 310, 630, 650), outline="#1f6fb2", width=44)
    draw.ellipse((380, 400, 540, 560), fill="#c8431d")
    return icon.resize((128, 128), Image.Resampling.LANCZOS)


def side_by_side(pictures):
    joined = Image.new("RGB", (sum(each.width for each in pictures), max(each.height for each in pictures)))
    for index, picture in enumerate(pictures):
        joined.paste(picture, (sum(each.width for each in pictures[:index]), 0))
    return joined


def main():
    module_icon().save(ICONS / "BreastCAD.png")
    mrml.start()
    mrml.close_scene()
    widget = desktop.open_widget(desktop.load_module()[0])
    user, tiles = User(widget), {}

    with SliceView(size=(SIDE, SIDE)) as view:
        for name, overlay in OVERLAYS.items():
            user.open_phantom(load_modality(name).title)
            save(view.picture().resize((96, 96), Image.Resampling.LANCZOS), ICONS / f"{name}.png")
            user.click("analyzeButton")
            user.choose("overlayBox", overlay)
            tiles[name] = view.picture()
            if name == "dce":
                user.choose(user.field("root_sign"), "yes")
                user.choose(user.field("oedema"), "no")
                panel = user.picture()
                picture = side_by_side([panel, tiles[name]])
                picture.paste(PlotView((SIDE, panel.height - SIDE)).picture(), (panel.width, SIDE))
                save(picture, IMAGES / "module-case.png")
        panel = user.picture()
        top = user.native("resultSection").mapTo(user.window, user.window.rect().topLeft()).y()
        top = min(top, panel.height - SIDE)
        save(
            side_by_side([panel.crop((0, top, panel.width, top + SIDE)), tiles["mammography"]]),
            IMAGES / "module-score.png",
        )
    save(side_by_side([tiles["dwi"], tiles["ultrasound"]]), IMAGES / "module-overlays.png")

    with TemporaryDirectory(prefix="study-") as folder:
        user.choose("modalityBox", "DCE")
        user.open_tab("Cohort")
        user.click("openSheetButton", phantom_sheet("dce", Path(folder), 40))
        user.click("trainButton")
        user.ui.sheetEdit.text = "cases.csv"
        roc = PlotView((SIDE, 640)).picture()
        save(side_by_side([user.picture().crop((0, 0, panel.width, 640)), roc]), IMAGES / "module-cohort.png")
    widget.cleanup()


if __name__ == "__main__":
    main()
