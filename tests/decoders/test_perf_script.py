"""The text of `perf script`: real recordings against `perf report` and the CPU clock, and built text for rare forms."""

import collections
import re
import subprocess

import pytest

from harness import ENVIRONMENT, folded, own_top, stackwell
from native import SOURCES, run

PERIOD_NS = 2_000_000


@pytest.fixture(scope="module")
def spinner(tmp_path_factory):
    binary = tmp_path_factory.mktemp("perf") / "spinner"
    flags = ["-O1", "-g", "-fno-omit-frame-pointer", "-pthread"]
    run("g++", *flags, SOURCES / "spinner.cc", "-o", binary)
    return binary


class Recording:
    """One run of the spinner under `perf record`."""

    def __init__(self, spinner, folder, *options):
        self.data, self.text = folder / "perf.data", folder / "perf.txt"
        command = ["perf", "record", "--no-buildid-cache", "-o", self.data, *options, "--", spinner]
        done = subprocess.run(command, capture_output=True, text=True, env=ENVIRONMENT)
        if done.returncode and re.search(
            "perf_event_paranoid|not permitted|No permission|not implemented", done.stderr
        ):
            pytest.skip("the kernel does not allow perf record")
        assert done.returncode == 0, done.stderr
        self.cpu_ns = int(done.stdout)

    def perf(self, command, *options):
        return run("perf", command, "-i", self.data, *options, env=ENVIRONMENT)

    def script(self, *options):
        self.text.write_text(self.perf("script", *options))
        return self.text

    def periods(self, key):
        """Returns the sum of the periods for each value of `key`, as `perf report` gives it."""
        text = self.perf("report", "--stdio", "--no-children", "-q", "-g", "none", "-t", "|", "-F", f"period,{key}")
        sums = collections.Counter()
        for period, name in re.findall(r"^ *(\d+) *\|(?:\[.\] )?(.*?) *$", text, re.MULTILINE):
            sums[name] += int(period)
        return sums


@pytest.mark.slow
@pytest.mark.parametrize(
    "options", [["-F", "499"], ["-g", "--sample-cpu", "-c", PERIOD_NS]], ids=["flat", "call chains"]
)
def test_cpu_time_equals_that_of_perf_report_and_of_the_clock(spinner, tmp_path, db, options):
    recording = Recording(spinner, tmp_path, "-e", "cpu-clock", *map(str, options))
    wanted = recording.periods("sym")
    for fields in ([], ["--header", "--ns", "-F", "+pid,+misc"], ["--show-task-events", "--show-mmap-events"]):
        top = own_top(recording.script(*fields))
        assert (top["heavy"][0], top["light"][0]) == (wanted["heavy"], wanted["light"])
        assert sum(own for own, _ in top.values()) == wanted.total()
    # The clock of the process leaves out the time that a hypervisor takes, and perf's does not.
    assert wanted.total() == pytest.approx(recording.cpu_ns, rel=0.25)

    db.load("--threads", recording.text)
    threads = dict(db.rows("SELECT thread, sum(value) FROM samples GROUP BY 1"))
    assert {name: threads[name] for name in ("heavy worker 1", "light 2/3 [4]")}.items() <= recording.periods(
        "comm"
    ).items()
    span_ms = float(re.search(r"sample duration : *([\d.]+) ms", recording.perf("report", "--header-only"))[1])
    assert db.rows("SELECT event, kind, unit, (end_time - start_time) * 1000 FROM profiles") == [
        ("cpu", "delta", "ns", pytest.approx(span_ms + 2, abs=2))
    ]
    assert 'perf.data; read the output of "perf script -i FILE"' in stackwell("top", recording.data, status=1).stderr


@pytest.mark.slow
def test_each_event_of_a_recording_has_its_own_total(spinner, tmp_path, db):
    recording = Recording(spinner, tmp_path, "-g", "-d", "-e", "task-clock,page-faults")
    text = recording.perf("report", "--stdio", "--no-children")
    clock, faults = map(int, re.findall(r"Event count \(approx\.\): (\d+)", text))
    db.load(recording.script())
    assert db.rows("SELECT event, kind, unit, value FROM profiles ORDER BY 1") == [
        ("cpu", "delta", "ns", clock),
        ("page-faults", "delta", "count", faults),
    ]


@pytest.mark.slow
def test_inlined_frames_and_source_lines_are_read(spinner, tmp_path):
    recording = Recording(spinner, tmp_path, "-e", "cpu-clock", "-F", "99", "--call-graph", "dwarf")
    stacks = folded(recording.script())
    # perf can give one address of the inlined function its caller's name, and that address may be the hottest.
    in_spin = re.findall(r"^heavy .* (\d+) cpu-clock: *\n.* spin\+\S+ \(inlined\)$", recording.text.read_text(), re.M)
    assert sum(value for stack, value in stacks.items() if stack.endswith(";heavy;spin")) == sum(map(int, in_spin)) > 0
    lines = folded(recording.script("-F", "+srcline"), "--by", "line")
    assert any(re.search(r";heavy spinner\.cc:30;spin spinner\.cc:2[234]$", stack) for stack in lines)
    assert sum(lines.values()) == sum(stacks.values())


@pytest.mark.slow
def test_a_recording_with_no_times_is_read(spinner, tmp_path):
    recording = Recording(spinner, tmp_path, "-e", "cpu-clock", "-g", "-c", str(PERIOD_NS))
    assert sum(folded(recording.script("-F", "-time")).values()) == recording.periods("sym").total()


CHAINS = b"""\
tmux: server 12/13 [001]   100.000000:       7000 cycles:P:
\tffffffff81000010 do_syscall_64+0x5b ([kernel.kallsyms])
\t            1234 [unknown] (/usr/lib/libc.so.6 (deleted))
\t            2345 std::function<void (int)>::operator()(int) const+0x1f (/opt/my app (v2)/shop)
\t            3456 _ZN4shop4Cart4fillEv+0x10 (/opt/shop)
\t    7f0000004567 JS:*total /srv/cart.js:5:14+0x2 (/tmp/perf-12.map)
\t               0 [unknown] ([unknown])

:-1    -1 [000]   100.250000:       5000 cycles:P:

cafe 14 [000]   100.500000: sched:sched_switch: prev_comm=cafe prev_pid=14 ==> next_prio=120
\tffffffff81000020 __schedule+0x1 ([kernel.kallsyms])
"""


def test_names_events_and_the_duration_are_read_from_unusual_lines(db, file):
    db.load("--threads", file(CHAINS))
    frames = "JS:*total /srv/cart.js:5:14;shop::Cart::fill();std::function<void (int)>::operator()(int) const"
    assert db.rows("SELECT event, unit, thread, stack, samples, value FROM samples ORDER BY value DESC") == [
        ("cycles", "count", "tmux: server", f"[unknown];{frames};[libc.so.6];do_syscall_64", 1, 7000),
        ("cycles", "count", ":-1", "[no stack]", 1, 5000),
        ("sched:sched_switch", "samples", "cafe", "__schedule", 1, 1),
    ]
    assert db.rows("SELECT DISTINCT kind, round(end_time - start_time, 3) FROM profiles") == [("delta", 0.5)]


def test_two_clocks_are_not_added_up(db, file):
    db.load(file(b"a 1 1.0: 100 cpu-clock:u: 10 f (/a)\na 1 1.1: 90 task-clock: 10 f (/a)\n"))
    assert db.rows("SELECT event, unit, stack, value FROM samples ORDER BY 1") == [
        ("cpu-clock:u", "ns", "f", 100),
        ("task-clock", "ns", "f", 90),
    ]


def test_a_clock_with_no_periods_counts_samples(db, file):
    db.load("--sample-rate", "100", file(b"java 1 1.0: cpu-clock:\n\t10 f (/a)\n\n" * 3))
    assert db.rows("SELECT event, unit, value, value_ns FROM profiles") == [("cpu", "samples", 3, 3 * 10**7)]


def test_a_deep_stack_keeps_its_leaf_end(file):
    text = b"a 1 1.0: 5 cycles:\n" + b"".join(b"\t10 f%d (/a)\n" % n for n in range(5000))
    assert folded(file(text)) == {";".join(["[truncated]", *(f"f{n}" for n in range(4095, -1, -1))]): 5}


SAMPLE = b"a 1 1.0: 5 cycles:\n"
REFUSED = {
    "no event": (b"a 1 1.0:\n\t10 f (/a)\n", "line 1: the sample names no event"),
    "foreign line": (SAMPLE + b"<html>\n", 'line 2: "<html>" is neither a sample nor a frame'),
    "mixed periods": (SAMPLE + b"a 1 1.0: cycles:\n", "line 2: only some samples of this event have a period"),
    "too many events": (b"".join(b"a 1 1.0: e%d:\n" % n for n in range(1025)), "more than 1024 events"),
    "overflow": (b"a 1 1.0: 9000000000000000000 cycles:\n" * 2, "63 bits"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_bad_text_is_refused_with_its_cause(file, name):
    content, message = REFUSED[name]
    assert message in stackwell("top", file(content), status=1).stderr
