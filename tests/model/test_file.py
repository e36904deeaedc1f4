import json
from importlib.resources import files

import onnx
import pytest

import leakwise as lw
from leakwise.model.file import load_model, save_model


def edited(tmp_path, change):
    graph = onnx.load(str(files("leakwise") / "models" / "water.onnx"))
    metadata = {entry.key: entry.value for entry in graph.metadata_props}
    description = change(json.loads(metadata.pop("leakwise")))
    onnx.helper.set_model_props(graph, metadata | ({"leakwise": json.dumps(description)} if description else {}))
    onnx.save(graph, tmp_path / "edited.onnx")
    return tmp_path / "edited.onnx"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda stored: None, "no leakwise recipe"),
        (lambda stored: stored | {"format": 2}, "newer"),
        (lambda stored: stored | {"recipe": {"method": "gas"}}, "no method 'gas'"),
        (lambda stored: stored | {"recipe": {"method": "water", "colour": 1}}, "no setting 'colour'"),
        (lambda stored: stored | {"rule": {}}, "damaged"),
    ],
)
def test_a_missing_newer_or_damaged_recipe_is_refused(tmp_path, change, cause):
    with pytest.raises(lw.LeakwiseError, match=cause):
        lw.Detector(edited(tmp_path, change))


def test_other_files_are_refused(tmp_path):
    (tmp_path / "text.onnx").write_text("hello")
    with pytest.raises(lw.LeakwiseError, match="not a readable ONNX"):
        lw.Detector(tmp_path / "text.onnx")
    with pytest.raises(lw.LeakwiseError, match="water, ultrasonic or"):
        lw.Detector("gas")


def test_a_model_is_one_file_under_any_name_and_is_never_replaced_unasked(tmp_path, water, sounds):
    model, path = load_model("water"), tmp_path / "Straße" / "漏水.onnx"
    saved = save_model(model, model.weights(), path)
    assert list(path.parent.iterdir()) == [path]
    assert saved.name.startswith("漏水@")
    assert lw.Detector(path).score(sounds.leak(), 8000).probability == water.score(sounds.leak(), 8000).probability
    with pytest.raises(lw.LeakwiseError, match="--force"):
        save_model(model, model.weights(), path)
