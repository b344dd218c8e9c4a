"""Each format, written as its owners describe it, around one gaze that moves right and up."""

import gzip
import json

import numpy as np
import pytest

from alfa_runtime import AlfaError
from alfa_runtime.geometry.warp import View
from alfa_runtime.tools.sinks import video_writer
from alfa_sdk.data.ego import clips as clips_module
from alfa_sdk.data.ego.clips import Clips
from alfa_sdk.data.ego.readers import recordings_in
from alfa_sdk.data.ego.recording import Track
from alfa_sdk.data.ego.simulation import write_simulation
from alfa_sdk.data.ego.splits import read_split, usual_split

VIEW = View(size_px=32)
FRAMES = 48


def gaze(time_s):
    return 0.2 + 0.2 * time_s, 0.7 - 0.1 * time_s


def samples(rate, scale=(1, 1)):
    return [(n / rate, *np.multiply(gaze(n / rate), scale)) for n in range(2 * rate + 1)]


def write(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines))


def record(path):
    with video_writer(path) as draw:
        for number in range(FRAMES):
            draw(np.full((48, 64, 3), 5 * number, np.uint8), number / 24)


def plain(root):
    record(root / "a.mp4")
    write(root / "a.csv", "time_s,x,y", *(f"{t},{x},{y}" for t, x, y in samples(60)))


def plain_from_a_spreadsheet(root):
    record(root / "take" / "SCENE.MP4")
    rows = (f"{y:.4f};{x:.4f};{round(24 * t)};TRUE".replace(".", ",") for t, x, y in samples(24))
    write(
        root / "take" / "gaze.csv",
        "\ufeffMonday",
        "",
        "Y;X;Frame #;Fixation?",
        *reversed(list(rows)),
    )


def egtea(root, eye, frame):
    record(root / "cropped_clips" / "P01-R01-Salad" / "P01-R01-Salad-1-2-F001501-F001548.mp4")
    header = f"Time\tType\t{eye} POR X [px]\t{eye} POR Y [px]\tFrame\tAux1\t{eye} Event Info"
    rows = [
        f"1\tSMP\t{x}\t{y}\t{frame(1500 + int(24 * t))}\t\tFixation"
        for t, x, y in samples(30, (1280, 960))
    ]
    lost = f"1\tSMP\tNaN\tNaN\t{frame(1500)}\t\t-"
    write(root / "gaze_data" / "P01-R01-Salad.txt", "## [BeGaze]", "##", header, lost, *rows)


def egtea_numbered(root):
    egtea(root, "L", str)


def egtea_timed(root):
    egtea(root, "B", lambda n: f"00:{n // 1440:02}:{n // 24 % 60:02}:{n % 24:02}")


def ego4d(root):
    record(root / "full_scale" / "0d27.mp4")
    write(
        root / "gaze" / "0d27.csv",
        "a,b,c,d,e,f,g",
        *(f"0,{t},9,9,1,{x},{1 - y}" for t, x, y in samples(30)),
    )


def egoexo4d(root):
    take = root / "takes" / "cooking_1"
    for name in ("aria01_214-1.mp4", "downscaled/448/aria01_214-1.mp4", "cam01.mp4"):
        record(take / "frame_aligned_videos" / name)
    header = "frame_num,tracking_timestamp_us,x,y"
    rows = (f"{round(10 * t)},77,{x},{y}" for t, x, y in samples(10, 1408))
    write(take / "eye_gaze" / "personalized_eye_gaze_2d.csv", header, *rows)
    write(take / "eye_gaze" / "general_eye_gaze_2d.csv", header, "0,77,1,1")


def tobii(root):
    record(root / "scenevideo.mp4")
    rows = [{"timestamp": t, "data": {"gaze2d": [x, y]}} for t, x, y in samples(50)]
    lines = map(json.dumps, [*rows, {"timestamp": 3, "data": {}}])
    (root / "gazedata.gz").write_bytes(gzip.compress("\n".join(lines).encode()))


START_NS = 1_728_546_105_870_000_000


def neon_export(root):
    record(root / "a1b2_0.0-2.0.mp4")
    write(root / "world_timestamps.csv", "section id,timestamp [ns]", f"a,{START_NS}")
    header = "timestamp [ns],gaze x [px],gaze y [px],worn,fixation id,blink id"
    write(
        root / "gaze.csv",
        header,
        *(f"{START_NS + round(1e9 * t)},{x},{y},1.0,4," for t, x, y in samples(200, (64, 48))),
    )


def neon_native(root):
    pytest.importorskip("pupil_labs.neon_recording")
    record(root / "Neon Scene Camera v1 ps1.mp4")
    (START_NS + np.arange(FRAMES) * 10**9 // 24).tofile(root / "Neon Scene Camera v1 ps1.time")
    rows = np.array(samples(200, (64, 48)))
    (START_NS + (1e9 * rows[:, 0]).astype("<i8")).tofile(root / "gaze ps1.time")
    rows[:, 1:].astype("<f4").tofile(root / "gaze ps1.raw")


FORMATS = [
    plain, plain_from_a_spreadsheet, egtea_numbered, egtea_timed, ego4d, egoexo4d, tobii,
    neon_export, neon_native,
]  # fmt: skip


@pytest.mark.parametrize("make", FORMATS)
def test_a_format_is_recognised_and_read(make, tmp_path):
    make(tmp_path)
    (recording,) = recordings_in(tmp_path)
    gaze_frames = list(recording.gaze_frames(VIEW))
    assert len(gaze_frames) == FRAMES
    for shot in gaze_frames:
        assert shot.point == pytest.approx(gaze(shot.number / 24), abs=0.011)
        assert shot.fixation
    assert recordings_in(recording.video)[0].session == recording.session


def test_jumps_gaps_and_strays_are_no_fixations():
    times = np.r_[np.arange(10), np.arange(20, 30)] / 30
    points = np.full((20, 2), 0.5)
    points[3:], points[6], points[8] = 0.6, np.nan, 1.2
    found, fixation = Track(times, points).at(np.array([2, 3, 4, 6, 8, 15, 25, 40]) / 30)
    assert fixation.tolist() == [True, False, True, False, False, False, True, False]
    assert np.isnan(found[:, 0]).tolist() == [False, False, False, True, True, True, False, True]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x,y\n0.5,0.5", "no time"),
        ("time_s,x,y\n0,320,240", "look like pixels"),
        ("time_s,x,y\n1728546105,0.5,0.5", "outside its video"),
        ("time_s,x,y\n0,0.5,0.5\n1,left,0.5", "line 3"),
        ("time_s,x,y,fixation\n0,0.5,0.5,maybe", "Write 1 or 0"),
    ],
)
def test_an_unclear_table_is_refused(tmp_path, text, cause):
    plain(tmp_path)
    write(tmp_path / "a.csv", text)
    with pytest.raises(AlfaError, match=cause):
        next(recordings_in(tmp_path)[0].gaze_frames(VIEW))


def test_missing_and_cut_off_gaze(tmp_path, caplog):
    record(tmp_path / "bare" / "b.mp4")
    with pytest.raises(AlfaError, match="no video with gaze"):
        recordings_in(tmp_path)
    tobii(tmp_path)
    (tmp_path / "gazedata.gz").write_bytes((tmp_path / "gazedata.gz").read_bytes()[:300])
    with pytest.raises(AlfaError, match=r"gazedata\.gz is cut off"):
        next(recordings_in(tmp_path)[0].gaze_frames(VIEW))
    assert "b.mp4" in caplog.text


def test_clips_from_disk_equal_clips_from_memory(tmp_path, monkeypatch):
    plain(tmp_path)

    def batch(steps):
        return Clips(recordings_in(tmp_path), VIEW, 1 / 3, steps).batch(4, np.random.default_rng(0))

    held, padded = batch(3), batch(8)
    np.testing.assert_allclose(np.diff(held[1][..., 0]), 0.2 / 3, atol=0.005)
    np.testing.assert_equal(padded[1][:, 5], padded[1][:, 7])
    monkeypatch.setattr(clips_module, "MOST_HELD_BYTES", 0)
    np.testing.assert_equal(batch(3), held)


def test_an_augmented_label_stays_on_its_disc(tmp_path):
    write_simulation(tmp_path, 1, 0.4, seed=0)
    clips = Clips(recordings_in(tmp_path), View(size_px=128), 1 / 3, 1)
    frames, points = clips.batch(12, np.random.default_rng(0), augment=True)
    assert points[:, 0, 0].std() > 0.02
    for frame, point in zip(frames[:, 0], points[:, 0], strict=True):
        lit = np.argwhere(frame.min(2) > 200).mean(0)[::-1]
        np.testing.assert_allclose((lit + 0.5) / 128, point, atol=0.02)


def test_the_usual_split_keeps_a_sessions_clips_together(tmp_path):
    for session in range(20):
        write(tmp_path / "gaze_data" / f"P{session}.txt")
        for clip in range(3):
            write(tmp_path / "cropped_clips" / f"P{session}" / f"P{session}-1-2-F{clip}1-F99.mp4")
    split = usual_split(recordings_in(tmp_path))
    assert (len(split["train"]), len(split["val"])) == (54, 6)
    assert not {each.session for each in split["train"]} & {each.session for each in split["val"]}


def test_a_split_file(tmp_path):
    for site in ("kitchen", "garage", "garden"):
        plain(tmp_path / site)

    def split(*rows):
        write(tmp_path / "split.csv", "recording,subset,first_frame,last_frame", *rows)
        return read_split(tmp_path / "split.csv", recordings_in(tmp_path), tmp_path)

    subsets = split("Kitchen,Train", "garage\\a.mp4,site", "garage,hands,3,4", "garage/a,hands,9,9")
    assert [each.video.parent.name for each in subsets["train"]] == ["kitchen"]
    assert [n for n in range(FRAMES) if subsets["hands"][0].counts(n)] == [3, 4, 9]
    with pytest.raises(AlfaError, match="in train and in test"):
        split("kitchen,train,0,10", "kitchen,test,11,40")
    with pytest.raises(AlfaError, match="line 2: there is no recording called attic"):
        split("attic,train")


def test_eval_scores_a_subset_beside_the_training_prior(alfa, ego_bundle, simulation, tmp_path):
    rows = "train,train,,", "simulated-1-0000,hands,0,99", "test,test,,"
    write(tmp_path / "split.csv", "recording,subset,first_frame,last_frame", *rows)
    command = "eval", ego_bundle, simulation, "--split", tmp_path / "split.csv", "--json"
    figures = json.loads(alfa(*command, "--subset", "hands").out)
    assert 8 <= figures["count"] <= 10
    assert figures["dataset_prior_from"] == "train"
    assert alfa(*command, "--subset", "site").refused("no subset called site")
