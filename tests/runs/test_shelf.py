import os
import shutil

from pipeline import FinetuneConfig
from pipeline.runs.run import Run, new_id
from pipeline.runs.shelf import local_shelf, visitors_shelf


def test_expiry_takes_only_old_idle_runs_of_visitors(pipe):
    def add(shelf, age):
        run = shelf.place(id := new_id())
        lock = run.create(id, pipe, FinetuneConfig(), "base")
        os.utime(run.folder, (run.folder.stat().st_mtime - age,) * 2)
        return id, lock

    local, old, new = add(local_shelf(), 999), add(visitors_shelf(), 999), add(visitors_shelf(), 0)
    going = add(visitors_shelf(), 999)
    for _, lock in (local, old, new):
        lock.release()
    visitors_shelf().expire(100)
    assert set(visitors_shelf().runs()) == {new[0], going[0]}
    assert set(local_shelf().runs()) == {local[0]}


def test_a_run_elsewhere_is_forgotten_but_never_deleted(pipe, tmp_path):
    run, shelf = Run(tmp_path / "mine"), local_shelf()
    run.create(id := new_id(), pipe, FinetuneConfig(), "base").release()
    shelf.point_to(run)
    assert shelf.runs() == {id: run}
    shelf.delete(id)
    assert (shelf.runs(), run.stored().id) == ({}, id)
    shelf.point_to(run)
    shutil.rmtree(run.folder)
    assert shelf.runs() == {}


def test_a_copy_of_a_run_is_listed_beside_the_original(pipe, tmp_path):
    original, copy, shelf = Run(tmp_path / "original"), Run(tmp_path / "copy"), local_shelf()
    original.create(id := new_id(), pipe, FinetuneConfig(), "base").release()
    shelf.point_to(original)
    shutil.copytree(original.folder, copy.folder)
    for run in (copy, original, copy):
        shelf.point_to(run)
    assert shelf.runs() == {id: original, copy.stored().id: copy}
