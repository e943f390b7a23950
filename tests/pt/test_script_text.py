"""The forms that the text of `perf script` takes."""

import json

import pytest
from support.programs import hopstitch

CALLEE = "std::map<int, int>::operator[](int const&) const"


def functions(text, *words):
    report = json.loads(hopstitch("profile", "-", "--json", *words, input=text).stdout)
    return report, {row["name"]: (row["calls"], row["total_ns"], row["incomplete"]) for row in report["functions"]}


@pytest.mark.parametrize("head, event, file", [
    ("7/8", "", ""),
    ("  feed 2 a     8 [003]", "1 branches:u:", " (/opt/a (deleted))"),
    ("feed 7/8", "branches:uH:", " (/opt/a)"),
    ("", "", ""),
])
def test_optional_fields(head, event, file):
    text = f"""# a header
{head} 5.000000100: {event}   call   401010 main+0x10{file} =>   402000 {CALLEE}+0x0{file}
{head} 5.000000150: {event}   jcc    402005 {CALLEE}+0x5{file} =>   409000 {CALLEE} [clone .cold]+0x0{file}
something else
{head} 5.000000200: {event}   tr end  syscall  409004 {CALLEE} [clone .cold]+0x4{file} =>  0 [unknown]
{head} 5.000000300: {event}   tr strt   0 [unknown] =>  409006 {CALLEE} [clone .cold]+0x6{file}
{head} 5.000000340: {event}   return (x) 402009 {CALLEE}+0x9{file} => 401015 main+0x15{file}\t IPC: 1.0 (1/1)
"""
    report, found = functions(text)
    assert found == {CALLEE: (1, 240, 0), "main": (0, 0, 1)}
    assert report["skipped_lines"] == 1


def test_an_error_breaks_only_its_own_thread():
    text = "".join(f"1/{tid} 1.000000000: call 10 main+0x10 => 50 f{tid}+0x0\n" for tid in (1, 2))
    text += " instruction trace error type 1 time 1.000000005 cpu 0 pid 1 tid 2 ip 0x50 code 5: Failed\n"
    text += "x" * 200_000 + "\n"
    text += "".join(f"1/{tid} 1.000000009: return 51 f{tid}+0x1 => 15 main+0x15\n" for tid in (1, 2))
    report, found = functions(text)
    assert (found["f1"], found["f2"]) == ((1, 9, 0), (1, 0, 2))
    assert (report["decode_errors"], report["skipped_lines"]) == (1, 1)


def test_a_longjmp_from_code_with_no_name_ends_the_calls_that_it_skips():
    text = """1/1 1.000000000: call 10 main+0x10 => 50 thrower+0x0
1/1 1.000000010: call 54 thrower+0x4 => 900 [unknown]
1/1 1.000000030: jmp 920 [unknown] => 18 main+0x18
1/1 1.000000100: call 1c main+0x1c => 70 after+0x0
1/1 1.000000105: return 71 after+0x1 => 21 main+0x21
"""
    found = functions(text)[1]
    assert (found["thrower"], found["after"]) == ((1, 30, 0), (1, 5, 0))


def test_a_listing_names_what_perf_could_not(tmp_path):
    (tmp_path / "nm.txt").write_text("0000000000001000 T main\n0000000000001100 t _ZN1a1bEv\n                 U puts\n")
    text = "1 1.000001: call 1010 [unknown] => 1100 [unknown]\n1 1.000003: return 1101 [unknown] => 1015 [unknown]\n"
    report, found = functions(text, "--symbols", tmp_path / "nm.txt")
    assert found["a::b()"] == (1, 2000, 0) and report["resolution_ns"] == 1000


def test_text_without_flags_says_how_to_print_it():
    text = "feed 8 [003] 5.000000100: 1 branches:u: 401010 main+0x10 (a) => 402000 f+0x0 (a)\n"
    assert "-F pid,tid,time,flags" in hopstitch("profile", "-", input=text, status=2).stderr
