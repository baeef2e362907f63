"""Symbols from local ELF files, compared with those that addr2line gives."""

import random
import shutil

import pytest

import native
from harness import fetch, folded, stackwell
from native import SAMPLING, addr2line, address_profile, by_address, function_addresses

# These functions have linkage names. For the others, what addr2line says depends on what it was asked before.
OWN_FUNCTIONS = r"^(shop::(Cart|serve_orders|answer)|pricing::)"


def own_addresses(binary):
    addresses = function_addresses(binary, OWN_FUNCTIONS + r"(?!.*clone)")
    assert len(addresses) > 50
    return addresses


@pytest.mark.parametrize("name", ["shop-pie", "shop-fixed", "libpricing.so"])
@pytest.mark.parametrize("form", ["whole", "debug file alone", "debug link", "build id folder"])
def test_names_lines_and_inlining_equal_addr2line(shop, tmp_path, file, name, form):
    binary, addresses = shop / name, own_addresses(shop / name)
    stripped, debug, identity = tmp_path / name, tmp_path / "other.dbg", native.build_id(binary)
    native.split(binary, stripped, debug)
    if form == "debug link":
        native.run("objcopy", f"--add-gnu-debuglink={debug}", stripped)
    if form == "build id folder":
        (tmp_path / ".build-id" / identity[:2]).mkdir(parents=True)
        debug.rename(tmp_path / ".build-id" / identity[:2] / f"{identity[2:]}.debug")
    source = {"whole": binary, "debug file alone": debug, "debug link": stripped, "build id folder": tmp_path}[form]

    wanted = addr2line(binary, addresses)
    assert any(stack.count(";") >= 2 for stack in wanted)
    for stated_identity in (identity, "") if form != "debug file alone" else (identity,):
        profile = file(address_profile(binary, addresses, identity=stated_identity))
        assert by_address(profile, "--binary", source) == wanted


def test_dwarf_that_dwz_has_moved_to_a_shared_file_is_found(shop, tmp_path, file):
    binaries = [shutil.copy(shop / name, tmp_path) for name in ("shop-pie", "shop-jemalloc")]
    native.run("dwz", "-m", tmp_path / "common", "-M", "/nowhere/common", *binaries)
    identity = native.build_id(tmp_path / "common")
    (tmp_path / ".build-id" / identity[:2]).mkdir(parents=True)
    (tmp_path / "common").rename(tmp_path / ".build-id" / identity[:2] / f"{identity[2:]}.debug")
    addresses = own_addresses(shop / "shop-pie")
    profile = file(address_profile(shop / "shop-pie", addresses))
    assert by_address(profile, "--binary", tmp_path) == addr2line(shop / "shop-pie", addresses)


def test_a_debug_link_with_no_build_id_is_checked_by_its_checksum(tmp_path, file):
    binary = native.compile_library(tmp_path / "built.so", "-Wl,--build-id=none", "-gz")
    stripped, debug = tmp_path / "libpricing.so", tmp_path / "libpricing.dbg"
    native.split(binary, stripped, debug, f"--add-gnu-debuglink={debug}")
    addresses = own_addresses(binary)
    profile = file(address_profile(stripped, addresses, identity=""))
    assert by_address(profile, "--binary", stripped) == addr2line(binary, addresses)
    debug.write_bytes(debug.read_bytes() + b"\0")
    assert set(by_address(profile, "--binary", stripped)) == {"pricing::quote(unsigned long)"}


def test_a_symbol_table_gives_names_and_a_stripped_file_gives_no_wrong_ones(shop, tmp_path, file):
    binary = shop / "shop-pie"
    profile = file(address_profile(binary, function_addresses(binary, "^shop::Cart::fill")[:1]))
    native.run("objcopy", "--strip-debug", binary, tmp_path / "symbols")
    native.run("objcopy", "--strip-all", binary, tmp_path / "stripped")
    assert by_address(profile, "--binary", tmp_path / "symbols") == ["shop::Cart::fill()"]
    assert by_address(profile, "--binary", tmp_path / "stripped")[0].startswith("shop-pie+0x")


def test_another_build_is_not_used(shop, file):
    profile = file(address_profile(shop / "shop-jemalloc", own_addresses(shop / "shop-jemalloc"), name="/shop-pie"))
    done = stackwell("folded", profile, "--binary", shop / "shop-pie")
    assert "shop::" not in done.stdout
    assert f"in /shop-pie with build id {native.build_id(shop / 'shop-jemalloc')}; none of the sources" in done.stderr


@pytest.mark.parametrize("has_folder", [False, True])
def test_a_path_in_a_profile_is_not_opened_on_its_word(shop, tmp_path, file, has_folder):
    binary = shop / "shop-pie"
    for name in (str(binary), f"{tmp_path}/{'../' * 12}{binary}"):
        profile = file(address_profile(binary, own_addresses(binary), name=name))
        done = stackwell("folded", profile, *(["--binary", tmp_path] if has_folder else []))
        assert "shop::" not in done.stdout
    assert (
        "shop::"
        in stackwell(
            "folded", file(address_profile(binary, own_addresses(binary), name=str(binary))), "--binary", shop.parent
        ).stdout
    )


def test_a_file_that_the_process_says_was_replaced_is_not_taken_by_its_name(shop, file):
    binary = shop / "shop-pie"
    profile = file(address_profile(binary, own_addresses(binary), name="/srv/shop-pie (deleted)", identity=""))
    assert all(stack.startswith("shop-pie+0x") for stack in folded(profile, "--binary", shop))


def test_a_binary_that_is_missing_or_foreign_is_refused(file):
    assert "open: No such file" in stackwell("top", file(b"x"), "--binary", "/nowhere", status=1).stderr
    assert "not an ELF file" in stackwell("top", file(b"x"), "--binary", file(b"text"), status=1).stderr


def test_a_damaged_file_loses_no_sample(shop, file):
    binary = shop / "libpricing.so"
    addresses, intact = own_addresses(binary), binary.read_bytes()
    profile = file(address_profile(binary, addresses))
    for seed in range(20):
        chance, damaged = random.Random(seed), bytearray(intact)
        for _ in range(40):
            damaged[chance.randrange(len(intact) * 2 // 3, len(intact))] = chance.randrange(256)
        folder = profile.parent / str(seed)
        folder.mkdir()
        (folder / binary.name).write_bytes(damaged)
        assert sum(folded(profile, "--binary", folder).values()) == sum(range(len(addresses) + 1))


@pytest.mark.parametrize("name", ["shop-pie", "shop-fixed", "shop-jemalloc"])
def test_real_profiles_read_like_those_of_go(shop, spawn, file, db, name):
    address = spawn(*SAMPLING, shop / name).stdout.readline().strip()
    cpu, heap = (file(fetch(f"http://{address}/pprof/{path}")) for path in ("profile?seconds=1", "heap"))
    binaries = ["--binary", shop / name, "--binary", shop / "libpricing.so"]

    stacks = folded(cpu, *binaries)
    assert sum(stacks.values()) == sum(folded(cpu).values())
    assert any(stack.endswith("shop::serve_orders();shop::Cart::fill();shop::Cart::add_item(int)") for stack in stacks)
    assert any("orders();pricing::quote(unsigned long);pricing::with_tax(unsigned long)" in stack for stack in stacks)
    # The allocator's own frames are gone, whether it is a library or linked in.
    assert native.leaves(heap, *binaries)[0] == "shop::Cart::keep_receipt(unsigned long)"
    assert native.leaves(heap, "--raw", *binaries)[0] != "shop::Cart::keep_receipt(unsigned long)"

    db.load(cpu, *binaries)
    assert db.stacks("cpu") == stacks
    db.load("--service", "bare", cpu)
    assert folded("--db", db, "--service", "bare", *binaries) == stacks


def test_a_stack_is_cut_to_its_depth_after_inlined_frames_are_added(shop, file):
    binary = shop / "libpricing.so"
    profile = file(address_profile(binary, own_addresses(binary)))
    stacks = folded(profile, "--binary", binary, "--max-stack-depth", "2")
    assert (
        "[truncated];pricing::with_tax(unsigned long);unsigned long pricing::discount<unsigned long>(unsigned long)"
        in stacks
    )
