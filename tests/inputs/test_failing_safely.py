"""Output is whole or absent, inputs are safe, and nothing is left behind."""

import os
import resource
import signal
import subprocess
from pathlib import Path

import pytest
from files import edit, refused, to_bcf
from running import COMMAND, refusal

from hapwec_cli import assemble

ASSEMBLE = ["assemble", "reads.bam", "calls.vcf"]


@pytest.mark.parametrize(
    "output", ["calls.vcf", "./reads.bam", "reads.bam.bai", "ref.fa.fai", "link"]
)
def test_an_input_is_never_overwritten(written, output):
    os.symlink("calls.vcf", "link")
    refused("this is an input", output=output, reference="ref.fa")
    refused("this is an input", summary=output, reference="ref.fa")


def test_nor_is_one_that_a_standard_stream_stands_for(written):
    before = Path("calls.vcf").read_bytes()
    with open("calls.vcf", "rb") as calls:
        assert "is an input" in refusal(*ASSEMBLE[:2], "-", "-o", "calls.vcf", stdin=calls)
    with open("calls.vcf", "ab") as calls:
        done = subprocess.run(COMMAND + ASSEMBLE, stdout=calls, stderr=subprocess.PIPE)
    assert b"standard output: this is an input" in done.stderr
    assert Path("calls.vcf").read_bytes() == before


def test_outputs_that_cannot_be(written):
    refused("two outputs", output="same", summary="./same")
    refused("standard output: named for two outputs", output=None, summary="-")
    refused("cannot write in its folder", output="missing/out.vcf")
    for name in ("", ".", "new/"):
        refused("is a folder", output=name)


def test_a_failed_run_leaves_the_old_output(written):
    Path("old.vcf").write_text("earlier")
    refused("has no sample", output="old.vcf", samples="T", summary="run.json")
    assert Path("old.vcf").read_text() == "earlier"


@pytest.mark.parametrize(
    "calls, limit, named",
    [
        ("calls.vcf", 10_000, "temporary file"),
        ("calls.bcf", 10_000, "temporary file"),
        ("calls.vcf", 500_000, "out.vcf: cannot"),
    ],
)
def test_a_full_disk_is_named(whole, calls, limit, named):
    to_bcf()
    edit("calls.vcf", lambda text: text.replace(b"\n", b"\n##note=" + b"x" * 600_000 + b"\n", 1))
    before = set(os.listdir())
    message = refusal(
        *("assemble", "reads.bam", calls, "-o", "out.vcf"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    assert named in message and "free some space" in message
    assert set(os.listdir()) == before


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_standard_output_is_one_line(written):
    with open("/dev/full", "wb") as full:
        done = subprocess.run([*COMMAND, *ASSEMBLE, "-q"], stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 1 and len(done.stderr.splitlines()) == 1
    assert b"standard output: cannot write" in done.stderr


def test_a_closed_pipe_ends_quietly(written):
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([*COMMAND, *ASSEMBLE, "-q"], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (128 + signal.SIGPIPE, b"")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGUSR2, signal.SIGXCPU])
def test_a_signal_leaves_no_file_and_no_child(whole, folder, number):
    (scratch := folder / "scratch").mkdir()
    before = set(os.listdir())
    with subprocess.Popen(
        [*COMMAND, "assemble", "-", "calls.vcf", "-o", "out.vcf.gz", "-q", "-t", "2"],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=os.environ | {"TMPDIR": str(scratch)},
        start_new_session=True,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as process:
        # This is more than the pipes hold, so the decoder is at work when the write returns.
        process.stdin.write(Path("reads.sam").read_bytes())
        process.stdin.flush()
        assert list(scratch.iterdir())
        process.send_signal(number)
        assert process.wait(60) == 128 + number
        with pytest.raises(ProcessLookupError):
            os.killpg(process.pid, 0)
        assert process.stderr.read() == b""
    assert set(os.listdir()) == before and not list(scratch.iterdir())


def test_a_failing_worker_fails_the_run(written, monkeypatch):
    monkeypatch.setattr("hapwec_cli.commands.assemble.phase_stretch", lambda *arguments: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        assemble("reads.bam", "calls.vcf", "out.vcf", threads=2)
    assert not os.path.exists("out.vcf")


def test_a_file_is_written_even_if_standard_output_is_closed(written):
    subprocess.run([*COMMAND, *ASSEMBLE, "-o", "x.vcf"], preexec_fn=lambda: os.close(1), check=True)
    written.check(Path("x.vcf").read_text())


@pytest.mark.parametrize("descriptor", [0, 1])
def test_a_closed_stream_that_is_needed_is_named(written, descriptor):
    reads = "reads.bam" if descriptor else "-"
    message = refusal("assemble", reads, "calls.vcf", preexec_fn=lambda: os.close(descriptor))
    assert f"standard {('input', 'output')[descriptor]}: is closed" in message


def test_haplotag_names_a_closed_standard_output(written):
    message = refusal("haplotag", "reads.bam", "calls.vcf", preexec_fn=lambda: os.close(1))
    assert "standard output: is closed" in message


def test_a_file_is_written_even_if_standard_error_is_closed(written):
    subprocess.run([*COMMAND, *ASSEMBLE, "-o", "x.vcf"], preexec_fn=lambda: os.close(2), check=True)
    written.check(Path("x.vcf").read_text())


def test_usage_errors_are_one_line(written):
    assert "Missing argument" in refusal("assemble", "reads.bam")
    assert "--threads" in refusal(*ASSEMBLE, "-t", 0)
