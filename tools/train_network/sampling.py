"""Draws the parameters of training samples: templates, and the windows or crops to search.

Each image has four warped layers, back to front: a background (which may hold the target),
a distractor, a pasted target and an occluder.
"""

from collections.abc import Sequence

import numpy as np
from dataset import LEVEL_COUNT, Tables
from regressor import CROP_COUNT, CROP_SIZE
from rendering import (
    BIASES,
    BLUR_SIZE,
    GAINS,
    MASK_ID,
    OPACITY,
    RECTANGLE,
    WHOLE_IMAGE,
    compute_displacement,
)
from siamese import SEARCH_CENTER, SEARCH_SIZE, TEMPLATE_CENTER

ABSENT_FRACTION = 0.2

Array = np.ndarray  # with a row for each sample of the batch
Layer = tuple[Array, Array]  # pixel offsets, and parameters


class Groups:
    """Draws objects that have the same key as given ones."""

    def __init__(self, keys: Array) -> None:
        self.order = np.argsort(keys, kind="stable")
        self.low, self.high = (
            np.searchsorted(keys[self.order], keys, side) for side in ("left", "right")
        )

    def draw(self, objects: Array, rng: np.random.Generator) -> Array:
        return self.order[rng.integers(self.low[objects], self.high[objects])]


class Sampler:
    """Validation samples are video frames of the validation shards, without augmentation."""

    def __init__(
        self, tables: Tables, batch_size: int, seed: int, validation: bool = False
    ) -> None:
        self.tables, self.count, self.rng = tables, batch_size, np.random.default_rng(seed)
        self.augment = float(not validation)
        track, weight = tables["track"], tables["weight"] * (tables["validation"] == validation)
        self.size = np.sqrt(tables["box"][:, 2:].prod(1))
        self.has_mask = tables["mask_id"] > 0
        image_size = np.sqrt(tables["levels"][tables["image"], 0, 1:].prod(1))
        still_weight = tables["weight"] * (track < 0) * ~tables["validation"]
        sprite_weight = tables["weight"] * ~tables["validation"] * self.has_mask * (self.size >= 20)
        self.pools = {
            "video": np.cumsum(weight * (track >= 0)),
            "still": np.cumsum(still_weight * np.clip(0.22 * image_size / self.size, 0, 1) ** 2),
            "sprite": np.cumsum(sprite_weight * (track < 0)),
            "video sprite": np.cumsum(sprite_weight * (track >= 0)),
            "background": np.cumsum(still_weight * (image_size > 150)),
        }
        is_start = np.r_[True, (track[1:] != track[:-1]) | (track[1:] < 0)]
        self.track_start = np.maximum.accumulate(np.where(is_start, np.arange(len(track)), 0))
        self.track_length = np.bincount(self.track_start)[self.track_start]
        category = 2 * tables["category"] + tables["validation"]
        self.categories = Groups(category)
        # Objects of one kind in one scene. A video's category is its sequence.
        self.neighbors = Groups(category + (np.where(track < 0, tables["image"] + 1, 0) << 34))

    def chance(self, probability: float | Array) -> Array:
        return self.rng.random(self.count) < probability

    def normal(self, sigma: float | Array, *shape: int) -> Array:
        return self.rng.normal(0, 1, (self.count, *shape)) * np.reshape(
            sigma, (-1, *[1] * len(shape))
        )

    def uniform(self, low: float | Array, high: float, *shape: int) -> Array:
        return self.rng.uniform(low, high, (self.count, *shape))

    def draw_direction(self) -> Array:
        angle = self.uniform(0, 2 * np.pi)
        return np.c_[np.cos(angle), np.sin(angle)]

    def draw_objects(self, pool: str) -> Array:
        return np.searchsorted(
            self.pools[pool], self.uniform(0, self.pools[pool][-1]), side="right"
        )

    def draw_similar(self, objects: Array, min_distance: float) -> Array:
        """Other objects of the same kind, from the same scene if `min_distance` sizes away."""
        box, image = self.tables["box"], self.tables["image"]
        similar = self.draw_objects("still")
        for groups, probability in (
            (self.categories, 1),
            (self.neighbors, 0.5),
            (self.neighbors, 0.5),
        ):
            other = groups.draw(objects, self.rng)
            distance = (np.abs(box[other, :2] - box[objects, :2]) / box[other, 2:]).max(1)
            is_apart = (image[other] != image[objects]) | (distance > min_distance)
            is_other = self.track_start[other] != self.track_start[objects]
            similar = np.where(is_other & is_apart & self.chance(probability), other, similar)
        return similar

    def create_layer(
        self,
        objects: Array,
        angle: Array,
        flip: Array,
        elasticity: Array,
        size: Array,
        center: Array,
        resolution: Array,
        keep_aspect: bool = False,
    ) -> Layer:
        """Warp each object so that its bounding box has this size and center."""
        tables, count = self.tables, self.count
        waves = np.hstack(
            [
                np.c_[self.normal(elasticity, 2), self.normal(3, 2), self.uniform(0, 7)]
                for _ in range(2)
            ]
        )
        warped = points = tables["hull"][objects].astype(np.float32)
        wave_columns = np.float32(waves.T[:, :, None])
        for _ in range(3):  # inverts the displacement
            warped = points - np.stack(
                compute_displacement(warped[..., 0], warped[..., 1], wave_columns, np.sin), -1
            )
        cos, sin, sign = np.cos(angle), np.sin(angle), np.where(flip, -1, 1)
        shear = self.normal(2 * elasticity)
        matrix = np.stack([cos * sign, shear - sin, sin * sign, cos], 1).reshape(-1, 2, 2)
        warped = matrix @ warped.transpose(0, 2, 1)
        low, high = warped.min(2), warped.max(2)
        scale = size / (high - low)
        if keep_aspect:
            scale = np.sqrt(scale.prod(1, keepdims=True)) * np.exp(self.normal(0.1, 2))
        object_size, box = self.size[objects, None], tables["box"][objects]
        reduction = np.maximum(
            object_size[:, 0] / np.minimum(resolution, np.sqrt(scale.prod(1))), 1
        )
        pyramid = tables["levels"][tables["image"][objects]]
        level = pyramid[
            np.arange(count), np.minimum(np.log2(reduction) + 0.15, LEVEL_COUNT - 1).astype(int)
        ]
        level_scale = level[:, 1:] / pyramid[:, 0, 1:]
        return level[:, 0], np.c_[
            level[:, 1:],
            (box[:, :2] + box[:, 2:] / 2) * level_scale,
            object_size * level_scale,
            np.linalg.inv(scale[:, :, None] * matrix).reshape(-1, 4),
            center - scale * (low + high) / 2,
            box[:, 2:] / object_size / 2,
            waves,
            tables["mask_id"][objects],
            np.tile([1, 1, 1, 0, 0, 0, 1], (count, 1)),
        ]

    def draw_color_matrix(self, strength: Array) -> Array:
        """Affine maps of B, G and R, as (samples, 3, 4)."""
        saturation, contrast = (
            np.exp(self.normal(sigma * strength, 1, 1)) for sigma in (0.15, 0.12)
        )
        gain = np.exp(self.normal(0.12 * strength, 1, 1) + self.normal(0.03 * strength, 3, 1))
        matrix = (saturation * np.eye(3) + (1 - saturation) / 3) * gain * contrast
        return np.concatenate([matrix, (1 - contrast) * 110 + self.normal(2 * strength, 3, 1)], 2)

    def draw_blur_kernels(self, probability: Array) -> Array:
        length = self.uniform(1, BLUR_SIZE, 1, 1) * self.chance(probability)[:, None, None]
        cos, sin = self.draw_direction().T[:, :, None, None]
        y, x = np.mgrid[:BLUR_SIZE, :BLUR_SIZE] - BLUR_SIZE // 2
        line = np.clip(length / 2 + 0.5 - np.abs(x * cos + y * sin), 0, 1) * np.clip(
            1 - np.abs(y * cos - x * sin), 0, 1
        )
        kernel = np.where(length > 0, line, (x == 0) & (y == 0))
        return kernel / kernel.sum((1, 2), keepdims=True)

    def draw_siamese_batch(self) -> dict[str, Array]:
        batch = Batch(self, video_fraction=0.26, pasted_fraction=0.42)
        return convert_to_float32(
            interleave("template", [batch.draw_initial(TEMPLATE_CENTER), batch.draw_dynamic()])
            | interleave("search", [batch.draw_search()])
            | {
                "box_size": batch.box_size,
                "ground_truth": np.c_[batch.center, batch.size],
                "present": ~batch.is_absent,
                "dynamic_weight": self.uniform(0, 1),
            }
        )

    def draw_regressor_batch(self) -> dict[str, Array]:
        batch = Batch(self, video_fraction=0.4, pasted_fraction=0.35)
        batch.box_size, batch.spin = np.full((self.count, 2), CROP_SIZE / 2), 0.6 * batch.spin
        template = batch.draw_initial(CROP_SIZE / 2)
        views, labels = zip(*(batch.draw_crop() for _ in range(CROP_COUNT)), strict=True)
        labels = {key.removeprefix("_"): value for key, value in interleave("", labels).items()}
        return convert_to_float32(interleave("crop", [template, *views]) | labels)


def interleave(name: str, views: Sequence[dict[str, Array]]) -> dict[str, Array]:
    """Each sample's views in consecutive rows."""
    return {
        f"{name}_{key}": np.stack([view[key] for view in views], 1).reshape(-1, *value.shape[1:])
        for key, value in views[0].items()
    }


def convert_to_float32(arrays: dict[str, Array]) -> dict[str, Array]:
    return {
        key: value if key.endswith("offsets") else np.float32(value)
        for key, value in arrays.items()
    }


class Batch:
    """What the images of each sample have in common."""

    def __init__(self, sampler: Sampler, video_fraction: float, pasted_fraction: float) -> None:
        self.sampler, tables, augment = sampler, sampler.tables, sampler.augment
        chance, normal, uniform = sampler.chance, sampler.normal, sampler.uniform
        kind = augment * uniform(0, 1)
        self.is_video, self.is_pasted = kind < video_fraction, kind > 1 - pasted_fraction
        self.is_absent = chance(ABSENT_FRACTION)
        pools = [
            sampler.draw_objects(pool) for pool in ("video", "still", "video sprite", "sprite")
        ]
        self.target = target = np.select(
            [self.is_video, ~self.is_pasted, chance(0.25)], pools[:3], pools[3]
        )
        start, length = sampler.track_start[target], sampler.track_length[target]

        def draw_nearby(radius: int) -> Array:
            return np.clip(
                target + uniform(-radius, radius).round().astype(int), start, start + length - 1
            )

        self.initial = np.where(chance(0.3), draw_nearby(10), start + sampler.rng.integers(length))
        dynamic = np.where(chance(0.25), self.initial, draw_nearby(5))
        self.dynamic = np.where(dynamic == target, self.initial, dynamic)
        # Another object in the target's mean color stands for a change of pose.
        is_morphed = self.is_pasted & (length == 1) & chance(0.22)
        self.initial = np.where(is_morphed, sampler.draw_objects("sprite"), self.initial)
        self.dynamic = np.where(is_morphed & chance(0.25), self.initial, self.dynamic)
        self.is_morphed = is_morphed

        # The tracker's geometry: fewer cells for small targets, and half of the aspect ratio.
        low_resolution = np.where(
            chance(0.35 * augment), np.exp(uniform(np.log(9), np.log(32))), 99
        )
        self.resolution = np.minimum(low_resolution, sampler.size[self.initial])
        aspect = tables["box"][self.initial, 2] / tables["box"][self.initial, 3]
        quarter_turns = sampler.rng.integers(4, size=sampler.count) * chance(0.25 * augment)
        aspect = np.where(quarter_turns % 2, 1 / aspect, aspect)
        stretch = np.clip(aspect**0.25 * np.exp(normal(0.07)), 0.6, 1 / 0.6)
        cells = np.clip(self.resolution / 3, 5.5, 8.5)
        self.box_size = 4 * cells[:, None] * np.c_[stretch, 1 / stretch]
        spread = np.where(chance(0.3), 2.2, 1)
        self.size = self.box_size * np.exp(normal(0.12 * spread, 1) + normal(0.085 * spread, 2))
        offsets = np.where(chance(0.3)[:, None], normal(8, 2), uniform(-50, 50, 2))
        offsets[sampler.count // 2 :] = normal(5, 2)[sampler.count // 2 :].clip(-16, 16)  # cropped
        self.center = SEARCH_CENTER + offsets

        self.has_mask = has_mask = sampler.has_mask[target]
        self.spin = augment * np.select(
            [~has_mask, chance(0.15), chance(0.45)], [0.12, 1.5, 0.4], 0.1
        )
        elasticity = np.select(
            [self.is_video & ~has_mask, ~has_mask, chance(0.25)], [0.03, 0.05, 0.13], 0.08
        )
        self.elasticity = augment * uniform(0, 1) * elasticity
        self.angle = normal(augment * np.where(has_mask & chance(0.3), 0.6, 0.04))
        self.angle += np.pi / 2 * quarter_turns
        self.search_angle = self.angle + normal(self.spin)
        self.flip = chance(0.5)
        self.search_flip = self.flip ^ chance(0.12 * augment)

        self.background, self.background_shift = sampler.draw_objects("background"), normal(25, 2)
        self.background_scale = uniform(1.1, 2.6)
        # Beyond its own image, a window shows either repeated edge pixels or another scene.
        self.is_inset = ~self.is_pasted & chance(augment * np.where(self.is_video, 0.3, 0.6))
        color = sampler.draw_color_matrix(1.3 * chance(0.7 * augment))
        is_permuted = chance(augment * np.where(self.is_video, 0.5, 0.2))[:, None, None]
        self.color = np.where(is_permuted, color[:, sampler.rng.permutation(3)], color)
        self.is_gray = chance(0.08 * augment)
        self.is_plain = self.is_pasted & chance(0.07)
        self.plain_color = (uniform(0, 255, 1) + normal(25, 3)).clip(0, 255)
        self.distractor = sampler.draw_similar(target, 1)
        self.overlay = np.c_[
            normal(3, 2),  # from the window's center
            uniform(6, 24),
            uniform(0, 5) * chance(0.3),
            uniform(1, 3.5) * chance(0.05 * augment),
            chance(0.2),
            255 * np.where(chance(0.6)[:, None], chance(0.85)[:, None], uniform(0, 1, 3) < 0.5),
        ]

    def draw_initial(self, position: float) -> dict[str, Array]:
        normal, never = self.sampler.normal, self.sampler.chance(0)
        size, center = self.box_size * np.exp(normal(0.015, 2)), position + normal(0.4, 2)
        return self._draw_view("initial", self.initial, self.angle, self.flip, size, center, never)

    def draw_dynamic(self) -> dict[str, Array]:
        """Its box is the tracker's own, whose errors persist into the search window.

        If they were independent, the network would trust this template for the box, and drift.
        """
        sampler = self.sampler
        chance, normal = sampler.chance, sampler.normal
        spread = np.select([chance(0.15), chance(0.5)], [8, 4], 1.8)
        size = np.where(chance(0.7)[:, None], self.size, self.box_size)
        size = size * np.exp(normal(0.05, 1) + normal(0.04, 2))
        center = TEMPLATE_CENTER + normal(spread, 2)
        is_recent = chance(0.7)
        angle = np.where(is_recent, self.search_angle + normal(0.35 * self.spin), self.angle)
        flip = np.where(is_recent, self.search_flip, self.flip)
        is_absent = chance(0.05 * sampler.augment)
        return self._draw_view("dynamic", self.dynamic, angle, flip, size, center, is_absent)

    def draw_search(self) -> dict[str, Array]:
        return self._draw_view(
            "search",
            self.target,
            self.search_angle,
            self.search_flip,
            self.size,
            self.center,
            self.is_absent,
        )

    def draw_crop(self) -> tuple[dict[str, Array], dict[str, Array]]:
        """Any frame of the target, around a wrong box; and the labels, in sizes of that box."""
        sampler, normal = self.sampler, self.sampler.normal
        shift, stretch = (
            sampler.rng.choice(sigmas, sampler.count)
            for sigmas in ((0.04, 0.1, 0.2), (0.04, 0.09, 0.165))
        )
        size = np.exp(normal(stretch, 1) + normal(stretch, 2)).clip(0.5, 1.8)
        center, is_absent = normal(shift, 2).clip(-0.4, 0.4), sampler.chance(ABSENT_FRACTION)
        start, length = sampler.track_start[self.target], sampler.track_length[self.target]
        view = self._draw_view(
            "crop",
            start + sampler.rng.integers(length),
            self.angle + normal(self.spin),
            self.search_flip,
            size * CROP_SIZE / 2,
            (1 + center) * CROP_SIZE / 2,
            is_absent,
        )
        return view, {"edges": np.c_[center - size / 2, center + size / 2], "present": ~is_absent}

    def _draw_view(
        self,
        name: str,
        objects: Array,
        angle: Array,
        flip: Array,
        size: Array,
        center: Array,
        is_absent: Array,
    ) -> dict[str, Array]:
        sampler, is_search = self.sampler, name in ("search", "crop")
        chance, normal, augment = sampler.chance, sampler.normal, sampler.augment
        # An absent target is left out if pasted; else covered, out of the window, or replaced.
        is_removed = is_absent & ~self.is_pasted
        is_covered = is_removed & chance(0.25 * augment)
        is_outside = is_removed & ~is_covered & ~self.is_video & chance(0.35)
        other = np.where(chance(0.85), sampler.draw_similar(objects, 3), self.background)
        shown = np.where(is_removed & ~is_covered & ~is_outside, other, objects)
        direction = sampler.draw_direction()
        outside = SEARCH_SIZE / 2 + direction / np.abs(direction).max(1, keepdims=True) * (
            70 + size / 2
        )
        target = sampler.create_layer(
            shown,
            angle,
            flip,
            self.elasticity * (name != "initial"),
            size,
            np.where(is_outside[:, None], outside, center),
            self.resolution,
        )
        gains = np.exp(normal(0.14 * self.is_pasted, 1) + normal(0.03 * self.is_pasted, 3))
        target[1][:, GAINS] = gains * np.where(self.is_plain, 0.05, 1)[:, None]
        target[1][:, BIASES] = gains * self.plain_color * self.is_plain[:, None]
        recoloring = sampler.tables["color"][self.target] - sampler.tables["color"][shown]
        target[1][:, BIASES] += recoloring * (self.is_morphed & ~self.is_plain)[:, None]
        scene, has_scene = self._draw_scene(center), self.is_pasted | self.is_inset
        background = (
            np.where(has_scene, scene[0], target[0]),
            np.where(has_scene[:, None], scene[1], target[1]),
        )
        target[1][:, OPACITY] = self.is_pasted & ~is_absent | self.is_inset
        target[1][self.is_inset, MASK_ID] = WHOLE_IMAGE

        rate = augment * {"initial": 0.4, "dynamic": 0.7, "search": 1, "crop": 1}[name]
        distance = np.where(
            is_absent, sampler.uniform(0, 1.2), sampler.uniform(np.where(self.is_pasted, 0.3, 1), 2)
        )
        distractor = self._draw_distractor(objects, angle, size, center, distance)
        distractor[1][:, OPACITY] = chance(rate * np.where(self.is_pasted, 0.7, 0.35))
        distance = np.where(is_absent, sampler.uniform(0, 1.2), sampler.uniform(0.5, 1.3))
        occluder = self._draw_distractor(objects, angle, size, center, distance)
        occluder[1][:, OPACITY] = chance(0.25 * rate)
        panel, has_panel = (
            self._draw_panel(size, center, is_covered),
            is_covered | chance(0.08 * rate),
        )
        occluder[0][has_panel], occluder[1][has_panel] = panel[0][has_panel], panel[1][has_panel]

        overlay = self.overlay.copy()
        overlay[:, :2] += SEARCH_CENTER if name == "search" else TEMPLATE_CENTER
        blur_rate = augment * (0.25 if is_search else 0.1) * (overlay[:, 4] == 0)
        layers = background, distractor, target, occluder
        return {
            "offsets": np.stack([offsets for offsets, _ in layers], 1),
            "layers": np.stack([parameters for _, parameters in layers], 1),
            "overlay": overlay,
            "color": self._draw_color(augment * is_search),
            "blur": sampler.draw_blur_kernels(blur_rate),
            "noise": augment * sampler.uniform(0, 5) * chance(0.5),
        }

    def _draw_scene(self, center: Array) -> Layer:
        sampler, tables = self.sampler, self.sampler.tables
        scene = np.where(sampler.chance(0.25), sampler.draw_objects("background"), self.background)
        size, box = tables["levels"][tables["image"][scene], 0, 1:], tables["box"][scene]
        scale = (self.background_scale * SEARCH_SIZE / size.min(1))[:, None]
        center = center + self.background_shift + sampler.normal(10, 2)
        center += scale * (box[:, :2] + box[:, 2:] / 2 - size / 2)
        zeros = np.zeros(sampler.count)
        return sampler.create_layer(
            scene, sampler.normal(0.02), zeros, zeros, scale * box[:, 2:], center, zeros + 1e4
        )

    def _draw_distractor(
        self, objects: Array, angle: Array, size: Array, center: Array, distance: Array
    ) -> Layer:
        """Some are the target itself in other colors, so that shape alone is not enough."""
        sampler = self.sampler
        chance, normal, uniform = sampler.chance, sampler.normal, sampler.uniform
        is_copy = chance(np.where(self.has_mask, 0.2, 0.08))
        other = np.where(chance(0.6), self.distractor, sampler.draw_objects("sprite"))
        offsets, parameters = sampler.create_layer(
            np.where(is_copy, objects, other),
            np.where(is_copy, angle, self.angle) + normal(0.2),
            chance(0.5),
            self.elasticity,
            size * np.exp(normal(0.25, 1)),
            center + distance[:, None] * size * sampler.draw_direction(),
            self.resolution,
            keep_aspect=True,
        )
        tint = sampler.rng.permuted(
            np.c_[uniform(0.25, 0.6), uniform(-0.6, -0.25), normal(0.3)], axis=1
        )
        parameters[:, GAINS] = np.exp(tint * is_copy[:, None])
        is_inverted = is_copy & chance(0.2)
        parameters[is_inverted, GAINS], parameters[is_inverted, BIASES] = -1, 255
        return offsets, parameters

    def _draw_panel(self, size: Array, center: Array, is_covered: Array) -> Layer:
        """A rectangular occluder, over the whole target or beside its center."""
        sampler, zeros = self.sampler, np.zeros(self.sampler.count)
        scale = np.where(
            is_covered[:, None], sampler.uniform(1.1, 2.4, 2), sampler.uniform(0.3, 2.4, 2)
        )
        direction = sampler.draw_direction()
        beside = (
            direction
            / np.abs(direction).max(1, keepdims=True)
            * (scale / 2 + sampler.uniform(-0.1, 0.5, 1))
        )
        center = center + size * np.where(is_covered[:, None], (scale - 1) / 2 * direction, beside)
        layer = sampler.create_layer(
            sampler.draw_objects("still"), zeros, zeros, zeros, size * scale, center, zeros + 1e4
        )
        layer[1][:, MASK_ID] = RECTANGLE
        return layer

    def _draw_color(self, step_rate: float) -> Array:
        """With steps of exposure or white balance, as when a lamp or infrared filter switches."""
        sampler = self.sampler
        chance, normal = sampler.chance, sampler.normal
        strength = np.select([chance(0.07), self.is_video], [2, 0.4], 0.8)
        change = sampler.draw_color_matrix(sampler.augment * strength)
        color = change[:, :, :3] @ self.color
        color[:, :, 3] += change[:, :, 3]
        is_monochrome = chance(0.035 * step_rate)
        color = np.where(
            (self.is_gray | is_monochrome)[:, None, None], color.mean(1, keepdims=True), color
        )
        has_cast = chance(np.where(is_monochrome, 0.6, 0.03 * step_rate))
        return color * np.exp(
            normal(0.6 * chance(0.04 * step_rate), 1, 1) + normal(0.25 * has_cast, 3, 1)
        )
