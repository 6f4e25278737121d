// The response types of the API, as docs/api.md and docs/provenance.md describe them.

type StateName = "checking" | "run" | "maybe" | "waiting" | "running" | "cached" | "ran" | "warned" | "accepted"
  | "failed" | "unstarted" | "skipped" | "unknown";
type Counts = Partial<Record<StateName, number>>;
type Params = Record<string, string>;

interface ProjectInfo { name: string; root: string; file: string; sets: string[]; keep_going: boolean; files: string }
interface WorkflowFile { file: string; text: string | null; revision: string; writable: boolean }
interface Draft { file: string; text?: string; sets: string[] }
interface ValidationError { message: string; line: number; column: number }
interface RunRequest { sets: string[]; recipes: string[]; targets: string[] }

interface Reason {
  reason: string | null; reason_code: string | null; reason_path: string | null; reason_upstream: string | null;
}

interface Task extends Reason {
  id: string; builtin: string | null; line: number; needs: { task: string; input: boolean }[]; swept: string[];
  outputs: string[]; counts: Counts; included_from: string | null; environment: string | null; checkpoint: boolean;
  grows: boolean; pending: boolean; reasons: { restorable: number; remote: number; resumable: number };
}

interface ActiveRun {
  id: number; file: string; shown: boolean; launched_here: boolean; request: RunRequest; seconds: number;
  seconds_left: number | null; wanted: number; settled: number; stopping: boolean; notices: string[];
  running: { task: string; instance: string; worker: string | null; seconds: number }[];
  workers: { name: string; succeeded: number; failed: number }[];
}

interface RecordedRun {
  run: number; file: string; status: string; started: number; ended: number | null; host: string;
  commit: string | null; branch: string | null; dirty: boolean | null; request: RunRequest;
  ran: number | null; cached: number | null; failed: number | null; skipped: number | null;
}

interface QueuedCommand {
  id: number; title: string; state: "waiting" | "running" | "ended"; exit_code: number | null;
  messages: string | null;
}

interface RetryPlan {
  dependants: number; others: { task: string; count: number; reason: string; acceptable: boolean }[];
}

interface PageState {
  draft: string; workflow: string; revision: string | null; checking: boolean; running: boolean;
  problem: ValidationError | null; to_run?: number; maybe?: number; tasks: Task[] | null; run: ActiveRun | null;
  last_run: RecordedRun | null; launches: QueuedCommand[]; searches?: SearchStatus[];
}

interface InstanceSummary extends Reason { instance: string; task: string; state: StateName; params: Params }
interface InstanceList { instances: InstanceSummary[]; total: number }

interface Attempt {
  id: number; run: number; attempt: number; state: string; started: number; seconds: number; cpu_seconds: number;
  peak_memory: number; exit_code: number | null; message: string | null; reason: string | null; command: string;
  executor: string | null; host: string | null;
}

interface InstanceDetail extends InstanceSummary {
  worker: string | null;
  command: string | null; outputs: Record<string, string>; needs: InstanceList; needed_by: InstanceList;
  attempts: Attempt[];
}

interface Lineage {
  commit: string | null; branch: string | null; dirty: boolean | null;
  results: { task: string; path: string; run: number; accepted: object | null }[];
  sources: { path: string; digest: string; now: string }[];
  programs: { path: string }[];
  packages: { name: string; version: string; now: string | null }[];
}

interface TextChunk { text: string; offset: number; end: number; size: number }
interface ResultFile { instance: string; path: string; size: number; modified: number }

type MetricValue = number | string | null | undefined;
/** In the page, `name` is a row's key, and `label` the name that the server and the user know. */
interface MetricColumn { name: string; label: string; kind: string; decimals?: number }
interface MetricRow {
  [name: string]: MetricValue; task: string; status: string; instance?: string; instances?: number; run?: string;
}
interface MetricTable { columns: MetricColumn[]; rows: MetricRow[]; count: number; params: string[]; warnings: string[] }
interface Curve {
  instance: string; status: string; name: string; file: string | null; step: string | null;
  points: { x: number; y: number | null }[];
}
interface SearchStatus {
  param: string; per: Params; state: string; objective: string; direction: string; trials: number; done: number; failed: number;
  best: { trial: number; params: Params; objectives: Record<string, number> }[];
  history: { trial: number; value: number | null }[];
}

/** `inputs` are compared by identity, to decide whether to draw it again. */
interface Plot {
  description: string; renderControls(): Child; buildConfig(): object; summary?: Child; inputs?: unknown[];
}
type TablePlot = (table: MetricTable) => Plot & { rowCount: number };
declare const Chart: typeof import("chart.js").Chart;

interface Bar { task: string; instance: string; state: string; start: number; end: number; count: number }
interface Timeline { seconds: number; lanes: { executor: string | null; slot: number | null; bars: Bar[] }[] }

interface FileChange { path: string; change: string; patch?: string | null }
interface RunDiff {
  before: RecordedRun; after: RecordedRun; packages: { name: string; before: string; after: string }[];
  params: { name: string; before: string[] | null; after: string[] | null }[];
  code: FileChange[]; inputs: FileChange[]; software: FileChange[];
  results: { instance: string; change: string; files: string[] }[];
  metrics: { instance: string; file: string; name: string; before: MetricValue; after: MetricValue }[];
  notes: string[];
}

type Child = Node | string | number | null | undefined | false | Child[];
type Cell = string | number | null;
