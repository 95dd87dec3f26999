from edgetrack.core.array_types import Float32Array, Image
from edgetrack.core.box import Box
from edgetrack.models.siamese import Size

MAP_SIZE: int
CELL_SIZE: int
BOX_SLICES: tuple[slice, slice]

def choose_size_in_cells(box: Box) -> Size: ...
def compute_region(box: Box, cells: Size, size: float, center: float) -> Box: ...

class SearchWindow:
    box: Box
    region: Box
    cells: Size
    box_size: Size
    pixels: Image
    planes: Image
    maps: Float32Array
    contrast: float
    filter_position: tuple[float, float]
    filter_score: float

    def __init__(self, frame: Image, box: Box, cells: Size) -> None: ...
    def get_target_center(self) -> tuple[float, float]: ...
    def move_box(self, box: Box, x: float, y: float) -> Box: ...
