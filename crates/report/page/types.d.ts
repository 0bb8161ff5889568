// The data that `src/html/` writes into the page. A kernel is a position in `Data.kernels`.

type KernelId = number | null;
type Period = [start: number, end: number];

interface Data {
  title: string;
  overview: Overview;
  kernels: Kernel[];
  kernelTable: TableData;
  timeline: TimelineData;
  flame: Frame | null;
  roofline: string | null;
  diff: TableData | null;
  metricDiff: TableData | null;
  ranks: Ranks | null;
  tables: [title: string, table: TableData][];
}

interface Overview {
  headline: string;
  details: string[];
  caveats: string[];
  path: { name: string; ns: number }[];
  findings: Finding[];
  questions: { question: string; command: string }[];
}

interface Finding {
  rule: string;
  /** The time and its share; null for a failure. */
  saving: [string, string] | null;
  evidence: string;
  where: string;
  next: string;
  kernel: KernelId;
  period: Period | null;
}

interface Kernel {
  name: string;
  label: string;
  facts: [name: string, value: string][];
  source: string | null;
  memory: Record<string, number> | null;
  panels: Panel[] | null;
}

interface Panel {
  title: string;
  tables: TableData[];
}

interface Ranks {
  verdict: string;
  bars: { rank: number; isStraggler: boolean; parts: number[] }[];
  tables: TableData[];
}

interface TableData {
  title: string;
  columns: { heading: string; isText: boolean }[];
  rows: { kernel: KernelId; cells: [shown: string, value: number | null][] }[];
  notes: string[];
}

interface TimelineData {
  names: { kind: string; label: string; kernel: KernelId }[];
  tracks: { process: string; label: string; rows: number[] }[];
  curves: { label: string; points: [start: number, end: number, value: number][] }[];
}

interface Frame {
  name: string;
  ns: number;
  detail: string;
  kernel: KernelId;
  children: Frame[];
}

/** One line of the timeline: a row of bars, a curve, or else a process's heading. */
interface Strip {
  label: string;
  top: number;
  height: number;
  bars?: Bars;
  points?: TimelineData["curves"][number]["points"];
  peak?: number;
}
