import pytest

from pipeline.errors import InputError
from pipeline.ui.secret import owners_secret, welcome

URL = "http://127.0.0.1:7860/"


@pytest.fixture(autouse=True)
def unset(monkeypatch):
    monkeypatch.delenv("LEGIBLE_SECRET", raising=False)


def test_it_is_kept_for_the_user_alone_until_its_file_is_deleted(home):
    secret = owners_secret()
    assert f"{URL}#secret={secret}\n" in welcome(URL, secret)
    assert (home / "secret").stat().st_mode & 0o077 == 0
    (home / "secret").chmod(0o644)
    assert (owners_secret(), (home / "secret").stat().st_mode & 0o077) == (secret, 0)
    (home / "secret").unlink()
    assert owners_secret() != secret


def test_a_hosts_own_is_neither_stored_nor_printed(home, monkeypatch):
    monkeypatch.setenv("LEGIBLE_SECRET", secret := "Zm9y+dGhl/aG9zdA==")
    assert owners_secret() == secret
    assert secret not in welcome(URL, secret)
    assert not home.exists()


def test_a_space_has_no_owner_unless_it_is_given_one(home, monkeypatch):
    monkeypatch.setenv("SPACE_ID", "someone/legible")
    assert (secret := owners_secret()) not in welcome(URL, secret)
    assert owners_secret() != secret
    assert not home.exists()


def test_a_data_folder_that_cannot_be_written_does_not_stop_the_app(home):
    home.write_text("in the way")
    assert len(owners_secret()) >= 16


@pytest.mark.parametrize("weak", ["short", "long enough, but with spaces", "é" * 16])
def test_a_weak_or_unusable_one_is_refused(home, monkeypatch, weak):
    home.mkdir()
    (home / "secret").write_text(weak)
    with pytest.raises(InputError, match="secret should hold 16"):
        owners_secret()
    monkeypatch.setenv("LEGIBLE_SECRET", weak)
    with pytest.raises(InputError, match="LEGIBLE_SECRET should hold 16"):
        owners_secret()
