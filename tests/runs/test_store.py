import os
import shutil

from pipeline import FinetuneConfig
from pipeline.runs.run import Run, new_id
from pipeline.runs.store import local_store, visitors_store


def test_expiry_takes_only_old_idle_runs_of_visitors(pipe):
    def add(store, age):
        run = store.place(id := new_id())
        lock = run.create(id, pipe, FinetuneConfig(), "base")
        os.utime(run.folder, (run.folder.stat().st_mtime - age,) * 2)
        return id, lock

    local, old, new = add(local_store(), 999), add(visitors_store(), 999), add(visitors_store(), 0)
    going = add(visitors_store(), 999)
    for _, lock in (local, old, new):
        lock.release()
    visitors_store().expire(100)
    assert set(visitors_store().runs()) == {new[0], going[0]}
    assert set(local_store().runs()) == {local[0]}


def test_a_run_elsewhere_is_forgotten_but_never_deleted(pipe, tmp_path):
    run, store = Run(tmp_path / "mine"), local_store()
    run.create(id := new_id(), pipe, FinetuneConfig(), "base").release()
    store.point_to(run)
    assert store.runs() == {id: run}
    store.delete(id)
    assert (store.runs(), run.stored().id) == ({}, id)
    store.point_to(run)
    shutil.rmtree(run.folder)
    assert store.runs() == {}


def test_a_copy_of_a_run_is_listed_beside_the_original(pipe, tmp_path):
    original, copy, store = Run(tmp_path / "original"), Run(tmp_path / "copy"), local_store()
    original.create(id := new_id(), pipe, FinetuneConfig(), "base").release()
    store.point_to(original)
    shutil.copytree(original.folder, copy.folder)
    for run in (copy, original, copy):
        store.point_to(run)
    assert store.runs() == {id: original, copy.stored().id: copy}
