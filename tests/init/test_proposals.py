"""The id, label and time that init proposes, and the entities that it points out."""

import json
import re

import pytest

from tests.init.samples import CLEAN, LEAKY, SOURCE, format_table
from tests.support import get_sizes, join_lines, list_errors


def format_dated_rows(days, form="2026-01-{:02}"):
    return "id,date\n" + join_lines(f"r{day},{form.format(day)}" for day in days)


@pytest.mark.parametrize(
    ("value", "groups"),
    [
        ("Patient ID", {"patient": "patient_id"}),
        ("person=patient_id", {"person": "patient_id"}),
        (r"person=patient_id:p(\d)", {"person": {"column": "patient_id", "pattern": r"p(\d)"}}),
    ],
)
def test_group_flag(init, value, groups):
    contract, output, audit = init(LEAKY, "--group", value)
    assert contract["groups"] == groups
    assert [error[:2] for error in list_errors(audit)] == [("group-overlap", 1)]
    assert "Decide" not in output


def test_composite_and_several_groups(init):
    contract, _, _ = init(CLEAN, "--group", "patient_id", "--group", "pair=patient_id+label")
    assert contract["groups"] == {"patient": "patient_id", "pair": ["patient_id", "label"]}


def test_proposals_can_be_declined(init):
    contract, _, _ = init(CLEAN, "--id", "none", "--label", "none")
    assert "rows" not in contract


@pytest.mark.parametrize(
    ("name", "noun"),
    [
        ("S-{entity}-{n}", "stem"),
        ("audio/voice{entity}/{n}.wav", "directory"),
        ("sub-0{entity}_run{n}.nii", "subject"),
        ("clip{entity}_mp4-{n}.jpg", "video"),
    ],
)
def test_entity_inside_the_id(init, name, noun):
    ids = [name.format(entity=n // 2, n=n) for n in range(12)]
    contract, _, audit = init({"train.txt": join_lines(ids[:7]), "test.txt": join_lines(ids[7:])})
    assert list(contract["groups"]) == [noun]
    assert [error[:2] for error in list_errors(audit)] == [("undecided-overlap", 1)]


def uncomment_section(project, section):
    file = project.root / "split-contract.yaml"
    block = rf"^# {section}:.*\n(#   .*\n)*"
    text, count = re.subn(block, lambda found: re.sub("(?m)^# ", "", found[0]), file.read_text(), flags=re.MULTILINE)
    assert count == 1
    file.write_text(text)


def test_id_in_both_partitions_is_still_the_id(init):
    _, _, audit = init({"train.csv": format_table(range(9)), "test.csv": format_table(range(8, 12))})
    assert list_errors(audit) == [("repeated-rows", 1, ["img08"]), ("undecided-overlap", 1, ["p4"])]


def test_row_numbers_that_start_again_are_no_id(init):
    def numbered(texts):
        return "idx,sentence\n" + join_lines(f"{n},this is sentence {text} here" for n, text in enumerate(texts))

    contract, _, audit = init({"train.csv": numbered("abcdef"), "test.csv": numbered("xyf")})
    assert "rows" not in contract
    assert [error[:2] for error in list_errors(audit)] == [("duplicates", 1)]


def test_named_id_wins_over_a_first_column_of_dates(init):
    files = {
        name: "date,image_id\n" + join_lines(f"2026-01-0{n},i{n}" for n in days)
        for name, days in (("train.csv", "123"), ("test.csv", "45"))
    }
    assert init(files)[0]["rows"] == {"noun": "image", "id": "image_id", "time": "date"}


def test_entity_is_not_taken_for_the_id(init):
    files = {name: re.sub(r"(?m)^\w+,", "", text) for name, text in CLEAN.items()}
    contract, _, audit = init(files)
    assert (contract["rows"], audit["verdict"]) == ({"label": "label"}, "ACCEPT")


def test_order_in_time_is_suggested_and_not_required(init, project):
    contract, output, _ = init(
        {"train.csv": format_dated_rows(range(1, 20)), "test.csv": format_dated_rows(range(20, 25))}
    )
    assert contract["rows"]["time"] == "date" and "time" not in contract
    assert "every held-out row is later than train" in output
    uncomment_section(project, "time")
    assert project.audit()["checks"]["time-order"] == "pass"


def test_test_set_before_train_is_pointed_out(init):
    _, output, _ = init({"train.csv": format_dated_rows(range(6, 25)), "test.csv": format_dated_rows(range(1, 6))})
    assert "5 of 5 held-out rows would break it, such as r1, r2 and r3" in output


def test_interleaved_dates_get_no_suggestion(init):
    _, output, _ = init(
        {"train.csv": format_dated_rows(range(1, 25, 2)), "test.csv": format_dated_rows(range(2, 25, 4))}
    )
    assert "follows time" not in output


def test_day_first_dates_get_their_format(init):
    contract, _, _ = init(
        {
            "train.csv": format_dated_rows(range(1, 20), "{:02}/03/2026"),
            "test.csv": format_dated_rows([21], "{:02}/03/2026"),
        }
    )
    assert contract["time"] == {"format": "%d/%m/%Y"}


def test_dates_in_doubt_are_not_proposed(init):
    contract, _, audit = init(
        {"train.csv": format_dated_rows([1, 2], "{:02}/03/2026"), "test.csv": format_dated_rows([4], "{:02}/03/2026")}
    )
    assert (contract["rows"], audit["verdict"]) == ({"id": "id"}, "ACCEPT")


def test_columns_of_headerless_files_can_be_named(init):
    files = {"train.txt": "a.wav|s1\nb.wav|s2\n", "val.txt": "c.wav|s2\n"}
    _, _, audit = init(files, "--columns", "path,speaker", "--group", "speaker")
    assert list_errors(audit) == [("group-overlap", 1, ["s2"])]


def test_offered_partitions_are_the_datas_own(init, project):
    init(CLEAN)
    uncomment_section(project, "partitions")
    assert project.audit()["verdict"] == "ACCEPT"


def test_planned_contract_leads_to_a_split(init, project):
    init({"images.csv": SOURCE}, "--group", "patient_id")
    for section in ("partitions", "splitter"):
        uncomment_section(project, section)
    assert project.run("make").exit_code == 0
    audit = project.audit()
    assert (audit["verdict"], get_sizes(audit)) == ("ACCEPT", {"train": (8, 4), "test": (4, 2)})


def test_names_stay_text(init):
    name = "it's: {a} #b\x1b[2J id"
    files = {
        f"no: [{part}].csv": text.replace("patient_id", name)
        for part, text in zip(("train", "test"), LEAKY.values(), strict=True)
    }
    contract, output, _ = init(files, *files, "--group", f"who={name}")
    assert contract["groups"] == {"who": name}
    assert contract["membership"]["files"] == {"train": "no: [train].csv", "test": "no: [test].csv"}
    assert "\x1b" not in output


def test_crossing_entity_is_an_undecided_level(init):
    contract, output, audit = init(LEAKY)
    assert contract["groups"] == {"patient": {"column": "patient_id", "isolate": "undecided"}}
    assert list_errors(audit) == [("undecided-overlap", 1, ["p3"])]
    assert "set `isolate: all` at split-contract.yaml:8" in output


def test_isolated_entity_is_required_to_stay_so(init):
    contract, output, _ = init(CLEAN)
    assert contract["groups"] == {"patient": "patient_id"}
    assert "Compared between partitions: ids and patient groups." in output


def test_category_with_an_ambiguous_name_is_no_level(init):
    def format_rows(numbers):
        return "id,source,age_group\n" + join_lines(f"r{n},{'ab'[n % 2]},{n % 3}" for n in numbers)

    contract, _, audit = init({"train.csv": format_rows(range(20)), "test.csv": format_rows(range(20, 30))})
    assert ("groups" in contract, audit["verdict"]) == (False, "ACCEPT")


@pytest.mark.parametrize("named", [False, True])
def test_speaker_in_a_side_table(init, named):
    keys = [letter * 3 for letter in "abcdefgh"]
    lists = {"train.txt": join_lines(keys[:5]), "test.txt": join_lines(keys[5:])}
    speakers = join_lines(f"{key} s{index // 2}" for index, key in enumerate(keys))
    _, _, audit = init({**lists, "utt2spk": speakers}, *(lists if named else ()))
    assert list_errors(audit) == [("undecided-overlap", 1, ["s2"])]


def test_group_pattern_on_files_with_no_header(init):
    files = {"train.txt": "a/1.wav|0\nb/2.wav|1\n", "val.txt": "b/3.wav|1\n"}
    assert list_errors(init(files, "--group", "speaker=^(\\w+)/")[2]) == [("group-overlap", 1, ["b"])]


def test_equal_prompts_are_duplicates_and_equal_answers_are_not(init):
    def format_chats(numbers):
        turns = (
            [("system", "Be brief."), ("user", f"What is {n} squared?"), ("assistant", "Ask me later.")]
            for n in numbers
        )
        return join_lines(json.dumps({"messages": [{"role": r, "content": c} for r, c in each]}) for each in turns)

    contract, _, audit = init({"train.jsonl": format_chats(range(9)), "test.jsonl": format_chats(range(8, 12))})
    assert contract["contamination"] == {"columns": ["messages[role=user].content"]}
    assert [error[:2] for error in list_errors(audit)] == [("duplicates", 1)]


def test_text_column_with_another_name_in_test(init):
    files = {
        "train.csv": "text,label\nwhere is the old mill,0\n",
        "test.csv": "sentence,label\nwhere is the old mill,1\n",
    }
    assert [error[:2] for error in list_errors(init(files)[2])] == [("duplicates", 1)]


@pytest.mark.parametrize(("changed_token_count", "verdict"), [(0, "HOLD"), (3, "ACCEPT")])
def test_one_prompt_inside_a_training_prompt(init, changed_token_count, verdict):
    def create_prompt(number):
        return [f"w{number}x{index}" for index in range(20)]

    prompts = [" ".join(create_prompt(number)) for number in range(40)]
    quoted = " ".join(["Answer this:", *create_prompt(39)[: 20 - changed_token_count], "with care now"])
    files = {"train.csv": [*prompts[:20], quoted], "test.csv": prompts[20:]}
    contract, output, audit = init({name: join_lines(["prompt", *rows]) for name, rows in files.items()})
    assert (audit["verdict"], contract["contamination"]["coverage"]) == (verdict, "95%")
    assert "80%, matches 1 held-out row" in output


def test_feature_rows_are_compared_although_their_ids_differ(init):
    def format_rows(prefix, numbers):
        return "id,width,height\n" + join_lines(f"{prefix}{n},{n}.25,{n * n}.5" for n in numbers)

    _, _, audit = init({"train.csv": format_rows("a", range(9)), "test.csv": format_rows("b", range(8, 12))})
    assert [error[:2] for error in list_errors(audit)] == [("duplicates", 1)]


def test_file_name_under_another_directory(init):
    files = {"train.txt": "mixed/ash.wav\nmixed/elm.wav\nmixed/fir.wav\n", "test.txt": "raw/elm.wav\nraw/oak.wav\n"}
    assert [error[:2] for error in list_errors(init(files)[2])] == [("duplicates", 1)]


def test_ids_that_repeat_inside_a_partition_are_allowed(init):
    contract, _, audit = init({"train.txt": "a.jpg\na.jpg\nb.jpg\n", "test.txt": "c.jpg\nc.jpg\n"})
    assert (contract["membership"]["repeats"], audit["verdict"]) == ("allowed", "ACCEPT")


def test_users_and_items_may_overlap(init):
    def format_ratings(offsets):
        return "userId,movieId,rating\n" + join_lines(f"{u},{(u + o) % 6},4" for u in range(6) for o in offsets)

    contract, _, audit = init({"train.csv": format_ratings([1, 2]), "test.csv": format_ratings([4, 5])})
    assert contract["groups"]["user"] == {"column": "userId", "isolate": []}
    assert (contract["groups"]["pair"], audit["verdict"]) == (["userId", "movieId"], "ACCEPT")


def test_reversed_triple_is_a_shared_pair(init):
    train = join_lines(f"e{n}\tabove\te{(n + step) % 9}" for n in range(9) for step in (1, 2))
    _, _, audit = init({"train.txt": train, "test.txt": "e1\tbelow\te0\ne0\tabove\te4\n"})
    assert [error[:2] for error in list_errors(audit)] == [("undecided-overlap", 1)]


def test_stores_may_overlap_in_a_split_by_time(init):
    def format_sales(days):
        return "date,store_id,sales\n" + join_lines(f"2026-01-{d:02},{s},{d}.{s}" for d in days for s in range(4))

    contract, _, audit = init({"train.csv": format_sales(range(1, 9)), "test.csv": format_sales([9, 10])})
    assert (contract["groups"]["store"]["isolate"], audit["verdict"]) == ([], "ACCEPT")


@pytest.mark.parametrize("copy", ["elm_flip.jpg", "aug_elm.jpg", "elm_rot90.png"])
def test_augmented_copy_of_a_test_file(init, copy):
    files = {"train.txt": join_lines(["ash.jpg", "fir.jpg", copy]), "test.txt": "elm.jpg\noak.jpg\n"}
    assert list_errors(init(files)[2]) == [("undecided-overlap", 1, ["elm"])]


def test_index_of_names_is_the_id_although_the_values_differ(init):
    files = {"train.csv": ",n,m\nv1,1,2\nv2,3,4\n", "val.csv": ",n,m\nv2,5,6\nv3,7,8\nv4,9,9\n"}
    assert list_errors(init(files)[2]) == [("repeated-rows", 1, ["v2"])]


def test_generic_question_with_other_choices_is_no_copy(init):
    def format_questions(numbers):
        records = ({"question": "Which of the following is true?", "choices": [f"a{n}", f"b{n}"]} for n in numbers)
        return join_lines(map(json.dumps, records))

    contract, _, audit = init({"train.jsonl": format_questions(range(6)), "test.jsonl": format_questions([6, 7])})
    assert (contract["duplicates"], audit["verdict"]) == ({"columns": ["question", "choices"]}, "ACCEPT")


def test_frames_of_one_video_in_both_partitions(init):
    frames = [f"street_mp4-{number:04}.jpg" for number in range(8)]
    _, _, audit = init({"train.txt": join_lines(frames[:6]), "test.txt": join_lines(frames[6:])})
    assert list_errors(audit) == [("undecided-overlap", 1, ["street"])]
