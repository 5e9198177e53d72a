"""A job keeps within its share of the machine, and leaves its host as it was."""

import contextlib
import errno
import io
import os
import resource
import shutil
import subprocess
import threading
from pathlib import Path

import pysam
import pytest
from files import phased, refused
from running import COMMAND, refusal, succeed
from threadpoolctl import threadpool_info, threadpool_limits

from hapwec_cli import HapwecError, assemble, haplotag
from hapwec_cli.runtime import host


@pytest.mark.parametrize(
    "groups, files, cores",
    [
        ("0::/job/step", {"job/cpu.max": "250000 100000", "job/step/cpu.max": "max 100000"}, 3),
        ("0::/seen/from/outside", {"cpu.max": "50000 100000"}, 1),
        ("0::/", {"cpu.max": "9900000 100000"}, 16),
        ("1:cpu:/a\n0::/", {"cpu/a/cpu.cfs_quota_us": "400", "cpu/a/cpu.cfs_period_us": "100"}, 4),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 16),
    ],
)
def test_the_default_threads_respect_a_cpu_quota(written, monkeypatch, groups, files, cores):
    for name, text in {"own": groups, **files}.items():
        Path("cgroup", name).parent.mkdir(parents=True, exist_ok=True)
        Path("cgroup", name).write_text(text + "\n")
    monkeypatch.setattr(host, "_OWN_GROUPS", Path("cgroup/own"))
    monkeypatch.setattr(host, "_GROUP_ROOT", Path("cgroup"))
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    assert assemble("reads.bam", "calls.vcf", "out.vcf").threads == cores


def test_a_thread_that_cannot_start_is_named(written, monkeypatch):
    def fail(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", fail)
    refused("cannot start another thread.*--threads", threads=2)
    written.check(phased(threads=1))


def test_a_child_that_cannot_start_is_named_and_a_stale_errno_is_not(written, monkeypatch):
    def fail(*arguments):
        raise BlockingIOError(errno.EAGAIN, os.strerror(errno.EAGAIN))

    monkeypatch.setattr(subprocess, "_fork_exec", fail)
    refused("cannot start another thread or process", "reads.sam")
    monkeypatch.setattr(pysam, "FastaFile", fail)
    refused("the reference is truncated", reference="ref.fa")


def test_too_many_open_files_are_named_unless_the_limit_can_be_raised(written):
    reads = [shutil.copy("reads.bam", f"{number}.bam") for number in range(40)]
    command = "assemble", *reads, "calls.vcf", "-o", "out.vcf"

    def limit(hard):
        return lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (32, hard))

    assert "ulimit -n" in refusal(*command, preexec_fn=limit(32))
    assert not list(Path().glob(".hapwec-*"))
    succeed(*command, preexec_fn=limit(100))


def test_the_draft_of_a_killed_job_is_cleared_and_that_of_a_live_one_is_not(whole, folder):
    command = [*COMMAND, "assemble", "-", "calls.vcf", "-o", "out.vcf"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as job:
        job.stdin.write(Path("reads.bam").read_bytes()[:-28])  # more than a pipe holds
        job.stdin.flush()
        (draft,) = folder.glob(".hapwec-*")
        assemble("reads.bam", "calls.vcf", "out.vcf")
        assert draft.exists()
        job.kill()
    assemble("reads.bam", "calls.vcf", "other.vcf")
    assert draft.exists()
    assemble("reads.bam", "calls.vcf", "out.vcf")
    assert not draft.exists()


def test_a_standard_output_that_takes_only_text(written):
    with contextlib.redirect_stdout(io.StringIO()) as notebook:
        assemble("reads.bam", "calls.vcf")
        with pytest.raises(HapwecError, match="takes only text"):
            assemble("reads.bam", "calls.vcf", format="bcf")
        with pytest.raises(HapwecError, match="takes only text"):
            haplotag("reads.bam", "calls.vcf")
    written.check(notebook.getvalue())


def test_pysam_is_as_talkative_after_a_job_as_before(written):
    before = pysam.set_verbosity(2)
    phased(reference="ref.fa")
    assert pysam.set_verbosity(before) == 2


def test_blas_has_its_threads_back_when_the_last_of_two_jobs_ends():
    def threads():
        return {library["num_threads"] for library in threadpool_info()}

    first, second = contextlib.ExitStack(), contextlib.ExitStack()
    with threadpool_limits(2):
        before = threads()
        first.enter_context(host.one_blas_thread), second.enter_context(host.one_blas_thread)
        first.close()
        assert threads() == {1}
        second.close()
        assert threads() == before != {1}
