"""The image search: every kind of copy is found, and no other pair."""

import base64
import io

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageDraw, ImageEnhance, ImageOps
from scipy.fft import dctn

from gate.search.images import ImageIndex
from gate.search.lsh import Nodes
from gate.search.thumbnails import encode_preview, read_thumbnail

WIDTH, HEIGHT = 200, 150


def draw_image(seed):
    """Noise with a photograph's spectrum."""
    rng = np.random.default_rng(seed)
    frequencies = np.hypot(np.fft.fftfreq(HEIGHT)[:, None], np.fft.rfftfreq(WIDTH)) + 0.005
    levels = np.fft.irfft2(np.exp(2j * np.pi * rng.random(frequencies.shape)) / frequencies**1.2)
    return Image.fromarray((120 + 40 * (levels - levels.mean()) / levels.std()).clip(0, 255).astype(np.uint8))


def save_image(image, image_format="JPEG", **options):
    file = io.BytesIO()
    image.save(file, image_format, **options)
    return file


def crop_image(image, left, top, right, bottom):
    return image.crop((WIDTH * left / 100, HEIGHT * top / 100, WIDTH * (1 - right / 100), HEIGHT * (1 - bottom / 100)))


def find_matches(train_files, test_files, threshold=0.9):
    """Return {test index: (train index, similarity)}."""
    index = ImageIndex(np.array([read_thumbnail(file, "image") for file in (*test_files, *train_files)]))
    classes = np.repeat([1, 0], [len(test_files), len(train_files)])
    candidates = index.find_candidates(Nodes(np.arange(len(classes)), classes, classes == 1), threshold)
    return {query: (best - len(test_files), index.compute_similarity(query, best)) for query, (best, *_) in candidates}


@pytest.fixture(scope="module")
def images():
    return [draw_image(seed) for seed in range(100)]


TRANSFORMS = {
    "resized": lambda image: image.resize((90, 110)),
    "recompressed": lambda image: Image.open(save_image(image, quality=25)),
    "brightened": lambda image: ImageEnhance.Brightness(image).enhance(1.3),
    "darkened": lambda image: ImageEnhance.Brightness(image).enhance(0.3),
    **{turn.name: lambda image, turn=turn: image.transpose(turn) for turn in Image.Transpose},
    "center crop": lambda image: crop_image(image, 7.5, 7.5, 7.5, 7.5),
    "corner crop": lambda image: crop_image(image, 15, 0, 0, 15),
    "one edge": lambda image: crop_image(image, 0, 15, 0, 0),
    "mirrored crop": lambda image: ImageOps.mirror(crop_image(image, 3, 10, 9, 2)),
    "rotated crop": lambda image: crop_image(image, 8, 1, 2, 12).rotate(90, expand=True),
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_copies_are_found_in_either_partition(images, name):
    originals = [save_image(image) for image in images[:75]]
    copies = [save_image(TRANSFORMS[name](image)) for image in images[:50] + images[75:]]
    for matches in (find_matches(originals, copies), find_matches(copies, originals)):
        assert len(matches) >= 48
        assert all(query == match < 50 for query, (match, _) in matches.items())


def test_two_crops_of_one_image_match(images):
    first_crops = [save_image(crop_image(image, 10, 2, 0, 8)) for image in images[:50]]
    second_crops = [save_image(crop_image(image, 1, 7, 9, 3)) for image in images[:50]]
    assert len(find_matches(first_crops, second_crops)) >= 48


def test_a_crop_of_a_third_is_no_copy(images):
    crops = [save_image(crop_image(image, 16, 16, 16, 16)) for image in images[:50]]
    assert find_matches([save_image(image) for image in images[:50]], crops) == {}


def test_a_lossless_mirror_image_has_similarity_one(images):
    assert find_matches([save_image(images[0], "PNG")], [save_image(ImageOps.flip(images[0]), "PNG")], 1) == {0: (0, 1)}


def test_similarity_is_at_least_that_of_the_perceptual_hashes(images):
    def compute_hash(image):
        coefficients = dctn(np.asarray(image.resize((32, 32), Image.Resampling.LANCZOS), float))[:8, :8]
        return coefficients > np.median(coefficients)

    copies = [image.rotate(1).resize((12, 12)) for image in images]
    pairs = enumerate(zip(images, copies, strict=True))
    expected = {index for index, (image, copy) in pairs if (compute_hash(image) != compute_hash(copy)).sum() <= 4}
    matches = find_matches([save_image(image, "PNG") for image in images], [save_image(copy, "PNG") for copy in copies])
    assert len(expected) > 50
    assert expected <= set(matches)


def test_nearly_uniform_images_do_not_match():
    rng = np.random.default_rng(0)
    levels = (rng.integers(20, 230) + rng.normal(0, rng.choice([0, 0.3, 1, 3]), (96, 128)) for _ in range(1000))
    files = [save_image(Image.fromarray(level.astype(np.uint8)), quality=90) for level in levels]
    assert find_matches(files[:700], files[700:]) == {}
    assert find_matches([save_image(Image.new("L", (9, 9), 1))], [save_image(Image.new("L", (9, 9), 9))]) == {}


def test_every_copy_of_one_image_is_found(images):
    copies = [save_image(crop_image(images[0], index % 10, index // 10 % 10, index // 100, 0)) for index in range(600)]
    assert len(find_matches(copies[::2], copies[1::2])) == 300


@pytest.mark.parametrize("image_format", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied(images, image_format, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    file = save_image(images[0].convert("RGB"), image_format, exif=exif)
    upright = ImageOps.exif_transpose(Image.open(file))
    expected = read_thumbnail(save_image(upright, "PNG"), "image")
    assert np.corrcoef(read_thumbnail(file, "image").ravel(), expected.ravel())[0, 1] > 0.99
    preview = Image.open(io.BytesIO(base64.b64decode(encode_preview(file, "image"))))
    assert preview.size == ((96, 72) if orientation < 5 else (72, 96))


def test_pixels_under_transparency_do_not_count(images):
    mask = Image.new("L", (WIDTH, HEIGHT))
    ImageDraw.Draw(mask).rectangle((0, 0, 90, HEIGHT), fill=255)
    hidden_change = Image.composite(images[0], images[1], mask)
    first, second = (save_image(Image.merge("LA", (image, mask)), "PNG") for image in (images[0], hidden_change))
    assert find_matches([first], [second]) == {0: (0, 1)}
