import pytest

from downscale.errors import InputError
from downscale.readers import text
from downscale.readers.text import read_text

WESTERN = ['units = "µg/m³"\n', "Café", "°", "Málaga\nLogroño\n", "A,ÅÄÖ\n", "x,“Nord” – €\n", "007\n", ""]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("content", [*WESTERN, "A;3\n" * 5000 + "Œuilly\n"], ids=lambda text: text[:9])
def test_short_western_text_survives_each_encoding(tmp_path, content, encoding):
    path = tmp_path / "ids.txt"
    path.write_bytes(content.encode(encoding))
    assert read_text(path) == content


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_any_script_survives_in_unicode(tmp_path, encoding):
    path = tmp_path / "ids.txt"
    path.write_bytes("Łódź\n北京\n".encode(encoding))
    assert read_text(path) == "Łódź\n北京\n"


def test_missing_and_oversized_files_are_named(tmp_path, monkeypatch):
    path = tmp_path / "ids.txt"
    with pytest.raises(InputError, match=r"ids\.txt: can't be read"):
        read_text(path)
    monkeypatch.setattr(text, "MAX_TEXT_BYTES", 3)
    path.write_text("abcd")
    with pytest.raises(InputError, match=r"ids\.txt: over the limit"):
        read_text(path)
