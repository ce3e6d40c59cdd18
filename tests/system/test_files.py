import pytest

from pipeline.errors import InputError
from pipeline.system.files import LOCK, PARTIAL, create_folder, write_folder


def test_what_a_kill_leaves_of_a_new_folder_can_be_used_again(tmp_path):
    (tmp_path / PARTIAL).mkdir()
    (tmp_path / PARTIAL / "half").touch()
    (tmp_path / LOCK).touch()
    write_folder(tmp_path, lambda folder: (folder / "whole").touch())
    assert [path.name for path in tmp_path.iterdir()] == ["whole"]


def test_of_two_that_create_one_folder_the_second_fails(tmp_path):
    def fill(folder):
        (folder / "first").touch()
        with pytest.raises(InputError, match="still going"):
            create_folder(tmp_path, lambda folder: (folder / "second").touch())

    write_folder(tmp_path, fill)
    assert [path.name for path in tmp_path.iterdir()] == ["first"]
