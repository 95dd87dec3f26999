PEAK_COUNTS: dict[bool, int]

class Peak:
    logit: float
    is_distractor: bool

class DescriptorMemory:
    def add_distractor(self, peak: Peak) -> None: ...
    def clear_distractors(self) -> None: ...
