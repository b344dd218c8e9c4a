import json
import shutil

import numpy as np
import pytest

from alfa_sdk.adapter import METHODS
from alfa_sdk.data.faces import Subject
from alfa_sdk.data.faces.subject import Sample
from alfa_sdk.research.compare import run
from alfa_sdk.research.compare.trials import Trial, split_of
from samples import GEOMETRY, TEST

BRIEF = "--steps", 2, "--seeds", 1


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def rows(alfa):
    def compare(*options, data=TEST):
        ran = alfa("compare", data, *GEOMETRY, "--json", *options)
        assert ran.status == 0, ran.err
        return {f"{row['method']} {row['setting']}".strip(): row for row in json.loads(ran.out)}

    return compare


def subject(dots, yaws_deg):
    def read(number):
        head = np.radians([0, yaws_deg[number]])
        return Sample(np.zeros((2, 2, 3), np.uint8), np.array([dots[number], 0]), head)

    return Subject("someone", np.array(dots), lambda number: read(number) if number else None)


def test_every_method_runs_and_leaves_nothing_behind(rows, tmp_path):
    found = rows(*BRIEF)
    assert list(found) == ["none", *METHODS]
    assert len({row["error_deg"] for row in found.values()}) == len(found)
    assert {row["tested"] for row in found.values()} == {12 - 5}
    assert round(found["alfa"]["deployed_params"] / 1e6, 2) == 2.31
    assert found["lora"]["deployed_params"] == found["none"]["deployed_params"] + 287_384
    assert not list(tmp_path.iterdir())


def test_labels_are_used_only_when_asked_for(rows, tmp_path):
    moved = shutil.copytree(TEST, tmp_path / "moved")
    header, *lines = (moved / "targets.csv").read_text().splitlines()
    lines[:5] = [f"{line.split(',')[0]},0.0{n},0.01" for n, line in enumerate(lines[:5])]
    (moved / "targets.csv").write_text("\n".join([header, *lines]))

    def errors(*options):
        found = (rows(*BRIEF, "--methods", "direct", *options, data=each) for each in (TEST, moved))
        return [each["direct"]["error_deg"] for each in found]

    for right, wrong in (errors(), errors("--loss", "held")):
        assert right == wrong
    right, wrong = errors("--labelled")
    assert wrong > 2 * right


def test_seeds_spread_and_labels_help(rows):
    found = rows("--labelled", "--methods", "none, Ridge", "--seeds", 2)
    assert found["none"]["spread_deg"] == 0 < found["ridge"]["spread_deg"]
    assert found["ridge"]["error_deg"] < 0.8 * found["none"]["error_deg"]


def test_sweeps(rows):
    found = rows(*BRIEF, "--sweep", "heads=1", "--sweep", "photos=2,6", "--sweep", "svd_rank=32")
    assert list(found) == [
        "none", "alfa heads=1", "alfa photos=2", "alfa photos=6", "none svd-rank=32",
        "alfa svd-rank=32",
    ]  # fmt: skip
    assert {row["tested"] for row in found.values()} == {12 - 6}
    assert round(found["alfa heads=1"]["tuned_params"] / 1e6, 2) == 0.04  # Table 4
    assert round(found["alfa svd-rank=32"]["deployed_params"] / 1e6, 2) == 1.16  # Table 8


def test_it_resumes(alfa, monkeypatch, tmp_path):
    command, fitted, calls = ("compare", TEST, *GEOMETRY, *BRIEF), run.fitted, []

    def stopping(model, trial, *rest):
        calls.append(trial.method)
        if calls == ["none", "direct"]:
            raise KeyboardInterrupt
        return fitted(model, trial, *rest)

    monkeypatch.setattr(run, "fitted", stopping)
    monkeypatch.setattr(run, "_AT_ONCE", 1)
    assert alfa(*command, "--methods", "none,direct").status != 0
    ran = alfa(*command, "--methods", "none,direct")
    assert calls == ["none", "direct", "direct"]
    assert [line.split()[0] for line in ran.out.splitlines()[-3:]] == ["method", "none", "direct"]
    assert not list(tmp_path.iterdir())


def test_a_kept_result_is_not_taken_for_data_that_changed_at_its_end(personalizer, tmp_path):
    def file_for(last_dot):
        split = split_of(subject([*range(99), last_dot], [0] * 100), 5, False)
        return run._jobs(split, {Trial(): personalizer.model}, 1, tmp_path)[0].path

    assert file_for(99) == file_for(99) != file_for(100)


def test_no_dot_both_fits_and_tests():
    person = subject([0, 0, 1, 1, 2, 0, 3, 2], [0, 0, 40, 10, 30, 0, 0, 30])
    plain, frontal = split_of(person, 3, False), split_of(person, 3, True)
    assert (plain.labels[:, 0].tolist(), plain.tested.tolist()) == ([0, 1, 2], [6])
    assert (frontal.labels[:, 0].tolist(), frontal.tested.tolist()) == ([0, 1, 3], [4, 7])
    assert split_of(person, 4, False) is split_of(person, 4, True) is None


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--methods", "qlora"), "no method called qlora"),
        (("--methods", "ridge"), "--labelled"),
        (("--sweep", "depth=3"), "cannot sweep"),
        (("--sweep", "heads=0"), "heads"),
        (("--sweep", "svd-rank=128"), "has rank 64"),
        (("--people", "test,p00"), "nobody is called p00"),
        (("--photos", 12), "too few dots"),
        (("--labelled", "--loss", "held"), "--loss"),
    ],
)
def test_mistakes(alfa, options, cause):
    assert alfa("compare", TEST, *GEOMETRY, *options).refused(cause)
