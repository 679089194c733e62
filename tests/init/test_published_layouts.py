"""The file layouts of well-known datasets, with made-up data. Each is audited without and with a leak.

A builder takes the subjects of train and of the held-out partition. Subject 12 is in both where the split leaks.
"""

import json
import random

import pytest

from tests.support import join_lines

TRAIN_SUBJECTS = range(1, 13)
WORDS = "amber basket cellar dune ferry glacier harbour inlet jetty kiln lantern meadow nest orchard paddle".split()  # noqa: SIM905


def create_sentence(*seed):
    generator = random.Random(repr(seed))
    return " ".join(generator.choices(WORDS, k=generator.randint(7, 14)))


def list_samples(subjects, partition):
    """Return three (subject, number) pairs for each subject. The numbers differ between partitions."""
    return [(subject, number + 3 * (partition != "train")) for subject in subjects for number in range(3)]


def build_kaldi(subjects_by_partition):
    files = {}
    for name, subjects in subjects_by_partition.items():
        speakers = {f"{WORDS[s % 15]}{chr(97 + s // 15)}{n}x": f"S{s}" for s, n in list_samples(subjects, name)}
        files[f"data/{name}/utt2spk"] = join_lines(f"{key} {speaker}" for key, speaker in speakers.items())
        files[f"data/{name}/wav.scp"] = join_lines(f"{key} /corpus/{key}.wav" for key in speakers)
        files[f"data/{name}/text"] = join_lines(f"{key} {create_sentence(key)}" for key in speakers)
    return files


def build_market(subjects_by_partition):
    return {
        f"market/bounding_box_{name}/{s:04}_c{n + 1}s1_{s * 977 + n * 25:06}_01.jpg": f"{s} {n}"
        for name, subjects in subjects_by_partition.items()
        for s, n in list_samples(subjects, name)
    }


def build_nnunet_raw(subjects_by_partition):
    files = {"Task01/dataset.json": {"name": "made-up", "labels": {"0": "background"}}}
    for name, subjects in subjects_by_partition.items():
        suffix = "Tr" if name == "train" else "Ts"
        for s, n in list_samples(subjects, name):
            files[f"Task01/images{suffix}/patient{s:03}_frame{n:02}_0000.nii.gz"] = f"image {s} {n}"
            files[f"Task01/labels{suffix}/patient{s:03}_frame{n:02}.nii.gz"] = "mask"
    return files


def build_medsam(subjects_by_partition):
    return {
        f"{name}ing/{kind}/scan{s}_{n}.png": f"{kind} {s} {n}"
        for name, subjects in subjects_by_partition.items()
        for s, n in list_samples(subjects, name)
        for kind in ("images", "labels")
    }


def build_librispeech(subjects_by_partition):
    files = {}
    for name, subjects in subjects_by_partition.items():
        for s, n in list_samples(subjects, name):
            chapter = 1000 + 7 * s + (name != "train")
            directory = f"LibriSpeech/{name}-clean{'-100' * (name == 'train')}/{100 + s}/{chapter}"
            files[f"{directory}/{100 + s}-{chapter}-{n:04}.flac"] = f"{s} {n}"
            files[f"{directory}/{100 + s}-{chapter}.trans.txt"] = create_sentence(s, name)
    return files


def build_chexpert(subjects_by_partition):
    return {
        f"CheXpert/{name}.csv": "Path,Sex,Age,Edema\n"
        + join_lines(
            f"CheXpert/{name}/patient{s:05}/study{n + 1}/view1_frontal.jpg,Male,{40 + s},1.0"
            for s, n in list_samples(subjects, name)
        )
        for name, subjects in subjects_by_partition.items()
    }


def build_common_voice(subjects_by_partition):
    header = "client_id\tpath\tsentence\tup_votes\tdown_votes\n"
    rows = {
        name: join_lines(
            f"{s * 7919:064x}\tcommon_voice_xx_{18000 + 10 * s + n}.mp3\t{create_sentence(n)}\t2\t0"
            for s, n in list_samples(subjects, name)
        )
        for name, subjects in subjects_by_partition.items()
    }
    return {f"xx/{name}.tsv": header + text for name, text in (rows | {"validated": "".join(rows.values())}).items()}


def build_synapse(subjects_by_partition):
    return {
        "lists/train.txt": join_lines(f"case{s:04}_slice{n:03}" for s, n in list_samples(TRAIN_SUBJECTS, "train")),
        "lists/test_vol.txt": join_lines(f"case{s:04}" for s in [*subjects_by_partition["test"], *range(30, 38)]),
    }


def build_activity_recognition(subjects_by_partition):
    files = {"activity_labels.txt": "1 WALKING\n2 SITTING\n"}
    for name, subjects in subjects_by_partition.items():
        samples = list_samples(subjects, name)
        generators = (random.Random(100 * s + n) for s, n in samples)
        rows = ("".join(f" {generator.uniform(-1, 1): .7e}" for _ in range(8)) for generator in generators)
        files[f"{name}/X_{name}.txt"] = join_lines(rows)
        files[f"{name}/y_{name}.txt"] = join_lines(1 + n % 2 for _, n in samples)
        files[f"{name}/subject_{name}.txt"] = join_lines(s for s, _ in samples)
    return files


def build_birds(subjects_by_partition):
    rows = [(name, s, n) for name, subjects in subjects_by_partition.items() for s, n in list_samples(subjects, name)]
    paths = [f"00{n % 3}.Bird/subject{s}_{n}.jpg" for _, s, n in rows]
    return {
        "images.txt": join_lines(f"{index} {path}" for index, path in enumerate(paths, 1)),
        "image_class_labels.txt": join_lines(f"{index} {row[2] % 3}" for index, row in enumerate(rows, 1)),
        "train_test_split.txt": join_lines(f"{index} {int(row[0] == 'train')}" for index, row in enumerate(rows, 1)),
    }


def build_movielens(subjects_by_partition):
    """Here a subject is a movie, so the leak is a pair of user and movie."""
    return {
        f"ml-100k/u1.{'base' if name == 'train' else name}": join_lines(
            f"{200 + user}\t{s}\t{1 + (user + s) % 5}\t{880000000 + 977 * s + user + len(name)}"
            for s in subjects
            for user in range(3)
        )
        for name, subjects in subjects_by_partition.items()
    }


def build_restarting_class_directories(subjects_by_partition):
    return {
        f"root/{name}/{kind}/{number}.jpg": f"{kind} {s}"
        for name, subjects in subjects_by_partition.items()
        for kind in ("audi", "bmw", "fiat")
        for number, s in enumerate(subjects, 1)
    }


def build_speaker_directories(subjects_by_partition):
    return {
        f"{name}/p{220 + s}/p{220 + s}_{n:03}.{extension}": f"{s} {n} {extension}"
        for name, subjects in subjects_by_partition.items()
        for s, n in list_samples(subjects, name)
        for extension in ("wav", "lab")
    }


def build_nested_questions(subjects_by_partition):
    def create_record(s, n):
        return {"id": f"{len(subjects_by_partition)}{s}-{n}", "context": create_sentence(s), "answers": {"text": ["a"]}}

    return {
        f"{name}-v1.1.json": json.dumps(
            {
                "version": "1.1",
                "data": [
                    create_record(s, n) | {"question": create_sentence(s, n)} for s, n in list_samples(subjects, name)
                ],
            }
        )
        for name, subjects in subjects_by_partition.items()
    }


BUILDERS = [value for name, value in list(globals().items()) if name.startswith("build_")]


@pytest.mark.parametrize(("test_subjects", "verdict"), [(range(13, 17), "ACCEPT"), (range(12, 16), "HOLD")])
@pytest.mark.parametrize("build_files", BUILDERS)
def test_first_verdict(project, build_files, test_subjects, verdict):
    project.write(build_files({"train": TRAIN_SUBJECTS, "test": test_subjects}))
    ran = project.run("init", "--dry-run", "--format", "json")
    (audit,) = json.loads(ran.stdout)["audits"]
    row_counts = sorted(partition["rows"] for partition in audit["splits"][0]["partitions"].values())
    assert (audit["verdict"], row_counts) == (verdict, [12, 36]), ran.stderr
