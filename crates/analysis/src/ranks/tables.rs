//! A job as tables.

use super::Job;
use crate::durations::share_pct;
use crate::{Cell, Column, Kind, Table, row, units};

impl Job {
    pub fn rank_table(&self) -> Table {
        let mut table = Table::new([
            Column::new("rank", "Rank", Kind::Exact),
            Column::new("clock_offset_ns", "Clock offset", Kind::Duration),
            Column::new("compute_ns", "Compute", Kind::Duration),
            Column::new("communication_ns", "Communication", Kind::Duration),
            Column::new("wait_ns", "Waiting", Kind::Duration),
            Column::for_scripts("straggler", Kind::Text),
            Column::new("overlap_ns", "Overlap", Kind::Duration),
            Column::detail("overlap_pct", "Communication hidden", Kind::Percent),
            Column::new("idle_ns", "Idle", Kind::Duration),
            Column::detail("clock_uncertainty_ns", "Clock uncertainty", Kind::Duration),
            Column::detail("clock_drift_ppm", "Drift (ppm)", Kind::Number),
            Column::detail("kernel_count", "Kernels", Kind::Count),
            Column::detail("host", "Host", Kind::Text),
            Column::for_scripts("pid", Kind::Exact),
            Column::for_scripts("device", Kind::Exact),
            Column::for_scripts("complete", Kind::Text),
            Column::for_scripts("source", Kind::Text),
            Column::for_people("", Kind::Text),
        ]);
        for rank in &self.ranks {
            let (gpu, clock, is_straggler) =
                (&rank.gpu, rank.clock, self.is_straggler(rank.number));
            table.push(row![
                rank.number,
                clock.map(|clock| Cell::Integer(clock.offset_ns)),
                gpu.compute_ns,
                gpu.communication_ns,
                rank.wait_ns,
                is_straggler,
                gpu.overlap_ns,
                share_pct(gpu.overlap_ns, gpu.communication_ns),
                gpu.idle_ns(),
                clock.map(|clock| clock.uncertainty_ns.ceil() as u64),
                clock.map(|clock| clock.drift * 1e6),
                gpu.kernel_count,
                Cell::known(&gpu.host),
                gpu.pid,
                gpu.device,
                gpu.is_complete,
                Cell::known(&rank.source),
                if is_straggler { "slow" } else { "" },
            ]);
        }
        table.notes.push(self.alignment());
        table.notes.extend(self.sampling_note());
        table.titled("Ranks")
    }

    pub fn slow_kernel_table(&self) -> Table {
        let mut table = Table::new([
            Column::new("rank", "Rank", Kind::Exact),
            Column::new("name", "Kernel", Kind::Kernel),
            Column::new("total_ns", "Total", Kind::Duration),
            Column::new("typical_ns", "Elsewhere", Kind::Duration),
            Column::new("change_pct", "Change", Kind::Change),
        ]);
        for straggler in &self.stragglers {
            for kernel in &straggler.kernels {
                let change = share_pct(kernel.total_ns - kernel.typical_ns, kernel.typical_ns);
                table.push(row![
                    straggler.rank,
                    &kernel.name,
                    kernel.total_ns,
                    kernel.typical_ns,
                    change
                ]);
            }
        }
        table.titled("Kernels that are slower on a straggler")
    }

    pub fn bandwidth_table(&self) -> Table {
        let mut table = Table::new([
            Column::new("operation", "Collective", Kind::Text),
            Column::new("group_size", "Ranks", Kind::Exact),
            Column::new("bytes", "Size", Kind::Bytes),
            Column::new("calls", "Calls", Kind::Count),
            Column::new("mean_transfer_ns", "Transfer", Kind::Duration),
            Column::for_people("Bandwidth", Kind::Exact),
            Column::for_people("On the bus", Kind::Exact),
            Column::for_scripts("bytes_per_second", Kind::Number),
            Column::for_scripts("bus_bytes_per_second", Kind::Number),
            Column::for_scripts("has_all_ranks", Kind::Text),
        ]);
        for total in &self.bandwidths {
            let mean_ns = total.transfer_ns / total.calls as f64;
            let rate = (mean_ns > 0.0).then(|| total.bytes as f64 * 1e9 / mean_ns);
            let factor = total.group_size.and_then(|size| total.operation.bus_factor(size));
            let on_bus = rate.zip(factor).map(|(rate, factor)| rate * factor);
            table.push(row![
                total.operation.label(),
                total.group_size,
                total.bytes,
                total.calls,
                mean_ns,
                rate.map(units::bandwidth),
                on_bus.map(units::bandwidth),
                rate,
                on_bus,
                total.has_all_ranks,
            ]);
        }
        if self.bandwidths.iter().any(|total| !total.has_all_ranks) {
            let note = "Some ranks of these groups are not in the input, so a transfer may include \
                        waiting for them, and the true bandwidth may be higher.";
            table.notes.push(note.into());
        }
        table.notes.extend(self.sampling_note());
        table.titled("Collectives of known size")
    }

    fn sampling_note(&self) -> Option<String> {
        let mut series = self.ranks.iter().flat_map(|rank| &rank.gpu.series);
        series.any(|series| series.is_sampled()).then(|| {
            "Waiting and bandwidth are estimated from a sample of each rank's collectives.".into()
        })
    }
}
