use crate::support::cuda::{self, Machine};
use crate::support::{Run, warpwave};
use crate::{Folder, WARPS};

#[test]
fn filters_select_by_kernel_iteration_and_range() {
    let script = "launch 4 gemm; nvtx solve; launch 3 norm; end; launch 3 gemm_small";
    let cases: [(&[&str], &str); 4] = [
        (&["-k", "^gemm", "--exclude-kernel", "small"], "1 2 3 4"),
        (&["--iterations", "1,3-"], "1 3 4 5 7 8 10"),
        (&["--range", "solve"], "1 2 3"),
        (&["-k", "absent"], ""),
    ];
    for (flags, dispatches) in cases {
        let folder = Folder::new();
        let outcome = folder.count_with(flags, &[WARPS], script).succeeds();
        assert_eq!(folder.dispatches_with(WARPS), dispatches, "{flags:?}");
        assert_eq!(outcome.stderr.contains("No kernel was measured"), dispatches.is_empty());
    }
}

#[test]
fn wrong_requests_are_refused_before_the_program_starts() {
    let cases: [(&[&str], &str); 7] = [
        (&["--counters", "dram__byte_read.sum"], "Near matches: dram__bytes_read.sum"),
        (&["--counters", "dram__bytes_read"], "Near matches: dram__bytes_read.sum"),
        (&["--counters", "TCC_HIT_sum"], "has no counter \"TCC_HIT_sum\""),
        (&["--counters", "ocupancy"], "Did you mean \"Occupancy\""),
        (&["--counters", "-k", "("], "no regular expression"),
        (&["--counters", "--iterations", "0"], "count from 1"),
        (&["--counters", "--sample-counters"], "cannot be used with"),
    ];
    for (flags, complaint) in cases {
        let folder = Folder::new();
        let outcome = folder.command(flags, "print ran").run().exits_with(2).says(complaint);
        assert!(outcome.stdout.is_empty() && !folder.capture().exists());
    }
}

#[test]
fn a_refused_permission_is_reported_with_its_fix_before_the_program_starts() {
    let folder = Folder::new();
    let mut command = folder.command(&["--counters"], "print ran");
    let outcome =
        command.env("CUDA_DOUBLE_FAILS", "cuptiProfilerInitialize=35").run().exits_with(1);
    let outcome = outcome.says("NVreg_RestrictProfilingToAdminUsers=0").says("still gives a trace");
    assert_eq!(outcome.stdout, "");
}

#[test]
fn without_cupti_the_fix_is_named() {
    let mut command = warpwave();
    cuda::install(&mut command, Machine::NoCupti).env("PATH", "").env_remove("VIRTUAL_ENV");
    command
        .args(["record", "--counters", "--", "/bin/true"])
        .run()
        .exits_with(1)
        .says("pip install");
}

#[test]
fn a_failure_of_the_backend_leaves_the_program_and_its_trace_unharmed() {
    let folder = Folder::new();
    let mut command = folder.command(&["--counters", WARPS], "launch 5; print done");
    let outcome = command.env("CUDA_DOUBLE_FAILS", "cuptiProfilerBeginPass=27").run().succeeds();
    outcome.prints("done").says("CUPTI_ERROR_NOT_SUPPORTED").says("API version");
    assert_eq!(folder.query("select count(*) from kernels"), ["5"]);
}
