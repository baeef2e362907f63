"""The legacy formats that bring their own names: the output of `--raw`, and Google's Java and thread profiles."""

import re
import struct
import subprocess

import pytest

import native
from harness import fetch, folded, own_top, pprof_top, stackwell, wait_for

SYMBOLIZED = b"""\
--- symbol
binary=demo
0x0000000000401000 grow
0x0000000000401001 grow
0x0000000000402000 main
0x0000000000402001 main
---
--- heap
heap_v2/1
  t*: 1: 4096 [0: 0]
@ 0x401001 0x402001
  t*: 1: 4096 [0: 0]

MAPPED_LIBRARIES:
"""


def test_symbols_name_the_profile_that_follows_them(file):
    assert folded(file(SYMBOLIZED)) == {"main;grow": 4096}


def test_inlined_unknown_and_allocator_frames_of_raw_output(file):
    symbols = b"0x11 tc_new\n0x20 Cart::step<0000000000001139>--It::operator----next<int>\n0x30 0x0000000000000030\n"
    heap = b"heap profile: 1: 8 [1: 8] @ heapprofile\n1: 8 [1: 8] @ 0x11 0x21 0x31\n"
    path = file(b"--- symbol\n" + symbols + b"---\n--- profile\n" + heap)
    assert folded(path) == {"0x30;Cart::step;It::operator--;next<int>": 8}
    assert folded(path, "--raw") == {"0x30;Cart::step;It::operator--;next<int>;tc_new": 8}


def listed_total(*command):
    """Returns the total that one of the Perl scripts finds."""
    return int(re.search(r"^Total: (\d+)", native.run(*command, "--text"), re.MULTILINE)[1])


@pytest.mark.parametrize(
    ("kind", "options", "leaf"),
    [("profile?seconds=1", [], "add_item"), ("growth", ["--event", "growth"], "keep_receipt")],
)
def test_the_raw_output_of_gperftools_has_the_totals_of_its_listing(shop, spawn, file, kind, options, leaf):
    binary = shop / "shop-pie"
    url = f"http://{spawn(binary).stdout.readline().strip()}/pprof/"
    wait_for(lambda: fetch(url + "growth").count(b"@") > 20)
    profile = file(fetch(url + kind))
    raw = file(subprocess.check_output(["google-pprof", "--raw", binary, profile]))
    top = own_top(raw, *options)
    assert sum(own for own, _ in top.values()) == listed_total("google-pprof", "--show_bytes", binary, profile)
    assert any(leaf in name and own for name, (own, _) in top.items())
    assert ("read as cpu samples" in stackwell("top", raw, *options).stderr) == (not options)


def test_the_raw_output_of_jeprof_has_the_total_of_its_listing(shop, spawn, serve, file, tmp_path, monkeypatch):
    """jeprof writes --raw only for a URL. The service has no symbol endpoint, so addr2line stands in for one."""
    binary = shop / "shop-jemalloc"
    url = f"http://{spawn(*native.SAMPLING, binary).stdout.readline().strip()}/pprof/heap"
    heap = wait_for(lambda: re.fullmatch(rb"(?s).*t\*: \d\d: \d{8} .*", fetch(url)))[0]
    ranges = re.findall(rb"^(\w+)-(\w+) .*/shop-jemalloc$", heap, re.MULTILINE)
    start, limit = int(ranges[0][0], 16), int(ranges[-1][1], 16)

    def answer(request):
        if request.command == "GET":
            pages = {"/pprof/heap": heap, "/pprof/symbol": b"num_symbols: 1\n", "/pprof/cmdline": b"shop"}
            return request.reply(pages[request.path])
        own = [at for at in (int(word, 16) for word in request.body.split(b"+")) if start <= at < limit]
        names = native.run("addr2line", "-f", "-e", binary, *(hex(at - start) for at in own)).splitlines()[::2]
        return request.reply("".join(f"{at:#x}\t{name}\n" for at, name in zip(own, names, strict=True)).encode())

    monkeypatch.setenv("JEPROF_TMPDIR", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    raw = file(subprocess.check_output(["jeprof", "--raw", serve(answer).url + "/pprof/heap"]))
    stacks = folded(raw, "--event", "heap")
    assert sum(stacks.values()) == pytest.approx(listed_total("jeprof", "--show_bytes", raw), abs=len(stacks) * 2)
    assert "shop::serve_orders();shop::Cart::keep_receipt(unsigned long)" in max(stacks, key=stacks.get)


JAVA_NAMES = b"""
 0x00000003 shop.Cart.add (Cart.java:12)
 0x00000004 shop.Main.main (Main.java:-1)
 0x00000005 Java_sun_read (/usr/lib/jvm/libnio.so)
 0x00000006 GC
"""
JAVA_RECORDS = b"  7048  1 @ 0x00000003 0x00000004\n  900000  9 @ 0x00000005 0x00000004\n  240  5 @ 0x00000006\n"
JAVA_WORDS = [0, 3, 1, 10000, 0, 2, 2, 3, 4, 5, 2, 5, 4, 1, 1, 6, 0, 1, 0]
JAVA_CONTENTION = b"--- contentionz 1 ---\nformat = java\nresolution = microseconds\nsampling period = 100\n"
JAVA = {
    "heap": (b"--- heapz 1 ---\nformat = java\nresolution = bytes\n" + JAVA_RECORDS, "gauge", "B"),
    "lock": (JAVA_CONTENTION + b"ms since reset = 6000\n" + JAVA_RECORDS, "cumulative", "ns"),
    "cpu": (struct.pack(f"<{len(JAVA_WORDS)}Q", *JAVA_WORDS), "delta", "ns"),
}


@pytest.mark.slow
@pytest.mark.parametrize("event", JAVA)
def test_a_java_profile_equals_what_go_tool_pprof_reads(file, db, event):
    records, kind, unit = JAVA[event]
    path = file(records + JAVA_NAMES)
    assert own_top(path) == pprof_top(path, f"-unit={unit}")
    assert "shop.Main.main Main.java;shop.Cart.add Cart.java:12" in folded(path, "--by", "line")
    db.load(path)
    assert db.rows("SELECT event, kind FROM profiles") == [(event, kind)]


def test_a_java_profile_that_lacks_its_names_or_its_unit_says_so(file):
    assert "may have been cut short" in stackwell("top", file(JAVA["heap"][0])).stderr
    done = stackwell("top", file(JAVA_CONTENTION.replace(b"microseconds", b"cycles")), status=1)
    assert "no resolution that can be converted to ns" in done.stderr


THREADS = b"""\
--- threadz 1 ---

--- Thread 7f01 (name: main/10) stack: ---
  PC:  0x00401010: wait(int)
  0x00402021: main
--- Thread 7f02 (name: worker/11) stack: ---
  PC: 0x403030 0x403030 0x404041
      0x405051
      creator: 0x402021
--- Thread 7f03 (name: worker/12) stack: ---
  [same as previous thread]
--- Memory map: ---
  00400000-00500000: /srv/app
"""


def test_threads_are_counted_by_stack(file, db):
    db.load(file(THREADS))
    assert db.rows("SELECT event, kind, value FROM profiles") == [("thread", "gauge", 3)]
    assert db.stacks("thread") == {"main;wait(int)": 1, "main;app+0x5050;app+0x4040;app+0x3030": 2}


@pytest.mark.slow
def test_threads_have_the_addresses_that_go_tool_pprof_reads(file):
    path = file(re.sub(rb": (wait\(int\)|main)\n|(?s:--- Memory.*)", b"\n", THREADS) + b"--- Memory map: ---\n")
    theirs = pprof_top(path, "-addresses", "-symbolize=none")
    assert {int(name, 16): sums for name, sums in own_top(path).items()} == {
        int(name.split()[0], 16): sums for name, sums in theirs.items()
    }
