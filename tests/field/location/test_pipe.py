"""Sections, speeds by material, measured speeds, and the simulated pipe itself."""

import itertools

import numpy as np
import pytest

import leakwise as lw
from leakwise.field.location import Section, locate, measure_speed
from leakwise.field.location.pipe import pipe_of
from leakwise.field.location.sound_speed import MATERIALS, sound_speed
from leakwise.field.simulated_pair import SimulatedSensor, simulate_pair

RATE = 4096
REPAIRED = [(30, 1250), (8, 325), (82, 1250)]


def delay_of(position, sections):
    joints = np.cumsum([0, *(length for length, _ in sections)])
    times = np.cumsum([0, *(length / speed for length, speed in sections)])
    return times[-1] - 2 * np.interp(position, joints, times)


@pytest.mark.parametrize("position", [12, 29.5, 33, 70, 110])
def test_a_leak_before_in_or_after_a_plastic_repair(pairs, position):
    location = locate(*pairs.leak(position, sections=REPAIRED), RATE, sections=REPAIRED)
    assert abs(location.position - position) < min(0.5, location.uncertainty)
    assert (location.distance, location.speed) == (120, pytest.approx(120 / (112 / 1250 + 8 / 325)))


def test_sections_by_name_cover_the_leak(pairs):
    a, b = pairs.leak(40, sections=[(100, 1250), (20, 325)], band=(20, 1200), loss_factor=[0, 0.06])
    location = locate(a, b, RATE, sections=[(100, "iron"), (20, "PE")])
    assert abs(location.position - 40) < 1.5 < location.uncertainty


def test_cutting_a_pipe_into_like_sections_changes_nothing(pairs):
    whole = locate(*pairs.leak(), RATE, distance=150, material="steel")
    cut = locate(*pairs.leak(), RATE, sections=[(20, "steel"), (100, "steel"), (30, "steel")])
    assert (cut.position, cut.uncertainty) == pytest.approx((whole.position, whole.uncertainty))
    assert whole.uncertainty == pytest.approx(185 * whole.delay_s / 2, abs=0.1)


@pytest.mark.parametrize("measured", [False, True])
def test_the_range_of_positions_covers_every_allowed_speed(measured):
    given = [(40, "pvc"), (70, "steel"), (15, "pe")]
    told = pipe_of(given, None, None)
    for speeds in itertools.product(*(np.linspace(*section.speed_range, 3) for section in told.sections)):
        true = [(length, speed) for (length, _), speed in zip(given, speeds, strict=True)]
        pipe = told.with_measured_speed(125 / delay_of(0, true), 2) if measured else told
        for position in (5, 39, 75, 118):
            nearest, furthest = pipe.position_range(delay_of(position, true), 0)
            assert nearest - 0.01 <= position <= furthest + 0.01
            assert nearest - 0.01 <= pipe.positions(delay_of(position, true)) <= furthest + 0.01


def test_a_section_can_have_its_own_uncertainty(pairs):
    sure, unsure = (
        locate(*pairs.leak(), RATE, sections=[Section(length=150, speed=1250, speed_uncertainty=doubt)])
        for doubt in (0, 100)
    )
    assert unsure.uncertainty - sure.uncertainty == pytest.approx(100 * sure.delay_s / 2, abs=0.01)


@pytest.mark.parametrize(
    ("material", "sizes"),
    [
        ("Steel", [(25, 3.2), (150, 5), (600, 8)]),
        ("ductile iron", [(100, 6), (600, 9.9)]),
        ("cast-iron", [(75, 10), (450, 19)]),
        ("spun iron", [(100, 8), (300, 12)]),
        ("copper", [(13.6, 0.7), (52, 1.2)]),
        ("lead", [(13, 5), (25, 6)]),
        ("concrete", [(400, 50), (1000, 100)]),
        ("AC", [(100, 11), (300, 25)]),
        ("uPVC", [(104.6, 2.7), (100, 5), (93.6, 8.2)]),
        ("hdpe", [(97, 6.6), (90, 10)]),
    ],
)
def test_a_name_or_a_diameter_alone_covers_common_sizes(material, sizes):
    for diameter, wall in sizes:
        speed, uncertainty = sound_speed(material, diameter, wall)
        for vaguer, wider in (sound_speed(material), sound_speed(material, diameter)):
            assert abs(speed - vaguer) < wider > uncertainty


def test_korteweg_by_hand():
    assert sound_speed("steel", 150, 5)[0] == pytest.approx(1480 / np.sqrt(1 + 2.2 * 150 / (205 * 5)), rel=0.002)


def test_the_help_names_every_material():
    from leakwise.cli.locate import command

    text = next(option.help for option in command.params if option.name == "material")
    assert all(name in text for name in MATERIALS)


@pytest.mark.parametrize(("position", "sensor", "speed"), [(-20, "a", 1180), (150, "b", 1400), (190, "b", 260)])
def test_speed_from_a_noise_past_a_sensor(pairs, position, sensor, speed):
    measured = measure_speed(*pairs.leak(position, speed=speed), RATE, distance=150)
    assert abs(measured.speed - speed) < 0.5 < measured.uncertainty < 0.02 * speed
    assert measured.beyond == sensor


def test_speed_while_the_leak_runs(pairs):
    hydrant, leak = pairs.leak(-10, speed=400, seed=1)[:, :20_000], pairs.leak(30, speed=400)[:, :20_000]
    assert measure_speed(*hydrant + 0.5 * leak, RATE, distance=150).speed == pytest.approx(400, abs=1)
    too_quiet = measure_speed(*0.85 * hydrant + leak, RATE, distance=150)
    assert not too_quiet.found and "two noises" in too_quiet.message


def test_a_speed_that_could_not_be_measured_is_not_used(pairs):
    inside = measure_speed(*pairs.leak(), RATE, distance=150)
    assert inside.speed is None and "between the sensors" in inside.message
    with pytest.raises(lw.LeakwiseError, match="Speed not measured"):
        locate(*pairs.leak(), RATE, measured_speed=inside)
    assert "no clear peak" in measure_speed(*pairs.unrelated(0), RATE, distance=150).message


def test_a_measured_speed_pins_down_a_repair_of_unknown_plastic(pairs):
    true = [(100, 1300), (20, 260)]
    named = [(100, "cast iron"), (20, "pe")]
    measured = measure_speed(*pairs.leak(-5, sections=true, seed=1), RATE, distance=120)
    a, b = pairs.leak(25, sections=true)
    assert locate(a, b, RATE, sections=named).uncertainty is None  # By name alone, it may lie past sensor a.
    location = locate(a, b, RATE, sections=named, measured_speed=measured)
    assert abs(location.position - 25) < location.uncertainty < 6
    with pytest.raises(lw.LeakwiseError, match="measured over 120 m"):
        locate(a, b, RATE, distance=150, measured_speed=measured)


def test_a_simulated_joint_reflects_and_transmits_as_its_speeds_require():
    click = np.zeros(4000)
    click[1000] = 1
    a, b = simulate_pair(click, 1000, position=10, sections=[(30, 1000), (10, 250)], noise_db=-200)
    reflected = (250 - 1000) / (250 + 1000)
    start = 1000 - 60  # The longest travel time is cut off.
    assert a[[start + 10, start + 50]] == pytest.approx([1, reflected], abs=0.002)
    assert b[start + 60] == pytest.approx(1 + reflected, abs=0.002)


def test_a_simulated_sensor_echoes_turns_over_and_scales():
    click = np.zeros(4000)
    click[1000] = 1
    sensors = SimulatedSensor(), SimulatedSensor(echoes=[(0.02, 0.5)], phase_deg=180, gain_db=20)
    _, b = simulate_pair(click, 1000, position=0, distance=100, speed=1000, sensors=sensors, noise_db=-200)
    assert b[[1000, 1020]] == pytest.approx([-10, -5], abs=0.02)
