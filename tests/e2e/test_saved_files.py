"""Files as people save, compress and damage them, through the verbs that read them."""

import gzip
import json

import pytest

from cases import STORIES

SCRIPT = "#!/bin/sh\n#SBATCH --job-name=größe\n#SBATCH –gres=gpu:1\n"
RECORDS = "".join(
    json.dumps({"engine": "slurm", "job": str(job), "name": "größe 🚀"}, ensure_ascii=False) + "\n" for job in (1, 2)
)
SAVINGS = {
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "utf-16 in gzip": lambda text: gzip.compress(text.encode("utf-16")),
}


def save(berth, name, content):
    (berth.folder / name).write_bytes(content)
    return name


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("operand", ["saved", "-"])
def test_import_reads_files_and_standard_input_alike(berth, saving, operand):
    with (berth.folder / save(berth, "saved", SAVINGS[saving](RECORDS))).open() as saved:
        berth("history", "import", operand, stdin=saved)
    assert [record["name"] for record in berth.json("history")] == ["größe 🚀"] * 2


def test_import_keeps_the_whole_lines_of_a_file_that_is_cut_short(berth):
    name = save(berth, "cut.gz", gzip.compress(RECORDS.encode(), compresslevel=0)[:-20])
    said = berth("history", "import", name, code=2).stderr
    assert ("cut.gz is cut short" in said, "not JSON" in said) == (True, False)
    assert [record["job"] for record in berth.json("history")] == ["1"]


def test_a_compressed_log_is_checked_as_a_log(berth):
    log = "RuntimeError: CUDA error: invalid device ordinal\n"
    plain = berth("check", berth.write("job.log", log).name, code=None)
    packed = berth("check", save(berth, "job.log.gz", gzip.compress(log.encode())), code=plain.returncode)
    assert "job.log:1" in plain.stdout
    assert packed.stdout.split() == plain.stdout.replace("job.log", "job.log.gz").split()
    assert packed.stderr == plain.stderr


def test_a_dash_from_a_word_processor_is_named_in_a_file_that_windows_saved(berth):
    clean = berth("check", save(berth, "job.sh", SCRIPT.encode()), code=1).stdout
    assert "–gres" in clean
    assert berth("check", save(berth, "job.sh", SCRIPT.encode("cp1252")), code=1).stdout == clean


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text.encode("utf-16-le"), "UTF-16 without a byte order mark"),
        (lambda text: text.encode("utf-32"), "saved as UTF-32"),
        (lambda text: text.encode("utf-16")[:-1], "is cut short"),
        (lambda text: gzip.compress(text.encode())[:-1], "is cut short"),
        (lambda text: gzip.compress(text.encode())[:-8] + bytes(8), "damaged gzip data"),
        (lambda _: gzip.compress(b"#" * (1 << 20)) * 65, "unpacks to more than 64M"),
    ],
)
def test_check_names_what_is_wrong_with_the_bytes(berth, damage, cause):
    name = save(berth, "slurm.conf", damage((STORIES / "2-gres/slurm.conf").read_text()))
    assert cause in berth("check", name, code=2).stderr
