//! `ranks` on generated jobs.

use capture::Cause;
use tempfile::tempdir;

use crate::generated_job::*;
use crate::support::{CsvRow, Run, warpwave};
use crate::timelines::read_back;

fn analysed(job: GeneratedJob) -> (Vec<GeneratedRank>, Vec<CsvRow>) {
    let truth = job.generate();
    let rows = ranks_csv(saved(&truth), &[]).csv();
    (truth, rows)
}

/// Within 50 us, and within the stated uncertainty.
#[track_caller]
fn assert_aligned(truth: &[GeneratedRank], rows: &[CsvRow]) {
    let found =
        column(rows, "clock_offset_ns").into_iter().zip(column(rows, "clock_uncertainty_ns"));
    for (rank, (offset_ns, uncertainty_ns)) in column(rows, "rank").into_iter().zip(found) {
        let error_ns = (offset_ns - truth[rank as usize].offset_ns).abs();
        assert!(error_ns <= uncertainty_ns.min(50e3), "rank {rank}: {error_ns} {uncertainty_ns}");
        assert!(uncertainty_ns < 150e3, "rank {rank}: {uncertainty_ns}");
    }
}

#[test]
fn offsets_and_drift_are_recovered() {
    for (seed, drift) in [(1, 0.0), (2, 0.0), (3, 50e-6), (4, 500e-6)] {
        let job = GeneratedJob { seed, drift, ranks: 8, steps: 400, ..Default::default() };
        let (truth, rows) = analysed(job);
        assert_aligned(&truth, &rows);
        for (rank, drift_ppm) in truth.iter().zip(column(&rows, "clock_drift_ppm")) {
            assert!((rank.drift * 1e6 - drift_ppm).abs() < 8.0, "{} {drift_ppm}", rank.drift);
        }
    }
}

#[test]
fn a_rank_five_percent_slower_is_named_and_with_none_none_is() {
    for (seed, ranks) in (1..).zip([2, 2, 3, 4, 4, 8, 16, 64]) {
        let (healthy, slow) =
            (GeneratedJob { seed, ranks, ..Default::default() }, usize::from(seed) % ranks);
        let slowed = GeneratedJob { slow: Some((slow, "", 1.05)), ..healthy.clone() };
        assert_eq!(stragglers(&analysed(healthy).1), [0; 0], "{seed}");
        assert_eq!(stragglers(&analysed(slowed).1), [slow], "{seed}");
    }
}

#[test]
fn compute_and_waiting_equal_the_truth_also_from_a_sample_of_a_long_run() {
    for steps in [60, 20_000] {
        let truth =
            GeneratedJob { steps, slow: Some((1, "", 1.2)), ..Default::default() }.generate();
        let outcome = ranks_csv(saved(&truth), &[]);
        assert_eq!(outcome.stderr.contains("estimated from a sample"), steps > 4096);
        let rows = outcome.csv();
        let [compute, wait] = ["compute_ns", "wait_ns"].map(|name| column(&rows, name));
        for (number, rank) in truth.iter().enumerate() {
            assert!((compute[number] / rank.compute_ns - 1.0).abs() < 1e-5);
            assert!((wait[number] - rank.wait_ns).abs() < 0.02 * truth[0].wait_ns, "{wait:?}");
        }
        assert_aligned(&truth, &rows);
        assert_eq!(stragglers(&rows), [1]);
    }
}

#[test]
fn the_kernel_that_makes_it_slow_is_named() {
    let job =
        saved(&GeneratedJob { slow: Some((2, "attention", 1.5)), ..Default::default() }.generate());
    let kernels = ranks_csv(&job, &["--table", "kernels"]).csv();
    assert_eq!((kernels.len(), &*kernels[0]["rank"], &*kernels[0]["name"]), (1, "2", "attention"));
    assert!((column(&kernels, "change_pct")[0] - 50.0).abs() < 3.0);
    let text = warpwave().env("COLUMNS", "300").arg("ranks").arg(job.path()).run().succeeds();
    text.prints("Rank 2 (on node2) is the straggler").prints("most in attention");
}

#[test]
fn a_slow_host_is_a_straggler_and_one_hiccup_is_not() {
    let steady =
        saved(&GeneratedJob { pause: Some((3, |_| 1e6)), ..Default::default() }.generate());
    let text = warpwave().env("COLUMNS", "300").arg("ranks").arg(steady.path()).run().succeeds();
    text.prints("Rank 3 (on node3) is the straggler").prints("launches them late");
    let once =
        GeneratedJob { pause: Some((3, |step| f64::from(step == 0) * 2e9)), ..Default::default() };
    assert_eq!(stragglers(&analysed(once).1), [0; 0]);
}

#[test]
fn a_slow_gpu_is_named_where_the_others_wait_on_the_host() {
    let mut truth = GeneratedJob { slow: Some((1, "", 1.05)), ..Default::default() }.generate();
    for rank in &mut truth {
        for all_reduce in rank.process.tables.kernels.iter_mut().skip(3).step_by(4) {
            all_reduce.start_ns = all_reduce.end_ns - TRANSFER_NS as u64;
        }
    }
    let rows = ranks_csv(saved(&truth), &[]).csv();
    assert_eq!((column(&rows, "wait_ns"), stragglers(&rows)), (vec![0.0; 4], vec![1]));
}

#[test]
fn ranks_that_take_turns_on_one_gpu_are_not_blamed_for_coming_last() {
    let mut truth = GeneratedJob { pause: Some((3, |_| 1e6)), ..Default::default() }.generate();
    for GeneratedRank { process, .. } in &mut truth {
        process.info.host = "node".into();
        process.tables.devices[0].uuid = process.strings.intern("GPU-1");
    }
    assert_eq!(stragglers(&ranks_csv(saved(&truth), &[]).says("share a GPU").csv()), [0; 0]);
}

#[test]
fn ranks_that_share_no_group_align_through_others_and_only_the_cause_is_named() {
    for states_sizes in [true, false] {
        let (slow, tensor_parallel) = (Some((6, "", 1.2)), 4);
        let job =
            GeneratedJob { ranks: 16, slow, tensor_parallel, states_sizes, ..Default::default() };
        let (truth, rows) = analysed(job);
        assert_aligned(&truth, &rows);
        assert_eq!(stragglers(&rows), [6]);
    }
}

#[test]
fn a_rank_that_began_to_record_later_is_not_off_by_steps() {
    let mut truth = GeneratedJob::default().generate();
    truth[1].process.tables.kernels.drain(..3 * 4);
    truth[0].process.tables.kernels.truncate(50 * 4);
    let rows = ranks_csv(saved(&truth), &[]).csv();
    assert_aligned(&truth, &rows);
    assert_eq!(stragglers(&rows), [0; 0]);
}

/// As NCCL's did on a GPU that four ranks shared.
#[test]
fn ends_that_jump_widen_the_uncertainty_and_shift_nothing() {
    let mut truth = GeneratedJob { steps: 20, ..Default::default() }.generate();
    let all_reduces = truth[2].process.tables.kernels.iter_mut().skip(3).step_by(4);
    all_reduces.skip(11).for_each(|all_reduce| all_reduce.end_ns += 350_000);
    let rows = ranks_csv(saved(&truth), &[]).csv();
    let error_ns = (column(&rows, "clock_offset_ns")[2] - truth[2].offset_ns).abs();
    let uncertainty_ns = column(&rows, "clock_uncertainty_ns")[2];
    assert!(error_ns < uncertainty_ns && (150e3..1e6).contains(&uncertainty_ns), "{rows:?}");
}

#[test]
fn ranks_of_unrelated_jobs_are_not_aligned() {
    let mut truth = GeneratedJob::default().generate();
    let other = GeneratedJob { seed: 2, slow: Some((0, "", 1.1)), ..Default::default() };
    truth[3] = other.generate().remove(3);
    let outcome = ranks_csv(saved(&truth), &[]).says("No collective pairs up with rank 3");
    let rows = outcome.csv();
    assert_aligned(&truth, &rows[..3]);
    assert_eq!([&rows[3]["clock_offset_ns"], &rows[3]["wait_ns"]], ["", ""]);
}

#[test]
fn missing_and_damaged_ranks_are_named_and_the_rest_analysed() {
    let mut truth =
        GeneratedJob { ranks: 8, slow: Some((2, "", 1.1)), ..Default::default() }.generate();
    truth[5].process.tables.kernels.truncate(80);
    truth[5].process.add_loss(Cause::UncleanEnd, capture::Severity::Lost, None, "It was killed.");
    let job = saved(&truth[..6]);
    std::fs::write(job.path().join("node3-100/kernels.parquet"), "lost").unwrap();
    let outcome = ranks_csv(&job, &[]).says("no kernels of ranks 3, 6-7").says("node3-100");
    let rows = outcome.says("Incomplete (rank 5): It was killed.").csv();
    assert_eq!(column(&rows, "rank"), [0.0, 1.0, 2.0, 4.0, 5.0]);
    assert_aligned(&truth, &rows);
    assert_eq!(stragglers(&rows), [2]);
}

#[test]
fn bandwidth_leaves_out_the_waiting() {
    let job = GeneratedJob { states_sizes: true, slow: Some((1, "", 1.5)), ..Default::default() };
    let rows = ranks_csv(saved(&job.generate()), &["--table", "bandwidth"]).csv();
    assert_eq!((rows.len(), &*rows[0]["operation"], &*rows[0]["calls"]), (1, "all-reduce", "60"));
    for (name, truth) in [("bytes_per_second", 100e9), ("bus_bytes_per_second", 150e9)] {
        assert!((column(&rows, name)[0] / truth - 1.0).abs() < 0.01, "{rows:?}");
    }
}

#[test]
fn a_window_counts_from_each_rank_s_own_first_record() {
    let job = saved(&GeneratedJob::default().generate());
    let rows = ranks_csv(&job, &["--start", "101ms", "--end", "201ms"]).csv();
    assert!(column(&rows, "kernel_count").iter().all(|count| (70.0..77.0).contains(count)));
    warpwave()
        .arg("ranks")
        .arg(job.path())
        .args(["--start", "2s", "--end", "1s"])
        .run()
        .exits_with(2);
}

#[test]
fn the_merged_timeline_shows_chosen_ranks_on_one_clock() {
    let job = saved(&GeneratedJob { drift: 400e-6, ..Default::default() }.generate());
    let folder = tempdir().unwrap();
    let path = folder.path().join("job.pftrace");
    let timeline = |ranks| {
        let mut command = warpwave();
        command
            .arg("ranks")
            .arg(job.path())
            .arg("--timeline")
            .arg(&path)
            .args(["--ranks", ranks])
            .run()
    };
    timeline("9").exits_with(1).says("only ranks 0-3");
    timeline("0,2-3").succeeds();
    timeline("0").exits_with(1).says("already exists");
    let slices = read_back(&[path]).remove(0);
    assert_eq!(slices.len(), 3 * 60 * 4);
    let ends = |rank| {
        let own = slices.iter().filter(move |slice| slice.process.starts_with(rank));
        own.filter(|slice| slice.name == ALL_REDUCE).map(|slice| slice.end_ns).collect::<Vec<_>>()
    };
    for other in [ends("rank 2 "), ends("rank 3 ")] {
        let together =
            ends("rank 0 ").into_iter().zip(other).filter(|(a, b)| a.abs_diff(*b) < 50_000);
        assert_eq!(together.count(), 60);
    }
}
