"""The correlation of two thumbnails' detail over the part of the picture that they share.

A crop is four trims (top, bottom, left, right) in percent of the side. Cropping, resampling and the discrete cosine
transform (DCT) are all linear, so one matrix for each axis does all three.
"""

from functools import cache

import numpy as np

from gate.search.arrays import Array
from gate.search.thumbnails import THUMBNAIL_SIZE

MAX_TRIM = 16  # of one image along one axis: 15%, and 1% for rounding to pixels
FREQUENCY_COUNT = 20
# Each round moves every edge by its step, for the pairs whose score is within its margin of the threshold.
SEARCH_ROUNDS = ((3, 0.75), (2, 0.5), (1, 0.3), (1, 0.15), (1, 0.1), (1, 0.1))
ORIENTATION_COUNT = 8


def orient_thumbnails(thumbnails: Array, orientations: Array) -> Array:
    """Bits 0, 1 and 2 of an orientation flip the rows, flip the columns and transpose."""
    pixels = thumbnails.astype(np.float32)
    pixels -= pixels.mean(axis=(1, 2), keepdims=True)
    for bit, view in enumerate((pixels[:, ::-1], pixels[:, :, ::-1], pixels.mT)):
        is_selected = (orientations >> bit & 1).astype(bool)
        pixels[is_selected] = view[is_selected]
    return pixels


def transform_crops(pixels: Array, crops: Array, frequency_count: int) -> Array:
    """Return the lowest DCT coefficients of each crop. `crops` is one crop, or one for each image."""
    matrices = _build_crop_matrices()[:, :, :frequency_count]
    top, bottom, left, right = crops.T
    coefficients: Array = matrices[top, bottom] @ pixels @ matrices[left, right].mT
    return coefficients


def compute_correlations(first_pixels: Array, second_pixels: Array, shifts: Array, threshold: float) -> Array:
    """Return each pair's correlation, after aligning the pair by a local search from its four edge `shifts`.

    A positive shift trims the first image and a negative one the second. The correlation is the cosine of the signed
    square roots of the weighted coefficients. Without the roots, one gradient or outline would make two images equal.
    """
    shifts = _align_edges(first_pixels, second_pixels, shifts, threshold)
    first, second = _compute_spectra(first_pixels, shifts), _compute_spectra(second_pixels, -shifts)
    return _compute_cosines(np.copysign(np.sqrt(abs(first)), first), np.copysign(np.sqrt(abs(second)), second))


def _align_edges(first_pixels: Array, second_pixels: Array, shifts: Array, threshold: float) -> Array:
    shifts = shifts.copy()
    scores = _score_alignments(first_pixels, second_pixels, shifts)
    is_moving = np.ones(len(shifts), bool)
    for step, margin in SEARCH_ROUNDS:
        active = np.flatnonzero(is_moving & (scores >= threshold - margin))
        first, second = first_pixels[active], second_pixels[active]
        is_moving[:] = step > 1
        for move in np.vstack((np.eye(4, dtype=int), -np.eye(4, dtype=int))) * step:
            trial_shifts = shifts[active] + move
            trial_scores = _score_alignments(first, second, trial_shifts)
            is_better = trial_scores > scores[active]
            shifts[active[is_better]] = trial_shifts[is_better]
            scores[active[is_better]] = trial_scores[is_better]
            is_moving[active[is_better]] = True
    return shifts


def _score_alignments(first_pixels: Array, second_pixels: Array, shifts: Array) -> Array:
    """Return the cosine of each pair's spectra, or -1 where a crop exceeds MAX_TRIM."""
    scores = _compute_cosines(_compute_spectra(first_pixels, shifts), _compute_spectra(second_pixels, -shifts))
    axis_trims = np.maximum(
        abs(shifts[:, ::2] + shifts[:, 1::2]), np.maximum(abs(shifts[:, ::2]), abs(shifts[:, 1::2]))
    )
    scores[(axis_trims > MAX_TRIM).any(axis=1)] = -1
    return scores


def _compute_spectra(pixels: Array, shifts: Array) -> Array:
    coefficients = transform_crops(pixels, shifts.clip(0, MAX_TRIM), FREQUENCY_COUNT)
    coefficients *= _build_frequency_weights()
    return coefficients.reshape(-1, FREQUENCY_COUNT**2)


def _compute_cosines(first_vectors: Array, second_vectors: Array) -> Array:
    norms = np.sqrt(np.vecdot(first_vectors, first_vectors) * np.vecdot(second_vectors, second_vectors))
    cosines: Array = np.vecdot(first_vectors, second_vectors) / norms.clip(min=1)
    return cosines


@cache
def _build_frequency_weights() -> Array:
    """A photograph's amplitudes fall as 1 / frequency, so these weights make every coefficient count alike."""
    frequencies = np.arange(FREQUENCY_COUNT, dtype=np.float32)
    weights: Array = np.hypot(frequencies[:, None], frequencies)
    return weights


@cache
def _build_crop_matrices() -> Array:
    """Return, by start trim and end trim, the matrix from a row of pixels to the DCT of the trimmed row."""
    centers = (np.arange(THUMBNAIL_SIZE) + 0.5) / THUMBNAIL_SIZE
    frequencies = np.pi * np.arange(THUMBNAIL_SIZE)
    dct = np.cos(frequencies[:, None] * centers)
    trims = np.arange(MAX_TRIM + 1) / 100
    sample_points = trims[:, None, None] + (1 - trims[:, None] - trims)[:, :, None] * centers
    inverse_dct = np.cos(sample_points[..., None] * frequencies) * np.where(frequencies, 2, 1) / THUMBNAIL_SIZE
    matrices: Array = (dct[:FREQUENCY_COUNT] @ inverse_dct @ dct).astype(np.float32)
    return matrices
