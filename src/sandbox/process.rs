//! A scratch folder and the processes that run in it. Neither outlives us, even if we are killed.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use parking_lot::Mutex;

/// Reads lists of process IDs until its input closes, which the kernel sees to when we end in any way.
const JANITOR: &str =
    r#"while read -r line; do pids=$line; done; [ -z "$pids" ] || { kill -9 $pids; sleep 1; }; rm -rf "$0""#;
const START_WITHIN: Duration = Duration::from_secs(120);

pub struct Workdir {
    pub path: PathBuf,
    janitor: Mutex<(Child, BTreeSet<u32>)>,
}

impl Workdir {
    pub fn new() -> anyhow::Result<Arc<Self>> {
        let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        let path = tempfile::Builder::new().prefix("hubgate-").permissions(private).tempdir()?.keep();
        let mut janitor = Command::new("sh");
        // In a group of its own, like every process here, so that Ctrl-C reaches us alone.
        janitor
            .args(["-c", JANITOR])
            .arg(&path)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0);
        Ok(Arc::new(Self { janitor: Mutex::new((janitor.spawn().context("cannot run sh")?, BTreeSet::new())), path }))
    }

    pub fn write(&self, name: &str, content: &str) -> anyhow::Result<PathBuf> {
        let path = self.path.join(name);
        std::fs::write(&path, content).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    }

    /// Runs `command` in this folder, with its output appended to `<name>.log`.
    pub fn spawn(self: &Arc<Self>, name: &str, command: &mut Command) -> anyhow::Result<Process> {
        let log = self.path.join(format!("{name}.log"));
        let output = File::options().create(true).append(true).open(&log)?;
        command
            .current_dir(&self.path)
            .stdin(Stdio::null())
            .stdout(output.try_clone()?)
            .stderr(output)
            .process_group(0);
        let child = command.spawn().with_context(|| format!("cannot start {name}"))?;
        self.track(child.id(), true);
        Ok(Process { name: name.into(), child, log, workdir: self.clone() })
    }

    fn track(&self, pid: u32, is_running: bool) {
        let (janitor, pids) = &mut *self.janitor.lock();
        if is_running {
            pids.insert(pid)
        } else {
            pids.remove(&pid)
        };
        let line = pids.iter().map(u32::to_string).collect::<Vec<_>>().join(" ") + "\n";
        if let Some(input) = &mut janitor.stdin {
            let _ = input.write_all(line.as_bytes());
        }
    }
}

impl Drop for Workdir {
    fn drop(&mut self) {
        // Waiting closes its input.
        let _ = self.janitor.get_mut().0.wait();
    }
}

/// Killed when dropped.
pub struct Process {
    name: String,
    child: Child,
    pub log: PathBuf,
    workdir: Arc<Workdir>,
}

impl Process {
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// `signal` is a name such as `TERM`.
    pub fn signal(&self, signal: &str) -> anyhow::Result<()> {
        run(Command::new("sh").args(["-c", r#"kill -s "$0" "$1""#, signal, &self.id().to_string()]), "").map(drop)
    }

    pub fn wait(&mut self) -> anyhow::Result<ExitStatus> {
        let status = self.child.wait();
        self.workdir.track(self.id(), false);
        Ok(status?)
    }

    pub fn end_of_log(&self) -> String {
        let text = std::fs::read_to_string(&self.log).unwrap_or_default();
        let lines: Vec<_> = text.lines().collect();
        lines[lines.len().saturating_sub(10)..].join("\n")
    }

    /// Fails, with the end of the log, if the process has ended.
    pub fn check(&mut self) -> anyhow::Result<()> {
        let Some(status) = self.child.try_wait()? else { return Ok(()) };
        self.workdir.track(self.id(), false);
        anyhow::bail!("{} ended with {status}:\n{}", self.name, self.end_of_log())
    }

    pub fn wait_until(&mut self, mut is_ready: impl FnMut() -> anyhow::Result<()>) -> anyhow::Result<()> {
        let started = Instant::now();
        while let Err(error) = is_ready() {
            self.check()?;
            anyhow::ensure!(
                started.elapsed() < START_WITHIN,
                "{} is not ready: {error:#}\n{}",
                self.name,
                self.end_of_log()
            );
            // On a busy machine, asking often would slow the start further.
            std::thread::sleep((started.elapsed() / 8).clamp(Duration::from_millis(100), Duration::from_secs(1)));
        }
        Ok(())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.wait();
    }
}

/// Runs `command` to its end with `input`, and returns its output.
pub fn run(command: &mut Command, input: &str) -> anyhow::Result<String> {
    let program = command.get_program().display().to_string();
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .with_context(|| format!("cannot run {program}"))?;
    let mut pipe = child.stdin.take();
    let output = std::thread::scope(|scope| {
        scope.spawn(move || pipe.as_mut().map(|pipe| pipe.write_all(input.as_bytes())));
        child.wait_with_output()
    })?;
    anyhow::ensure!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8(output.stdout)?)
}
