"""Reading an image file as it is displayed: upright by its EXIF orientation, and on a white background."""

import base64
import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from gate.errors import InputError
from gate.search.arrays import Array

FORMATS = ("JPEG", "PNG", "GIF", "BMP", "TIFF", "WEBP", "PPM")  # others, such as EPS, would start a program
MAX_PIXELS = 80_000_000
THUMBNAIL_SIZE = 32
DECODE_SIZE = 48  # JPEG decodes at the smallest of 1/8, 1/4, 1/2 and full scale that is this large
PREVIEW_SIZE = 96
EXIF_TRANSPOSES = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
MAX_UNIFORM_RANGE = 2  # gray levels; a smaller difference is rounding noise


def read_thumbnail(path: Path, display_path: str) -> Array:
    """Return the image's gray levels, resized to a square and stretched to 0..255. A uniform image gives zeros."""
    with _open_image(path, display_path) as image:
        _, box = image.draft("L", (DECODE_SIZE, DECODE_SIZE)) or (None, None)
        gray_image = _flatten_image(image, "L")
        darkest, lightest = gray_image.getextrema()
        size = (THUMBNAIL_SIZE, THUMBNAIL_SIZE)
        if np.subtract(lightest, darkest) <= MAX_UNIFORM_RANGE:
            return np.zeros(size, np.uint8)
        thumbnail = gray_image.convert("F").resize(size, Image.Resampling.LANCZOS, box, reducing_gap=3)
        return _stretch_contrast(np.asarray(_orient_image(thumbnail, image)))


def encode_preview(path: Path, display_path: str) -> str:
    """Return a small color JPEG of the image, in base64."""
    with _open_image(path, display_path) as image:
        image.draft("RGB", (PREVIEW_SIZE, PREVIEW_SIZE))
        preview = _flatten_image(image, "RGB")
        preview.thumbnail((PREVIEW_SIZE, PREVIEW_SIZE))
        preview = _orient_image(preview, image)
    preview.info = {}
    buffer = io.BytesIO()
    preview.save(buffer, "JPEG", quality=80)
    return base64.b64encode(buffer.getvalue()).decode()


@contextmanager
def _open_image(path: Path, display_path: str) -> Iterator[Image.Image]:
    size_error = InputError(display_path, f"the image has more than the limit of {MAX_PIXELS:,} pixels")
    try:
        with Image.open(path, formats=FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise size_error
            yield image
    except Image.DecompressionBombError, Image.DecompressionBombWarning:
        raise size_error from None
    except OSError, ValueError, SyntaxError, EOFError:
        cause = "this is not a whole image; it is damaged, cut short or has another format"
        raise InputError(display_path, cause) from None


def _flatten_image(image: Image.Image, mode: str) -> Image.Image:
    """`convert` alone would clip a 16-bit scan to white, and drop a drawing that is only in the alpha channel."""
    if image.mode.startswith(("I", "F")):
        image = Image.fromarray(_stretch_contrast(np.nan_to_num(np.asarray(image, np.float32), posinf=0, neginf=0)))
    elif image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert(mode)


def _orient_image(thumbnail: Image.Image, original: Image.Image) -> Image.Image:
    transpose = EXIF_TRANSPOSES.get(original.getexif().get(ExifTags.Base.Orientation, 1))
    if transpose is None:
        return thumbnail
    return thumbnail.transpose(transpose)


def _stretch_contrast(levels: Array) -> Array:
    levels = levels - levels.min()
    levels *= 255 / (levels.max() or 1)
    return np.asarray(levels.round(), np.uint8)
