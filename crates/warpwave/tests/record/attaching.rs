//! Recording a program that was started without warpwave.

use std::fs;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use crate::support::background::slowness;
use crate::support::cuda::{self, Machine};
use crate::support::{BINARY, Outcome, Run, query, report_json};
use crate::{Background, Scene, eventually, signal, unwrapped};

const SERVER: &str = "graph 1 node; touch ready; \
                      threads 3; stream new; until done; launch 2 plain; graph 1 node; sync; end; end";
const NAMES: &str = "select distinct name from kernels order by 1";
const NOBODY: u32 = 65534;

struct Target {
    scene: Scene,
    program: Background,
}

impl Target {
    fn start(script: &str) -> Self {
        Self::start_as(Scene::new(), &mut Command::new(cuda::app()), script)
    }

    fn start_as(scene: Scene, command: &mut Command, script: &str) -> Self {
        if !command.get_envs().any(|(name, _)| name == "LD_LIBRARY_PATH") {
            cuda::install(command, Machine::Current);
        }
        // Elsewhere only a thread that waits is borrowed, which a real driver always has.
        if !cfg!(target_arch = "x86_64") {
            command.env("DOUBLE_DRIVER_THREAD", "1");
        }
        // Where only ancestors may trace, the program itself lets the test's other children do so.
        let allow = || {
            // SAFETY: it takes no pointer.
            unsafe { libc::prctl(libc::PR_SET_PTRACER, libc::getppid()) };
            Ok(())
        };
        // SAFETY: the closure makes two system calls.
        unsafe { command.pre_exec(allow) };
        let program = Background::start(command.current_dir(&scene.folder).arg(script));
        scene.await_touch("ready");
        Self { scene, program }
    }

    fn attach(&self, folder: &str) -> Command {
        let mut command = cuda::warpwave_with_gpu();
        command.current_dir(&self.scene.folder).args(["record", "-o", folder, "--attach"]);
        command.arg(self.program.pid().to_string());
        command
    }

    /// Stays attached until `sql` gives 1, and ends as Ctrl-C does.
    #[track_caller]
    fn attach_until(&self, folder: &str, sql: &str) -> PathBuf {
        let attached = self.attach_and_await(folder, sql);
        signal(attached.pid(), libc::SIGINT);
        attached.finish().says("the capture is in");
        self.scene.path(folder)
    }

    #[track_caller]
    fn attach_and_await(&self, folder: &str, sql: &str) -> Background {
        let attached = Background::start(&mut self.attach(folder));
        let mut ask = cuda::warpwave_with_gpu();
        ask.arg("query").arg(self.scene.path(folder)).args([sql, "--format", "csv"]);
        eventually(|| ask.run().stdout.lines().nth(1) == Some("1"));
        attached
    }

    /// A busy machine may not run the program at all in a short window, so this tries longer ones.
    #[track_caller]
    fn attach_briefly(&self, folder: &str) -> PathBuf {
        let has_kernels = |milliseconds: u32| {
            let flags = ["--force", "-q", "--duration", &format!("{milliseconds}ms")];
            self.attach(folder).args(flags).run().succeeds();
            let sql = "select (select count(*) from kernels) > 0, \
                       (select count(*) from losses where severity = 'lost')";
            let answer = query(self.scene.path(folder), sql).remove(0);
            assert!(
                answer.ends_with("|0"),
                "{:?}",
                query(self.scene.path(folder), "select * from losses")
            );
            answer == "1|0"
        };
        assert!([20, 500, 5000].into_iter().any(has_kernels));
        self.scene.path(folder)
    }

    fn await_no_collector_thread(&self) {
        let threads =
            || fs::read_dir(format!("/proc/{}/task", self.program.pid())).unwrap().flatten();
        let name = |thread: fs::DirEntry| fs::read_to_string(thread.path().join("comm"));
        eventually(|| !threads().flat_map(name).any(|name| name.starts_with("warpwave")));
    }

    #[track_caller]
    fn finish(self) -> Outcome {
        self.scene.touch("done");
        self.program.finish().succeeds()
    }
}

#[test]
fn a_server_can_be_attached_to_a_hundred_times_and_is_left_as_it_was() {
    let target = Target::start(&format!("{SERVER}; print-traced; print clean"));
    let capture = target.attach_until("first", "select count(distinct name) = 2 from kernels");
    assert_eq!(query(&capture, NAMES), ["node", "plain"]);
    assert_eq!(
        query(&capture, "select count(distinct name) from api_calls where name like '%Launch%'"),
        ["2"]
    );
    assert_eq!(query(&capture, "select count(*) > 0 from stack_samples"), ["1"]);
    assert_eq!(query(&capture, "select name from devices"), ["Test double"]);
    assert_eq!(
        query(&capture, "select pid, exit_code from processes"),
        [format!("{}|", target.program.pid())]
    );
    assert_eq!(report_json(&capture)["complete"], true);
    (1..100).for_each(|_| drop(target.attach_briefly("again")));
    target.await_no_collector_thread();
    assert_eq!(target.finish().stdout, "0\nclean\n");
}

#[test]
fn the_program_outlives_a_kill_at_any_moment_and_is_let_go() {
    let target = Target::start(&format!("{SERVER}; print-traced"));
    for round in 0..20 {
        let attached = Background::start(&mut target.attach(&format!("killed-{round}")));
        // The folder comes just before the thread is stopped.
        while !target.scene.path(&format!("killed-{round}")).exists() {
            std::thread::yield_now();
        }
        std::thread::sleep(Duration::from_micros(100 * round * round));
        drop(attached);
    }
    assert_eq!(query(target.attach_briefly("whole"), "select count(*) from windows"), ["1"]);
    target.await_no_collector_thread();
    assert_eq!(target.finish().stdout, "0\n");
}

#[test]
fn a_borrowed_thread_notices_nothing() {
    for step in ["wait-in-turns", "churn", "in-coroutine", "in-handler"] {
        let target = Target::start(&format!("launch 1; touch ready; {step} done; launch 1; end"));
        (0..6).for_each(|_| drop(target.attach_briefly("capture")));
        assert_eq!(target.finish().stdout, "faults=0\n", "{step}");
    }
}

#[test]
fn long_writes_stay_whole_however_the_sampling_of_their_thread_ends() {
    let target = Target::start("launch 1; touch ready; write-much done; launch 1; end");
    let sql = "select count(*) > 2 from stack_samples";
    for round in 0..4 {
        target.attach_until(&format!("ended-{round}"), sql);
        drop(target.attach_and_await(&format!("killed-{round}"), sql));
    }
    assert_eq!(target.finish().stdout, "faults=0\n");
}

#[test]
fn a_short_attachment_has_stacks_and_clocks() {
    let target = Target::start(SERVER);
    let path = target.scene.path_with_sensors();
    // A GPU is read once the journal has its first kernels.
    for (ms, table) in [(80, "stack_samples"), (600, "device_samples")] {
        let duration = format!("{}ms", ms * slowness());
        let mut attach = target.attach("capture");
        attach.env("LD_LIBRARY_PATH", &path).args(["--force", "--duration", &duration]);
        // A busy machine may not run the program at all in one window.
        eventually(|| {
            attach.run().succeeds();
            target.scene.query(&format!("select count(*) > 0 from {table}")) == ["1"]
        });
    }
    target.finish();
}

#[test]
fn a_forked_worker_is_left_alone() {
    let worker = "fork; touch worker; until done; end; end";
    let target = Target::start(&format!("launch 1; driver-thread; {worker}; {SERVER}; wait"));
    target.scene.await_touch("worker");
    target.attach_briefly("capture");
    let worker = fs::read_to_string(target.scene.path("worker")).unwrap();
    assert!(!fs::read_to_string(format!("/proc/{worker}/maps")).unwrap().contains("/collector-"));
    target.finish();
}

#[test]
fn signals_that_meet_an_attachment_all_reach_the_program() {
    let target = Target::start("count-signals done; launch 1; touch ready; end");
    let sent = std::thread::scope(|scope| {
        let attaching =
            scope.spawn(|| (0..10).for_each(|_| drop(target.attach_briefly("capture"))));
        let send = |_: &u32| {
            std::thread::sleep(Duration::from_micros(300));
            signal(target.program.pid(), libc::SIGRTMIN());
        };
        (0..20_000).take_while(|_| !attaching.is_finished()).inspect(send).count()
    });
    target.finish().prints(&format!("signals={sent}\n"));
}

#[test]
fn children_are_recorded_also_those_that_start_later() {
    let serve = |name| format!("spawn; until done; launch 1 {name}; touch ready; end; end");
    let script =
        format!("{}; until capture; end; sleep 100; {}; wait", serve("early"), serve("late"));
    let target = Target::start(&script);
    let capture = target.attach_until("capture", "select count(distinct name) = 2 from kernels");
    // The parent has the driver too, but never starts it.
    assert_eq!(query(&capture, "select count(*) from processes"), ["2"]);
    assert_eq!(report_json(&capture)["complete"], true);
    target.finish();
}

#[test]
fn an_attachment_ends_with_its_program() {
    let target = Target::start("launch 1; touch ready; until done; launch 1; sync; end; exit 3");
    let attached = Background::start(&mut target.attach("capture"));
    let mut count = cuda::warpwave_with_gpu();
    count.arg("query").arg(&target.scene.capture).arg("select 'some' from kernels limit 1");
    eventually(|| count.run().stdout.lines().filter(|line| line.contains("some")).count() > 1);
    target.attach("second").run().exits_with(1).says("already being recorded");
    target.scene.touch("done");
    attached.finish().succeeds();
    assert_eq!(report_json(&target.scene.capture)["complete"], true);
    target.program.finish().exits_with(3);
}

#[test]
fn what_cannot_be_attached_to_is_refused_with_the_reason_and_leaves_no_folder() {
    let refuses = |target: &Target, pid: i32, reason: &str| {
        let mut command = cuda::warpwave_with_gpu();
        command.current_dir(&target.scene.folder).args(["record", "-o", "capture", "--attach"]);
        let said = unwrapped(&command.arg(pid.to_string()).run().exits_with(1).stderr);
        assert!(said.contains(reason) && !target.scene.capture.exists(), "{said}");
    };
    let mut command = Command::new(cuda::app());
    let target =
        Target::start_as(Scene::new(), cuda::install(&mut command, Machine::NoCupti), SERVER);
    let (pid, idle) = (target.program.pid(), Background::start(Command::new("sleep").arg("60")));
    refuses(&target, i32::MAX, "no such process");
    refuses(&target, idle.pid(), "has loaded CUDA or ROCm");
    refuses(&target, pid, "no libcupti.so");
    signal(pid, libc::SIGSTOP);
    eventually(|| fs::read_to_string(format!("/proc/{pid}/status")).unwrap().contains("stopped"));
    refuses(&target, pid, "kill -CONT");
    signal(pid, libc::SIGCONT);
    target.finish();
}

#[test]
fn the_amd_front_ends_attach_too() {
    let target = Target::start(SERVER);
    let flags = format!(
        "rocprofv3 --attach {} --attach-duration-msec 500 --kernel-trace -o out -d . -f csv",
        target.program.pid()
    );
    cuda::warpwave_with_gpu()
        .current_dir(&target.scene.folder)
        .args(flags.split(' '))
        .run()
        .succeeds();
    let rows = crate::support::read_csv(&target.scene.path("out_kernel_trace.csv"));
    assert!(rows.iter().any(|row| row["Kernel_Name"] == "node"));
    target.finish();
}

#[test]
fn root_records_another_users_program_and_a_user_is_refused_roots() {
    // SAFETY: it takes no argument.
    if unsafe { libc::geteuid() } != 0 {
        return;
    }
    // The build's folder may be closed to that user.
    let (scene, built) = (Scene::new(), cuda::app().with_file_name(""));
    for (from, to) in [
        ("app", "app"),
        ("driver/libcuda.so.1", "libcuda.so.1"),
        ("cupti/libcupti.so.13", "libcupti.so.13"),
    ] {
        fs::copy(built.join(from), scene.path(to)).unwrap();
    }
    fs::set_permissions(&scene.folder, fs::Permissions::from_mode(0o755)).unwrap();
    chown(&scene.folder, Some(NOBODY), None).unwrap();
    let mut command = Command::new(scene.path("app"));
    command.uid(NOBODY).gid(NOBODY).env("LD_LIBRARY_PATH", scene.folder.path());
    let target = Target::start_as(scene, &mut command, SERVER);
    (0..2).for_each(|_| drop(target.attach_briefly("capture")));
    let maps = fs::read_to_string(format!("/proc/{}/maps", target.program.pid())).unwrap();
    let copies =
        maps.lines().filter(|line| line.contains(" r-xp ") && line.contains("/collector-"));
    assert!(matches!(Vec::from_iter(copies)[..], [one] if one.ends_with("(deleted)")), "{maps}");

    let roots = Target::start(SERVER);
    let mut refused = Command::new("setpriv");
    refused.args(["--reuid=65534", "--regid=65534", "--clear-groups", "/proc/self/fd/0", "record"]);
    refused
        .stdin(fs::File::open(BINARY).unwrap())
        .args(["--attach", &roots.program.pid().to_string()]);
    assert!(unwrapped(&refused.run().exits_with(1).stderr).contains("belongs to user 0"));
    target.finish();
    roots.finish();
}
