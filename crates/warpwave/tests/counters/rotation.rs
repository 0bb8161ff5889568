use crate::support::Run;
use crate::support::background::run_until_saved;
use crate::{FMA, Folder, TWO_PASSES, WARPS};

#[test]
fn a_kernel_of_64_threads_has_two_waves() {
    let folder = Folder::new();
    folder.count(&["SQ_WAVES"], "launch 3 one 1000 1 64").says("in 1 pass on Test double");
    let waves = "select dispatch_id, kernel, value, imputed from counters where name = 'SQ_WAVES' order by 1";
    assert_eq!(folder.query(waves), ["1|one|2|0", "2|one|2|0", "3|one|2|0"]);
}

/// The double ends the program if one does.
#[test]
fn no_flush_meets_the_beginning_of_a_session() {
    let folder = Folder::new();
    let mut command =
        folder.command(&["--counters", "SQ_WAVES"], "malloc 64; launch 3 one 1000 1 64");
    command.env("CUDA_DOUBLE_FAILS", "slow-session=500").run().succeeds();
    assert_eq!(folder.dispatches_with(WARPS), "1 2 3");
}

#[test]
fn gaps_are_filled_and_a_covered_kernel_runs_freely() {
    let folder = Folder::new();
    let outcome = folder.count_with(&["--launches", "2"], &TWO_PASSES, "launch 100");
    outcome.succeeds().says("in 2 passes").says("Traced").says("not replayed");
    // The first two launches come after other launches than the rest do.
    assert_eq!(folder.dispatches_with(WARPS), "1 2 3 4");
    assert_eq!(folder.dispatches_with(FMA), "1 2 3 4");
    let imputed = format!(
        "select sum(imputed) from counters where name in ('{FMA}', '{WARPS}') group by dispatch_id"
    );
    assert_eq!(folder.query(&imputed), ["1"; 4]);
    assert_eq!(folder.query("select count(*) from kernels"), ["100"]);
}

#[test]
fn launches_borrow_from_the_same_place_in_the_step() {
    let folder = Folder::new();
    let step = "launch 2 norm; launch 1 gemm 3000; launch 2 gelu; launch 1 gemm 7000";
    folder.count(&TWO_PASSES, &format!("repeat 5; {step}; end"));
    let values = format!(
        "select duration_ns, value, count(*) from counters c join kernels using (dispatch_id) \
         where kernel = 'gemm' and c.name = '{FMA}' group by 1, 2"
    );
    assert_eq!(folder.query(&values), ["3000|3000|5", "7000|7000|5"]);
}

#[test]
fn a_kernel_that_runs_too_few_times_is_named_and_keeps_its_gaps() {
    let folder = Folder::new();
    let outcome = folder.count(&TWO_PASSES, "launch 1 rare; launch 2 usual");
    let note = folder.query("select message from losses where cause = 'kernel-not-covered'");
    assert!(note[0].contains("metrics: rare. ") && note[0].contains("--replay kernel"), "{note:?}");
    outcome.says("too few times");
    assert_eq!(folder.dispatches_with(WARPS), "2 3");
}

#[test]
fn launches_on_several_threads_keep_their_own_counters() {
    let folder = Folder::new();
    let script = "threads 4; repeat 40; launch 1 a 100 1; launch 1 b 100 2; end; end";
    folder.count_with(&["--launches", "all"], &[WARPS], script).succeeds();
    let warps = format!(
        "select kernel, value, count(*) from counters where name = '{WARPS}' group by 1, 2"
    );
    assert_eq!(folder.query(&warps), ["a|4|160", "b|8|160"]);
}

#[test]
fn a_forked_and_a_spawned_child_both_get_counters() {
    let folder = Folder::new();
    folder
        .count(&[WARPS], "fork; launch 10; sleep 100; end; spawn; launch 20; sleep 100; end; wait");
    let counts =
        format!("select count(*) from counters where name = '{WARPS}' group by pid order by 1");
    assert_eq!(folder.query(&counts), ["10", "20"]);
}

#[test]
fn a_kill_keeps_the_counters_that_were_read() {
    let folder = Folder::new();
    folder.count_with(&[], &[WARPS], "launch 5; flushed 2; raise 9");
    assert_eq!(folder.dispatches_with(WARPS), "1 2 3 4 5");
}

#[test]
fn a_kill_keeps_the_work_of_a_program_that_is_ahead_of_its_gpu() {
    for (flags, table) in [
        (&["--launches", "2", "--counters", WARPS][..], "counters"),
        (&["--sample-counters"], "counter_samples"),
        (&["--pc-sampling"], "pc_samples"),
    ] {
        // The queue never has room. With the delay, each flush misses the first pause in the launches.
        for plan in ["", "late-flush=150"] {
            let folder = Folder::new();
            let script = "detached; flood 50 early; touch half; flood 100000 later; end; \
                          until half; end; flushed 2; until saved; end; raise 9";
            let mut command = folder.command(flags, script);
            command.env("CUDA_DOUBLE_FAILS", plan);
            let is_measured = format!("select count(*) > 0 from {table}");
            run_until_saved(&mut command, &folder.capture(), &is_measured).says("SIGKILL");
            let early = folder.query("select count(*) from kernels where name = 'early'");
            assert_eq!(early, ["50"], "{flags:?} {plan}");
        }
    }
}

#[test]
fn the_counters_are_not_given_back_during_a_collective() {
    let folder = Folder::new();
    let script = "launch 1; collective; sleep 1200; launch 1; stream-capture; sleep 500; end; end";
    folder.count_with(&["--launches", "1"], &[WARPS], script).succeeds();
    assert_eq!(folder.query("select count(*) from kernels"), ["3"]);
}

#[test]
fn ranks_share_out_the_passes() {
    let folder = Folder::new();
    for rank in ["0", "1"] {
        let flags = [&["--spread-over-ranks", "--counters"][..], &TWO_PASSES].concat();
        let mut command = folder.command(&flags, "launch 1 once 700");
        let outcome = command.envs([("RANK", rank), ("WORLD_SIZE", "2")]).run().succeeds();
        assert!(!outcome.says("the ranks share out").stderr.contains("too few"));
    }
    let passes = "select pass from counter_passes order by 1";
    assert_eq!(folder.query(passes), ["0", "1"]);
    let capture = formats::open(&folder.capture(), &formats::Options::default()).unwrap();
    let frame = capture::frame::Frame::from_processes(&capture.processes).unwrap();
    for (name, value) in [(FMA, 700.0), (WARPS, 1024.0)] {
        let mut values = [0.0; 2];
        frame.read(frame.counter(name).unwrap(), &mut values);
        assert_eq!(values, [value; 2]);
    }
}
