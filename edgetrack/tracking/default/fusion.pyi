from edgetrack.tracking.default.peaks import Peak
from edgetrack.tracking.default.window import SearchWindow

def compute_fusion_features(peak: Peak, window: SearchWindow) -> list[float]: ...
