"""The record of a release is never edited, and the comparison with it notices what it should."""

import hashlib

import pytest
import released

# These files say what release 0.1.0 did, so no later change to Stackwell is a reason to change them. If a test against
# them fails, the change breaks a released program or database. README.md has the one exception.
CHECKSUMS = {
    "answers.json.xz": "2231381eb113ea461336741032ab9abdee6fa1afc47168261b3ec1a9b81055a5",
    "commands.txt": "e5bac455b511342e391a461968126638947e0b2c6cf21c9cbd5fe8f80d9e532e",
    "config_keys.yaml": "074bcfd7fcd9586e2fa4d30462add77f69860f1ce229753e96d7e45be6e95608",
    "csv_headers.txt": "de2c933fb2d34ffbecfff9045fb092fa6fb424698b2295a7f8613a9449488ff0",
    "fixture.tar.xz": "501e6d37470f11bc3f8d5b5730849cbb1b052b11d532e07d0389e4aeb4d6ada2",
    "imports.txt": "7b9c4bb6e5ad265b30a45115c8574a5010ef676c6dff4a6eaaf1cc24bcd42cee",
    "json_members.txt": "0899305e83878f3eb596de4d60c962828ed98146b8f2a7c2c361650afa585f28",
    "metrics.txt": "b385c29b46f291424aef0bfb62162bb81170ac0b66c13118d8eb585e51c8b171",
    "other_keys.yaml": "5ae5dc53dadf555e68976c577732c91595d66d71c45044645812a7c4a1454688",
    "questions.txt": "29d153f18b5619b02d53b494fb7e4fadc1a0aef04d2a3747ee1f8d89d268d961",
    "routes.txt": "f9f8040fa01f3e25754a555c2d0c1ad32caefcf353cf1b11b96e63476bdfd1aa",
    "views.txt": "41b7aec4a15332f32e49534756d4ed3258bb4d97d5b7f036c6ee11124b6d2dc7",
}


def test_the_record_of_the_release_is_unchanged():
    files = released.RELEASE.iterdir()
    assert {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in files} == CHECKSUMS


@pytest.mark.parametrize(
    ("actual", "is_compatible"),
    [
        ({"rows": [{"self": 1, "end_time": 1750000000.5, "new": 2}], "newer": None}, True),
        ({"rows": [{"self": 2, "end_time": 1750000000.5}]}, False),
        ({"rows": [{"self": 1, "end_time": 1750000000.501}]}, False),
        ({"rows": [{"self": 1.0, "end_time": 1750000000.5}]}, False),
        ({"rows": [{"self": True, "end_time": 1750000000.5}]}, False),
        ({"rows": [{"flat": 1, "end_time": 1750000000.5}]}, False),
        ({"rows": [{"self": 1, "end_time": 1750000000.5}] * 2}, False),
        ({"rows": []}, False),
        ({"rows": None}, False),
    ],
)
def test_only_a_new_member_is_no_difference(actual, is_compatible):
    found = list(released.differences({"rows": [{"self": 1, "end_time": 1750000000.5}]}, actual))
    assert (not found) == is_compatible
