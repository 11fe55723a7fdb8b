import pytest

from layers import mistakes


def planted(root, sources):
    for source, include in sources.items():
        (root / source).parent.mkdir(parents=True, exist_ok=True)
        (root / source).write_text(f"#include <vector>\n#include {include}\n")
    return list(mistakes(root))


@pytest.mark.parametrize("back", ['"store/shard/a.hpp"', "<store/shard/a.hpp>", '"../shard/a.hpp"'])
def test_a_cycle_is_reported_at_the_include_that_runs_the_wrong_way(tmp_path, back):
    sources = {"store/shard/a.hpp": '"store/index/b.hpp"', "store/index/b.hpp": back}
    assert planted(tmp_path, sources) == [
        f"store/index/b.hpp: store/index/ may not include {back[1:-1]}"]


def test_the_server_sees_only_the_public_side_of_the_store(tmp_path):
    sources = {"server/net/a.cpp": '"store/store.hpp"', "server/net/b.cpp": '"store/item/item.hpp"'}
    assert planted(tmp_path, sources) == [
        "server/net/b.cpp: server/net/ may not include store/item/item.hpp"]


def test_one_feature_may_not_know_another(tmp_path):
    sources = {name: '"store/compression/a.hpp"' for name in ["store/b.cpp", "store/flash/b.cpp"]}
    assert planted(tmp_path, sources) == [
        "store/flash/b.cpp: store/flash/ may not include store/compression/a.hpp"]


def test_a_new_folder_must_be_given_a_place(tmp_path):
    [mistake] = planted(tmp_path, {"store/new/a.hpp": "<string>"})
    assert "store/new/ has no place" in mistake
