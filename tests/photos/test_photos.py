import io
import re
import struct
import zlib
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, ImageCms, PngImagePlugin

from noc_lightning.core.errors import InputError, PhotoError
from noc_lightning.photos.folders import find_photos
from noc_lightning.photos.loading import full_size, load_photo
from tests.helpers import write

PIXELS = np.zeros((16, 32, 3), np.uint8)
PIXELS[:, :16], PIXELS[:, 16:] = (200, 40, 40), (40, 40, 200)
PICTURE = Image.fromarray(PIXELS)


def assert_looks_like(photo, pixels):
    assert photo.mode == "RGB"
    assert np.asarray(photo).shape == pixels.shape
    assert np.abs(np.asarray(photo).astype(int) - pixels).mean() < 6


@pytest.mark.parametrize(
    ("mode", "kind", "name"),
    [
        ("CMYK", "JPEG", "a.JPG"),
        ("RGBA", "PNG", "a.jpg"),
        ("P", "GIF", "a.gif"),
        ("RGB", "WEBP", "a.webp"),
        ("RGB", "TIFF", "é b.tif"),
        ("RGB", "BMP", "a.bmp"),
    ],
)
def test_every_mode_and_format(tmp_path, mode, kind, name):
    (PICTURE.quantize() if mode == "P" else PICTURE.convert(mode)).save(tmp_path / name, kind)
    assert_looks_like(load_photo(tmp_path / name), PIXELS)


@pytest.mark.parametrize(
    ("values", "name"),
    [(np.uint8(128), "a.png"), (np.uint16(32896), "a.png"), (np.uint16(32896), "a.tif"), (np.float32(0.5), "a.tif")],
)
def test_grey_at_any_depth(tmp_path, values, name):
    Image.fromarray(np.full((1, 1), values)).save(tmp_path / name)
    assert load_photo(tmp_path / name).getpixel((0, 0)) == (128, 128, 128)


def test_what_is_transparent_shows_white():
    assert load_photo(Image.new("RGBA", (1, 1), (0, 0, 0, 0))).getpixel((0, 0)) == (255, 255, 255)


def test_exif_and_open_images_rotation(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    PICTURE.rotate(90, expand=True).save(tmp_path / "a.jpg", exif=exif)
    assert_looks_like(load_photo(tmp_path / "a.jpg"), PIXELS)
    turned = load_photo(PICTURE, rotation=90)
    assert_looks_like(turned, np.rot90(PIXELS))
    assert full_size(turned) == (16, 32)


@pytest.mark.parametrize("array", [PIXELS, PIXELS / 255, PIXELS.transpose(2, 0, 1), PIXELS.astype(np.int64)])
def test_arrays(array):
    assert_looks_like(load_photo(array), PIXELS)


def test_an_array_that_is_no_picture():
    with pytest.raises(InputError, match=r"\(2, 2, 2, 2\)"):
        load_photo(np.zeros((2, 2, 2, 2)))


def test_broken_files_are_named(tmp_path):
    whole = io.BytesIO()
    Image.effect_noise((64, 64), 50).save(whole, "JPEG")
    for name, content in {"empty.jpg": b"", "text.jpg": b"<html>", "cut.jpg": whole.getvalue()[:1200]}.items():
        with pytest.raises(PhotoError, match=name):
            load_photo(write(tmp_path / name, content))


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [13_200, 60_000])
def test_too_many_pixels_are_refused_from_the_header(tmp_path, side):
    chunks = [b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0), b"IDAT"]
    png = b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks
    )
    with pytest.raises(PhotoError, match="more than 170,000,000 pixels"):
        load_photo(write(tmp_path / "a.png", png))


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_a_hundred_megapixels_pass_and_boxes_keep_their_frame(tmp_path):
    Image.new("L", (12_500, 8_000), 128).save(tmp_path / "a.jpg")
    photo = load_photo(tmp_path / "a.jpg")
    assert (max(photo.size), full_size(photo)) == (2048, (12_500, 8_000))


def test_running_out_of_memory_names_the_photo(tmp_path, monkeypatch):
    Image.new("L", (9, 9)).save(tmp_path / "a.png")
    monkeypatch.setattr(Image.core, "new", Mock(side_effect=MemoryError))
    with pytest.raises(PhotoError, match=r"a\.png: does not fit"):
        load_photo(tmp_path / "a.png")


def test_system_files_are_no_photos(tmp_path):
    for name in (".DS_Store", "._a.jpg", "Thumbs.db", "__MACOSX/b.jpg", ".trash/c.jpg", "a.JPG", "é/b c.png"):
        write(tmp_path / name, "")
    assert find_photos(tmp_path) == [tmp_path / "a.JPG", tmp_path / "é/b c.png"]


def test_heic_is_read_and_turned_once(tmp_path):
    """The file holds `PIXELS` at twice the size, on its side and with the tag that turns it back."""
    content = (Path(__file__).parent / "turned.heic").read_bytes()
    assert_looks_like(load_photo(write(tmp_path / "IMG.HEIC", content)), PIXELS.repeat(2, 0).repeat(2, 1))
    assert find_photos(tmp_path) == [tmp_path / "IMG.HEIC"]
    with pytest.raises(PhotoError):
        load_photo(content[:-60])


def test_whatever_a_decoder_raises_names_the_photo(tmp_path, monkeypatch):
    PICTURE.save(tmp_path / "a.png")
    monkeypatch.setattr(Image.core, "new", Mock(side_effect=RuntimeError("bad tile")))
    with pytest.raises(PhotoError, match=r"a\.png: .*bad tile"):
        load_photo(tmp_path / "a.png")


def test_a_colour_profile_and_a_gamma_are_applied(tmp_path):
    srgb, grey = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes(), Image.new("RGB", (2, 2), (55,) * 3)
    curve = srgb.index(b"para\0\0\0\0")
    linear = srgb[: curve + 8] + struct.pack(">HHI", 0, 0, 1 << 16) + srgb[curve + 16 :]  # y = x ** 1
    gamma = PngImagePlugin.PngInfo()
    gamma.add(b"gAMA", struct.pack(">I", 100_000))
    ways = [{"icc_profile": srgb}, {"icc_profile": b"broken"}, {"icc_profile": linear}, {"pnginfo": gamma}]
    for way, seen in zip(ways, (55, 55, 128, 127), strict=True):
        grey.save(tmp_path / "a.png", **way)
        assert load_photo(tmp_path / "a.png").getpixel((0, 0)) == (seen,) * 3


def test_copies_and_unread_formats_are_passed_over_with_a_word(tmp_path):
    silent = ["@eaDir/a.jpg/SYNOFILE_THUMB_M.jpg", "#recycle/b.jpg", "$RECYCLE.BIN/c.jpg", "L Previews.lrdata/d.jpg"]
    for name in ("a.jpg", "Thumbnails/a.jpg", "P.photoslibrary/resources/a.jpg", "a.CR3", ".b.png", *silent):
        write(tmp_path / name, "")
    write(tmp_path / "download", b"\xff\xd8\xff")
    with pytest.warns(UserWarning) as caught:
        assert find_photos(tmp_path) == [tmp_path / "a.jpg"]
    assert sorted(str(warning.message)[:21] for warning in caught) == ["Passed over 2 files t", "Passed over 2 folders"]
    assert find_photos(tmp_path / "Thumbnails") == [tmp_path / "Thumbnails/a.jpg"]


def test_a_linked_folder_is_followed_once(tmp_path):
    for name in ("set/real/a.jpg", "elsewhere/b.jpg", "beside/c.jpg"):
        write(tmp_path / name, "")
    for link, target in {"again": "real", "far": "../elsewhere", "real/loop": "..", "up": "..", "gone": "x"}.items():
        (tmp_path / "set" / link).symlink_to(target)
    with pytest.warns(UserWarning, match="gone"):
        assert find_photos(tmp_path / "set") == [tmp_path / "set/far/b.jpg", tmp_path / "set/real/a.jpg"]


def test_a_phones_two_hundred_megapixels_are_decoded_at_an_eighth(tmp_path, monkeypatch):
    small = io.BytesIO()
    Image.new("L", (16_320, 12_240), 128).save(small, "JPEG")
    sizes, new = [], Image.core.new
    monkeypatch.setattr(Image.core, "new", lambda mode, size: sizes.append(size) or new(mode, size))
    assert full_size(load_photo(small.getvalue())) == (16_320, 12_240) and max(sizes) <= (4096, 4096)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_a_broken_exif_block_costs_no_photo(kind):
    entries = struct.pack("<HHHII", 2, 0x0112, 3, 1, 6) + struct.pack("<HHI4sI", 0x011A, 2, 3, b"72", 0)
    for block, picture in ((b"II*\0\x08\0\0\0" + entries, PICTURE.rotate(90, expand=True)), (b"any text", PICTURE)):
        picture.save(content := io.BytesIO(), kind, exif=b"Exif\0\0" + block, quality=95)
        assert_looks_like(load_photo(content.getvalue()), PIXELS)
        assert_looks_like(load_photo(Image.open(content)), PIXELS)


def test_a_png_with_a_long_history():
    texts = PngImagePlugin.PngInfo()
    texts.add_itxt("XML:com.adobe.xmp", "edit " * 1_000_000, zip=True)
    PICTURE.save(content := io.BytesIO(), "PNG", pnginfo=texts)
    assert_looks_like(load_photo(content.getvalue()), PIXELS)


@pytest.mark.parametrize(("colour", "background"), [("white", 0x44), ("black", 255), ("red", 255)])
def test_a_drawing_on_transparency_stays_visible(colour, background):
    drawing = Image.new("RGBA", (4, 4))
    drawing.paste(colour, (1, 1, 3, 3))
    assert load_photo(drawing).getpixel((0, 0)) == (background,) * 3


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
def test_fewer_bits_in_a_sixteen_bit_file(tmp_path, bits):
    Image.fromarray((PIXELS[..., 0] / 255 * (2**bits - 1)).astype(np.uint16)).save(tmp_path / "a.tif")
    assert_looks_like(load_photo(tmp_path / "a.tif"), PIXELS[..., [0, 0, 0]])


def test_twelve_bits_of_colour_in_a_sixteen_bit_file(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", PIXELS.astype(np.uint16) * 16, photometric="rgb")
    assert_looks_like(load_photo(tmp_path / "a.tif"), PIXELS)


@pytest.mark.parametrize("kind", ["PNG", "HEIC", "AVIF"])
@pytest.mark.parametrize(("transfer", "grey_card", "paper"), [(16, 0.38, 0.58), (18, 0.38, 0.75)])
def test_hdr_levels_are_those_of_bt_2408(kind, transfer, grey_card, paper):
    """A grey card has 26 cd/m² beside the paper's 203, which is 100 in sRGB."""
    picture, content = Image.new("RGB", (64, 64), (round(255 * paper),) * 3), io.BytesIO()
    picture.paste((round(255 * grey_card),) * 3, (0, 0, 32, 64))
    if kind == "HEIC":
        pillow_heif.from_pillow(picture).save(content, color_primaries=9, transfer_characteristics=transfer)
    else:
        chunks = PngImagePlugin.PngInfo()
        chunks.add(b"cICP", bytes([9, transfer, 0, 1]))
        picture.save(content, kind, pnginfo=chunks)
    stated = re.sub(rb"(?s)(colrnclx)....", rb"\1" + struct.pack(">HH", 9, transfer), content.getvalue())
    seen = load_photo(stated)
    assert (seen.getpixel((4, 4))[1], seen.getpixel((60, 4))[1]) == pytest.approx((100, 252), abs=4)
