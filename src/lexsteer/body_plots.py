"""A picture of the spheres that stand for an arm."""

from os import PathLike

from matplotlib import colormaps
from matplotlib.collections import PatchCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Patch

from lexsteer.core import checks
from lexsteer.core.arrays import Array
from lexsteer.core.errors import InputError
from lexsteer.decoders import Kinematics
from lexsteer.geometry.meshes import largest_faces
from lexsteer.text import printable

_VIEWS = ((0, 2), (1, 2), (0, 1))
_MOST_FACES = 20_000  # of one solid; the largest are drawn


def plot_body(arm: Kinematics, state: Array, file: str | PathLike[str] | None = None) -> Figure:
    """Draw an arm's spheres over its collision geometry, from three sides.

    Args:
        state: The joints' position, as in the context.
        file: Where to save the picture; its ending picks the format.
    """
    fit = checks.instance(arm, "arm", Kinematics, "ls.decoders.Kinematics(...)").fit
    if not fit.spheres:
        raise InputError("This decoder has no spheres to draw. Leave out its spheres={}.")
    figure, legend = Figure(figsize=(12, 4.6), layout="constrained"), []
    axes = figure.subplots(1, len(_VIEWS))
    for number, (link, pose) in enumerate(arm.link_poses(state).items()):
        rows, colour = fit.spheres[link], colormaps["tab10"](number % 10)
        centres = rows[:, :3] @ pose[:3, :3].T + pose[:3, 3]
        faces = [
            largest_faces(solid.placed(pose).triangles, _MOST_FACES)
            for solid in fit.solids.get(link, ())
        ]
        for ax, view in zip(axes, _VIEWS, strict=True):
            circles = [Circle(c[list(view)], r) for c, r in zip(centres, rows[:, 3], strict=True)]
            ax.add_collection(PatchCollection(circles, color=colour, alpha=0.2, lw=0.5))
            for own in faces:
                ax.add_collection(
                    PolyCollection(list(own[..., view]), color="0.25", lw=0.2, zorder=2)
                )
        spare = f", {1000 * fit.spare[link]:.1f} mm to spare" if link in fit.spare else ""
        legend.append(
            Patch(color=colour, alpha=0.5, label=f"{printable(link)}: {len(rows)}{spare}")
        )
    for ax, (across, up) in zip(axes, _VIEWS, strict=True):
        ax.set(xlabel=f"{'xyz'[across]} (m)", ylabel=f"{'xyz'[up]} (m)")
        ax.set_aspect("equal", adjustable="datalim")
        ax.autoscale_view()
    names = figure.legend(
        handles=legend,
        loc="outside lower center",
        ncols=4,
        fontsize="small",
        title="Spheres on each link",
    )
    for text in names.get_texts():
        text.set_parse_math(False)
    if file is not None:
        figure.savefig(file, dpi=110)
    return figure
