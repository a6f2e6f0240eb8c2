//! Builds `scenes.hip`, and plays its scenes under `scripts/sim hip`.

use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::LazyLock;

use krec_test_tools::tool;

const HERE: &str = env!("CARGO_MANIFEST_DIR");

static PROGRAM: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join("hip-scenes");
    let mut hipcc = krec_test_tools::rocm("hipcc")?;
    hipcc.args([
        "--offload-arch=gfx90a",
        "--offload-arch=gfx908",
        "-O1",
        "-Wall",
        "-Wextra",
        "-Werror",
    ]);
    hipcc.arg(format!("{HERE}/tests/rules/scenes.hip")).arg("-o").arg(&program);
    Played::from(&mut hipcc).passes();
    Some(program)
});

/// One of AMD's runtimes on the simulated device.
pub struct Stage {
    program: &'static Path,
    /// Taken once, since the script takes longer than most scenes.
    environment: Vec<(String, String)>,
}

static NEW: LazyLock<Option<Stage>> = LazyLock::new(|| Stage::new("6.3", "rocm6"));
static OLD: LazyLock<Option<Stage>> = LazyLock::new(|| Stage::new("5.2", "rocm5"));

pub fn both_runtimes() -> impl Iterator<Item = &'static Stage> {
    NEW.iter().chain(OLD.iter())
}

pub fn new_runtime() -> Option<&'static Stage> {
    NEW.as_ref()
}

pub fn script(version: &str) -> Command {
    let mut script = Command::new(format!("{HERE}/../../../scripts/sim"));
    script.env("SIM_ROCM", version).arg("hip");
    script
}

impl Stage {
    fn new(version: &str, runtime: &str) -> Option<Self> {
        tool(runtime)?;
        let program = PROGRAM.as_deref()?;
        let listing = Played::from(script(version).args(["env", "-0"])).passes();
        let pairs = listing.split('\0').filter_map(|pair| pair.split_once('='));
        Some(Self {
            program,
            environment: pairs.map(|(name, value)| (name.into(), value.into())).collect(),
        })
    }

    pub fn play(&self, scene: &str, switches: &[(&str, &str)]) -> Played {
        let mut program = Command::new(self.program);
        program.envs(self.environment.iter().cloned()).envs(switches.iter().copied());
        Played::from(program.arg(scene))
    }
}

#[derive(Debug)]
pub struct Played {
    status: ExitStatus,
    stdout: String,
    stderr: String,
}

impl From<&mut Command> for Played {
    fn from(command: &mut Command) -> Self {
        let output = command.output().expect("the command starts");
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|text| String::from_utf8_lossy(&text).into_owned());
        Self { status: output.status, stdout, stderr }
    }
}

impl Played {
    /// Gives stdout.
    #[track_caller]
    pub fn passes(self) -> String {
        assert!(self.status.success(), "{self:#?}");
        self.stdout
    }

    #[track_caller]
    pub fn exits(self, code: i32, complaint: &str) {
        assert!(self.status.code() == Some(code) && self.stderr.contains(complaint), "{self:#?}");
    }

    #[track_caller]
    pub fn dies(self, signal: i32, complaint: &str) {
        assert!(
            self.status.signal() == Some(signal) && self.stderr.contains(complaint),
            "{self:#?}"
        );
    }
}
