"""A whole fit with five dots, from photos on disk, against PEFT's LoRA brought to the same error.

alfa render --benchmark --out FOLDER
python benchmarks/fit_speed.py FOLDER

LoRA gets our face finder, factors, offset and bfloat16, and its own learning rate. It is spared the
checks and the estimate that `Personalizer.fit` makes.
"""

import sys
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path
from time import perf_counter

import numpy as np

from alfa_runtime.face.fit.base import mean_error_deg
from alfa_sdk import Personalizer
from alfa_sdk.data.faces import subjects_in
from alfa_sdk.face.fit.gradient import LABELLED, AdapterTuner, tune_on_labels
from alfa_sdk.face.weights import predict

LORA_STEPS = 10, 20, 40, 80
SAME_DEG = 0.05


def samples_in(folder, model):
    (subject,) = subjects_in(folder, model.config.normalisation)
    samples = [subject.read(number) for number in range(len(subject.dots))]
    return np.stack([each.patch for each in samples]), np.stack([each.angles for each in samples])


def ours(personalizer, method, person):
    photos, files = person / "calibration", {n: person / f"{n}.json" for n in ("camera", "screen")}
    profile = personalizer.fit(photos, targets=photos / "targets.csv", method=method, **files)
    return lambda patches: predict(personalizer.model.personalised(profile), patches)


def lora(model, steps, person):
    patches, labels = samples_in(person / "calibration", model)
    tuner = AdapterTuner(model, replace(LABELLED, method="lora", steps=steps))
    offset = tune_on_labels(tuner, patches, labels, predict(model.network, patches))
    return lambda patches: tuner.predict(patches) + offset


def main(folder):
    personalizer, people = Personalizer(), sorted(Path(folder).iterdir())
    fits = {name: partial(ours, personalizer, name) for name in ("ridge", "alfa", "direct")}
    fits |= {f"lora, {n} steps": partial(lora, personalizer.model, n) for n in LORA_STEPS}
    lora(personalizer.model, 1, people[0])  # PEFT is slow to import.
    found = defaultdict(list)
    for person in people:
        patches, labels = samples_in(person / "test", personalizer.model)
        for name, fit in fits.items():
            began, answer = perf_counter(), fit(person)
            found[name].append((perf_counter() - began, mean_error_deg(answer(patches), labels)))
    means = {name: np.mean(each, 0) for name, each in found.items()}
    own_s, own_deg = means["ridge"]
    for name, (seconds, error) in means.items():
        verdict = "as good" if error <= own_deg + SAME_DEG else "worse"
        print(f"{name:16} {error:.2f} deg, {verdict:7} {seconds:5.2f} s {seconds / own_s:5.1f} x")


if __name__ == "__main__":
    main(*sys.argv[1:])
