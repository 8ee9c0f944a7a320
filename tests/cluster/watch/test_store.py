import random

from podwright.cluster.watch.store import ObjectStore
from podwright.model.objects.meta import ObjectMeta
from podwright.model.objects.pods import Pod


def pod(key, *, marked):
    return Pod(metadata=ObjectMeta(namespace=key[0], name=key[1], annotations={"mark": ""} if marked else {}))


def test_its_indexes_follow_any_changes_and_what_it_gave_out_stays_as_it_was():
    chance, store, wanted, given = random.Random(1), ObjectStore(), {}, []
    store.annotation = "mark"
    for _ in range(500):
        key = (chance.choice("abc"), chance.choice("xyz"))
        if (roll := chance.random()) < 0.05:
            wanted = {key: pod(key, marked=chance.random() < 0.5)}
            store.replace(dict(wanted))
        elif roll < 0.5:
            wanted.pop(key, None)
            store.put(key, None)
        else:
            wanted[key] = pod(key, marked=chance.random() < 0.5)
            store.put(key, wanted[key])
        lists = {namespace: store.listed(namespace) for namespace in store.by_namespace}
        given.append((dict(wanted), store.copy(), lists))
        assert store.annotated == {key: each for key, each in wanted.items() if each.metadata.annotations}
    for then, copy, lists in given:
        assert copy == then
        assert {(each.namespace, each.name): each for pods in lists.values() for each in pods} == then
        assert all(lists.values())


def test_what_has_not_changed_is_not_copied_again():
    store = ObjectStore()
    store.replace({key: pod(key, marked=False) for key in [("a", "x"), ("b", "x")]})
    copy, untouched = store.copy(), store.listed("a")
    assert store.copy() is copy
    store.put(("b", "x"), None)
    assert store.listed("a") is untouched
