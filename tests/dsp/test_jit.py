import importlib.util
import sys

import pytest

SOURCE = "from leakwise.dsp.jit import kernel\n\n\n@kernel\ndef double(x):\n    return 2 * x\n"


@pytest.mark.parametrize("damage", [b"", b"\x80\x05K\x01.junk", b"cno_such_module\nname\n."])
@pytest.mark.parametrize("kind", ["nbi", "nbc"])
def test_a_damaged_cache_is_repaired(tmp_path, monkeypatch, kind, damage):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    (tmp_path / "doubling.py").write_text(SOURCE)

    def is_cached():
        spec = importlib.util.spec_from_file_location("doubling", tmp_path / "doubling.py")
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, "doubling", module)
        spec.loader.exec_module(module)
        assert module.double(2) == 4
        return bool(module.double.stats.cache_hits)

    assert [is_cached(), is_cached()] == [False, True]
    (file,) = tmp_path.rglob(f"*.{kind}")
    file.write_bytes(damage)
    assert [is_cached(), is_cached()] == [False, True]
