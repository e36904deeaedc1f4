import base64
import io
import json
import zipfile
from importlib.resources import files

import numpy as np
import onnx
import pytest

import leakwise as lw
from leakwise.model.file import load_model, save_model, shipped_models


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
        (lambda stored: stored | {"format": 4}, "newer"),
        (lambda stored: stored | {"recipe": {"method": "gas"}}, "no method 'gas'"),
        (lambda stored: stored | {"recipe": {"method": "water", "colour": 1}}, "no setting 'colour'"),
        (lambda stored: stored | {"rule": []}, "damaged"),
        (lambda stored: stored | {"rule": {"with_baseline": {"bias": float("nan")}}}, "damaged"),
        (lambda stored: stored | {"rule": {"with_baseline": {"bias": "1"}}}, "damaged"),
        (lambda stored: stored | {"rule": {"with_baseline": {"weights": {"colour": 1}}}}, "no cue 'colour'"),
        (lambda stored: stored | {"rule": {"with_baseline": {"confidence": 1}}}, "confidence"),
        (lambda stored: stored | {"rule": {"sound": {"weights": {"colour": 1}}}}, "no cue 'colour'"),
        (lambda stored: stored | {"baseline": stored["baseline"] | {"channels": []}}, "damaged"),
        (lambda stored: stored | {"baseline": {}}, "damaged"),
        (lambda stored: stored | {"card": "text"}, "damaged"),
        (lambda stored: stored | {"card": {"fingerprints": 7}}, "damaged"),
        (lambda stored: stored | {"name": None}, "damaged"),
        (lambda stored: stored | {"format": "2"}, "damaged"),
        (lambda stored: stored | {"recipe": stored["recipe"] | {"n_mfcc": 10}}, "does not fit"),
    ],
)
def test_a_missing_newer_or_damaged_recipe_is_refused(tmp_path, change, cause):
    with pytest.raises(lw.LeakwiseError, match=cause):
        lw.Detector(edited(tmp_path, change))


def test_other_files_are_refused(tmp_path):
    (tmp_path / "text.onnx").write_text("hello")
    with pytest.raises(lw.LeakwiseError, match="not a readable ONNX"):
        lw.Detector(tmp_path / "text.onnx")
    with pytest.raises(lw.LeakwiseError, match="water, ultrasonic"):
        lw.Detector("gas")


def test_a_model_is_one_file_under_any_name_and_is_never_replaced_unasked(tmp_path, water, sounds):
    model, path = load_model("water"), tmp_path / "Straße" / "漏水.onnx"
    saved = save_model(model, model.weights(), path)
    assert list(path.parent.iterdir()) == [path]
    assert saved.name.startswith("漏水@")
    assert lw.Detector(path).score(sounds.leak(), 8000).probability == water.score(sounds.leak(), 8000).probability
    with pytest.raises(lw.LeakwiseError, match="--force"):
        save_model(model, model.weights(), path)


def test_the_shipped_models_carry_their_own_names():
    assert [load_model(name).name.split("@")[0] for name in shipped_models()] == shipped_models()


@pytest.mark.parametrize("name", shipped_models())
def test_a_shipped_model_passes_the_checks_that_its_name_skips(name):
    assert lw.Detector(files("leakwise") / "models" / f"{name}.onnx").name == lw.Detector(name).name


def test_weights_that_are_not_finite_or_lie_in_another_file_are_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    graph = onnx.load(edited(tmp_path, lambda stored: stored))
    tensor = next(tensor for tensor in graph.graph.initializer if tensor.data_type == onnx.TensorProto.FLOAT)
    tensor.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor) * np.float32("nan"), tensor.name))
    onnx.save(graph, "nan.onnx")
    with pytest.raises(lw.LeakwiseError, match="not finite"):
        lw.Detector("nan.onnx")
    onnx.save(onnx.load("edited.onnx"), "split.onnx", save_as_external_data=True, location="weights.bin")
    with pytest.raises(lw.LeakwiseError, match="another file"):
        lw.Detector("split.onnx")


def test_a_keyword_that_an_old_numpy_saved_as_a_weight_is_ignored(tmp_path):
    model = load_model("water")
    graph = onnx.load_from_string(model.network.graph)
    packed = io.BytesIO()
    np.savez(packed, **model.weights())
    with zipfile.ZipFile(packed, "a") as archive, archive.open("allow_pickle.npy", "w") as member:
        np.save(member, False)
    metadata = model.network.metadata | {"leakwise.weights": base64.b64encode(packed.getvalue()).decode()}
    onnx.helper.set_model_props(graph, metadata)
    onnx.save(graph, tmp_path / "old.onnx")
    assert load_model(tmp_path / "old.onnx").weights().keys() == model.weights().keys()
