"""The simulated plants, and the scenes drawn from them. A scene is fixed by its plant, seed and number."""

import math
from dataclasses import dataclass, replace

import numpy as np

from leakwise.simulation.ultrasonic.acoustics import BAND_HZ, RATE, Point, Reals, Room, pascals
from leakwise.simulation.ultrasonic.microphones import Microphone, NoiseShape
from leakwise.simulation.ultrasonic.sounds import (
    Bat,
    Bearing,
    BlowOff,
    Chirps,
    Impacts,
    Insect,
    Inverter,
    Jet,
    Machinery,
    Sound,
    Span,
    bins,
    noise_spectra,
)

MICROPHONES = 4
HELD_OUT_SEED = 1  # Its target scenes measure the shipped model, so nothing is trained or chosen on them.
_BAND = np.linspace(*BAND_HZ, 41, dtype=np.float32)


@dataclass(frozen=True, slots=True, kw_only=True)
class Plant:
    """The ranges that scenes are drawn from, evenly. Levels are in dB SPL at 1 m."""

    name: str
    domain: str  # "source" trains only stage 1.
    pressure_bar: Span
    hole_mm: Span
    snr_db: Span  # The leak over the steady background, in the band, at the best microphone.
    leak_distance_m: Span  # From the middle of the row of microphones.
    room_side_m: Span
    room_height_m: Span
    reflection: Span
    spacing_m: Span
    resonance_hz: Span
    sharpness: Span
    microphone_noise_db: Span
    full_scale_db: Span
    machinery_db: Span
    machinery_knee_hz: Span
    machinery_fall: Span
    switching_hz: Span
    ring_hz: Span
    nuisances: dict[str, float]  # The chance that a scene has each.
    any_recorder: bool = False  # Whether the self-noise has any smooth shape, and audible sound may be filtered out.


SOURCE = Plant(
    name="source",
    domain="source",
    pressure_bar=(1, 5),
    hole_mm=(0.5, 2.5),
    snr_db=(6, 50),
    leak_distance_m=(1, 12),
    room_side_m=(14, 40),
    room_height_m=(5, 12),
    reflection=(0.4, 0.8),
    spacing_m=(0.05, 2),
    resonance_hz=(24e3, 70e3),
    sharpness=(0.7, 3),
    microphone_noise_db=(26, 42),
    full_scale_db=(108, 124),
    machinery_db=(74, 90),
    machinery_knee_hz=(3e3, 7e3),
    machinery_fall=(11, 20),
    switching_hz=(3e3, 12e3),
    ring_hz=(21e3, 32e3),
    nuisances={"inverter": 0.35, "bearing": 0.3, "impacts": 0.3, "chirps": 0.1, "blow_off": 0.06},
)
TARGET = Plant(
    name="target",
    domain="target",
    pressure_bar=(1, 2),
    hole_mm=(0.5, 0.5),
    snr_db=(8, 30),
    leak_distance_m=(0.5, 4),
    room_side_m=(6, 13),
    room_height_m=(3, 5),
    reflection=(0.7, 0.9),
    spacing_m=(0.8, 1.4),
    resonance_hz=(44e3, 52e3),
    sharpness=(0.9, 1.3),
    microphone_noise_db=(32, 34),
    full_scale_db=(104, 104),
    machinery_db=(68, 80),
    machinery_knee_hz=(5e3, 9e3),
    machinery_fall=(12, 20),
    switching_hz=(8e3, 16e3),
    ring_hz=(26e3, 39e3),
    nuisances={"inverter": 0.4, "bearing": 0.3, "impacts": 0.3, "chirps": 0.1, "blow_off": 0.06},
)
# Any place, heard by any recorder. Real recorders' own noise runs from -95 to -43 dBFS in the band.
FIELD = Plant(
    name="field",
    domain="target",
    pressure_bar=(0.3, 7),
    hole_mm=(0.2, 1.5),
    snr_db=(3, 40),
    leak_distance_m=(0.5, 14),
    room_side_m=(6, 40),
    room_height_m=(3, 12),
    reflection=(0.2, 0.9),
    spacing_m=(0.05, 2),
    resonance_hz=(20e3, 70e3),
    sharpness=(0.7, 4),
    microphone_noise_db=(26, 52),
    full_scale_db=(95, 121),
    machinery_db=(45, 90),
    machinery_knee_hz=(3e3, 9e3),
    machinery_fall=(11, 20),
    switching_hz=(3e3, 16e3),
    ring_hz=(21e3, 39e3),
    nuisances={
        "inverter": 0.3,
        "bearing": 0.2,
        "impacts": 0.2,
        "insects": 0.15,
        "bats": 0.15,
        "chirps": 0.08,
        "blow_off": 0.06,
    },
    any_recorder=True,
)


@dataclass(frozen=True, slots=True, kw_only=True)
class Scene:
    """A room with its machines and microphones, and the leak that it may have."""

    name: str
    room: Room
    microphones: list[Microphone]
    full_scale_db: float
    machinery: list[tuple[Machinery, Point]]
    nuisances: dict[str, tuple[Sound, Point]]
    leak: Jet
    leak_position: Point
    noise_seed: int

    @property
    def category(self) -> str:
        """The rarest thing in it that might be mistaken for a leak."""
        return next(reversed(self.nuisances), "machinery")

    @property
    def snr_db(self) -> float:
        """The leak's power over that of machinery and self-noise, in the band, at the best microphone."""
        background = sum(self._heard(machine.density(_BAND), place) for machine, place in self.machinery)
        background += np.array([microphone.noise_density(_BAND).sum() for microphone in self.microphones])
        return 10 * math.log10((self._heard(self.leak.density(_BAND), self.leak_position) / background).max())

    def description(self) -> dict[str, str]:
        """The scene as a row of a table."""
        nearest = min(math.dist(self.leak_position, microphone.position) for microphone in self.microphones)
        return {
            "scene": self.name,
            "room_m": "x".join(f"{side:.1f}" for side in self.room.size_m),
            "pressure_bar": f"{self.leak.pressure_bar:.2f}",
            "hole_mm": f"{self.leak.hole_mm:.2f}",
            "nearest_microphone_m": f"{nearest:.2f}",
            "snr_db": f"{self.snr_db:.1f}",
            "nuisances": " ".join(self.nuisances),
        }

    def record(self, seconds: float, leak_gains_db: tuple[float | None, ...] = (None, 0.0)) -> list[Reals]:
        """Takes of (microphones, n) samples at RATE, each with fresh noise: by default without the leak, then with it.

        Each of `leak_gains_db` makes one take, with the leak that much louder than physics says, or with none.
        """
        rng = np.random.default_rng(self.noise_seed)
        length = 2 * round(seconds * RATE / 2)
        hz, places = bins(length), [microphone.position for microphone in self.microphones]
        self_noise = np.array([microphone.noise_density(hz) for microphone in self.microphones])
        leak_path = self.room.transfer(hz, self.leak_position, places, rng)
        takes = np.zeros((len(leak_gains_db), *leak_path.shape), np.complex64)
        for sound, place in [*self.machinery, *self.nuisances.values()]:
            path = self.room.transfer(hz, place, places, rng)
            for take in takes:
                take += path * sound.emit(length, rng)
        response = np.array([microphone.response(hz) for microphone in self.microphones])
        for take, gain_db in zip(takes, leak_gains_db, strict=True):
            if gain_db is not None:
                take += leak_path * (self.leak.emit(length, rng) * 10 ** (gain_db / 20))
            take *= response
            take += noise_spectra(self_noise, rng)
        return [np.clip(np.fft.irfft(take) / pascals(self.full_scale_db), -1, 1) for take in takes]

    def _heard(self, density: Reals, place: Point) -> Reals:
        gains = self.room.power_gains(_BAND, place, [microphone.position for microphone in self.microphones])
        return (density * gains * [microphone.response(_BAND) ** 2 for microphone in self.microphones]).sum(axis=1)


def draw_scene(plant: Plant, number: int, seed: int = 0) -> Scene:
    """Scene `number` of a plant. Layouts whose leak falls outside the plant's range of SNR are drawn again."""
    rng = np.random.default_rng([seed, number, *plant.name.encode()])
    chosen = [name for name, chance in plant.nuisances.items() if rng.random() < chance]
    while True:
        scene = _layout(plant, f"{plant.name}-{seed}-{number:04d}", chosen, rng)
        if plant.snr_db[0] <= scene.snr_db <= plant.snr_db[1]:
            return scene


def _layout(plant: Plant, name: str, nuisances: list[str], rng: np.random.Generator) -> Scene:
    draw = rng.uniform
    size = (draw(*plant.room_side_m), draw(*plant.room_side_m), draw(*plant.room_height_m))
    middle = np.array([size[0] * draw(0.4, 0.6), size[1] * draw(0.2, 0.8), draw(1, 2.5)])

    def place(distance_m: Span) -> Point:
        direction = rng.standard_normal(3) * [1, 1, 0.3]
        point = middle + draw(*distance_m) * direction / np.linalg.norm(direction)
        x, y, z = np.clip(point, 0.2, np.array(size) - 0.2).tolist()
        return x, y, z

    spacing, resonance, sharpness = draw(*plant.spacing_m), draw(*plant.resonance_hz), draw(*plant.sharpness)
    noise_db, acoustic_share = draw(*plant.microphone_noise_db), draw(0, 0.2)
    microphones = [
        Microphone(
            position=(middle[0] + spacing * (index - 1.5), middle[1], middle[2]),
            resonance_hz=resonance * draw(0.96, 1.04),
            sharpness=sharpness,
            sensitivity_db=draw(-1.5, 1.5),
            noise_db=noise_db + draw(-0.7, 0.7),
            acoustic_noise_share=acoustic_share,
        )
        for index in rng.permutation(MICROPHONES).tolist()
    ]
    if plant.any_recorder:
        shape, corner_hz = NoiseShape.draw(rng), draw(1e3, 16e3) if rng.random() < 0.5 else 0.0
        microphones = [replace(microphone, noise_shape=shape, high_pass_hz=corner_hz) for microphone in microphones]
    machines = [
        Machinery(
            level_db=draw(*plant.machinery_db),
            corner_hz=draw(200, 1500),
            knee_hz=draw(*plant.machinery_knee_hz),
            fall_db_per_octave=draw(*plant.machinery_fall),
            shaft_hz=draw(12, 100),
        )
        for _ in range(2)
    ]
    sounds: dict[str, Sound] = {
        "inverter": Inverter(draw(55, 78), draw(*plant.switching_hz), draw(20, 60)),
        "bearing": Bearing(draw(50, 70), draw(60, 400), draw(*plant.ring_hz), draw(20, 120)),
        "impacts": Impacts(draw(72, 92), draw(0.5, 3), draw(0.001, 0.006), draw(3e3, 15e3)),
        "chirps": Chirps(draw(50, 70), (draw(18e3, 45e3), draw(18e3, 45e3)), draw(0.05, 0.5), draw(0.1, 1)),
        "blow_off": BlowOff(Jet(draw(3, 6), draw(0.8, 2)), draw(0.2, 0.8), draw(0.02, 0.15)),
    }
    if "insects" in nuisances:
        sounds["insects"] = Insect.draw(draw(55, 90), rng)
    if "bats" in nuisances:
        sounds["bats"] = Bat.draw(draw(70, 100), rng)
    far = (3, max(size) / 2 + 1)
    return Scene(
        name=name,
        room=Room(size, draw(*plant.reflection), draw(10, 35), draw(25, 80)),
        microphones=microphones,
        full_scale_db=draw(*plant.full_scale_db),
        machinery=[(machine, place(far)) for machine in machines],
        nuisances={kind: (sounds[kind], place(far)) for kind in nuisances},
        leak=Jet(draw(*plant.pressure_bar), draw(*plant.hole_mm)),
        leak_position=place(plant.leak_distance_m),
        noise_seed=int(rng.integers(1 << 62)),
    )
